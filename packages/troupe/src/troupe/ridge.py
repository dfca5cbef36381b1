"""The ridge readout: least squares to one-hot targets from accumulated sums, with an unpenalised bias.

Its outputs are not log-probabilities until they are divided by a temperature, fitted on validation text.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import blas

from troupe.gram import PairCounts
from troupe.linear import Linear, log_softmax
from troupe.simd import kernel
from troupe.streams import Stream


@kernel
def _count_targets(starts: np.ndarray, features: np.ndarray, targets: np.ndarray, cross: np.ndarray) -> None:
    for i in range(len(targets)):
        row = cross[targets[i]]
        for k in range(starts[i], starts[i + 1]):
            row[features[np.uint64(k)]] += 1


def fit(stream: Stream, symbols: int, penalty: float, advance: Callable[[float], None]) -> Linear:
    size, count = stream.stage.features, len(stream.ids)
    gram, cross, pairs = np.zeros((size, size)), np.zeros((symbols, size)), None
    for (starts, features, values), places in stream.chunks():
        targets = stream.ids[places]
        if features is not None:
            pairs = pairs or PairCounts(size, count)
            pairs.add(starts, features)
            _count_targets(starts, features, targets, cross)
        elif values is not None:
            states = values.reshape(-1, size).astype(np.float64)
            gram += states.T @ states
            cross += np.eye(symbols)[targets].T @ states
        advance(len(places) / count)
    if pairs:
        pairs.write(gram)
        del pairs

    sums, shares = cross.sum(0), np.bincount(stream.ids, minlength=symbols) / count
    gram[np.diag_indices(size)] += penalty
    centred = blas.dsyr(-1 / count, sums, a=gram.T, overwrite_a=True)
    factor = linalg.cho_factor(centred, overwrite_a=True, check_finite=False)
    matrix = linalg.cho_solve(factor, cross.T - np.outer(sums, shares), check_finite=False)
    # An output of 0 is merely unlikely, so a symbol that never came, such as the unknown, is put well below it.
    return Linear.of(matrix, np.where(shares, shares - sums @ matrix / count, -1))


def sharpness(outputs: np.ndarray, targets: np.ndarray) -> float:
    """One over the temperature at which outputs [n, symbols] best predict the targets."""

    def loss(log_sharpness: float) -> float:
        return -log_softmax(outputs * np.float32(np.exp(log_sharpness)))[np.arange(len(targets)), targets].mean(
            dtype=float
        )

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-3, 7), options={"xatol": 1e-3}).x))
