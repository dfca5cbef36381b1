"""Compressing arrays of mostly small integers for a file."""

import zlib
from typing import Any

import numpy as np

PIECE = 1 << 18
"""So many integers are packed at a time, so that packing never copies a large array whole."""


def pack(array: np.ndarray) -> np.ndarray:
    """Return an array of integers as compressed bytes: all their lowest bytes first, and so on up."""
    array = array.ravel()
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    packed = bytearray()
    for byte in range(array.itemsize):
        for start in range(0, len(array), PIECE):
            piece = array[start : start + PIECE]
            if array.dtype.kind == "i":  # 0, -1, 1, -2 become 0, 1, 2, 3, so that small numbers have zero high bytes
                piece = (piece << 1) ^ (piece >> (8 * array.itemsize - 1))
            packed += compressor.compress(piece.view(np.uint8)[byte :: array.itemsize].tobytes())
    packed += compressor.flush()
    return np.frombuffer(packed, np.uint8)


def unpack(packed: np.ndarray, dtype: Any) -> np.ndarray:
    """Undo `pack`, giving a flat array."""
    size = np.dtype(dtype).itemsize
    try:
        planes = np.frombuffer(zlib.decompress(packed.data), np.uint8).reshape(size, -1)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    array = np.stack(list(planes), axis=1).view(f"u{size}").ravel()
    if np.dtype(dtype).kind == "i":
        for start in range(0, len(array), PIECE):
            piece = array[start : start + PIECE]
            piece[:] = (piece >> 1) ^ -(piece & 1)
    return array.view(dtype)
