"""The commands: thin shells over the Python API."""

from pathlib import Path
from typing import Annotated

import tyro

from shared import cli, corpus
from shared.reports import display
from shared.runs.files import write_json
from shared.runs.folder import fresh_folder
from troupe.settings import COMMAND, PRESETS, Crystal

Run = Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN", help="A sweep's folder, or a saved troupe.")]


@cli.command
def sweep() -> None:
    """Sweep the dial: the Derrida spread and each readout's bits per character, beside n-gram baselines."""
    launch = cli.launch(COMMAND, PRESETS, sweep.__doc__)
    from troupe import figures, sweeping

    result = sweeping.sweep(launch.settings, launch.out, launch.resume)
    figures.publish_sweep(result)
    if result["best"]:
        display.say(f"Next: {display.command('troupe-write', result['run'])} --prompt TEXT")


@cli.command
def crystal() -> None:
    def main(settings: Crystal, out: Path | None = None) -> None:
        """Measure how far the last few characters determine a troupe's state."""
        from troupe import determinism, figures

        with fresh_folder("troupe-crystal", out) as folder:
            result = determinism.crystal(settings)
            write_json(folder / "result.json", result)
            figures.plot_crystal(result, folder / "fig3.png")
        figures.crystal_table(result).show()
        display.say(f"\nSaved in {folder}")

    cli.call(main)


@cli.command
def write() -> None:
    def main(
        run: Run, prompt: str = "", length: int = 400, temperature: float = 0.8, seed: int = 0,
        score: str | None = None, column: str | None = None, encoding: str = "utf-8",
    ) -> None:  # fmt: skip
        """Continue a prompt with a fitted troupe or, with --score FILE, give a file's bits per character."""
        from troupe.model import Troupe

        troupe = Troupe.load(run)
        if score:
            display.say(
                f"{troupe.bits_per_character(corpus.read(score, column, encoding).read()):.3f} bits per character"
            )
        else:
            display.say(troupe.write(prompt, length, temperature, seed))

    cli.call(main)
