"""How often each pair of binary features is on together: the Gram matrix, counted exactly.

Row i is the sum of the samples in which feature i is on. Samples are packed as bits, and 512 columns
are summed at once into bit planes (plane p holds bit p of each count) by carry-save adders, the
Harley-Seal method. That is about three instructions for 512 additions, and only the lower triangle is made.
"""

from typing import Any

import numpy as np

from troupe.kernels.compiling import inner, kernel
from troupe.kernels.simd import load, nonzero_bits, prefetch, store, zeros

WORDS = 8
COLUMNS = 64 * WORDS
"""One vector of WORDS 64-bit words has a bit for each feature of a block of COLUMNS."""
GROUP = 16
"""Samples are added this many at a time, so that the lowest four planes can stay in registers."""
FEWEST_PLANES = 13
"""A carry always runs through this many planes, which is a loop that the processor can predict."""


@inner
def _add_three(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """Return the sum and the carry, bit by bit."""
    odd = a ^ b
    return odd ^ c, (a & b) | (odd & c)


@inner
def _add_four(ones: Any, twos: Any, bits: np.ndarray, base: int, samples: np.ndarray, k: int) -> tuple[Any, Any, Any]:
    """Add samples k to k + 3 to the lowest two planes, and return those and the carry."""
    at = np.uint64(k)
    a, b = load(bits, base + samples[at], WORDS), load(bits, base + samples[at + np.uint64(1)], WORDS)
    c, d = (load(bits, base + samples[at + np.uint64(2)], WORDS), load(bits, base + samples[at + np.uint64(3)], WORDS))
    ones, first = _add_three(ones, a, b)
    ones, second = _add_three(ones, c, d)
    twos, carry = _add_three(twos, first, second)
    return ones, twos, carry


@kernel
def _arrange(starts: np.ndarray, features: np.ndarray, size: int, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Set bits [blocks, samples + 1, WORDS], and list each feature's samples, padded with the empty last one."""
    count = len(starts) - 1
    ends = np.zeros(size + 1, np.int64)
    for feature in features:
        ends[feature + 1] += 1
    for feature in range(size):
        ends[feature + 1] = ends[feature] + (ends[feature + 1] + GROUP - 1) // GROUP * GROUP
    samples = np.full(ends[-1], count * WORDS, np.uint32)
    cursors = ends.astype(np.uint32)
    for i in range(count):
        for k in range(starts[i], starts[i + 1]):
            feature = features[np.uint64(k)]
            bits[feature // COLUMNS, i, feature // 64 % WORDS] |= np.uint64(1) << np.uint64(feature % 64)
            samples[cursors[feature]] = i * WORDS
            cursors[feature] += 1
    return ends, samples


@kernel
def _count(planes: np.ndarray, bits: np.ndarray, ends: np.ndarray, samples: np.ndarray) -> None:
    """Add to each feature's planes [blocks, features, depth, WORDS] the bits of the samples in which it is on."""
    blocks, size, depth, _ = planes.shape
    for block in range(blocks):
        base = block * bits.shape[1] * WORDS
        for feature in range(block * COLUMNS, size):
            at = (block * size + feature) * depth * WORDS
            for plane in range(FEWEST_PLANES):  # the planes are too many for the cache, so ask for the next ones early
                prefetch(planes, at + (2 * depth + plane) * WORDS)
            ones, twos = load(planes, at, WORDS), load(planes, at + WORDS, WORDS)
            fours, eights = load(planes, at + 2 * WORDS, WORDS), load(planes, at + 3 * WORDS, WORDS)
            for k in range(ends[feature], ends[feature + 1], GROUP):
                ones, twos, a = _add_four(ones, twos, bits, base, samples, k)
                ones, twos, b = _add_four(ones, twos, bits, base, samples, k + 4)
                fours, first = _add_three(fours, a, b)
                ones, twos, a = _add_four(ones, twos, bits, base, samples, k + 8)
                ones, twos, b = _add_four(ones, twos, bits, base, samples, k + 12)
                fours, second = _add_three(fours, a, b)
                eights, carry = _add_three(eights, first, second)
                plane = 4
                while plane < FEWEST_PLANES or nonzero_bits(carry):
                    old = load(planes, at + plane * WORDS, WORDS)
                    store(planes, at + plane * WORDS, old ^ carry)
                    carry, plane = old & carry, plane + 1
            store(planes, at, ones)
            store(planes, at + WORDS, twos)
            store(planes, at + 2 * WORDS, fours)
            store(planes, at + 3 * WORDS, eights)


@kernel
def _unpack(planes: np.ndarray, gram: np.ndarray) -> None:
    """Turn bit planes back into numbers."""
    counts = np.zeros(COLUMNS, np.uint64)
    for block in range(len(planes)):
        for feature in range(block * COLUMNS, len(gram)):
            counts[:] = 0
            for plane in range(planes.shape[2]):
                for word in range(WORDS):
                    packed, part = planes[block, feature, plane, word], counts[word * 64 :]
                    for bit in range(64):
                        part[bit] |= ((packed >> np.uint64(bit)) & np.uint64(1)) << np.uint64(plane)
            for column in range(min(COLUMNS, feature + 1 - block * COLUMNS)):
                gram[feature, block * COLUMNS + column] = counts[column]


class PairCounts:
    """Counts the pairs among `size` features, over at most `samples` samples."""

    def __init__(self, size: int, samples: int) -> None:
        self.size = size
        blocks = -(-size // COLUMNS)
        depth = max(FEWEST_PLANES, samples.bit_length())
        self.planes = zeros((blocks, size, depth, WORDS), np.uint64)

    def add(self, starts: np.ndarray, features: np.ndarray) -> None:
        """Count some more samples, given as in `Rows`."""
        bits = zeros((len(self.planes), len(starts), WORDS), np.uint64)
        _count(self.planes, bits, *_arrange(starts, features, self.size, bits))

    def write(self, gram: np.ndarray) -> None:
        """Write the counts into the lower triangle of [size, size]."""
        _unpack(self.planes, gram)
