"""Minimal pairs: two sentences that differ in one point of grammar. A pupil should find the right one likelier."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from babbling_baby.worlds.sentences.splitting import ENDS_A_SENTENCE, WORD
from shared.data import folders, formats
from shared.data.account import Account
from shared.data.ngrams import NGrams
from shared.errors import UserError, require

KNESER_NEY_ORDER = 7
TIE = 1e-4
"""Log-probabilities this close are equal but for rounding."""


class Pair(NamedTuple):
    good: str
    bad: str


Suite = dict[str, list[Pair]]
"""The pairs of each file, by its name."""
Scorer = Callable[[list[bytes]], np.ndarray]
"""From sentences to their log-probabilities."""


def read(path: Path) -> Suite:
    """Read a file, folder or archive of Zorro's .txt files or BLiMP's .jsonl files."""
    require(path.exists(), f"{path}: no such file or folder")
    suite = {}
    with tempfile.TemporaryDirectory() as scratch:
        for file in folders.files_in(path, Path(scratch), Account()):
            reader = {".txt": _zorro, ".jsonl": _blimp}.get(formats.format_of(file.name))
            if reader:
                with file.path.open("rb") as stream, formats.blamed_on(file.name):
                    text = formats.decompressed(stream, file.name).read().decode("utf-8-sig")
                name = PurePosixPath(file.name).stem
                suite[file.name if name in suite else name] = reader([*filter(str.strip, text.split("\n"))], file.name)
    require(any(suite.values()), f"{path} holds no pairs: they are in .txt files like Zorro's or .jsonl like BLiMP's")
    return suite


def _zorro(lines: list[str], name: str) -> list[Pair]:
    require(len(lines) % 2 == 0, f"{name} has an odd number of lines: a pair is a wrong line and then a right one")
    return [Pair(good, bad) for bad, good in zip(lines[::2], lines[1::2], strict=True)]


def _blimp(lines: list[str], name: str) -> list[Pair]:
    try:
        return [Pair(row["sentence_good"].strip(), row["sentence_bad"].strip()) for row in map(json.loads, lines)]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{name}: each line must be JSON with the texts sentence_good and sentence_bad") from None


class Style:
    """How a teacher writes. A pupil of bytes is tested in its teacher's spelling, or it would be tested on that."""

    def __init__(self, utterances: Sequence[str]) -> None:
        def mostly(test: Callable[[str], object]) -> bool:
            return 2 * sum(bool(test(utterance)) for utterance in utterances) > len(utterances)

        self.punctuated = mostly(ENDS_A_SENTENCE.search)
        self.capitalised = mostly(lambda utterance: utterance[0].isupper())
        inside = Counter(word for utterance in utterances for word in WORD.findall(utterance)[1:])
        self.spellings = {word.lower(): word for word, _ in reversed(inside.most_common())}
        """Each word in the case that it most often has after the start of an utterance."""

    def apply(self, sentence: str) -> str:
        text = re.sub(r"\s+([.,?!;:])", r"\1", " ".join(sentence.split()))
        text = WORD.sub(lambda word: self.spellings.get(word[0].lower(), word[0]), text)
        if not self.punctuated:
            text = re.sub(r"[.,?!;:]", "", text)
        return text[:1].upper() + text[1:] if self.capitalised else text


def as_written_by(style: Style, suite: Suite, most_bytes: int) -> Suite:
    """The pairs in a teacher's style, without those that are too long for the pupil to read."""
    restyled = {}
    for name, pairs in suite.items():
        written = (Pair(*map(style.apply, pair)) for pair in pairs)
        if fitting := [pair for pair in written if max(len(text.encode()) for text in pair) <= most_bytes]:
            restyled[name] = fitting
    require(restyled, f"every one of --pairs is over {most_bytes} bytes: raise --positions")
    return restyled


def accuracies(suite: Suite, scorer: Scorer) -> dict[str, float]:
    """For each file, the share of its pairs whose good sentence is the likelier. A tie counts as a half."""
    shares = {}
    for name, pairs in suite.items():
        good, bad = scorer([sentence.encode() for pair in pairs for sentence in pair]).reshape(-1, 2).T
        shares[name] = float(np.mean(good > bad + TIE) + np.mean(abs(good - bad) <= TIE) / 2)
    return shares


def kneser_ney(utterances: Sequence[str], order: int = KNESER_NEY_ORDER) -> Scorer:
    """The pupil's rival: a Kneser-Ney model of the bytes of some utterances, each of which it reads alone."""
    gap = b"\n" * (order - 1)

    def stream(sentences: Sequence[bytes]) -> np.ndarray:
        return np.frombuffer(b"".join(gap + sentence + b"\n" for sentence in sentences), np.uint8).astype(np.int64)

    model = NGrams(stream([utterance.encode() for utterance in utterances]), 256, order)

    def score(sentences: list[bytes]) -> np.ndarray:
        totals = np.append(0, model.kneser_ney(stream(sentences)).cumsum())
        sizes = np.array([len(sentence) + 1 for sentence in sentences])
        stops = (sizes + len(gap)).cumsum()
        return totals[stops] - totals[stops - sizes]

    return score
