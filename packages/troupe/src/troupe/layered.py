"""A wider family of random troupes, in which each mood stands for one stretch of the past.

The actors stand in layers, and each watches one neighbour in the layer before. Its *cue* is drawn too: either every
symbol, or a single one, with the common symbols the likeliest. An actor with a single cue may be *deaf*.
A line end can count as the commonest symbol's cue too, since it parts words as a space does.

    source_i(t)   = the neighbour's mood if symbol(t) is actor i's cue, else its own mood
    mood_i(t + 1) = source_i(t) if it is deaf, else table_i(source_i(t), symbol(t))

As in the paper, an entry of a table is home with chance β and otherwise any other mood, and nothing is trained.

Design choices:
- A cue wipes an actor's own mood, and the first layer watches nobody. So damage heals even at β = 0, which lets
  nearly every actor say something at every step.
- With billions of moods, two histories almost never lead to the same one, and dozens of actors do the work of
  thousands. A readout must then keep weights only for the moods that occur.
"""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from shared.errors import require
from troupe.dynamics import FOLD, SPREAD_SYMBOL, Company, moods_of, random_bits
from troupe.kernels.compiling import inner, kernel
from troupe.kernels.simd import convert, load, store, where_below, zeros
from troupe.kernels.streams import LANES, Rows, hear_and_copy
from troupe.settings import MOST_MOODS, DynamicsSettings

EVERY_SYMBOL = -1
"""The cue of an actor that turns to its neighbours at every step."""
NOBODY = -1
"""The neighbour of the first layer, who is always at home."""
NO_LINE_END = -1
COMMONEST_CUE = 0.9
"""A single cue is the commonest symbol with this chance, and else the next with the same chance, and so on."""
WALKS_FOR_AN_ACTOR = 10
COLUMNS = 1 << 22
"""Where a matrix needs a fixed width, features are folded into this many columns."""


@inner
def _step(now: np.ndarray, after: np.ndarray, heard: np.ndarray, rules: tuple) -> None:
    """Write into `after` the moods [actors, LANES] that follow `now`, on hearing one symbol in each lane."""
    wiring, cues, deaf, keys, threshold, moods, line_end = rules
    symbol = convert(load(heard, 0, LANES), np.uint32)
    line_end_as_commonest = where_below(symbol ^ line_end, 1, 0, symbol)
    for actor in range(len(wiring)):
        neighbour = wiring[actor, 0]
        source = symbol * 0 if neighbour == NOBODY else moods_of(now, neighbour)
        if cues[actor] != EVERY_SYMBOL:
            as_cue = line_end_as_commonest if cues[actor] == 0 else symbol
            source = where_below(as_cue ^ cues[actor], 1, source, moods_of(now, actor))
        if not deaf[actor]:
            dice = random_bits(source * FOLD + (symbol * SPREAD_SYMBOL ^ keys[actor, 0]), keys[actor, 1])
            source = _entry(dice, threshold, moods)
        store(after, actor * LANES, source)


@inner
def _entry(dice: Any, threshold: int, moods: int) -> Any:
    """Turn random bits into a mood: home with chance threshold / 2³¹, and else any other."""
    other = convert((convert(dice, np.uint64) * (moods - 1)) >> 32, np.uint32) + 1
    return where_below((dice * FOLD) >> 1, threshold, 0, other)


@kernel
def _hear(state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray, rules: tuple, samples: np.ndarray) -> None:
    hear_and_copy(_step, state, symbols, wanted, rules, samples)


class LayeredActors(Company):
    """One random layered troupe. Its symbols must be numbered from the commonest, since cues favour low numbers.

    The symbol `line_end`, if one is given, also cues the actors whose cue is symbol 0.
    Every actor has a feature in every sample: its mood, xor a random number of its own.
    """

    features = COLUMNS

    def __init__(
        self,
        actors: int = 64,
        moods: int = MOST_MOODS,
        beta: float = 0.0,
        layers: int = 32,
        cued: float = DynamicsSettings.cued,
        deaf: float = DynamicsSettings.deaf,
        heredity: float = DynamicsSettings.heredity,
        seed: int | Sequence[int] = 0,
        line_end: int | None = None,
    ) -> None:
        require(layers, "layers must be at least 1")
        settings = DynamicsSettings(actors=actors, moods=moods, layers=layers, cued=cued, deaf=deaf, heredity=heredity)
        require(0 <= beta <= 1, f"beta must be between 0 and 1, not {beta}")
        self.size, self.moods, self.beta = actors, moods, beta
        self.line_end = NO_LINE_END if line_end is None else line_end
        rng = np.random.default_rng(seed)
        parts = _draw_parts(settings, rng)
        self.wiring = np.array([[part.neighbour] for part in parts], np.int64)
        self.cues = np.array([part.cue for part in parts], np.int64)
        self.deaf = np.array([part.deaf for part in parts], bool)
        self.keys = rng.integers(2**32, size=(actors, 2), dtype=np.uint32)

    def start(self) -> np.ndarray:
        return zeros((2, self.size, LANES), np.uint32)

    def hear(self, state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray) -> Rows:
        samples = np.empty((int(wanted.sum()), self.size), np.uint32)
        rules = self.wiring, self.cues, self.deaf, self.keys, round(self.beta * 2**31), self.moods, self.line_end
        _hear(state, np.ascontiguousarray(symbols, np.uint16), wanted, rules, samples)
        samples ^= self.keys[:, 0].copy()
        return Rows(np.arange(len(samples) + 1) * self.size, samples.ravel(), None)

    def moods_from(self, features: np.ndarray) -> np.ndarray:
        return features ^ self.keys[:, 0]

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {"cues": self.cues, "deaf": self.deaf}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        super().restore(arrays)
        self.cues[:] = arrays["cues"]
        self.deaf[:] = arrays["deaf"]


class Part(NamedTuple):
    """What is drawn for an actor, apart from its table."""

    neighbour: int
    cue: int
    deaf: bool


def _draw_parts(settings: DynamicsSettings, rng: np.random.Generator) -> list[Part]:
    """Grow the troupe as a tree, looking at no text.

    A newcomer draws a part in the first layer. If an actor has that part already, the newcomer draws a part that
    watches this actor, and so on down until it finds one that is free. So no actor repeats another, and the likeliest
    lines of parts grow the deepest. A deaf actor is of use only to those who watch it, so the walk goes on past it.
    """
    assert settings.layers
    numbers: dict[Part, int] = {}
    for _ in range(WALKS_FOR_AN_ACTOR * settings.actors):
        part = Part(NOBODY, _draw_cue(settings, rng), deaf=False)
        for _ in range(settings.layers):
            free = part not in numbers
            number = numbers.setdefault(part, len(numbers))
            if free and not part.deaf:
                break
            cue = part.cue if rng.random() < settings.heredity else _draw_cue(settings, rng)
            part = Part(number, cue, deaf=cue != EVERY_SYMBOL and rng.random() < settings.deaf)
        if len(numbers) >= settings.actors:
            break
    return list(islice(cycle(numbers), settings.actors))  # parts repeat only if the layers have too few


def _draw_cue(settings: DynamicsSettings, rng: np.random.Generator) -> int:
    if rng.random() >= settings.cued:
        return EVERY_SYMBOL
    return int(rng.geometric(COMMONEST_CUE)) - 1
