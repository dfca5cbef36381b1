"""Texts as the integer symbols that a troupe hears, and back again."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from shared.data.symbols import code_points, commonest, is_letter
from shared.errors import require
from troupe.kernels.streams import Symbols

Text = str | bytes | Sequence[int] | np.ndarray
"""One text: characters, bytes or integers."""
MOST_CHARACTERS = 255
"""With more distinct characters than this, the symbols are their bytes in UTF-8."""
MOST_TOKENS = 65_535
PIECE = 1 << 16
"""Text is converted this many characters at a time, which stay in the cache."""
LINE_END = "\n"


class Texts(list[Text]):
    """A list of texts of one type."""


def as_texts(given: Text | Sequence[Text], join_characters: bool = True) -> Texts:
    """Return one text, or a collection of texts, as a list of texts.

    A list of single characters is one text, since scikit-learn's splitters take list(text) but no string.
    """
    return given if isinstance(given, Texts) else Texts(_listed(given, join_characters))


def _listed(given: Any, join_characters: bool) -> list[Any]:
    if isinstance(given, str | bytes):
        return [given]
    if isinstance(given, np.ndarray) and given.dtype.kind in "iu" and given.ndim == 1:
        return [given]
    require(hasattr(given, "__iter__"), f"expected a text or a list of texts, not {type(given).__name__}")
    require(not hasattr(given, "columns"), "expected a list of texts, not a table: pass one of its columns")
    items: list[Any] = list(given)
    if all(isinstance(item, str) for item in items):
        return ["".join(items)] if join_characters and all(len(item) == 1 for item in items) else items
    if all(isinstance(item, bytes) for item in items):
        return items
    if all(isinstance(item, int | np.integer) for item in items):
        return [_integers(items)]
    return [_integers(item) for item in items]


def _integers(text: Any) -> np.ndarray:
    array = np.frombuffer(text, np.uint8) if isinstance(text, bytes) else np.asarray(text)
    whole = array.ndim == 1 and (array.dtype.kind in "iu" or not len(array))
    require(whole, "texts must be all strings, all bytes or all sequences of integers")
    return array.astype(np.int64)


class Alphabet(ABC):
    """Symbol i stands for `codes[i]`, the commonest first. One more symbol stands for anything else."""

    codes: tuple[Any, ...]

    def __len__(self) -> int:
        return len(self.codes) + 1

    @property
    def unknown(self) -> int:
        return len(self.codes)

    @cached_property
    def line_end(self) -> int | None:
        """The symbol that ends a line, if there is one."""
        return next((symbol for symbol in range(self.unknown) if self.decode([symbol]) in (LINE_END, b"\n")), None)

    @abstractmethod
    def ids(self, text: Any, whole: bool = True) -> tuple[np.ndarray, int]:
        """Return a text's symbols and how many characters they count as. A prompt is not a `whole` text."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> Any:
        """Return the text that some symbols stand for."""

    def encode(self, given: Text | Sequence[Text]) -> Symbols:
        """Return the symbols of one text or of several."""
        parts, characters = zip(*map(self.ids, as_texts(given)), strict=True)
        bounds = np.cumsum([0, *map(len, parts)])
        return Symbols(parts[0] if len(parts) == 1 else np.concatenate(parts), bounds, sum(characters))

    def encode_prompt(self, prompt: Text) -> np.ndarray:
        """Return a prompt's symbols, refusing one that the troupe never heard."""
        prompt = unicodedata.normalize("NFC", prompt) if isinstance(prompt, str) else prompt
        ids = self.ids(prompt, whole=False)[0] if len(prompt) else np.zeros(0, np.uint8)
        if self.unknown in ids:
            stranger = next(part for part in self._parts(prompt) if self.unknown in self.ids(part, whole=False)[0])
            require(False, f"{stranger!r} is not in this troupe's alphabet")
        return ids

    def _parts(self, text: Any) -> list[Any]:
        return [text[i : i + 1] for i in range(len(text))]

    def require_familiar(self, given: Text | Sequence[Text], symbols: Symbols, name: str) -> None:
        """Refuse to score a text that is mostly symbols which training never showed, since no score means much."""
        require(len(symbols), f"{name} has no symbols")
        share = np.count_nonzero(symbols.ids == self.unknown) / len(symbols)
        require(share <= 0.5, f"{share:.0%} of {name} is symbols that the training text never has")

    def stored(self) -> dict[str, Any]:
        """Return what `restore` needs, as plain values."""
        return {"kind": type(self).__name__, **asdict(self)}  # type: ignore[call-overload]


@dataclass(frozen=True)
class Characters(Alphabet):
    """The codes are code points, or with `as_bytes` bytes of UTF-8. With `letters`, all else is a space."""

    codes: tuple[int, ...]
    letters: bool
    as_bytes: bool

    @cached_property
    def _symbol_of(self) -> np.ndarray:
        """The symbol of each code. The last entry is the unknown, and serves for all greater codes."""
        table = np.full(max(self.codes, default=0) + 2, self.unknown, np.min_scalar_type(self.unknown))
        table[list(self.codes)] = range(len(self.codes))
        return table

    def ids(self, text: str, whole: bool = True) -> tuple[np.ndarray, int]:
        _require_string(text)
        text = only_letters(text) if self.letters else text
        pieces = [self._symbol_of.take(piece, mode="clip") for piece in _codes(text, self.as_bytes)]
        return np.concatenate(pieces), len(text)

    def encode(self, given: Text | Sequence[Text]) -> Symbols:
        texts: list[Any] = as_texts(given)
        if self.letters or self.as_bytes:
            return super().encode(texts)
        _require_string(texts[0])
        ids, characters = self.ids("".join(texts))  # each character is one symbol, so one call does for all
        return Symbols(ids, np.cumsum([0, *map(len, texts)]), characters)

    def decode(self, ids: Sequence[int]) -> str:
        codes = [self.codes[i] for i in ids]
        return bytes(codes).decode(errors="replace") if self.as_bytes else "".join(map(chr, codes))

    def require_familiar(self, given: Text | Sequence[Text], symbols: Symbols, name: str) -> None:
        if self.letters:
            counts = Counter("".join(str(text)[:PIECE] for text in as_texts(given)))
            dropped = sum(count for char, count in counts.items() if not (is_letter(char) or char.isspace()))
            share = dropped / max(counts.total(), 1)
            require(share <= 0.5, f"{share:.0%} of {name} is characters that --alphabet letters throws away")
        super().require_familiar(given, symbols, name)


