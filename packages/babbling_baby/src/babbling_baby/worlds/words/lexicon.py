"""A word list, and what follows from it: its levels, its letters and the families that are held out."""

import re
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from babbling_baby.worlds.words.lists import JOINERS
from babbling_baby.worlds.words.wordnet import base_forms
from shared.data.symbols import is_letter
from shared.errors import require

FIRST_WORDS = ["a", "i"]
SHORT_WORDS = "am an as at be by do go he if in is it me my no of oh on or so to up us we".split()
"""The first two levels of English. The strict dictionary has no word under three letters."""


@dataclass(frozen=True)
class Lexicon:
    words: list[str]
    english: bool
    """Whether it is a shipped list, and not a user's."""

    @cached_property
    def listed(self) -> frozenset[str]:
        return frozenset(self.words)

    @cached_property
    def as_bytes(self) -> bytes:
        return "\n".join(self.words).encode()

    @cached_property
    def longest(self) -> int:
        """The size of the longest word, in bytes."""
        return max(map(len, self.as_bytes.split(b"\n")))

    @cached_property
    def letter_run(self) -> re.Pattern[str]:
        """A run of letters. In a user's list, a letter is one that the list uses, in either case."""
        if self.english:
            return re.compile("[a-zA-Z]+")
        letters = "".join(char for char in set("".join(self.words)) if is_letter(char) or char in JOINERS) or "a"
        return re.compile(f"[{re.escape(letters + letters.upper())}]+")

    @cached_property
    def lengths(self) -> tuple[float, float]:
        """The mean and the standard deviation of the words' lengths."""
        lengths = [len(word) for word in self.words]
        return float(np.mean(lengths)), float(np.std(lengths)) or 1.0

    def held_out(self, share: float) -> frozenset[str]:
        """About this share of the words, in whole families, so that `cat` does not give `cats` away."""
        if not share:
            return frozenset()
        parents: dict[str, str] = {}

        def root(word: str) -> str:
            while word in parents:
                word = parents[word]
            return word

        for word in self.words:
            for relative in self._relatives(word):
                first, second = sorted((root(word), root(relative)))
                if first != second:
                    parents[second] = first
        return frozenset(word for word in self.words if zlib.crc32(root(word).encode()) < share * 2**32)

    def _relatives(self, word: str) -> list[str]:
        """What a word is an inflection of: by WordNet or, in a user's list, by one or two last letters."""
        if self.english:
            return base_forms(word)
        return [stem for stem in (word[:-1], word[:-2]) if len(stem) >= 3 and stem in self.listed]

    def levels(self, without: frozenset[str] = frozenset()) -> list[list[str]]:
        """Two of the shortest words, 25 of the next length, all of the next, the next two, the next three, and all."""
        words = [word for word in self.words if word not in without]
        require(words, "--hold-out leaves no word to teach")
        lengths = list(range(1, 9)) if self.english else sorted(set(map(len, words)))
        levels = []
        for band in (lengths[0:1], lengths[1:2], lengths[2:3], lengths[3:5], lengths[5:8]):
            levels.append([word for word in words if len(word) in band] or words)
        levels[0] = FIRST_WORDS if self.english else levels[0][: len(FIRST_WORDS)]
        levels[1] = SHORT_WORDS if self.english else levels[1][: len(SHORT_WORDS)]
        return [*levels, words]
