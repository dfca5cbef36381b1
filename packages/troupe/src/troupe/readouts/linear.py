"""A linear readout with a row of weights for every feature, however it was fitted:

logits = bias + Σ value(feature) × weights[feature]
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from troupe.kernels.compiling import inner, kernel
from troupe.kernels.simd import exp, load, prefetch, store, zeros
from troupe.kernels.streams import Rows

BLOCK = 32
"""The alphabet is cut into blocks of this many symbols, whose weights fill two vector registers."""
CACHED = 1 << 19
"""Up to this many weights stay in the processor's cache."""
AHEAD = 24
"""Beyond that, each row is asked for this many features before it is needed."""


def blocks_for(symbols: int) -> int:
    return -(-symbols // BLOCK)


@dataclass
class Linear:
    weights: np.ndarray  # [blocks, features, BLOCK]
    bias: np.ndarray  # [blocks × BLOCK]
    symbols: int

    @classmethod
    def zeros(cls, features: int, symbols: int) -> Self:
        blocks = blocks_for(symbols)
        return cls(zeros((blocks, features, BLOCK), np.float32), zeros((blocks * BLOCK,), np.float32), symbols)

    @classmethod
    def of(cls, matrix: np.ndarray, bias: np.ndarray) -> Self:
        """Build a readout from weights [features, symbols] and a bias [symbols]."""
        linear = cls.zeros(*matrix.shape)
        linear.bias[: len(bias)] = bias
        for block, first in zip(linear.weights, range(0, len(bias), BLOCK), strict=True):
            block[:, : len(bias) - first] = matrix[:, first : first + BLOCK]
        return linear

    @property
    def matrix(self) -> np.ndarray:
        """The weights [features, symbols]."""
        return self.weights.transpose(1, 0, 2).reshape(self.weights.shape[1], -1)[:, : self.symbols]

    @property
    def parameters(self) -> int:
        return self.weights.shape[1] * self.symbols

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what is stored in a file."""
        return {"weights": self.matrix, "bias": self.bias[: self.symbols]}

    def logits(self, rows: Rows) -> np.ndarray:
        """Return the logits [samples, symbols]."""
        return _logits(self.weights, self.bias, *rows)[:, : self.symbols]

    def scale(self, factor: float, centre: np.ndarray | float = 0.0) -> None:
        """Turn the logits into centre + factor × (logits - centre)."""
        self.weights *= factor
        self.bias *= factor
        self.bias[: self.symbols] += (1 - factor) * centre


@inner
def weighted_sum(weights: np.ndarray, block: int, start: int, stop: int, features: Any, values: Any, total: Any) -> Any:
    """Return `total` plus one block of a sample's logits. Its entries of `Rows` run from `start` to `stop`."""
    first_row = block * weights.shape[1]
    for k in range(start, stop):
        if values is not None:
            total = total + load(weights, (first_row + k - start) * BLOCK, BLOCK) * values[np.uint64(k)]
        if features is not None:
            if weights.size > CACHED:
                soon = (first_row + features[np.uint64(min(k + AHEAD, stop - 1))]) * BLOCK
                prefetch(weights, soon)
                prefetch(weights, soon + BLOCK // 2)
            total = total + load(weights, (first_row + features[np.uint64(k)]) * BLOCK, BLOCK)
    return total


@kernel
def _logits(weights: np.ndarray, bias: np.ndarray, starts: np.ndarray, features: Any, values: Any) -> np.ndarray:
    logits = np.empty((len(starts) - 1, len(bias)), np.float32)
    for i in range(len(logits)):
        for block in range(len(weights)):
            total = load(bias, block * BLOCK, BLOCK)
            total = weighted_sum(weights, block, starts[i], starts[i + 1], features, values, total)
            store(logits, i * len(bias) + block * BLOCK, total)
    return logits


@inner
def exponentiate(logits: np.ndarray) -> float:
    """Replace logits by exp(logits - their largest), and return the sum of those."""
    largest = np.float32(-np.inf)
    for symbol in range(len(logits)):
        largest = max(largest, logits[symbol])
    for at in range(0, len(logits), BLOCK):
        store(logits, at, exp(load(logits, at, BLOCK) - largest))
    total = np.float32(0)
    for symbol in range(len(logits)):
        total += logits[symbol]
    return total  # type: ignore[return-value]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def log_frequencies(ids: np.ndarray, symbols: int) -> np.ndarray:
    """Return the logits [symbols] of a model that knows only how common each symbol is."""
    return np.log((np.bincount(ids, minlength=symbols) + 0.5) / len(ids))
