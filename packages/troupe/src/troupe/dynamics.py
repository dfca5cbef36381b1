"""The actors: each looks its next mood up from its own, its neighbours' and the symbol heard.

Moods are numbered so that every actor's home is 0, and a state's features are its off-home moods.
A stored table would miss the cache, so an entry is made when needed by a keyed hash of its inputs:
the same entry every time, and unrelated to any other.
"""

from typing import Any

import numpy as np

from shared.errors import require
from troupe.settings import Cast, Recipe
from troupe.simd import convert, kernel, load, lowest_bit, nonzero_bits, store, where_below, zeros
from troupe.streams import LANES, Rows

DIALS = ("typecast", "keep-own")
"""A new rule bias is a name here, a line in `_favoured` and one in `annealed_spread`."""
KEEP_OWN = DIALS.index("keep-own")


def dial_number(cast: Cast) -> int:
    require(cast.dial in DIALS, f"--dial must be one of {', '.join(DIALS)}, not {cast.dial}")
    return DIALS.index(cast.dial)


@kernel
def _favoured(dial: int, own: Any) -> Any:
    """The mood that a rule favours, for every lane at once."""
    if dial == KEEP_OWN:
        return own
    return own * 0


@kernel
def _step(
    now: np.ndarray, after: np.ndarray, heard: np.ndarray,
    wiring: np.ndarray, keys: np.ndarray, threshold: int, moods: int, dial: int,
) -> None:  # fmt: skip
    """The rule update of moods [actors, LANES], every lane at once."""
    symbol = convert(load(heard, 0, LANES), np.uint32) * 0x2C1B3C6D
    for actor in range(len(wiring)):
        own = convert(load(now, actor * LANES, LANES), np.uint32)
        x = (symbol ^ keys[actor, 0]) + own
        for k in range(wiring.shape[1]):
            x = x * 0x9E3779B1 + convert(load(now, wiring[actor, k] * LANES, LANES), np.uint32)
        x = x * 0x85EBCA6B
        x = (x ^ (x >> 15) ^ keys[actor, 1]) * 0xC2B2AE35
        x = (x ^ (x >> 13)) * 0x27D4EB2F
        x = x ^ (x >> 16)
        favoured = _favoured(dial, own)
        other = ((x & 0xFFFF) * (moods - 1)) >> 16
        other = where_below(other, favoured, other, other + 1)
        store(after, actor * LANES, convert(where_below(x >> 1, threshold, favoured, other), np.uint8))


@kernel
def _hear(state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray, rules: tuple, features: np.ndarray) -> np.ndarray:
    """Step, and list each wanted lane's off-home moods in `features`. Returns where each list starts."""
    wiring, keys, threshold, moods, dial = rules
    now, after = state[0], state[1]
    starts, cursors, sample = np.zeros(wanted.sum() + 1, np.int64), np.zeros(LANES, np.uint32), 0
    for t in range(len(symbols)):
        _step(now, after, symbols[t], wiring, keys, threshold, moods, dial)
        now, after = after, now
        lanes = nonzero_bits(load(wanted.view(np.uint8), t * LANES, LANES))
        if not lanes:
            continue
        counts = load(cursors, 0, LANES) * 0
        for actor in range(len(wiring)):
            counts = counts + where_below(convert(load(now, actor * LANES, LANES), np.uint32), 1, 0, 1)
        store(cursors, 0, counts)
        for lane in range(LANES):
            if wanted[t, lane]:
                starts[sample + 1], cursors[lane] = starts[sample] + cursors[lane], starts[sample]
                sample += 1
        for actor in range(len(wiring)):
            away, first = nonzero_bits(load(now, actor * LANES, LANES)) & lanes, actor * (moods - 1) - 1
            while away:
                at = np.uint64(lowest_bit(away))
                cursor = cursors[at]
                features[cursor], cursors[at] = first + now[actor, at], cursor + 1
                away &= away - 1
    if len(symbols) % 2:
        for actor in range(len(wiring)):
            store(after, actor * LANES, load(now, actor * LANES, LANES))
    return starts


class Actors:
    """One random troupe. A state is [2, actors, LANES]: the moods, and room for the next ones."""

    def __init__(self, cast: Cast, beta: float, rng: np.random.Generator, size: int | None = None) -> None:
        self.size, self.moods = size or cast.actors, cast.moods
        self.features = self.size * (cast.moods - 1)
        others = [rng.choice(self.size - 1, cast.neighbours, replace=False) for _ in range(self.size)]
        self.wiring = (np.array(others, np.int64) + np.arange(1, self.size + 1)[:, None]) % self.size
        self.keys = rng.integers(2**32, size=(self.size, 2), dtype=np.uint32)
        self.threshold, self.dial = round(beta * 2**31), dial_number(cast)

    def start(self) -> np.ndarray:
        return zeros((2, self.size, LANES), np.uint8)

    def hear(self, state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray) -> Rows:
        features = np.empty(int(wanted.sum()) * self.size, np.uint32)
        rules = self.wiring, self.keys, self.threshold, self.moods, self.dial
        starts = _hear(state, np.ascontiguousarray(symbols), wanted, rules, features)
        return Rows(starts, features[: starts[-1]], None)

    def advance(self, state: np.ndarray, symbols: np.ndarray) -> None:
        self.hear(state, symbols, np.zeros(symbols.shape, bool))

    def flipped(self, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A copy of a state in which one actor of each lane is in another mood."""
        twin, who = state.copy(), (0, rng.integers(self.size, size=LANES), np.arange(LANES))
        twin[who] = (twin[who] + rng.integers(1, self.moods, size=LANES)) % self.moods
        return twin

    def damage(self, ids: np.ndarray, washout: int, steps: int, trials: int, rng: np.random.Generator) -> np.ndarray:
        """The mean number of actors that differ [steps] after one is flipped. The first is the Derrida spread."""
        heard = ids.take(rng.integers(len(ids), size=LANES) + np.arange(washout + steps * trials)[:, None], mode="wrap")
        state, differing = self.start(), np.zeros(steps)
        self.advance(state, heard[:washout])
        for trial in heard[washout:].reshape(trials, steps, 1, LANES):
            twin = self.flipped(state, rng)
            for step, symbols in enumerate(trial):
                self.advance(state, symbols)
                self.advance(twin, symbols)
                differing[step] += np.count_nonzero(state[0] != twin[0])
        return differing / (trials * LANES)


def annealed_spread(cast: Cast, beta: float) -> float:
    """The spread if every look-up were a fresh draw: the chance that two entries differ, for each reader."""
    other = (1 - beta) / (cast.moods - 1)
    differ = 1 - beta**2 - (1 - beta) * other
    itself = 1 - 2 * beta * other - (cast.moods - 2) * other**2 if cast.dial == "keep-own" else differ
    return itself + cast.neighbours * differ


def companies(recipe: Recipe, beta: float, seed: int) -> list[Actors]:
    """The troupes that a seed gives. At every setting of the dial they have the same wiring."""
    size = recipe.actors // recipe.companies
    return [Actors(recipe, beta, np.random.default_rng([seed, number]), size) for number in range(recipe.companies)]
