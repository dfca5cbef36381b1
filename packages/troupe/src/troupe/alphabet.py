"""Text as the symbols that a troupe hears."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from shared.data.symbols import CODE_POINTS, code_points, commonest, is_letter
from shared.errors import UserError

MOST_SYMBOLS = 255
PIECE = 1 << 16


def _codes(text: str, as_bytes: bool = False) -> Iterator[np.ndarray]:
    """A piece at a time, which stays in the cache. There is always at least one."""
    for start in range(0, len(text) or 1, PIECE):
        piece = text[start : start + PIECE]
        yield np.frombuffer(piece.encode(errors="replace"), np.uint8) if as_bytes else code_points(piece)


def only_letters(text: str) -> str:
    """Lower-case letters with their marks, and one space for each run of anything else."""
    text = text.lower()
    present, pieces, after_letter = commonest(_codes(text)), [], True
    heard_as = np.full(max(present, default=0) + 1, ord(" "), np.uint32)
    letters = [code for code in present if is_letter(chr(code))]
    heard_as[letters] = letters
    for heard in map(heard_as.take, _codes(text)):
        letter = np.append(after_letter, heard != ord(" "))
        pieces.append(heard[letter[1:] | letter[:-1]].tobytes().decode("utf-32-le"))
        after_letter = letter[-1]
    return "".join(pieces)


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
        codes = commonest(_codes(text))
        as_bytes = kind == "bytes" or len(codes) > MOST_SYMBOLS
        return cls(tuple(commonest(_codes(text, as_bytes)) if as_bytes else codes), kind == "letters", as_bytes)

    def __len__(self) -> int:
        return len(self.codes) + 1

    def encode(self, text: str) -> Symbols:
        text = only_letters(text) if self.letters else text
        table = np.full(CODE_POINTS, len(self.codes), np.uint8)
        table[list(self.codes)] = range(len(self.codes))
        return Symbols(np.concatenate([table.take(piece) for piece in _codes(text, self.as_bytes)]), len(text))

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
