"""Where events fire: at random sites, as in v3, or under the feet of walkers, as in v1 and v2."""

from collections.abc import Callable, Iterator

import numpy as np
from torch import Tensor

from gridlm.grid import Grid, around
from gridlm.rules.rule import ARRIVED, STEPS, Rule, WalkingRule

Choose = Callable[[Tensor, np.ndarray], np.ndarray]
"""From logits [events, tokens] and one uniform draw for each event, the tokens to write."""
EVENTS_PLANNED = 1 << 16
"""Events are put in levels this many at a time, which bounds the plan's memory."""


class RandomSites:
    """Events at sites drawn uniformly from those that are not pinned."""

    walkers = np.zeros(0, np.int64)

    def __init__(self, rule: Rule, grid: Grid, choose: Choose, rng: np.random.Generator) -> None:
        self.rule = rule
        self.grid = grid
        self.choose = choose
        self.rng = rng
        # Two events depend on their order if either reads the other's site, or if they share a site.
        self.conflicts = np.unique(np.vstack([rule.offsets, -rule.offsets, (0, 0)]), axis=0)

    def fire(self, count: int) -> Iterator[int]:
        """Fire `count` events on each grid, yielding each batch's size. The grid may be edited between batches."""
        free = [sites for sites in self.grid.free_sites() if len(sites)]
        if not free:
            return
        at_once = max(1, EVENTS_PLANNED // len(free))
        for done in range(0, count, at_once):
            sites = np.concatenate([self.rng.choice(choices, min(at_once, count - done)) for choices in free])
            yield from self.fire_at(sites, self.rng.random(len(sites)))

    def fire_at(self, sites: np.ndarray, draws: np.ndarray) -> Iterator[int]:
        """Fire events in batches, with the result of firing them one at a time in the order given."""
        grid, rule = self.grid, self.rule
        reads = around(sites, rule.offsets, grid.shape, rule.helical)
        for level in levels(sites, around(sites, self.conflicts, grid.shape, rule.helical), grid.cells.size):
            for start in range(0, len(level), rule.events_at_once):
                batch = level[start : start + rule.events_at_once]
                logits = rule.logits(grid.cells.take(reads[batch]))
                grid.write(sites[batch], self.choose(logits, draws[batch]))
                yield len(batch)


def levels(sites: np.ndarray, conflicts: np.ndarray, cells: int) -> list[np.ndarray]:
    """Group events so that each comes one level after the last earlier event at any of its `conflicts` sites.

    Events of one level do not touch each other's cells, so they can fire together.
    """
    latest = np.zeros(cells, np.int32)  # the level of the last event at each site
    level = np.empty(len(sites), np.int32)
    for event, (site, others) in enumerate(zip(sites.tolist(), conflicts, strict=True)):
        latest[site] = level[event] = max(latest.take(others).tolist()) + 1
    sizes = np.bincount(level)[1:]
    return np.split(np.argsort(level, kind="stable"), np.cumsum(sizes[:-1]))


class Walkers:
    """Walkers that step together and meet only through the grid. They keep off pinned cells."""

    def __init__(self, rule: WalkingRule, grid: Grid, choose: Choose, rng: np.random.Generator, each: int) -> None:
        """`each` is the number of walkers on each grid of a stack."""
        self.grid = grid
        self.choose = choose
        self.rng = rng
        self.each = each
        self.helical = rule.helical
        self.walkers = np.repeat(np.arange(0, grid.cells.size, grid.area), each)  # the sites where they stand
        self.moves = np.full(len(self.walkers), ARRIVED)
        self.take_step = rule.start_walks(len(self.walkers))
        self.ahead = 0  # events past those asked for, since all the walkers step or none does
        self._drop(np.arange(len(self.walkers)))

    def fire(self, count: int) -> Iterator[int]:
        """Fire `count` events on each grid, yielding after each step how many that was."""
        due = count - self.ahead
        self.ahead = max(0, -due)
        while due > 0:
            due -= self.each
            self.ahead = max(0, -due)
            self._step()
            yield len(self.walkers)

    def _step(self) -> None:
        grid = self.grid
        beside = around(self.walkers, STEPS, grid.shape, self.helical)
        logits = self.take_step(grid.cells.take(beside), self.moves)
        grid.write(self.walkers, self.choose(logits, self.rng.random(len(self.walkers))))
        # A random move, to a free neighbour if there is one. A walker with none is dropped elsewhere.
        self.moves = (self.rng.random(beside.shape) - grid.pinned.take(beside)).argmax(1)
        self.walkers = beside[np.arange(len(beside)), self.moves]
        self._drop(np.flatnonzero(grid.pinned.take(self.walkers)))

    def _drop(self, walkers: np.ndarray) -> None:
        """Put these walkers on random free cells of their own grids."""
        area, pinned = self.grid.area, self.grid.pinned.reshape(-1)
        for walker in walkers:
            first = self.walkers[walker] // area * area
            free = np.flatnonzero(~pinned[first : first + area])
            self.walkers[walker] = first + (self.rng.choice(free) if len(free) else 0)
            self.moves[walker] = ARRIVED
