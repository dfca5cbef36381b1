"""The paper's actors. All at once, each looks its next mood up in a random table of its own:

    mood_i(t + 1) = table_i(mood_i(t), mood_n1(t), ..., mood_nm(t), symbol(t))

where n1 to nm are its neighbours. An entry of a table is the favoured mood with chance β, and otherwise one of the
other moods, uniformly.

Design choices:
- Moods are numbered so that every actor's home is 0, and a state's features are its off-home moods.
- A stored table would miss the cache, so an entry is made when needed by a keyed hash of its inputs. It is the same
  entry every time, and unrelated to any other.
- The kernels work on vectors that hold one actor's mood in each of LANES streams.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from shared.errors import require
from troupe.kernels.compiling import inner, kernel
from troupe.kernels.simd import convert, load, lowest_bit, nonzero_bits, store, where_below, zeros
from troupe.kernels.streams import LANES, Rows, keep_in_front
from troupe.settings import DynamicsSettings

DIALS = ("typecast", "keep-own")
"""A new rule bias is a name here, a line in `_favoured` and one in `Actors.annealed_spread`."""
KEEP_OWN = DIALS.index("keep-own")
MOST_SYMBOLS = 1 << 16

# Odd multipliers with well-mixed bits. FOLD is 2³² over the golden ratio; MIX is from MurmurHash3 and xxHash.
SPREAD_SYMBOL = 0x2C1B3C6D
FOLD = 0x9E3779B1
MIX = (0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F)


@inner
def _step(now: np.ndarray, after: np.ndarray, heard: np.ndarray, rules: tuple) -> None:
    """Write into `after` the moods [actors, LANES] that follow `now`, on hearing one symbol in each lane.

    after[i] = table_i(now[i], now[neighbours of i], symbol)
    """
    wiring, keys, threshold, moods, dial = rules
    symbol = convert(load(heard, 0, LANES), np.uint32) * SPREAD_SYMBOL
    for actor in range(len(wiring)):
        own = moods_of(now, actor)
        inputs = (symbol ^ keys[actor, 0]) + own
        for k in range(wiring.shape[1]):
            inputs = inputs * FOLD + moods_of(now, wiring[actor, k])
        dice = random_bits(inputs, keys[actor, 1])
        entry = _entry(dice, _favoured(dial, own), threshold, moods)
        store(after, actor * LANES, convert(entry, np.uint8))


@inner
def moods_of(state: np.ndarray, actor: int) -> Any:
    """Return one actor's mood in every lane."""
    return convert(load(state, actor * LANES, LANES), np.uint32)


@inner
def random_bits(inputs: Any, key: int) -> Any:
    """Return 32 bits that are fixed by the inputs and the key, and look random."""
    bits = inputs * MIX[0]
    bits = (bits ^ (bits >> 15) ^ key) * MIX[1]
    bits = (bits ^ (bits >> 13)) * MIX[2]
    return bits ^ (bits >> 16)


@inner
def _favoured(dial: int, own: Any) -> Any:
    """Return the mood that a table favours."""
    if dial == KEEP_OWN:
        return own
    return own * 0  # home


@inner
def _entry(dice: Any, favoured: Any, threshold: int, moods: int) -> Any:
    """Turn random bits into a mood: the favoured one with chance threshold / 2³¹, and else any other."""
    other = ((dice & 0xFFFF) * (moods - 1)) >> 16
    other = where_below(other, favoured, other, other + 1)
    return where_below(dice >> 1, threshold, favoured, other)


@kernel
def _hear(
    state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray, rules: tuple, starts: np.ndarray, features: np.ndarray
) -> None:
    """Step through the symbols, listing each wanted lane's `features` and where each list `starts`."""
    now, after = state[0], state[1]
    cursors = np.zeros(LANES, np.uint32)  # where each lane's next feature goes
    sample = 0
    for t in range(len(symbols)):
        _step(now, after, symbols[t], rules)
        now, after = after, now
        lanes = nonzero_bits(load(wanted, t * LANES, LANES))
        if not lanes:
            continue
        _count_off_home(now, cursors)
        for lane in range(LANES):
            if wanted[t, lane]:
                starts[sample + 1] = starts[sample] + cursors[lane]
                cursors[lane] = starts[sample]
                sample += 1
        _list_off_home(now, lanes, rules[3], cursors, features)
    keep_in_front(state, len(symbols))


@inner
def _count_off_home(now: np.ndarray, counts: np.ndarray) -> None:
    total = load(counts, 0, LANES) * 0
    for actor in range(len(now)):
        total = total + where_below(moods_of(now, actor), 1, 0, 1)
    store(counts, 0, total)


@inner
def _list_off_home(now: np.ndarray, lanes: int, moods: int, cursors: np.ndarray, features: np.ndarray) -> None:
    """Write feature actor × (moods - 1) + mood - 1 for each off-home actor of the lanes whose bits are set."""
    for actor in range(len(now)):
        away = nonzero_bits(load(now, actor * LANES, LANES)) & lanes
        before_first = actor * (moods - 1) - 1
        while away:
            lane = np.uint64(lowest_bit(away))
            cursor = cursors[lane]
            features[cursor] = before_first + now[actor, lane]
            cursors[lane] = cursor + 1
            away &= away - 1


