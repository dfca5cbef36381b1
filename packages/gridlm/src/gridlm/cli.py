"""The commands: thin shells over the Python API."""

from pathlib import Path
from typing import Annotated

import tyro

from gridlm.settings import COMMAND, PRESETS, Evaluation, Show
from shared import cli
from shared.errors import require
from shared.reports import display
from shared.runs.files import write_json
from shared.runs.folder import fresh_folder

Run = Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN", help="A folder made by gridlm-train.")]


@cli.command
def train() -> None:
    """Train a patch model or a walker, then grow a grid with it."""
    launch = cli.launch(COMMAND, PRESETS, train.__doc__)
    from gridlm import figures, training

    if result := training.train(launch.settings, launch.out, launch.resume):
        figures.publish_training(result, launch.settings.device, Show(grow=10, bomb="none", gif=False))
        display.say(f"Next, bomb it: {display.command('gridlm-run', result['run'])}")


@cli.command
def run() -> None:
    def main(run: Run, settings: Show, out: Path | None = None, device: str = "auto") -> None:
        """Grow text on a blank grid, bomb it and heal it. Text, PNG and GIF go to --out."""
        from gridlm.model import load
        from gridlm.show import show

        model = load(run, device)
        with fresh_folder("gridlm-run", out) as folder:
            for stage, text in show(model, settings, folder).items():
                display.say(f"{stage.capitalize()}\n\n{text}\n")
        display.say(f"Saved in {folder}. Next, play with it: {display.command('gridlm-play', run)}")

    cli.call(main)


@cli.command
def evaluate() -> None:
    def main(run: Run, settings: Evaluation, out: Path | None = None, device: str = "auto") -> None:
        """Measure a run's test loss, its healing of real text, and its stability from blank."""
        from gridlm import evaluation, figures

        with fresh_folder("gridlm-eval", out) as folder:
            result = evaluation.evaluate(run, settings, device)
            write_json(folder / "result.json", result)
            figures.plot_evaluation(result, folder / "healing.png")
        for table in figures.evaluation_tables(result):
            table.show()
        display.say(f"\nSaved in {folder}")

    cli.call(main)


@cli.command
def play() -> None:
    def main(run: Run, port: int = 8642, device: str = "auto") -> None:
        """Watch a grid evolve in your browser, bomb it and plant text in it. --port 0 takes any free port."""
        require(0 <= port < 2**16, "--port must be between 0 and 65535")
        from gridlm.model import load
        from gridlm.server import serve

        serve(lambda: load(run, device), port)

    cli.call(main)
