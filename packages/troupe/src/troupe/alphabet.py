"""Text as the symbols that a troupe hears."""

import unicodedata
from dataclasses import dataclass
from typing import Self

import numpy as np

from shared.errors import UserError

MOST_SYMBOLS = 255


def _codes(text: str, as_bytes: bool = False) -> np.ndarray:
    if as_bytes:
        return np.frombuffer(text.encode(errors="replace"), np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def only_letters(text: str) -> str:
    """Lower-case letters with their marks, and one space for each run of anything else."""
    codes = _codes(text.lower())
    is_letter = np.zeros(0x110000, bool)
    is_letter[codes] = True
    for code in np.flatnonzero(is_letter):
        is_letter[code] = unicodedata.category(chr(code))[0] in "LM"
    letters = is_letter[codes]
    keep = letters | np.append(True, letters[:-1])
    return np.where(letters, codes, np.uint32(32))[keep].tobytes().decode("utf-32-le")


@dataclass(frozen=True)
class Symbols:
    ids: np.ndarray
    characters: int
    """How many characters they spell: fewer than the ids where those are bytes."""


@dataclass(frozen=True)
class Alphabet:
    """Symbol i is `codes[i]`, a character or a byte, the commonest first. One more stands for the unknown."""

    codes: tuple[int, ...]
    letters: bool
    as_bytes: bool

    @classmethod
    def fit(cls, text: str, kind: str) -> Self:
        text = only_letters(text) if kind == "letters" else text
        counts = np.bincount(_codes(text))
        as_bytes = kind == "bytes" or bool(np.count_nonzero(counts) > MOST_SYMBOLS)
        if as_bytes:
            counts = np.bincount(_codes(text, as_bytes))
        codes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return cls(tuple(codes.tolist()), kind == "letters", as_bytes)

    def __len__(self) -> int:
        return len(self.codes) + 1

    def encode(self, text: str) -> Symbols:
        text = only_letters(text) if self.letters else text
        table = np.full(0x110000, len(self.codes), np.uint8)
        table[list(self.codes)] = range(len(self.codes))
        return Symbols(table[_codes(text, self.as_bytes)], len(text))

    def encode_prompt(self, text: str) -> np.ndarray:
        text = unicodedata.normalize("NFC", text)
        ids = self.encode(text).ids
        if len(self.codes) in ids:
            stranger = next(char for char in text if len(self.codes) in self.encode(char).ids)
            raise UserError(f"{stranger!r} is not in this troupe's alphabet")
        return ids

    def decode(self, ids: list[int]) -> str:
        codes = [self.codes[i] for i in ids]
        return bytes(codes).decode(errors="replace") if self.as_bytes else "".join(map(chr, codes))
