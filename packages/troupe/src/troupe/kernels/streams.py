"""Running dynamics over symbols, as chunks of features that can be made again and again.

Each text is cut into stretches, and LANES stretches are heard side by side, each after a washout. A state therefore
depends on its place in its text, and on nothing about how the work is divided.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from troupe.kernels.compiling import kernel
from troupe.kernels.simd import load, store

LANES = 64
"""So many stretches are heard at once. One actor's moods in all of them fill a cache line."""
CHUNK_SAMPLES = 8192
CHUNK_ENTRIES = 1 << 23
"""A chunk has at most so many samples, and so many samples × actors."""
TILE = 64
"""States are transposed this many units at a time, which stay in the cache."""
T = TypeVar("T")


@dataclass(frozen=True)
class Symbols:
    """One or more texts as integers, end to end."""

    ids: np.ndarray
    bounds: np.ndarray
    """Text i is ids[bounds[i] : bounds[i + 1]]."""
    characters: int
    """What a score is divided by: the number of symbols, unless they are the bytes of characters."""

    @classmethod
    def of(cls, ids: np.ndarray) -> Self:
        """Wrap a single text."""
        return cls(ids, np.array([0, len(ids)]), len(ids))

    def __len__(self) -> int:
        return len(self.ids)

    def head(self, count: int) -> Self:
        """Return the first `count` symbols, or what there is."""
        ids = self.ids[:count]
        return type(self)(ids, np.minimum(self.bounds, count), len(ids))


class Rows(NamedTuple):
    """Samples as compressed sparse rows: sample i has the entries from starts[i] to starts[i + 1].

    A troupe lists the `features` that are on. An echo state network gives the `values` of all of its features.
    """

    starts: np.ndarray
    features: np.ndarray | None
    values: np.ndarray | None


class Chunk(NamedTuple):
    rows: Rows
    places: np.ndarray
    """The place in `Symbols.ids` of the symbol that each sample is to predict."""


class Dynamics(Protocol):
    """A fixed system that hears symbols, and to whose states a readout can be fitted."""

    size: int
    """The number of actors or units."""
    features: int
    """The number of columns in its `Rows`."""

    def start(self) -> np.ndarray:
        """Return the state of LANES fresh streams."""

    def hear(self, state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray) -> Rows:
        """Advance `state` through symbols [steps, LANES], and return the states where `wanted` is true, in order."""


@dataclass(frozen=True)
class Stream:
    """Some dynamics and the symbols that they are to hear."""

    dynamics: Dynamics
    symbols: Symbols
    stretch: int
    washout: int

    def chunks(self, rng: np.random.Generator | None = None) -> Iterator[Chunk]:
        """Yield, once for each symbol, the state from which it is predicted. `rng` shuffles the stretches."""
        stretches = self._stretches()
        if rng:
            stretches = stretches[rng.permutation(len(stretches))]
        return _one_ahead(self._hear(stretches))

    def _stretches(self) -> np.ndarray:
        """Return [stretches, 3]: where each one's text begins, where it begins itself, and where it ends."""
        begins, ends = self.symbols.bounds[:-1], self.symbols.bounds[1:]
        counts = -(-(ends - begins) // self.stretch)
        text = np.repeat(np.arange(len(counts)), counts)
        number_in_text = np.arange(len(text)) - (counts.cumsum() - counts)[text]
        firsts = begins[text] + number_in_text * self.stretch
        return np.stack([begins[text], firsts, np.minimum(firsts + self.stretch, ends[text])], axis=1)

    def _hear(self, stretches: np.ndarray) -> Iterator[Chunk]:
        steps = max(1, min(CHUNK_SAMPLES, CHUNK_ENTRIES // self.dynamics.size) // LANES)
        idle_lanes = np.zeros((-len(stretches) % LANES, 3), np.int64)
        for batch in np.concatenate([stretches, idle_lanes]).reshape(-1, LANES, 3):
            begins, firsts, ends = batch.T
            places = firsts + np.arange(-self.washout, (ends - firsts).max())[:, None]  # [steps, LANES]
            heard = self.symbols.ids.take(places - 1, mode="clip").astype(np.uint16)
            heard[places <= begins] = 0  # before a text, the commonest symbol is heard
            wanted = (places >= firsts) & (places < ends)
            state = self.dynamics.start()
            edges = [0, *range(self.washout + steps, len(places), steps), len(places)]
            for part in map(slice, edges, edges[1:]):
                rows = self.dynamics.hear(state, heard[part], wanted[part])
                yield Chunk(rows, places[part][wanted[part]])


def _one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item in another thread, while the one before it is in use."""
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item


@kernel
def copy_wanted(now: np.ndarray, wanted: np.ndarray, samples: np.ndarray, first: int) -> int:
    """Copy the wanted lanes of a state [size, LANES] to samples [n, size] from row `first`. Return the next row."""
    lanes = np.flatnonzero(wanted)
    for tile in range(0, len(now), TILE):
        for i in range(len(lanes)):
            for unit in range(tile, min(tile + TILE, len(now))):
                samples[first + i, unit] = now[unit, lanes[i]]
    return first + len(lanes)


@kernel
def keep_in_front(state: np.ndarray, steps: int) -> None:
    """Steps write to the two halves of a state [2, size, LANES] in turn. Leave the newest in the first half."""
    if steps % 2:
        half = state.size // 2
        for at in range(0, half, LANES):
            store(state, at, load(state, half + at, LANES))
