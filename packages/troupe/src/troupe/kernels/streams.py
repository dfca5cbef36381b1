"""Running dynamics over symbols, as chunks of features that can be made again and again.

Each text is cut into stretches, and LANES stretches are heard side by side, each after a washout. A state therefore
depends on its place in its text, and on nothing about how the work is divided.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from troupe.kernels.compiling import inner, template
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

    def forgets_within(self, steps: int) -> bool:
        """Say whether any two states are likely to become exactly one on hearing the same `steps` symbols."""


@dataclass(frozen=True)
class Stream:
    """Some dynamics and the symbols that they are to hear."""

    dynamics: Dynamics
    symbols: Symbols
    stretch: int
    washout: int

    def chunks(self, rng: np.random.Generator | None = None) -> Iterator[Chunk]:
        """Yield, once for each symbol, the state from which it is predicted. `rng` shuffles the stretches."""
        begins, ends = self.symbols.bounds[:-1], self.symbols.bounds[1:]
        stretches = _cut(np.stack([begins, begins, ends], axis=1), self.stretch)
        if rng:
            stretches = stretches[rng.permutation(len(stretches))]
        elif self._is_short(stretches) and self.dynamics.forgets_within(self.washout):
            return iter([self._hear_in_pieces(stretches)])
        return _one_ahead(self._hear(stretches))

    @property
    def _most_samples(self) -> int:
        return min(CHUNK_SAMPLES, CHUNK_ENTRIES // self.dynamics.size)

    def _is_short(self, stretches: np.ndarray) -> bool:
        """Say whether the symbols fit in one chunk, and would leave most lanes idle."""
        return 0 < len(stretches) <= LANES // 4 and len(self.symbols) <= self._most_samples

    def _hear(self, stretches: np.ndarray) -> Iterator[Chunk]:
        steps = max(1, self._most_samples // LANES)
        for first in range(0, len(stretches), LANES):
            places, heard, wanted = self._side_by_side(stretches[first : first + LANES])
            state = self.dynamics.start()
            edges = [0, *range(self.washout + steps, len(places), steps), len(places)]
            for part in map(slice, edges, edges[1:]):
                rows = self.dynamics.hear(state, heard[part], wanted[part])
                yield Chunk(rows, places[part][wanted[part]])

    def _hear_in_pieces(self, stretches: np.ndarray) -> Chunk:
        """Hear a short text in fewer steps, by spreading its stretches over the idle lanes. The states are the same.

        A piece must start in the state in which the piece before it ends. A washout of its own gives a guess at that,
        which is right if the dynamics have forgotten all before it. Each further round puts at least one guess right.
        """
        pieces = _cut(stretches, -(-len(self.symbols) // (LANES - len(stretches))))
        begins, firsts, _ = pieces.T
        later = np.flatnonzero((firsts - begins) % self.stretch)  # the pieces that do not begin a stretch
        places, heard, wanted = self._side_by_side(pieces)
        washout, rest = slice(self.washout), slice(self.washout, None)
        guess = self.dynamics.start()
        self.dynamics.hear(guess, heard[washout], wanted[washout])
        while True:
            state = guess.copy()
            rows = self.dynamics.hear(state, heard[rest], wanted[rest])
            ends_before = state[0][:, later - 1]
            if np.array_equal(guess[0][:, later], ends_before):
                return Chunk(rows, places[wanted])
            guess[0][:, later] = ends_before

    def _side_by_side(self, stretches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return, each as [steps, LANES]: the place to be predicted, the symbol before it, and whether it counts."""
        idle_lanes = np.zeros((LANES - len(stretches), 3), np.int64)
        begins, firsts, ends = np.concatenate([stretches, idle_lanes]).T
        places = firsts + np.arange(-self.washout, (ends - firsts).max())[:, None]
        heard = self.symbols.ids.take(places - 1, mode="clip").astype(np.uint16)
        heard[places <= begins] = 0  # before a text, the commonest symbol is heard
        return places, heard, (places >= firsts) & (places < ends)


def _cut(spans: np.ndarray, length: int) -> np.ndarray:
    """Cut spans into spans of at most `length`. Each is a row: where its text begins, where it begins, and its end."""
    begins, firsts, ends = spans.T
    counts = -(-(ends - firsts) // length)
    whole = np.repeat(np.arange(len(spans)), counts)
    number_in_whole = np.arange(len(whole)) - (counts.cumsum() - counts)[whole]
    new_firsts = firsts[whole] + number_in_whole * length
    return np.stack([begins[whole], new_firsts, np.minimum(new_firsts + length, ends[whole])], axis=1)


def _one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item in another thread, while the one before it is in use."""
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item


@template
def hear_and_copy(
    step: Callable[..., None], state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray, rules: tuple,
    samples: np.ndarray,
) -> None:  # fmt: skip
    """Call the kernel `step(now, after, heard, rules)` on each row of symbols, copying wanted states to `samples`."""
    now, after = state[0], state[1]
    sample = 0
    for t in range(len(symbols)):
        step(now, after, symbols[t], rules)
        now, after = after, now
        sample = _copy_wanted(now, wanted[t], samples, sample)
    keep_in_front(state, len(symbols))


@inner
def _copy_wanted(now: np.ndarray, wanted: np.ndarray, samples: np.ndarray, first: int) -> int:
    """Copy the wanted lanes of a state [size, LANES] to samples [n, size] from row `first`. Return the next row."""
    row = first
    for tile in range(0, len(now), TILE):
        row = first
        for lane in range(LANES):
            if wanted[lane]:
                for unit in range(tile, min(tile + TILE, len(now))):
                    samples[row, unit] = now[unit, lane]
                row += 1
    return row


@inner
def keep_in_front(state: np.ndarray, steps: int) -> None:
    """Steps write to the two halves of a state [2, size, LANES] in turn. Leave the newest in the first half."""
    if steps % 2:
        half = state.size // 2
        for at in range(0, half, LANES):
            store(state, at, load(state, half + at, LANES))
