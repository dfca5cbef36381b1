"""A corpus by name or path, split into training, validation and test text, and what runs remember of it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from shared.data import hub, local, named, overlap, splits
from shared.data.settings import CorpusSettings, located
from shared.data.sources import read, read_splits, read_splits_as_format_1
from shared.data.splits import FEWEST_HELD_OUT, Splits
from shared.data.text import Text
from shared.errors import UserError, require
from shared.reports import display
from shared.runs.config import read_config, reader_of
from shared.runs.files import atomic
from shared.runs.snapshot import Snapshot

__all__ = ["Corpus", "CorpusSettings", "load", "located", "read", "to_test", "trained_on"]

TRAINED_ON = "trained-on.safetensors"
"""In a run folder: fingerprints of the run's `own` training text, and those `inherited` through --init-from."""
PIPED = "piped-{}.txt"
"""In a run folder: each split of a corpus that came through a pipe, and so cannot be read again."""


@dataclass(frozen=True)
class Corpus:
    """Three splits, and sentences for the user on how they were made."""

    name: str
    train: Text
    val: Text
    test: Text
    notes: list[str] = field(default_factory=list)
    piped: bool = False
    inherited: np.ndarray | None = None
    """Fingerprints of what the model was trained on before this run. None, where a run keeps no fingerprints."""

    @property
    def digest(self) -> str:
        return hashlib.sha256((self.train.digest + self.val.digest + self.test.digest).encode()).hexdigest()

    @property
    def facts(self) -> dict[str, Any]:
        """What a run's config.json says of its corpus."""
        return {"corpus": self.name, "corpus_hash": self.digest, "read": self.notes}

    def announce(self) -> None:
        """Tell the user what was read."""
        for sentence in self.notes:
            display.note(sentence)

    def keep_in(self, run: Path) -> None:
        """Store in a run folder what later commands need to know of its training text."""
        if self.piped and not (run / PIPED.format("test")).exists():
            for split in Splits._fields:
                text = getattr(self, split)
                with atomic(run / PIPED.format(split)) as file:
                    file.write(memoryview(text.data)[text.start : text.stop])
        if self.inherited is not None and not (run / TRAINED_ON).exists():
            Snapshot({"own": overlap.fingerprints(self.train), "inherited": self.inherited}).save(run / TRAINED_ON)


def load(settings: CorpusSettings, resumed: Path | str | None = None, parent: Path | str | None = None) -> Corpus:
    """Read a corpus and split it, so that no held-out text is trained on.

    With the folder of a `resumed` run, the text is read as that run read it. With that of the `parent` run whose
    model is to be trained further, whatever the parent was trained on is left out of the held-out text.
    """
    require(settings.data, "--data is empty")
    name = "standard input" if settings.data == local.STDIN else Path(settings.data).name
    run = Path(resumed).expanduser() if resumed else None
    if run and (run / PIPED.format("test")).exists():
        train, val, test = (_open(run / PIPED.format(split)) for split in Splits._fields)
        return Corpus(name, train, val, test, read_config(run / "config.json")["read"])
    if run and reader_of(run) == 1:
        return Corpus(name, *read_splits_as_format_1(settings))

    notes: list[str] = []
    parts = read_splits(settings, notes)
    if run and (run / TRAINED_ON).exists():
        inherited = Snapshot.load(run / TRAINED_ON, "inherited").arrays["inherited"]
    else:
        inherited = trained_on(Path(parent), notes) if parent else np.zeros(0, np.uint64)
    piped = any(local.is_stream(path) for path in (settings.data, settings.val_data, settings.test_data) if path)
    corpus = Corpus(name, *parts, notes, piped, inherited)
    return _unseen(corpus, inherited, "the model of --init-from")


def to_test(runs: Sequence[Path], other: CorpusSettings | None = None) -> Corpus:
    """Return a corpus whose held-out text none of `runs` was trained on: the first run's own, or else `other`.

    If `other` is the first run's own text, wherever it now lies, it is split as that run split it.
    """
    runs = [run.expanduser() for run in runs]
    if other:
        corpus = _as_split_by(runs[0], other) or load(other)
    else:
        own, stored_hash = _stored_corpus(runs[0])
        corpus = load(own, runs[0])
        advice = "name it with --data to test on it anyway"
        require(corpus.digest == stored_hash, f"{corpus.name} has changed since training: {advice}")
    split_otherwise = [run for run in runs if _stored_corpus(run)[1] != corpus.digest]
    for run in split_otherwise:
        corpus = _unseen(corpus, trained_on(run, corpus.notes), str(run))
    return corpus


def trained_on(run: Path, notes: list[str]) -> np.ndarray:
    """Return the sorted fingerprints of all that a run's model was trained on, in that run and before it."""
    run = run.expanduser()
    run = run.parent if run.is_file() else run  # a weights file may still lie in its run's folder
    if (run / TRAINED_ON).exists():
        return np.sort(np.concatenate(list(Snapshot.load(run / TRAINED_ON).arrays.values())))
    try:  # a run of format 1 kept no fingerprints, so its corpus is read again
        prints = overlap.fingerprints(load(_stored_corpus(run)[0], run).train)
    except UserError as error:
        notes.append(f"Could not check the held-out text against what {run} was trained on ({error}).")
        return np.zeros(0, np.uint64)
    parent = read_config(run / "config.json")["settings"].get("init_from")
    if parent and Path(parent) != run.resolve():
        prints = np.sort(np.concatenate([prints, trained_on(Path(parent), notes)]))
    return prints


def _open(path: Path) -> Text:
    with path.open("rb") as file:
        return Text.open(file)


def _unseen(corpus: Corpus, trained: np.ndarray, model: str) -> Corpus:
    """Leave out of the held-out text all that a model was trained on."""
    if not len(trained):
        return corpus
    val, test = splits.unseen(corpus.val, trained), splits.unseen(corpus.test, trained)
    require(
        val.chars >= max(FEWEST_HELD_OUT, corpus.val.chars / 20)
        and test.chars >= max(FEWEST_HELD_OUT, corpus.test.chars / 20),
        f"{model} was trained on the held-out text of {corpus.name}: name other text to validate and test on",
    )
    if dropped := corpus.val.chars + corpus.test.chars - val.chars - test.chars:
        corpus.notes.append(f"Dropped {dropped:,} held-out characters that {model} was trained on.")
    return replace(corpus, val=val, test=test)


def _stored_corpus(run: Path) -> tuple[CorpusSettings, str]:
    """Return the settings that gave a run its corpus, and the hash of that corpus."""
    config = read_config(run / "config.json")
    names = [setting.name for setting in fields(CorpusSettings)]
    stored = {name: value for name, value in config["settings"].items() if name in names and value is not None}
    return msgspec.convert(stored, CorpusSettings), config["corpus_hash"]


def _as_split_by(run: Path, other: CorpusSettings) -> Corpus | None:
    """Return the run's own corpus, if that is what `other` names."""
    own, stored_hash = _stored_corpus(run)
    remote = other.data in named.CORPORA or hub.is_name(other.data)
    if local.is_stream(other.data) or local.is_stream(own.data) or (remote and other.data != own.data):
        return None
    try:
        corpus = load(replace(own, data=other.data, column=other.column or own.column), run)
    except UserError:
        return None
    return corpus if corpus.digest == stored_hash else None
