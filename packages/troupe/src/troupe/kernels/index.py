"""A hash table from 32-bit features to row numbers, in which a look-up reads one cache line and never branches.

It is an array [buckets, 2 × SLOTS]: a bucket's keys, then their rows. Row 0 means that there is none. A key is a
feature times an odd number, and its high bits choose its bucket.
"""

import numpy as np

from troupe.kernels.compiling import inner, kernel
from troupe.kernels.simd import load, lowest_bit, nonzero_bits, prefetch, zeros

SLOTS = 8
GOLDEN = 0x9E3779B1
"""2³² over the golden ratio, which spreads even consecutive features evenly."""
ROWS_IN_A_BUCKET = 4
"""On average, when the table has all the rows that it was made for. One bucket in twenty is then full."""
BUCKETS_AHEAD = 8
"""A sweep over the table asks this early for what a bucket will need."""


def new_index(rows: int) -> np.ndarray:
    return zeros((rows // ROWS_IN_A_BUCKET + 1, 2 * SLOTS), np.uint32)


def entries(index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys in increasing order, and their rows."""
    both = _both(index, np.count_nonzero(index[:, SLOTS:]))
    both.sort()
    return (both >> 32).astype(np.uint32), both.astype(np.uint32)


@kernel
def _both(index: np.ndarray, count: int) -> np.ndarray:
    both = np.empty(count, np.uint64)
    found = 0
    for bucket in range(len(index)):
        for slot in range(SLOTS):
            key, row = index[bucket, slot], index[bucket, SLOTS + slot]
            if row:
                both[found] = np.uint64(key) << np.uint64(32) | np.uint64(row)
                found += 1
    return both


@inner
def key_of(feature: int) -> int:
    return (np.int64(feature) * GOLDEN) & 0xFFFFFFFF  # type: ignore[return-value]


@inner
def _bucket(index: np.ndarray, key: int) -> int:
    return (key * len(index)) >> 32


@inner
def ask_for(index: np.ndarray, key: int) -> None:
    """Start to fetch a key's bucket."""
    prefetch(index, _bucket(index, key) * 2 * SLOTS)


@kernel
def find(index: np.ndarray, key: int) -> int:
    """Return a key's row, or 0."""
    bucket = _bucket(index, key)
    slot = lowest_bit(~nonzero_bits(load(index, bucket * 2 * SLOTS, SLOTS) ^ key))  # SLOTS if no key is equal
    return np.int64(index[np.uint64(bucket), np.uint64(SLOTS + (slot & (SLOTS - 1)))]) * (slot < SLOTS)


@kernel
def insert(index: np.ndarray, key: int, row: int) -> bool:
    """Give a new key a row, and return whether its bucket had room."""
    bucket = _bucket(index, key)
    slot = lowest_bit(~nonzero_bits(load(index, bucket * 2 * SLOTS + SLOTS, SLOTS)))
    if slot == SLOTS:
        return False
    index[bucket, slot] = key
    index[bucket, SLOTS + slot] = row
    return True


@kernel
def insert_all(index: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> None:
    for i in range(len(keys)):
        insert(index, np.int64(keys[i]), rows[i])


@kernel
def copy_entries(source: np.ndarray, target: np.ndarray) -> None:
    for bucket in range(len(source)):
        for slot in range(SLOTS):
            key, row = source[bucket, slot], source[bucket, SLOTS + slot]
            if row:
                insert(target, np.int64(key), row)


@kernel
def renumber(index: np.ndarray, new_numbers: np.ndarray) -> None:
    """Replace each row by its new number, and remove the keys whose new number is 0. That of row 0 must be 0."""
    for bucket in range(len(index)):
        for slot in range(SLOTS):
            prefetch(new_numbers, index[min(bucket + BUCKETS_AHEAD, len(index) - 1), SLOTS + slot])
        kept = 0
        for slot in range(SLOTS):
            key, row = index[bucket, slot], new_numbers[index[bucket, SLOTS + slot]]
            index[bucket, kept], index[bucket, SLOTS + kept] = key, row
            kept += row > 0
        index[bucket, kept:SLOTS] = 0
        index[bucket, SLOTS + kept :] = 0
