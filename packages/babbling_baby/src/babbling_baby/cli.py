"""The commands: thin shells over the Python API."""

from pathlib import Path
from typing import Annotated

import tyro

from babbling_baby.settings import COMMAND, PRESETS
from shared import cli
from shared.errors import require
from shared.reports import display
from shared.runs.folder import fresh_folder

Run = Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN", help="A folder made by babble.")]
Runs = Annotated[
    tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="RUN...", help="Folders made by babble.")
]


@cli.command
def babble() -> None:
    """Teach words to a pupil with random weights."""
    launch = cli.launch(COMMAND, PRESETS, babble.__doc__)
    from babbling_baby import figures, training

    result = training.train(launch.settings, launch.out, launch.resume)
    figures.publish(result)
    display.say(f"Next, listen to it: {display.command('babble-say', result['run'])}")


@cli.command
def say() -> None:
    def main(run: Run, count: int = 40, seed: int = 0, member: int | None = None) -> None:
        """Print fresh emissions, one a line. Their scores go to standard error."""
        require(1 <= count <= 10**7 and seed >= 0, "--count must be between 1 and 10,000,000, and --seed at least 0")
        from babbling_baby.sampling import one_line
        from babbling_baby.speaker import load

        speaker = load(run, member)
        emissions = speaker.emissions(count, seed)
        print(*map(one_line, emissions), sep="\n", flush=True)
        display.note("  ".join(f"{name} {round(value, 3)}" for name, value in speaker.score(emissions).items()))

    cli.call(main)


@cli.command
def journey() -> None:
    def main(runs: Runs, out: Path | None = None) -> None:
        """Compare runs in one figure."""
        from babbling_baby import figures

        require(runs, "name at least one run")
        with fresh_folder("babble-journey", out) as folder:
            figures.journey([run.expanduser() for run in runs], folder / "journey.png").show()
        display.say(f"\nSaved in {folder / 'journey.png'}")

    cli.call(main)
