"""A word list, and all that follows from it: levels, letters, the verifier and what is held out."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from babbling_baby.settings import LONGEST_WORD, Settings
from babbling_baby.verifier import Verifier, base_forms, in_wordnet, shipped
from shared import corpus
from shared.data.symbols import code_points, commonest, is_letter
from shared.errors import require

FIRST_WORDS = ["a", "i"]
SHORT_WORDS = "am an as at be by do go he if in is it me my no of oh on or so to up us we".split()
FEWEST_WORDS = 10
CORPUS_CHARS = 20_000_000


class Lexicon:
    """Lower-case `words`, which the settings name. WordNet verifies the strict list; any other, itself."""

    def __init__(self, words: list[str], s: Settings) -> None:
        self.words, self.listed, self.english = words, frozenset(words), not (s.words or s.data)
        wordnet = self.english and s.dictionary == "strict"
        self.verifier: Verifier = in_wordnet if wordnet else lambda word: word.lower() in self.listed
        self.longest = max(len(word.encode()) for word in words)

    @classmethod
    def of(cls, s: Settings) -> Self:
        if s.words:
            words = _listed(corpus.read(s.words, s.column, s.encoding).documents(), s.words)
        elif s.data:
            source = corpus.CorpusSettings(data=s.data, column=s.column, encoding=s.encoding, train_chars=CORPUS_CHARS)
            words = _used(corpus.load(source).train.pieces("\n"))
        else:
            words = shipped("strict") + (shipped("loose-extra") if s.dictionary == "loose" else [])
        require(
            len(words) >= FEWEST_WORDS, f"{s.words or s.data} has {len(words)} words, and {FEWEST_WORDS} are needed"
        )
        return cls(words, s)

    @cached_property
    def as_bytes(self) -> bytes:
        return "\n".join(self.words).encode()

    @cached_property
    def letter_run(self) -> re.Pattern[str]:
        """A letter is one that the list uses, in either case."""
        letters = "".join(filter(is_letter, set("".join(self.words)))) or "a"
        return re.compile("[a-zA-Z]+" if self.english else f"[{re.escape(letters + letters.upper())}]+")

    @cached_property
    def lengths(self) -> tuple[float, float]:
        """The mean and standard deviation."""
        lengths = [len(word) for word in self.words]
        return float(np.mean(lengths)), float(np.std(lengths)) or 1.0

    def held_out(self, share: float) -> frozenset[str]:
        """Whole families: words joined by a WordNet inflection or, in another list, by one or two last letters."""
        if not share:
            return frozenset()
        parents: dict[str, str] = {}

        def root(word: str) -> str:
            while word in parents:
                word = parents[word]
            return word

        for word in self.words:
            stems = [stem for stem in (word[:-1], word[:-2]) if len(stem) >= 3 and stem in self.listed]
            for relative in base_forms(word) if self.english else stems:
                first, second = sorted((root(word), root(relative)))
                if first != second:
                    parents[second] = first
        return frozenset(word for word in self.words if zlib.crc32(root(word).encode()) < share * 2**32)

    def levels(self, without: frozenset[str]) -> list[list[str]]:
        """Two of the shortest words, 25 of the next length, all of the next, the next two, the next three, and all."""
        words = [word for word in self.words if word not in without]
        require(words, "--hold-out leaves no word to teach")
        lengths = list(range(1, 9)) if self.english else sorted(set(map(len, words)))
        bands = [lengths[0:1], lengths[1:2], lengths[2:3], lengths[3:5], lengths[5:8]]
        levels = [[word for word in words if len(word) in band] or words for band in bands]
        first = [FIRST_WORDS, SHORT_WORDS] if self.english else [levels[0][:2], levels[1][:25]]
        return [*first, *levels[2:], words]


def _listed(documents: Iterable[str], name: str) -> list[str]:
    """Words between spaces, line ends, commas or semicolons, without the counts of a frequency list."""
    entries = (text.lower().replace(",", " ").replace(";", " ").split() for text in documents)
    words = [
        word for word in dict.fromkeys(chain.from_iterable(entries)) if word.isalpha() or any(map(is_letter, word))
    ]
    longest = max(words, key=lambda word: len(word.encode()), default="")
    require(len(longest.encode()) <= LONGEST_WORD, f"{Path(name).name}: {longest[:20]!r}… is over {LONGEST_WORD} bytes")
    return words


def _used(pieces: Iterable[str]) -> list[str]:
    """The runs of letters in a text that comes in pieces, the commonest first."""
    counts: Counter[str] = Counter()
    open_run = ""
    for piece in map(str.lower, pieces):
        spaced = open_run + piece.translate(
            {code: " " for code in commonest([code_points(piece)]) if not is_letter(chr(code))}
        )
        whole, _, open_run = spaced.rpartition(" ")
        counts.update(whole.split())
    counts.update(open_run.split())
    return [word for word, _ in counts.most_common() if len(word.encode()) <= LONGEST_WORD]
