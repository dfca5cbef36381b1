"""A troupe's states over its texts, in their order, as one sparse matrix."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from shared.errors import require_memory
from troupe.kernels.compiling import kernel
from troupe.kernels.streams import Stream


def feature_matrix(streams: Sequence[Stream]) -> sparse.csr_array:
    """Return the features [symbols, those of every stream] just before each symbol.

    The texts are heard twice, to count the entries and then to place them, which saves holding them twice.
    """
    lengths = np.zeros(len(streams[0].symbols), np.int64)
    for stream in streams:
        for rows, places in stream.chunks():
            lengths[places] += np.diff(rows.starts)
    ends = np.append(0, lengths.cumsum())
    width = sum(stream.dynamics.features for stream in streams)
    index = sparse.get_index_dtype(maxval=max(ends[-1], width))
    require_memory(ends[-1] * (4 + index().itemsize), "transform a shorter text")

    columns = np.empty(ends[-1], index)
    cursors = ends[:-1].copy()
    first_column = 0
    for stream in streams:
        for rows, places in stream.chunks():
            _copy_rows(rows.starts, rows.features, first_column, cursors[places], columns)
            cursors[places] += np.diff(rows.starts)
        first_column += stream.dynamics.features
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, ends.astype(index)), (len(lengths), width))


@kernel
def _copy_rows(starts: np.ndarray, features: np.ndarray, offset: int, to: np.ndarray, columns: np.ndarray) -> None:
    """Copy each row's features, plus `offset`, to its place `to[row]` in `columns`."""
    for row in range(len(to)):
        source = features[starts[row] : starts[row + 1]]
        target = columns[to[row] :]
        for k in range(len(source)):
            target[k] = offset + source[k]
