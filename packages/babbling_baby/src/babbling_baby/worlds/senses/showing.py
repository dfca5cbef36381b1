"""What `babble-say --name` and `--draw` print and write."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from babbling_baby.pupil.speaker import Speaker
from babbling_baby.worlds.senses import sheets
from babbling_baby.worlds.senses.albums import plain_name
from babbling_baby.worlds.senses.perceiver import SUFFIXES, Perceiver
from shared.errors import UserError, require
from shared.reports import display
from shared.runs.files import atomic

MOST_DRAWINGS = 1000
DRAWINGS_ACROSS = 10


def names(speaker: Speaker, files: Sequence[Path]) -> None:
    """One name a line, in the order of the files."""
    pupil = _perceiver(speaker)
    display.say("\n".join(pupil.name(file) for file in files))


def drawings(speaker: Speaker, subject: str, count: int, seed: int, out: Path | None) -> None:
    """Draw a name, or the pupil's own name for a file."""
    pupil = _perceiver(speaker)
    require(count <= MOST_DRAWINGS, f"--count must be at most {MOST_DRAWINGS:,} with --draw")
    if out:
        out = out.expanduser()
        require(out.suffix.lower() == ".png", f"--out must end in .png, and {out} does not")
        require(not out.exists(), f"{out} exists: choose another --out")
    is_file = subject.lower().endswith(SUFFIXES) and plain_name(subject) not in pupil.stream.names.get("picture", [])
    name = pupil.name(subject) if is_file else subject
    pictures = pupil.draw(name, count, seed)
    require(len(pictures), "the pupil garbled every drawing: it needs more training")
    if is_file:
        display.note(f"The pupil calls that {name}.")
    if len(pictures) < count:
        display.note(f"It garbled {count - len(pictures):,} of its {count:,} drawings, which are left out.")
    if not out:
        return display.say("\n".join(sheets.as_text(pictures)))
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic(out) as file:
        Image.fromarray(sheets.sheet(pictures, min(len(pictures), DRAWINGS_ACROSS))).save(file, "PNG")
    display.say(f"Saved in {out}")


def _perceiver(speaker: Speaker) -> Perceiver:
    if not isinstance(speaker, Perceiver):
        raise UserError("--name and --draw need a pupil of --world senses")
    return speaker
