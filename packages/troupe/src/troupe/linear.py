"""A linear readout, however it was fitted. A feature's weights are rows of WIDE symbols: two registers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from troupe.simd import kernel, load, prefetch, store, zeros
from troupe.streams import Rows

WIDE = 32
AHEAD, CACHED = 24, 1 << 19
"""Rows of weights are asked for AHEAD features early, once there are more than CACHED numbers."""


@kernel
def weighted_sum(weights: np.ndarray, block: int, start: int, stop: int, features: Any, values: Any, total: Any) -> Any:
    """`total` plus one sample's entries times their rows in one block of weights [blocks, features, WIDE]."""
    base = block * weights.shape[1]
    for k in range(start, stop):
        if values is not None:
            total = total + load(weights, (base + k - start) * WIDE, WIDE) * values[np.uint64(k)]
        if features is not None:
            if weights.size > CACHED:
                soon = (base + features[np.uint64(min(k + AHEAD, stop - 1))]) * WIDE
                prefetch(weights, soon)
                prefetch(weights, soon + WIDE // 2)
            total = total + load(weights, (base + features[np.uint64(k)]) * WIDE, WIDE)
    return total


@kernel
def _logits(weights: np.ndarray, bias: np.ndarray, starts: np.ndarray, features: Any, values: Any) -> np.ndarray:
    out = np.empty((len(starts) - 1, len(bias)), np.float32)
    for i in range(len(out)):
        for block in range(len(weights)):
            total = weighted_sum(
                weights, block, starts[i], starts[i + 1], features, values, load(bias, block * WIDE, WIDE)
            )
            store(out, i * len(bias) + block * WIDE, total)
    return out


@dataclass
class Linear:
    weights: np.ndarray  # [blocks, features, WIDE]
    bias: np.ndarray  # [blocks × WIDE]
    symbols: int

    @classmethod
    def zeros(cls, features: int, symbols: int) -> Self:
        blocks = -(-symbols // WIDE)
        return cls(zeros((blocks, features, WIDE), np.float32), zeros((blocks * WIDE,), np.float32), symbols)

    @classmethod
    def of(cls, matrix: np.ndarray, bias: np.ndarray) -> Self:
        """From weights [features, symbols]."""
        linear = cls.zeros(*matrix.shape)
        linear.bias[: len(bias)] = bias
        for block, first in zip(linear.weights, range(0, len(bias), WIDE), strict=True):
            block[:, : len(bias) - first] = matrix[:, first : first + WIDE]
        return linear

    @property
    def matrix(self) -> np.ndarray:
        return self.weights.transpose(1, 0, 2).reshape(self.weights.shape[1], -1)[:, : self.symbols]

    def logits(self, rows: Rows) -> np.ndarray:
        return _logits(self.weights, self.bias, *rows)[:, : self.symbols]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
