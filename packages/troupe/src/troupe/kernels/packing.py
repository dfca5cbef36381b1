"""Compressing arrays of mostly small integers for a file."""

import zlib
from typing import Any

import numpy as np


def pack(array: np.ndarray) -> np.ndarray:
    """Return an array of integers as compressed bytes: all their lowest bytes first, and so on up."""
    array = array.ravel()
    if array.dtype.kind == "i":  # 0, -1, 1, -2 become 0, 1, 2, 3, so that small numbers have zero high bytes
        array = (array << 1) ^ (array >> (8 * array.itemsize - 1))
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    planes = np.ascontiguousarray(array).view(np.uint8).reshape(-1, array.itemsize).T
    pieces = [compressor.compress(plane.tobytes()) for plane in planes]
    return np.frombuffer(b"".join([*pieces, compressor.flush()]), np.uint8)


def unpack(packed: np.ndarray, dtype: Any) -> np.ndarray:
    """Undo `pack`, giving a flat array."""
    size = np.dtype(dtype).itemsize
    try:
        planes = np.frombuffer(zlib.decompress(packed.data), np.uint8).reshape(size, -1)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    array = np.stack(list(planes), axis=1).view(f"u{size}").ravel()
    if np.dtype(dtype).kind == "i":
        array = (array >> 1) ^ -(array & 1)
    return array.view(dtype)
