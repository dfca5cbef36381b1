"""Turns a second at the last level, by batch and population, beside the write-up's one turn a step.

uv run packages/babbling_baby/benchmarks/turns.py
"""

import time
from dataclasses import replace

from babbling_baby import PRESETS, Settings, pupil
from babbling_baby.backend import mx
from babbling_baby.game import Game
from babbling_baby.words import Lexicon


def turns_per_second(s: Settings, weights: pupil.Weights, seconds: float = 4) -> float:
    """Every recipe starts from one briefly trained pupil, since emissions of random bytes are longer than words."""
    game = Game(s, LEXICON, {name: mx.repeat(array, s.population, 0) for name, array in weights.items()}, None, None)
    start, steps = time.perf_counter(), 0
    while (took := time.perf_counter() - start) < seconds:
        game.step(steps, 0.1)
        steps += 1
    return steps * s.batch * s.population / took


if __name__ == "__main__":
    default = Settings(curriculum=False)
    LEXICON = Lexicon.of(default)
    warm = Game(default, LEXICON, pupil.initial(default), None, None)
    for step in range(12):
        warm.step(step, 0.5)
    baseline = turns_per_second(replace(PRESETS["run8"], curriculum=False), warm.weights)
    print(f"run8, one turn a step: {baseline:,.0f} turns/s")
    for changes in ({}, {"batch": 64}, {"batch": 3072}, {"population": 4}):
        rate = turns_per_second(replace(default, **changes), warm.weights)
        print(f"{changes or 'default'}: {rate:,.0f} turns/s, ratio {rate / baseline:.0f}")
