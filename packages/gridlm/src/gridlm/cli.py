"""The commands: thin shells over the Python API. Each imports torch only after its arguments are accepted."""

import sys
from pathlib import Path
from typing import Annotated

import tyro

import gridlm
from gridlm.process import tune_process
from gridlm.settings import COMMAND, PRESETS, Evaluation, Film
from shared import cli
from shared.errors import UserError, require
from shared.reports import display
from shared.runs.folder import fresh_folder

SHIPPED = Path("shipped")
RUN_HELP = "Use the model in this run folder or weights file. The name shipped means the model that ships."

Run = Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN", help=RUN_HELP)]
Runs = Annotated[tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="RUN [RUN ...]", help=RUN_HELP)]
Out = Annotated[Path | None, tyro.conf.arg(metavar="DIR", help="Write to this new folder, and not under runs/.")]
Device = Annotated[str, tyro.conf.arg(help="Run on this device: auto, cpu, mps, cuda or cuda:N.")]
Port = Annotated[int, tyro.conf.arg(help="Listen on this port. 0 takes any free one.")]


@cli.command
def train() -> None:
    """Train a patch model or a walker, then grow a grid with it."""
    launch = cli.launch(COMMAND, PRESETS, train.__doc__)
    tune_process()
    gridlm.train(launch.settings, launch.out, launch.resume, quiet=False)


@cli.command
def run() -> None:
    def main(settings: Film, run: Run = SHIPPED, out: Out = None, device: Device = "auto") -> None:
        """Grow text on a blank grid, bomb it and heal it. Text, PNG and GIF go to --out."""
        tune_process()
        from gridlm.viewer import film

        model = gridlm.load(run, device)
        with fresh_folder("gridlm-run", out) as folder:
            for stage, text in film.record(model, settings, folder, glimpse=True):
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
def fill() -> None:
    def main(
        run: Run = SHIPPED,
        text: str | None = None,
        file: Path | None = None,
        encoding: str = "utf-8",
        candidates: int | None = None,
        device: Device = "auto",
    ) -> None:
        """Fill each ___ in a text with a word, and write the text to standard output with nothing else changed.

        Args:
            text: Fill the gaps in this text.
            file: Fill the gaps in this file, or in standard input if it is -. The file itself is not changed.
            encoding: Read the file, and write the result, in this encoding.
            candidates: Also list this many words for each gap, with their probabilities, on standard error.
        """
        require((text is None) != (file is None), "give one of --text and --file")
        source = _read_exactly(file, encoding) if file else text or ""
        tune_process()
        from gridlm import filling

        found = filling.candidates(gridlm.load(run, device), source, 1 if candidates is None else candidates)
        _write_exactly(filling.with_words(source, [words[0].word for words in found]), encoding)
        if not found:
            display.note("The text has no gap: mark each missing word with three underscores.")
        for gap, words in enumerate(found if candidates else [], 1):
            display.note(f"gap {gap}: " + ", ".join(f"{word} {probability:.1%}" for word, probability in words))

    cli.call(main)


def _read_exactly(file: Path, encoding: str) -> str:
    """A file's text, with any bytes that are not valid kept so that they can be written back."""
    require(
        str(file) == "-" or (file.expanduser().exists() and not file.expanduser().is_dir()), f"{file}: no such file"
    )
    contents = sys.stdin.buffer.read() if str(file) == "-" else file.expanduser().read_bytes()
    try:
        return contents.decode(encoding, "surrogateescape")
    except (LookupError, UnicodeError) as error:
        raise UserError(f"{file} cannot be read as {encoding}: {error}") from None


def _write_exactly(text: str, encoding: str) -> None:
    """A file or pipe gets the very bytes. A terminal gets whole lines, with nothing that would drive it."""
    if sys.stdout.isatty():
        display.say(text.replace("\r\n", "\n").removesuffix("\n"))
        return
    try:
        sys.stdout.buffer.write(text.encode(encoding, "surrogateescape"))
    except (LookupError, UnicodeError) as error:
        raise UserError(f"the filled text cannot be written as {encoding}: {error}") from None
    sys.stdout.buffer.flush()


@cli.command
def play() -> None:
    def main(run: Run = SHIPPED, port: Port = 8642, device: Device = "auto") -> None:
        """Watch a grid evolve in your browser, bomb it and plant text in it."""
        require(0 <= port < 2**16, "--port must be between 0 and 65535")
        tune_process()
        from gridlm.viewer.server import serve

        serve(lambda: gridlm.load(run, device), port)

    cli.call(main)
