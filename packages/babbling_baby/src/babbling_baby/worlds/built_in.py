"""The worlds that --world names: making one for a run, and making it again for a saved pupil."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from babbling_baby.pupil.speaker import Scorer, Speaker
from babbling_baby.settings import WORLDS, Settings
from babbling_baby.worlds.base import World
from babbling_baby.worlds.machine import console
from babbling_baby.worlds.machine.world import Machine
from babbling_baby.worlds.own import Teacher, Verifier
from babbling_baby.worlds.sentences import link_grammar, staff
from babbling_baby.worlds.sentences.world import Sentences
from babbling_baby.worlds.words.world import Words
from shared.data.local import is_stream
from shared.errors import require
from shared.reports import display
from shared.runs.config import reader_of
from shared.runs.folder import CHECKPOINT
from shared.runs.snapshot import Snapshot


def make(
    settings: Settings,
    resumed: Path | None,
    teacher: Teacher | None,
    verifier: Verifier | None,
    inherited: Mapping[str, bytes],
) -> World:
    """The world that the settings name, for a new run or for the `resumed` one.

    `inherited` is what the world of --init-from stored.
    """
    advice = "A world of your own is passed to train() in Python"
    require(settings.world in WORLDS, f"--world must be one of {', '.join(WORLDS)}, not {settings.world}. {advice}")
    if settings.world == Sentences.name:
        return Sentences(settings, teacher, verifier, resumed, _kept_by(resumed, "pool"))
    if settings.world != Words.name:
        require(not teacher and not verifier, f"the world {settings.world} takes no teacher or verifier of your own")
    if settings.world == Machine.name:
        return Machine(settings)
    if settings.world == "senses":
        from babbling_baby.worlds.senses.world import Senses  # SciPy and scikit-learn are slow to import

        return Senses(settings, _kept_by(resumed, "stream") or inherited.get("stream", b""))
    source = settings.words or settings.data
    # A list that was piped, or read by older rules, could not be read alike again.
    unreadable = resumed and source and (is_stream(source) or reader_of(resumed) == 1)
    kept = _kept_by(resumed, "words") if unreadable else b""
    return Words(settings, kept.decode().split("\n") if kept else None, teacher, verifier)


def _kept_by(run: Path | None, name: str) -> bytes:
    """What a run's world stored under a name, if anything."""
    if not run or not (run / CHECKPOINT).exists():
        return b""
    return b"".join(array.tobytes() for array in Snapshot.load(run / CHECKPOINT, name).arrays.values())


def speaker(plain: Speaker, settings: Settings, stored: Mapping[str, bytes]) -> Speaker:
    """A saved pupil with its world's scores, and its world's ways of being prompted and shown."""
    if settings.world == Machine.name:
        return replace(console.Operator(**vars(plain)), scorer=console.score)
    if settings.world == "senses":
        from babbling_baby.worlds.senses.perceiver import Perceiver
        from babbling_baby.worlds.senses.stream import Stream

        return Perceiver(**vars(plain), stream=Stream.from_stored(stored["stream"]))
    when_needed = cache(lambda: _scorer(settings, stored))
    return replace(plain, scorer=lambda said, heard: when_needed()(said, heard))


def _scorer(settings: Settings, stored: Mapping[str, bytes]) -> Scorer:
    """What scores a saved pupil's emissions. A pupil can speak where its parser is missing, but gets no scores."""
    if settings.world == Words.name:
        return Words.from_stored(settings, stored).score
    teachers = json.loads(stored["teachers"])
    if teachers != ["grammar"] and not link_grammar.library_path():
        display.note(f"There are no scores without Link Grammar: {link_grammar.INSTALL}")
        return lambda emissions, heard: {}
    return staff.parsers(teachers, stored).score
