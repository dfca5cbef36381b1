"""A grid that is played with while it runs.

A cell can change unless the user has pinned it, or it is being held. With `hold` on, a bomb holds all the text
that it spares, so that only the crater heals; after `HEALING` events per site the crater is held too.
"""

import math
import time
import unicodedata
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gridlm.automaton import Automaton
from gridlm.grid import Grid
from gridlm.model import Model
from gridlm.rules.rule import WalkingRule
from gridlm.settings import Sampler
from shared.errors import require

LARGEST = 128
"""Cells on a side."""
HEALING = 40
SLICE = 0.02
"""Seconds of events between two chances for a message."""
STUNNED = 0.7
"""Seconds without events after a bomb, so that its crater can be seen."""
MOST_PLANNED = 4096
STEPS_IN_A_UNIT = 8
"""Step lets about an eighth of an event per site pass."""


class Playground:
    """`speed` is the most events per site in a second."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.paused = False
        self.speed = 10.0
        self.hold = True
        side = min(model.settings.width, LARGEST)
        self._start(Grid.empty(side, side, model.vocabulary.blank), Sampler())

    def _start(self, grid: Grid, sampler: Sampler) -> None:
        self.automaton = Automaton(self.model, grid, sampler)
        self.grid = grid
        self.pins = np.zeros(grid.shape, bool)
        self.held = np.zeros(grid.shape, bool)
        self.craters = np.zeros(grid.shape, bool)  # all that has been bombed
        self.healing_since: float | None = None
        self._due = 0.0  # when the next batch may fire
        self._readings = deque([(time.monotonic(), 0)], 50)
        self._edited()

    def _edited(self) -> None:
        """Tell the grid which cells may change, and drop the events that were planned for others."""
        self.grid.pinned[:] = self.pins | self.held
        self._planned: Iterator[int] = iter(())
        self._left_in_unit = 0  # events until the time is next a whole number

    def reset(self, side: int, seed: int) -> None:
        """Start again from a blank square."""
        self._start(Grid.empty(side, side, self.grid.blank), replace(self.automaton.sampler, seed=seed))

    def open_text(self, text: str) -> None:
        """Start again from a user's text, in as many rows as it needs, and hold it still."""
        tokens = self.model.vocabulary.encode_prompt(text.strip())
        width = min(self.model.settings.width, LARGEST)
        require(len(tokens), "there is no text to open")
        require(len(tokens) <= LARGEST * width, f"the text takes {len(tokens):,} cells, and {LARGEST * width:,} fit")
        grid = Grid.empty(max(math.ceil(len(tokens) / width), self.model.smallest_side), width, self.grid.blank)
        grid.plant(tokens, 0, 0)
        self._start(grid, self.automaton.sampler)
        self.hold = True
        self.held[:] = True
        self._edited()

    def set_hold(self, hold: bool) -> None:
        self.hold = hold
        if not hold:
            self.held[:] = False
            self.craters[:] = False
            self.healing_since = None
            self._edited()

    def crater(self, start: tuple[int, int], end: tuple[int, int], radius: float) -> np.ndarray:
        """The mask of what a bomb clears as it is dragged from one cell to another. It spares pinned cells."""
        steps = max(abs(end[0] - start[0]), abs(end[1] - start[1])) + 1
        path = np.linspace(start, end, steps).round().astype(int).tolist()
        return np.any([self.grid.disc(y, x, radius) for y, x in path], axis=0) & ~self.pins

    def bomb(self, crater: np.ndarray) -> None:
        if self.hold:
            if not self.held.any():  # the first bomb, after which only what is still blank goes on growing
                self.held = self.grid.cells != self.grid.blank
            self.held[crater] = False
            self.craters |= crater
            self.healing_since = self.automaton.time
        self.grid.bomb(crater)
        self._due = time.monotonic() + STUNNED
        self._edited()

    def layout(self, text: str, y: int, x: int) -> tuple[np.ndarray, np.ndarray]:
        """The sites and tokens that writing a text at (y, x) sets, with a space to part it from the word before."""
        vocabulary = self.model.vocabulary
        height, width = self.grid.shape
        first = y % height * width + x % width
        tokens = vocabulary.encode_prompt(text)
        starts_a_word = text[:1].isalnum() and unicodedata.east_asian_width(text[0]) != "W"  # Chinese has no spaces
        if starts_a_word and vocabulary.holds_words:
            tokens = vocabulary.encode_prompt(" " + text)
        elif starts_a_word and first and vocabulary.unknown not in (space := vocabulary.encode(" ")):
            tokens = np.append(space, tokens)
            first -= 1
        require(len(tokens) <= self.grid.area, f"the text takes {len(tokens):,} cells, and {self.grid.area:,} fit")
        return (first + np.arange(len(tokens))) % self.grid.area, tokens

    def write(self, text: str, y: int, x: int, pin: bool) -> None:
        sites, tokens = self.layout(text, y, x)
        self.grid.cells.flat[sites] = tokens
        self.pins.flat[sites] = pin
        self.craters.flat[sites] = False
        self._edited()

    def remove_pins(self) -> None:
        self.pins[:] = False
        self._edited()

    @property
    def free(self) -> int:
        """How many cells can change."""
        return int(np.count_nonzero(~self.grid.pinned))

    @property
    def rate(self) -> float:
        """Events a second, lately."""
        (then, before), (now, after) = self._readings[0], self._readings[-1]
        return (after - before) / (now - then or 1)

    def step(self) -> None:
        """Move each walker once or, under any other rule, fire a few events. A whole unit of time is not passed."""
        wanted = 1 if isinstance(self.model.rule, WalkingRule) else self.free / STEPS_IN_A_UNIT
        fired = self._fire_batch()
        while 0 < fired < wanted and self._left_in_unit > 0:
            fired += self._fire_batch()

    def advance(self) -> float:
        """Fire events for a slice of time. Returns how long to rest before the next."""
        start = now = time.monotonic()
        while not self.paused and self.free and self._due <= now < start + SLICE:
            share_of_a_unit = 1 / self.free
            self._due = max(self._due, now - SLICE) + self._fire_batch() * share_of_a_unit / self.speed
            now = time.monotonic()
        self._readings.append((now, self.automaton.events))
        return SLICE if self.paused or not self.free else min(SLICE, max(0, self._due - now))

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self._due = 0.0

    def _fire_batch(self) -> int:
        """Fire the next batch of events and return its size. Playing and stepping share it, and so give one grid."""
        fired = next(self._planned, 0)
        if not fired:
            if self._left_in_unit <= 0:
                self._left_in_unit += self.free
            self._planned = self.automaton.batches(min(max(self._left_in_unit, 1), MOST_PLANNED))
            fired = next(self._planned, 0)
        self._left_in_unit -= fired
        if self.healing_since is not None and self.automaton.time >= self.healing_since + HEALING:
            self.held |= self.grid.cells != self.grid.blank
            self.healing_since = self.automaton.time if (~self.held & ~self.pins).any() else None
            self._edited()
        return fired
