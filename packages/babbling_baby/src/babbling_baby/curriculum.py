"""The graded curriculum: a focus level that rises when the pupil has mastered it, mixed with its neighbours."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from babbling_baby.settings import Settings
from babbling_baby.worlds.base import Stage, World

MISS = ""


@dataclass
class Curriculum:
    """One pupil's place in it."""

    focus: int
    recent: list[str] = field(default_factory=list)
    """Its last emissions at this focus, with MISS in place of each that did not succeed."""

    def stage(self, world: World, settings: Settings) -> Stage:
        """A neighbouring level that does not exist leaves its share to the focus."""
        if not settings.curriculum:
            return Stage(self.focus, np.eye(world.levels)[-1])
        neighbours = np.clip(self.focus + np.arange(-1, 2), 0, world.levels - 1)
        return Stage(self.focus, np.bincount(neighbours, settings.mixture, world.levels))

    def success(self, world: World, settings: Settings) -> float:
        """The share of recent emissions that succeeded. Repeats are capped, but never so low as to bar a level."""
        cap = settings.window
        if settings.repeats and (variety := world.variety(self.focus)):
            cap = max(settings.repeats, math.ceil(settings.window / variety))
        counts = Counter(emission for emission in self.recent if emission != MISS)
        return sum(min(count, cap) for count in counts.values()) / max(len(self.recent), 1)

    def record(self, outcomes: list[str], world: World, settings: Settings) -> bool:
        """Note more emissions, or MISS for each that failed. Returns whether they earned a promotion."""
        self.recent = (self.recent + outcomes)[-settings.window :]
        if self.focus == world.levels - 1 or len(self.recent) < settings.window:
            return False
        if self.success(world, settings) < settings.thresholds[self.focus] * world.attainable(self.focus):
            return False
        self.focus += 1
        self.recent = []
        return True
