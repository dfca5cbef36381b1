"""Turns a second of the write-up's network at the last level, by batch and population, beside one turn a step.

uv run packages/babbling_baby/benchmarks/turns.py
"""

import time
from dataclasses import replace

import numpy as np

from babbling_baby import PRESETS, Settings
from babbling_baby.game import Game
from babbling_baby.pupil.backend import bounded_cache
from babbling_baby.pupil.network import Network, initial_arrays
from babbling_baby.worlds.words.world import Words

SECONDS = 4


def new_game(settings: Settings, weights: dict[str, np.ndarray]) -> Game:
    members = {name: weight.repeat(settings.population, 0) for name, weight in weights.items()}
    return Game(settings, Words(settings), Network.of(members, settings))


def turns_per_second(settings: Settings, weights: dict[str, np.ndarray]) -> float:
    game = new_game(settings, weights)
    start, steps = time.perf_counter(), 0
    while (took := time.perf_counter() - start) < SECONDS:
        game.step(steps, 0.1)
        steps += 1
    return steps * settings.batch * settings.population / took


def main() -> None:
    """Every case starts from one briefly trained pupil, since emissions of random bytes are longer than words."""
    default = replace(PRESETS["plain"], curriculum=False)
    warm = new_game(default, initial_arrays(default))
    for step in range(12):
        warm.step(step, 0.5)
    weights = warm.network.arrays()

    baseline = turns_per_second(replace(PRESETS["run8"], curriculum=False), weights)
    print(f"run8, one turn a step: {baseline:,.0f} turns/s")
    for changes in ({}, {"batch": 64}, {"batch": 3072}, {"population": 4}):
        rate = turns_per_second(replace(default, **changes), weights)
        print(f"{changes or 'plain'}: {rate:,.0f} turns/s, ratio {rate / baseline:.0f}")


if __name__ == "__main__":
    with bounded_cache():
        main()
