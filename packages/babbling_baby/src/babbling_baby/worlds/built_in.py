"""The worlds that --world names: making one for a run, and making it again for a saved pupil."""

from collections.abc import Mapping
from pathlib import Path

from babbling_baby.settings import Settings
from babbling_baby.worlds.base import World
from babbling_baby.worlds.own import Teacher, Verifier
from babbling_baby.worlds.words.world import Words
from shared.data.local import is_stream
from shared.errors import require
from shared.runs.config import reader_of
from shared.runs.folder import CHECKPOINT
from shared.runs.snapshot import Snapshot

NAMES = ("words",)


def make(settings: Settings, resumed: Path | None, teacher: Teacher | None, verifier: Verifier | None) -> World:
    """The world that the settings name, for a new run or for the `resumed` one."""
    advice = "A world of your own is passed to train() in Python"
    require(settings.world in NAMES, f"--world must be one of {', '.join(NAMES)}, not {settings.world}. {advice}")
    return Words(settings, _words_kept_by(resumed, settings) if resumed else None, teacher, verifier)


def _words_kept_by(run: Path, settings: Settings) -> list[str] | None:
    """A run's own copy of its list, if reading it again could not give it: it was piped, or read by older rules."""
    source = settings.words or settings.data
    if source and (is_stream(source) or reader_of(run) == 1) and (run / CHECKPOINT).exists():
        return Snapshot.load(run / CHECKPOINT, "words").arrays["words"].tobytes().decode().split("\n")
    return None


def from_stored(settings: Settings, stored: Mapping[str, bytes]) -> World:
    """As much of a saved pupil's world as scores its emissions."""
    return Words.from_stored(settings, stored)