@dataclass(frozen=True)
class Tokens(Alphabet):
    """The codes are strings that spaces separate, and the line end. The last line has one too."""

    codes: tuple[str, ...]

    @cached_property
    def _symbol_of(self) -> dict[str, int]:
        return {token: symbol for symbol, token in enumerate(self.codes)}

    def ids(self, text: str, whole: bool = True) -> tuple[np.ndarray, int]:
        _require_string(text)
        symbols = map(self._symbol_of.get, _tokens(text, whole), repeat(self.unknown))
        ids = np.fromiter(symbols, np.min_scalar_type(self.unknown))
        return ids, len(ids)

    def decode(self, ids: Sequence[int]) -> str:
        """Every token is followed by a space, so that the pieces of a text can be joined as they are."""
        tokens = [self.codes[i] for i in ids]
        return "".join(token if token == LINE_END else token + " " for token in tokens)

    def _parts(self, text: str) -> list[str]:
        return list(_tokens(text, whole=False))


@dataclass(frozen=True)
class Integers(Alphabet):
    """The codes are any integers, which are written as a list or with `as_bytes` as bytes."""

    codes: tuple[int, ...]
    as_bytes: bool

    def ids(self, text: Text, whole: bool = True) -> tuple[np.ndarray, int]:
        require(not isinstance(text, str), "this troupe was fitted to bytes or integers, so it cannot hear a string")
        values, codes = _integers(text), np.array(self.codes)
        by_value = np.argsort(codes)
        nearest = by_value.take(np.searchsorted(codes[by_value], values), mode="clip")
        ids = np.where(codes[nearest] == values, nearest, self.unknown)
        return ids.astype(np.min_scalar_type(self.unknown)), len(ids)

    def decode(self, ids: Sequence[int]) -> bytes | list[int]:
        codes = [self.codes[i] for i in ids]
        return bytes(codes) if self.as_bytes else codes


def fit_alphabet(given: Text | Sequence[Text], kind: str) -> Alphabet:
    """Return the alphabet of some texts. `kind` is the setting `alphabet`, which applies only to strings."""
    texts: list[Any] = as_texts(given)
    if not isinstance(texts[0], str):
        values, counts = np.unique(np.concatenate([_integers(text) for text in texts]), return_counts=True)
        _require_few(len(values))
        return Integers(tuple(values[np.argsort(-counts, kind="stable")].tolist()), isinstance(texts[0], bytes))
    if kind == "tokens":
        tokens = Counter(token for text in texts for token in _tokens(text, whole=True))
        _require_few(len(tokens))
        return Tokens(tuple(token for token, _ in tokens.most_common()))
    joined = "".join(map(only_letters, texts) if kind == "letters" else texts)
    codes = commonest(_codes(joined))
    as_bytes = kind == "bytes" or len(codes) > MOST_CHARACTERS
    if as_bytes:
        codes = commonest(_codes(joined, as_bytes))
    return Characters(tuple(codes), kind == "letters", as_bytes)


def restore(stored: dict[str, Any]) -> Alphabet:
    """Undo `Alphabet.stored`. Format 1 had only characters, and named no kind."""
    values: dict[str, Any] = stored | {"codes": tuple(stored["codes"])}
    kinds: dict[str, Any] = {kind.__name__: kind for kind in (Characters, Tokens, Integers)}
    return kinds[values.pop("kind", "Characters")](**values)


def only_letters(text: str) -> str:
    """Keep lower-case letters with their marks, and put one space for each run of anything else."""
    text = text.lower()
    present = commonest(_codes(text))
    letters = [code for code in present if is_letter(chr(code))]
    heard_as = np.full(max(present, default=0) + 1, ord(" "), np.uint32)
    heard_as[letters] = letters
    pieces = []
    after_letter = True
    for heard in map(heard_as.take, _codes(text)):
        letter = np.append(after_letter, heard != ord(" "))
        kept = letter[1:] | letter[:-1]  # a letter, or the first character after one
        pieces.append(heard[kept].tobytes().decode("utf-32-le"))
        after_letter = letter[-1]
    return "".join(pieces)


def _codes(text: str, as_bytes: bool = False) -> Iterator[np.ndarray]:
    """Yield a text's code points or bytes a piece at a time. There is always at least one piece."""
    for start in range(0, len(text) or 1, PIECE):
        piece = text[start : start + PIECE]
        yield np.frombuffer(piece.encode(errors="replace"), np.uint8) if as_bytes else code_points(piece)


def _tokens(text: str, whole: bool) -> Iterator[str]:
    *lines, last = text.split(LINE_END)
    for line in lines:
        yield from line.split()
        yield LINE_END
    yield from last.split()
    if whole and last.strip():
        yield LINE_END


def _require_string(text: object) -> None:
    require(isinstance(text, str), "this troupe was fitted to strings, so it cannot hear bytes or integers")


def _require_few(distinct: int) -> None:
    require(distinct <= MOST_TOKENS, f"the text has {distinct:,} distinct symbols, and the limit is {MOST_TOKENS:,}")
