"""The commands: thin shells over the Python API."""

import argparse
from pathlib import Path
from typing import Annotated, Literal

import tyro

from babbling_baby.settings import COMMAND, PRESETS, Settings
from shared import cli
from shared.errors import require
from shared.reports import display
from shared.runs import memory
from shared.runs.folder import fresh_folder

MOST_EMISSIONS = 10_000_000


@cli.command
def babble() -> None:
    """Teach a pupil with random weights to speak."""
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first.add_argument("--world", nargs="?")
    default = Settings(world=first.parse_known_args()[0].world or "words")  # each world has its own defaults
    launch = cli.launch(COMMAND, PRESETS | {"default": default}, babble.__doc__)
    from babbling_baby.pupil import backend
    from babbling_baby.training.run import train

    memory.keep_freed_memory()
    backend.let_threads_finish()
    train(launch.settings, launch.out, launch.resume, show=True)


@cli.command
def say() -> None:
    cli.call(_say)


def _say(
    run: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN")],
    count: int = 40,
    prompt: str = "",
    name: tuple[Path, ...] = (),
    draw: str | None = None,
    out: Path | None = None,
    seed: int = 0,
    member: int | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
) -> None:
    """Print fresh emissions, one a line. Their scores go to standard error.

    Args:
        run: This is a folder made by babble, or a pupil.npz.
        count: Print this many emissions or drawings.
        prompt: Start each emission with this text, and let the pupil say the rest. For the machine it is a goal, and
            for senses a name.
        name: Print what a pupil of senses calls each of these picture or sound files.
        draw: Let a pupil of senses draw this name, or what it takes this picture or sound file to be.
        out: Write the drawings to this new PNG file, and not to the terminal.
        seed: Another seed gives other emissions.
        member: Listen to this member of a population, in place of the best.
        device: Run on this device. By default it is the GPU, if MLX finds one.
    """
    require(1 <= count <= MOST_EMISSIONS, f"--count must be between 1 and {MOST_EMISSIONS:,}")
    require(seed >= 0, "--seed must be at least 0")
    require(bool(prompt) + bool(name) + (draw is not None) <= 1, "give only one of --prompt, --name and --draw")
    require(draw is not None or not out, "--out is for the pictures of --draw")
    from babbling_baby.training.storage import load

    speaker = load(run, member, device)
    if name or draw is not None:
        from babbling_baby.worlds.senses import showing

        return showing.names(speaker, name) if draw is None else showing.drawings(speaker, draw, count, seed, out)
    emissions = speaker.emissions(count, seed, prompt.encode(errors="surrogateescape"))
    display.say("\n".join(map(speaker.line, emissions)))
    if scores := speaker.score(emissions):
        display.note("  ".join(f"{name} {round(value, 3)}" for name, value in scores.items()))


@cli.command
def journey() -> None:
    cli.call(_journey)


def _journey(
    runs: Annotated[tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="RUN...")], out: Path | None = None
) -> None:
    """Compare runs in one figure.

    Args:
        runs: These are folders made by babble.
        out: Write the figure to this new folder; by default runs/babble-journey-<timestamp>.
    """
    from babbling_baby.training import report

    require(runs, "name at least one run")
    with fresh_folder("babble-journey", out) as folder:
        report.journey([run.expanduser() for run in runs], folder / "journey.png").show()
    display.say(f"\nSaved in {folder / 'journey.png'}")
