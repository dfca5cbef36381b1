"""The teacher, and the curriculum that tells it which levels to draw from."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from babbling_baby.settings import LEVELS, Settings

Teacher = Callable[[int, np.random.Generator], str]
"""Says one word of a level from 0 to 5, drawing all its randomness from the generator."""


def dictionary_teacher(levels: list[list[str]]) -> Teacher:
    return lambda level, rng: levels[level][rng.integers(len(levels[level]))]


@dataclass
class Curriculum:
    """One pupil's place. `recent` holds its last emissions at this focus, with "" for each miss."""

    focus: int
    recent: list[str] = field(default_factory=list)

    def shares(self, s: Settings) -> np.ndarray:
        """The teacher's share of each level. A neighbour that does not exist leaves its share to the focus."""
        if not s.curriculum:
            return np.eye(LEVELS)[-1]
        return np.bincount(np.clip(self.focus + np.arange(-1, 2), 0, LEVELS - 1), s.mixture, LEVELS)

    def success(self, s: Settings, level_size: int) -> float:
        """Repeats are capped, but never so low that a small level could not be passed."""
        cap = max(s.repeats, math.ceil(s.window / level_size)) if s.repeats and self.focus >= 2 else s.window
        return sum(min(count, cap) for word, count in Counter(self.recent).items() if word) / max(len(self.recent), 1)

    def record(self, said: list[str], level: frozenset[str], s: Settings) -> bool:
        """Note emissions, given the focus level's words. Returns whether they earned a promotion."""
        self.recent = (self.recent + [word if word in level else "" for word in said])[-s.window :]
        ready = self.focus < LEVELS - 1 and len(self.recent) == s.window
        if ready and self.success(s, len(level)) >= s.thresholds[self.focus]:
            self.focus, self.recent = self.focus + 1, []
            return True
        return False