class Company(ABC):
    """A group of actors that watch only one another, and hear integer symbols from 0 to 65,535.

    `step` is the plain way to run it. `start` and `hear` are the fast way, on LANES streams at once, where a state is
    [2, actors, LANES]: the moods, and room for the next ones.
    """

    size: int
    moods: int
    features: int
    wiring: np.ndarray
    """The neighbours [actors, neighbours] that each actor watches."""
    keys: np.ndarray
    """Two random numbers [actors, 2] stand for each actor's table."""

    @abstractmethod
    def start(self) -> np.ndarray:
        """Return the state with every actor at home."""

    @abstractmethod
    def hear(self, state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray) -> Rows:
        """Advance `state` through symbols [steps, LANES], and return the states where `wanted` is true, in order."""

    @abstractmethod
    def moods_from(self, features: np.ndarray) -> np.ndarray:
        """Return the moods [actors] that one sample's features stand for."""

    def home(self) -> np.ndarray:
        """Return the moods [actors] with every actor at home."""
        return self.start()[0, :, 0].copy()

    def step(self, moods: np.ndarray, symbol: int) -> np.ndarray:
        """Return the moods [actors] that follow `moods` on hearing a symbol."""
        moods = np.asarray(moods)
        require(moods.shape == (self.size,), f"the moods must have shape ({self.size},), not {moods.shape}")
        require(moods.min() >= 0 and moods.max() < self.moods, f"a mood must be between 0 and {self.moods - 1}")
        require(0 <= symbol < MOST_SYMBOLS, f"a symbol must be between 0 and {MOST_SYMBOLS - 1}, not {symbol}")
        state = self.start()
        state[0, :, 0] = moods
        self.advance(state, np.full((1, LANES), symbol))
        return state[0, :, 0].copy()

    def advance(self, state: np.ndarray, symbols: np.ndarray) -> None:
        """Advance `state` through symbols [steps, LANES]."""
        self.hear(state, symbols, np.zeros(symbols.shape, bool))

    def annealed_spread(self) -> float | None:
        """Return the Derrida spread that theory gives, if there is a formula for it."""
        return None

    def forgets_within(self, steps: int) -> bool:
        """Say whether the spread, step after step, is likely to leave no actor that remembers an older state."""
        spread = self.annealed_spread()
        return spread is not None and spread < 1 and self.size * spread**steps < 0.01

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all that was drawn, so that a saved troupe outlives any change in NumPy's random streams."""
        return {"wiring": self.wiring, "keys": self.keys}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Undo `arrays`."""
        if ((arrays["wiring"] < self.wiring.min(initial=0)) | (arrays["wiring"] >= self.size)).any():
            raise ValueError("an actor watches one that does not exist")  # and the kernels check no index
        self.wiring[:] = arrays["wiring"]
        self.keys[:] = arrays["keys"]


class Actors(Company):
    """One random troupe of the paper's kind."""

    def __init__(
        self,
        actors: int = DynamicsSettings.actors,
        moods: int = DynamicsSettings.moods,
        neighbours: int = DynamicsSettings.neighbours,
        beta: float = 0.9,
        dial: str = DynamicsSettings.dial,
        seed: int | Sequence[int] = 0,
    ) -> None:
        DynamicsSettings(actors=actors, moods=moods, neighbours=neighbours)  # which checks them
        require(0 <= beta <= 1, f"beta must be between 0 and 1, not {beta}")
        require_dial(dial)
        self.size, self.moods, self.beta, self.dial = actors, moods, beta, dial
        self.features = actors * (moods - 1)
        rng = np.random.default_rng(seed)
        others = np.array([rng.choice(actors - 1, neighbours, replace=False) for _ in range(actors)], np.int64)
        self.wiring = (others + np.arange(1, actors + 1)[:, None]) % actors  # none watches itself
        self.keys = rng.integers(2**32, size=(actors, 2), dtype=np.uint32)

    def start(self) -> np.ndarray:
        return zeros((2, self.size, LANES), np.uint8)

    def hear(self, state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray) -> Rows:
        samples = np.count_nonzero(wanted)
        starts = np.zeros(samples + 1, np.int64)
        features = np.empty(samples * self.size, np.uint32)
        rules = self.wiring, self.keys, round(self.beta * 2**31), self.moods, DIALS.index(self.dial)
        _hear(state, np.ascontiguousarray(symbols, np.uint16), wanted.view(np.uint8), rules, starts, features)
        return Rows(starts, features[: starts[-1]], None)

    def moods_from(self, features: np.ndarray) -> np.ndarray:
        moods = np.zeros(self.size, np.uint8)
        actor, mood = np.divmod(features, self.moods - 1)
        moods[actor] = mood + 1
        return moods

    def annealed_spread(self) -> float:
        """Return the Derrida spread if every look-up were a fresh draw.

        A flipped mood is read by its own actor and, on average, by `neighbours` others. Each of them then differs
        with the chance that two entries of its table do.
        """
        each_other = (1 - self.beta) / (self.moods - 1)
        differ = 1 - self.beta**2 - (1 - self.beta) * each_other
        itself = differ
        if self.dial == "keep-own":  # the two entries favour different moods
            itself = 1 - 2 * self.beta * each_other - (self.moods - 2) * each_other**2
        return itself + self.wiring.shape[1] * differ


def require_dial(dial: str) -> None:
    require(dial in DIALS, f"--dial must be one of {', '.join(DIALS)}, not {dial}")
