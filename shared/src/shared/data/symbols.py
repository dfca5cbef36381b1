"""Symbols as arrays: code points, counting and numbering them, and what counts as a letter."""

import unicodedata
from collections.abc import Iterable

import numpy as np

CODE_POINTS = 0x110000


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def commonest(pieces: Iterable[np.ndarray]) -> list[int]:
    """The codes in some pieces of a text, the commonest first."""
    counts = np.zeros(0, np.int64)
    for piece in pieces:
        before, counts = counts, np.bincount(piece, minlength=len(counts))
        counts[: len(before)] += before
    present = np.flatnonzero(counts)
    return present[np.argsort(-counts[present], kind="stable")].tolist()


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct integers in order, and each key's place among them. Where a table is small, it saves the sort."""
    if not len(keys) or keys.min() < 0 or (size := int(keys.max()) + 1) > 16 * len(keys):
        return np.unique(keys, return_inverse=True)
    seen, places = np.zeros(size, bool), np.empty(size, np.min_scalar_type(len(keys)))
    seen[keys] = True
    distinct = np.flatnonzero(seen)
    places[distinct] = np.arange(len(distinct))
    return distinct, places.take(keys).astype(np.int64)


def is_letter(char: str) -> bool:
    """Marks count, so that accents and vowel signs stay in their words."""
    return unicodedata.category(char)[0] in "LM"
