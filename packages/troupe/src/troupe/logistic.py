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


@kernel
def _descend(
    weights: np.ndarray, bias: np.ndarray, starts: np.ndarray, features: Any, values: Any,
    targets: np.ndarray, order: np.ndarray, reach: np.ndarray, rate: float,
) -> None:  # fmt: skip
    """A step for each sample. `reach` scales each feature's step."""
    z = np.zeros(len(bias), np.float32)
    for i in order:
        start, stop = starts[i], starts[i + 1]
        for block in range(len(weights)):
            total = weighted_sum(weights, block, start, stop, features, values, load(bias, block * WIDE, WIDE))
            store(z, block * WIDE, total)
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
            base = block * weights.shape[1]
            for k in range(start, stop):
                if values is not None:
                    at = (base + k - start) * WIDE
                    store(weights, at, load(weights, at, WIDE) - step * (reach[k - start] * values[np.uint64(k)]))
                if features is not None:
                    feature = features[np.uint64(k)]
                    at = (base + feature) * WIDE
                    store(weights, at, load(weights, at, WIDE) - step * reach[feature])


def _reach(stream: Stream, rng: np.random.Generator) -> np.ndarray:
    """Each feature's step, then the bias's: at a rate of 1, a typical sample's logits move by its error."""
    power, samples = np.zeros(stream.stage.features), 0
    for (starts, features, values), _ in stream.chunks(rng):
        if values is not None:
            power += np.square(values).reshape(-1, len(power)).sum(0)
        if features is not None:
            np.add.at(power, features, 1.0)
        if (samples := samples + len(starts) - 1) >= 1 << 15:
            break
    power = np.append(power / samples, 1)
    reach = 1 / np.sqrt(power + 0.1 * power.mean())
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
    peak = recipe.learning_rate * min(1, 2 / math.sqrt(epochs))  # many passes settle better with shorter steps
    seen, owed, entries = 0, 0.0, 0
    for _ in range(epochs):
        for rows, places in stream.chunks(rng):
            rate = peak * (1 - (seen + len(places) / 2) / (epochs * count))
            order = rng.permutation(len(places))
            _descend(linear.weights, linear.bias, *rows, stream.ids[places], order, reach, rate)
            seen, entries = seen + len(places), entries + rows.starts[-1]
            # The penalty touches every weight, so it is saved up until it is small beside the steps' own work.
            owed += rate * recipe.logistic_penalty * len(places) / count
            if owed and entries > 30 * len(reach):
                linear.weights *= np.exp(-np.float32(owed) * reach[:-1, None])
                owed, entries = 0.0, 0
            advance(len(places) / (epochs * count))
    return linear
