"""The commands: thin shells over the Python API. Each imports torch only after its arguments are accepted."""

from pathlib import Path
from typing import Annotated

import tyro

import gridlm
from gridlm.process import tune_process
from gridlm.settings import COMMAND, PRESETS, Evaluation, Film
from shared import cli
from shared.errors import require
from shared.reports import display
from shared.runs.folder import fresh_folder

RUN_HELP = "Use the model in this folder made by gridlm-train, or in this weights file."

Run = Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN", help=RUN_HELP)]
Runs = Annotated[tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="RUN [RUN ...]", help=RUN_HELP)]
Out = Annotated[Path | None, tyro.conf.arg(metavar="DIR", help="Write to this new folder, and not under runs/.")]
Device = Annotated[str, tyro.conf.arg(help="Run on this device: auto, cpu, cuda or cuda:N.")]
Port = Annotated[int, tyro.conf.arg(help="Listen on this port. 0 takes any free one.")]


@cli.command
def train() -> None:
    """Train a patch model or a walker, then grow a grid with it."""
    launch = cli.launch(COMMAND, PRESETS, train.__doc__)
    tune_process()
    gridlm.train(launch.settings, launch.out, launch.resume, quiet=False)


@cli.command
def run() -> None:
    def main(run: Run, settings: Film, out: Out = None, device: Device = "auto") -> None:
        """Grow text on a blank grid, bomb it and heal it. Text, PNG and GIF go to --out."""
        tune_process()
        from gridlm.viewer import film

        model = gridlm.load(run, device)
        with fresh_folder("gridlm-run", out) as folder:
            for stage, text in film.record(model, settings, folder).items():
                display.say(f"{stage.capitalize()}\n\n{text}\n")
        display.say(f"Saved in {folder}. Next, play with it: {display.command('gridlm-play', run)}")

    cli.call(main)


@cli.command
def evaluate() -> None:
    def main(runs: Runs, settings: Evaluation, out: Out = None, device: Device = "auto") -> None:
        """Measure the loss of one or more runs, the text that they grow, and how they heal real text."""
        tune_process()
        from gridlm.evaluation import report

        with fresh_folder("gridlm-eval", out) as folder:
            report.publish(gridlm.compare(runs, settings, device), folder)

    cli.call(main)


@cli.command
def play() -> None:
    def main(run: Run, port: Port = 8642, device: Device = "auto") -> None:
        """Watch a grid evolve in your browser, bomb it and plant text in it."""
        require(0 <= port < 2**16, "--port must be between 0 and 65535")
        tune_process()
        from gridlm.viewer.server import serve

        serve(lambda: gridlm.load(run, device), port)

    cli.call(main)
