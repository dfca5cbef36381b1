"""A troupe's states over a text, in the text's order, as one sparse matrix."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from shared.errors import require_memory
from troupe.settings import Cast
from troupe.simd import kernel
from troupe.streams import Stage, Stream


@kernel
def _copy_rows(starts: np.ndarray, features: np.ndarray, first: int, to: np.ndarray, columns: np.ndarray) -> None:
    for row in range(len(to)):
        source, target = features[starts[row] : starts[row + 1]], columns[to[row] :]
        for k in range(len(source)):
            target[k] = first + source[k]


def off_home(stages: Sequence[Stage], ids: np.ndarray, cast: Cast) -> sparse.csr_array:
    """The features [symbols, all the stages'] just before each symbol. Hearing twice saves holding them twice."""
    streams = [Stream(stage, ids, cast.stretch, cast.washout) for stage in stages]
    lengths = np.zeros(len(ids), np.int64)
    for stream in streams:
        for rows, places in stream.chunks():
            lengths[places] += np.diff(rows.starts)
    ends, width = np.append(0, lengths.cumsum()), sum(stage.features for stage in stages)
    index = sparse.get_index_dtype(maxval=max(ends[-1], width))
    require_memory(ends[-1] * (4 + index().itemsize), "transform a shorter text")
    columns, cursors, first = np.empty(ends[-1], index), ends[:-1].copy(), 0
    for stream in streams:
        for (starts, features, _), places in stream.chunks():
            _copy_rows(starts, features, first, cursors[places], columns)
            cursors[places] += np.diff(starts)
        first += stream.stage.features
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends.astype(index)), (len(ids), width))
