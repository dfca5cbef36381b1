"""The logistic readout, which minimises

    Σ over samples of -log softmax(bias + weightsᵀ x)[next symbol]  +  penalty × |weights|² / 2

by stochastic gradient descent, one sample at a time, with a step that falls linearly to zero. A rare feature takes
longer steps than a common one. Time is linear in the samples and in their entries.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from troupe.kernels.compiling import kernel
from troupe.kernels.simd import load, store
from troupe.kernels.streams import Stream
from troupe.readouts.linear import BLOCK, Linear, exponentiate, log_frequencies, weighted_sum
from troupe.settings import SYMBOLS_SEEN, FitSettings

MOST_EPOCHS = 100
"""However short the text, there are by default no more passes than this."""
SAMPLES_FOR_SCALES = 1 << 15
"""How common each feature is, is judged on this many samples."""
NEVER = -1e4
"""The logit of a column that only pads the last block."""
ENTRIES_BETWEEN_DECAYS = 30
"""The penalty touches every weight, so it is saved up until the steps have touched each this often on average."""


def fit(
    stream: Stream,
    symbols: int,
    settings: FitSettings,
    penalty: float,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Linear:
    """Fit a readout for an alphabet of `symbols`. `report` is told each further share of the work that is done."""
    ids = stream.symbols.ids
    to_see = settings.symbols_seen or (SYMBOLS_SEEN if symbols <= BLOCK else SYMBOLS_SEEN // 2)
    epochs = settings.epochs or min(MOST_EPOCHS, math.ceil(to_see / len(ids)))
    scales = _step_scales(stream, rng)
    linear = Linear.zeros(stream.dynamics.features, symbols)
    linear.bias[:] = NEVER
    linear.bias[:symbols] = log_frequencies(ids, symbols)
    peak_rate = settings.learning_rate * min(1, 2 / math.sqrt(epochs))  # many passes settle better with shorter steps

    seen, entries_since_decay, decay_owed = 0, 0, 0.0
    for _ in range(epochs):
        for rows, places in stream.chunks(rng):
            rate = peak_rate * (1 - (seen + len(places) / 2) / (epochs * len(ids)))
            order = rng.permutation(len(places))
            _descend(linear.weights, linear.bias, *rows, ids[places].astype(np.uint16), order, scales, rate)
            seen += len(places)
            entries_since_decay += rows.starts[-1]
            decay_owed += rate * penalty * len(places) / len(ids)
            if decay_owed and entries_since_decay > ENTRIES_BETWEEN_DECAYS * len(scales):
                linear.weights *= np.exp(-np.float32(decay_owed) * scales[:-1, None])
                entries_since_decay, decay_owed = 0, 0.0
            report(len(places) / (epochs * len(ids)))
    return linear


def _step_scales(stream: Stream, rng: np.random.Generator) -> np.ndarray:
    """Return each feature's step size, then the bias's. At a rate of 1, a typical sample's logits move by its error."""
    squares = np.zeros(stream.dynamics.features)
    samples = 0
    for (starts, features, values), _ in stream.chunks(rng):
        if values is not None:
            squares += np.square(values).reshape(-1, len(squares)).sum(0)
        if features is not None:
            np.add.at(squares, features, 1.0)
        samples += len(starts) - 1
        if samples >= SAMPLES_FOR_SCALES:
            break
    mean_squares = np.append(squares / samples, 1)
    scales = 1 / np.sqrt(mean_squares + 0.1 * mean_squares.mean())  # the second term bounds the rarest features' steps
    return (scales / (scales * mean_squares).sum()).astype(np.float32)


@kernel
def _descend(
    weights: np.ndarray, bias: np.ndarray, starts: np.ndarray, features: Any, values: Any,
    targets: np.ndarray, order: np.ndarray, scales: np.ndarray, rate: float,
) -> None:  # fmt: skip
    """Take a step for each sample: weights[feature] -= rate × scales[feature] × value × (softmax - target)."""
    error = np.zeros(len(bias), np.float32)
    for i in order:
        start, stop = starts[i], starts[i + 1]
        for block in range(len(weights)):
            logits = weighted_sum(weights, block, start, stop, features, values, load(bias, block * BLOCK, BLOCK))
            store(error, block * BLOCK, logits)
        total_odds = exponentiate(error)
        error[targets[i]] -= total_odds  # it is now (softmax - target) × total_odds
        for block in range(len(weights)):
            step = load(error, block * BLOCK, BLOCK) * (rate / total_odds)
            store(bias, block * BLOCK, load(bias, block * BLOCK, BLOCK) - step * scales[-1])
            first_row = block * weights.shape[1]
            for k in range(start, stop):
                if values is not None:
                    at = (first_row + k - start) * BLOCK
                    store(weights, at, load(weights, at, BLOCK) - step * (scales[k - start] * values[np.uint64(k)]))
                if features is not None:
                    feature = features[np.uint64(k)]
                    at = (first_row + feature) * BLOCK
                    store(weights, at, load(weights, at, BLOCK) - step * scales[feature])
