"""A troupe's states over its texts as a sparse matrix, with a row for each symbol or for each text."""

from array import array
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from shared.errors import require_memory
from troupe.kernels.compiling import kernel
from troupe.kernels.index import ask_for, find, insert_all, new_index
from troupe.kernels.streams import Stream


def feature_matrix(streams: Sequence[Stream]) -> sparse.csr_array:
    """Return the features [symbols, those of every stream] just before each symbol."""
    # A row's place is known only once all the rows before it have been heard, so its features wait until then.
    waiting, chunks = array("I"), []
    lengths = np.zeros(len(streams[0].symbols), np.int64)
    samples = width = 0
    for stream in streams:
        for (starts, features, _), places in stream.chunks():
            assert features is not None
            chunks.append((len(waiting) + starts, width, stream.dynamics.features, places))
            waiting.frombytes(features.view(np.uint8).data)
            lengths[places] += np.diff(starts)
            samples += len(places)
            _require_room(len(waiting) * len(streams) * len(lengths) // samples)  # if the rest is like this
        width += stream.dynamics.features

    heard = np.frombuffer(waiting, np.uint32)
    index = sparse.get_index_dtype(maxval=max(len(heard), width))
    ends = np.append(0, lengths.cumsum())
    columns = np.empty(len(heard), index)
    cursors = ends[:-1].copy()
    for starts, first_column, own_width, places in chunks:
        _copy_rows(starts, heard, first_column, own_width, cursors[places], columns)
        cursors[places] += np.diff(starts)
    ones = heard.view(np.float32)  # the same memory serves for the matrix's values
    ones.fill(1)
    return sparse.csr_array((ones, columns, ends.astype(index)), (len(lengths), width))


def _require_room(entries: int) -> None:
    index = np.dtype(sparse.get_index_dtype(maxval=entries))
    require_memory(entries * (4 + index.itemsize), "transform a shorter text")


@kernel
def _copy_rows(
    starts: np.ndarray, features: np.ndarray, offset: int, width: int, to: np.ndarray, columns: np.ndarray
) -> None:
    """Copy each row's features to its place `to[row]` in `columns`, as `width` columns from `offset` on."""
    mask = (1 << int(np.ceil(np.log2(width)))) - 1  # it folds a layered troupe's features, and keeps the others
    for row in range(len(to)):
        source = features[starts[row] : starts[row + 1]]
        target = columns[to[row] :]
        for k in range(len(source)):
            target[k] = offset + (source[k] & mask)


def count_matrix(keys: np.ndarray, starts: np.ndarray, vocabulary: np.ndarray) -> sparse.csr_array:
    """Count [texts, vocabulary] how often each key is in each text. Text i has keys[starts[i] : starts[i + 1]]."""
    index = new_index(4 * len(vocabulary))  # so roomy that about one key in a million finds its bucket full
    insert_all(index, vocabulary, np.arange(1, len(vocabulary) + 1, dtype=np.uint32))
    counts, columns, ends = _count(index, keys, starts, len(vocabulary))
    ends = ends.astype(sparse.get_index_dtype(maxval=ends[-1]))
    return sparse.csr_array((counts, columns, ends), (len(starts) - 1, len(vocabulary)))


@kernel
def _count(index: np.ndarray, keys: np.ndarray, starts: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    counts, columns = np.empty(len(keys), np.float64), np.empty(len(keys) + 1, np.int32)
    ends = np.zeros(len(starts), np.int64)
    in_text = np.zeros(width + 1, np.int32)  # by row of the index, so item 0 counts the unknown keys
    end = 0
    for text in range(len(starts) - 1):
        for k in range(starts[text], starts[text + 1]):
            ask_for(index, np.int64(keys[min(k + 32, len(keys) - 1)]))
            row = find(index, np.int64(keys[k]))
            columns[end] = row - 1
            end += (row > 0) & (in_text[row] == 0)
            in_text[row] += 1
        for k in range(ends[text], end):
            counts[k] = in_text[columns[k] + 1]
            in_text[columns[k] + 1] = 0
        ends[text + 1] = end
    return counts[:end], columns[:end], ends
