"""The logistic readout: minimise the summed cross-entropy plus penalty × |weights|² / 2.

Stochastic gradient descent, one sample at a time, with a step that falls linearly to zero. A rare
feature takes longer steps than a common one. Time is linear in the samples and in their entries.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from troupe.linear import WIDE, Linear, weighted_sum
from troupe.settings import Recipe
from troupe.simd import exp, kernel, load, store
from troupe.streams import Stream

SAMPLES_SEEN, MOST_EPOCHS = 8_000_000, 100
POWER = 0.5
FLOOR = 0.1


@kernel
def _descend(
    weights: np.ndarray, bias: np.ndarray, starts: np.ndarray, features: Any, values: Any,
    targets: np.ndarray, order: np.ndarray, reach: np.ndarray, rate: float, gain: float,
) -> None:  # fmt: skip
    """A step for each sample. `reach` scales each feature's step, and `gain` makes up for dropout."""
    z = np.zeros(len(bias), np.float32)
    zero = load(z, 0, WIDE)
    for i in order:
        start, stop = starts[i], starts[i + 1]
        for block in range(len(weights)):
            total = weighted_sum(weights, block, start, stop, features, values, zero)
            store(z, block * WIDE, total * gain + load(bias, block * WIDE, WIDE))
        top, total_odds = np.float32(-np.inf), np.float32(0)
        for symbol in range(len(z)):
            top = max(top, z[symbol])
        for at in range(0, len(z), WIDE):
            store(z, at, exp(load(z, at, WIDE) - top))
        for symbol in range(len(z)):
            total_odds += z[symbol]
        z[targets[i]] -= total_odds
        for block in range(len(weights)):
            step = load(z, block * WIDE, WIDE) * (rate / total_odds)
            store(bias, block * WIDE, load(bias, block * WIDE, WIDE) - step * reach[-1])
            step, base = step * gain, block * weights.shape[1]
            for k in range(start, stop):
                if values is not None:
                    at = (base + k - start) * WIDE
                    store(
                        weights,
                        at,
                        load(weights, at, WIDE) - step * (reach[k - start] * values[np.uint64(k)]),
                    )
                if features is not None:
                    feature = features[np.uint64(k)]
                    at = (base + feature) * WIDE
                    store(weights, at, load(weights, at, WIDE) - step * reach[feature])


@kernel
def _thin(starts: np.ndarray, features: np.ndarray, dropout: float, seed: int) -> None:
    """Drop entries at random, in place."""
    state, limit, kept, start = np.uint64(seed), np.uint64(dropout * 2.0**32), np.uint64(0), 0
    for i in range(1, len(starts)):
        for k in range(start, starts[i]):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            features[kept] = features[np.uint64(k)]
            kept += np.uint64(state >> np.uint64(32) >= limit)
        start, starts[i] = starts[i], kept


def _reach(stream: Stream, rng: np.random.Generator) -> np.ndarray:
    """Each feature's step and then the bias's, scaled so that a step of 1 moves a typical sample's logits by its error."""
    power, samples = np.zeros(stream.stage.features), 0
    for (starts, features, values), _ in stream.chunks(rng):
        if values is not None:
            power += np.square(values).reshape(-1, len(power)).sum(0)
        else:
            np.add.at(power, features, 1.0)
        if (samples := samples + len(starts) - 1) >= 1 << 15:
            break
    power = np.append(power / samples, 1)
    reach = (power + FLOOR * power.mean()) ** -POWER
    return (reach / (reach * power).sum()).astype(np.float32)


def fit(
    stream: Stream, symbols: int, recipe: Recipe, rng: np.random.Generator, advance: Callable[[float], None]
) -> Linear:
    """`advance` is told each further share of the work that is done."""
    count = len(stream.ids)
    epochs = recipe.epochs or min(MOST_EPOCHS, math.ceil(SAMPLES_SEEN / count))
    linear, reach = Linear.zeros(stream.stage.features, symbols), _reach(stream, rng)
    linear.bias[:] = -1e4
    linear.bias[:symbols] = np.log((np.bincount(stream.ids, minlength=symbols) + 0.5) / count)
    seen, owed, entries = 0, 0.0, 0
    for _ in range(epochs):
        for rows, places in stream.chunks(rng):
            dropout = recipe.dropout if rows.features is not None else 0
            if dropout:
                _thin(rows.starts, rows.features, dropout, int(rng.integers(2**62)))
            rate = recipe.learning_rate * (1 - dropout) * (1 - (seen + len(places) / 2) / (epochs * count))
            order = rng.permutation(len(places))
            _descend(
                linear.weights, linear.bias, *rows, stream.ids[places], order, reach, rate, 1 / (1 - dropout)
            )
            seen, entries = seen + len(places), entries + rows.starts[-1]
            # The penalty touches every weight, so it is saved up until it is small beside the steps' own work.
            owed += rate * recipe.logistic_penalty * len(places) / count
            if owed and entries > 30 * len(reach):
                linear.weights *= np.exp(-np.float32(owed) * reach[:-1, None])
                owed, entries = 0.0, 0
            advance(len(places) / (epochs * count))
    return linear
