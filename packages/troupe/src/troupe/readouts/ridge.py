"""The ridge readout: least squares from the features X to the one-hot next symbols Y.

    weights = (XᵀX + penalty × I)⁻¹ XᵀY

X and Y are centred, so the bias has no penalty. Only the two products are kept, so memory does not grow with the text.
The outputs are not logits until they are divided by a temperature, which `training` fits on validation text.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from troupe.kernels.compiling import kernel
from troupe.kernels.gram import PairCounts
from troupe.kernels.streams import Stream
from troupe.readouts.linear import Linear


def fit(stream: Stream, symbols: int, penalty: float, report: Callable[[float], None]) -> Linear:
    """Fit a readout for an alphabet of `symbols`. `report` is told each further share of the work that is done."""
    ids = stream.symbols.ids
    gram, cross = _products(stream, symbols, report)
    feature_sums = cross.sum(0)
    frequencies = np.bincount(ids, minlength=symbols) / len(ids)

    gram[np.diag_indices(len(gram))] += penalty
    centred = blas.dsyr(-1 / len(ids), feature_sums, a=gram.T, overwrite_a=True)
    factor = linalg.cho_factor(centred, overwrite_a=True, check_finite=False)
    weights = linalg.cho_solve(factor, cross.T - np.outer(feature_sums, frequencies), check_finite=False)
    bias = frequencies - feature_sums @ weights / len(ids)
    # An output of 0 is merely unlikely, so a symbol that never came, such as the unknown, is put well below it.
    return Linear.of(weights, np.where(frequencies, bias, -1))


def _products(stream: Stream, symbols: int, report: Callable[[float], None]) -> tuple[np.ndarray, np.ndarray]:
    """Return XᵀX [features, features], of which only the lower triangle counts, and YᵀX [symbols, features]."""
    size, ids = stream.dynamics.features, stream.symbols.ids
    gram = np.zeros((size, size))
    cross = np.zeros((symbols, size))
    pairs = None
    for (starts, features, values), places in stream.chunks():
        targets = ids[places].astype(np.uint16)
        if features is not None:
            pairs = pairs or PairCounts(size, len(ids))
            pairs.add(starts, features)
            _count_targets(starts, features, targets, cross)
        elif values is not None:
            states = values.reshape(-1, size).astype(np.float64)
            gram += states.T @ states
            cross += (targets == np.arange(symbols)[:, None]) @ states
        report(len(places) / len(ids))
    if pairs:
        pairs.write(gram)
    return gram, cross


@kernel
def _count_targets(starts: np.ndarray, features: np.ndarray, targets: np.ndarray, cross: np.ndarray) -> None:
    for i in range(len(targets)):
        row = cross[targets[i]]
        for k in range(starts[i], starts[i + 1]):
            row[features[np.uint64(k)]] += 1
