"""How varied a text is, and how much of it is copied. Both count words, so they compare across vocabularies."""

import re

import numpy as np

from shared.data.text import Text

WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")
"""Chinese and Japanese have no spaces, so each of their characters counts as a word."""
COPIED_RUN = 8
"""A run of this many words counts as copied if the training text has it."""
MIXER = 1_000_003


def words(text: str) -> np.ndarray:
    """A number for each word of a text, whatever its case. The numbers hold only within one process."""
    return np.fromiter(map(hash, WORD.findall(text.lower())), np.int64)


def runs(text: np.ndarray, length: int) -> np.ndarray:
    """A number for each run of `length` words."""
    count = max(0, len(text) - length + 1)
    mixed = np.zeros(count, np.int64)
    for start in range(length):
        mixed = mixed * MIXER + text[start : start + count]
    return mixed


def variety(grown: list[np.ndarray], real: list[np.ndarray], length: int) -> float:
    """A grown grid's distinct runs of `length` words, as a share of a real grid's."""

    def distinct(grids: list[np.ndarray]) -> float:
        return float(np.mean([len(np.unique(runs(grid, length))) for grid in grids]))

    return distinct(grown) / (distinct(real) or np.nan)


def copied(groups: list[list[np.ndarray]], training_text: Text) -> list[float]:
    """For each group of grids, the share of its runs of words that the training text has. That text is read once."""
    wanted = [np.concatenate([runs(grid, COPIED_RUN) for grid in grids]) for grids in groups]
    found = [np.zeros(len(group), bool) for group in wanted]
    for piece in training_text.pieces("\n"):
        known = np.sort(runs(words(piece), COPIED_RUN))
        if len(known):
            for group, seen in zip(wanted, found, strict=True):
                seen |= known.take(np.searchsorted(known, group), mode="clip") == group
    return [float(seen.sum() / max(len(seen), 1)) for seen in found]
