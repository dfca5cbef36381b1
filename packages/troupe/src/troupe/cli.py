"""The commands: thin shells over the Python API."""

from pathlib import Path
from typing import Annotated

import tyro

from shared import cli, corpus
from shared.data.account import Account
from shared.data.fields import Columns
from shared.errors import require
from shared.reports import display
from troupe.settings import COMMAND, PRESETS, Crystal

Run = Annotated[
    Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN", help="Use this saved troupe, or this sweep's best.")
]


@cli.command
def sweep() -> None:
    """Sweep the dial: the Derrida spread and each readout's bits per character, beside n-gram baselines."""
    launch = cli.launch(COMMAND, PRESETS, sweep.__doc__)
    from troupe.experiments.sweep import sweep as run_sweep

    run_sweep(launch.settings, launch.out, launch.resume, quiet=False)


@cli.command
def crystal() -> None:
    cli.call(_crystal)


@cli.command
def write() -> None:
    cli.call(_write)


def _crystal(settings: Crystal, out: Path | None = None) -> None:
    """Measure how far the last few characters determine a troupe's state.

    Args:
        out: Write to this new folder; by default runs/troupe-crystal-<timestamp>.
    """
    from troupe.experiments.crystal import crystal

    crystal(settings, out, quiet=False)


def _write(
    run: Run,
    prompt: str = "",
    length: int = 400,
    temperature: float = 0.8,
    seed: int = 0,
    score: str | None = None,
    adapt: bool = False,
    column: Columns = None,
    encoding: str = "utf-8",
) -> None:
    """Continue a prompt with a fitted troupe or, with --score, give a file's bits per character.

    Args:
        prompt: The troupe hears this first, and goes on from it.
        length: Write this many characters or tokens.
        temperature: Divide the logits by this. At 0 the likeliest symbol is always taken.
        seed: Each seed gives another text.
        score: Score this file or folder, or - for standard input, instead of writing.
        adapt: With --score, go on learning from each symbol after scoring it. The saved troupe does not change.
        column: Take the scored text from this field of each record.
        encoding: Read the scored file in this encoding.
    """
    from troupe import writing
    from troupe.alphabet import Integers
    from troupe.fitted import Fitted

    require(score or not adapt, "--adapt needs --score: a troupe does not learn from what it writes")
    fitted = Fitted.load(run)
    require(not isinstance(fitted.alphabet, Integers), f"{run} was fitted to bytes or integers: use it from Python")
    if score:
        account = Account()
        bits = fitted.bits_per_character(corpus.read(score, column, encoding, account).read(), score, adapt)
        for sentence in account.sentences():
            display.note(sentence)
        display.say(f"{bits:.3f} bits per {'token' if fitted.settings.alphabet == 'tokens' else 'character'}")
        return
    for piece in writing.write(fitted, prompt, length, temperature, seed):
        display.say(piece, end="")
    display.say()
