"""Text as arrays of code points, and what counts as a letter."""

import unicodedata

import numpy as np

CODE_POINTS = 0x110000


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def commonest(counts: np.ndarray) -> list[int]:
    """The codes that were counted at all, the commonest first."""
    present = np.flatnonzero(counts)
    return present[np.argsort(-counts[present], kind="stable")].tolist()


def is_letter(char: str) -> bool:
    """Marks count, so that accents and vowel signs stay in their words."""
    return unicodedata.category(char)[0] in "LM"
