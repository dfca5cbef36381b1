"""The pupil's network: a byte-level decoder. Every weight has a leading member axis; one pupil is a population of one.

It has RMS norm with no gain, a squared-ReLU feed-forward and no biases, since MLX's exp and sqrt are slow on a CPU.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from babbling_baby.pupil import backend
from babbling_baby.pupil.backend import Backend, mx
from babbling_baby.settings import Settings

Weights = dict[str, mx.array]
Integers = np.ndarray | mx.array
Attend = Callable[[int, mx.array, mx.array, mx.array], mx.array]
"""From a layer's number and its queries, keys and values [members, nodes, dim], what each node reads."""

BYTES = 256
STEEPEST_SLOPE, GENTLEST_SLOPE = 0.4, 0.06
OUTSIDE_BLOCKS = ("bytes", "positions", "prefixes", "head", "gate", "hint")
HASH_MULTIPLIER = 16_777_619
"""FNV's 32-bit prime."""
WIDEST_GATE = 2.0
"""A gate scales by at most this factor, either way. An unbounded one runs away under penalties."""
FIRST_ROWS = 0.3
"""The deviation of a table that has a --table-rate. Its rarest rows stay close to where they began."""
HIDDEN = np.float32(-1e9)
"""Added to an attention score, this hides a node."""
NEGLIGIBLE = -40.0
"""A softmax gives exactly 0 to a score this far below the best, since numbers near underflow are slow."""


@dataclass(frozen=True)
class Network:
    weights: Weights
    heads: int
    recency: bool
    backend: Backend
    kept_rows: np.ndarray | None = None
    """If its table has been narrowed, the place in it of each row of the whole."""

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], settings: Settings) -> Self:
        weights = {name: mx.array(array) for name, array in arrays.items()}
        return cls(weights, settings.heads, settings.recency, backend.choose(settings.device, settings.threads))

    @property
    def layers(self) -> int:
        return sum(name.endswith(".query") for name in self.weights)

    @property
    def dim(self) -> int:
        return self.weights["bytes"].shape[2]

    @property
    def positions(self) -> int:
        """The most bytes that it can read."""
        return self.weights["positions"].shape[1]

    @property
    def draft(self) -> int:
        """How many bytes it drafts at once. Each mask of a block has an embedding of its own, after the bytes'."""
        return self.weights["bytes"].shape[1] - BYTES

    @property
    def parameters(self) -> int:
        """The number that one member has."""
        return sum(weight.size // len(weight) for weight in self.weights.values())

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(weight) for name, weight in self.weights.items()}

    def member(self, number: int) -> Self:
        weights = {name: weight[number : number + 1] for name, weight in self.weights.items()}
        self.backend.evaluate(weights)  # a pending slice could be finished only by the thread that made it
        return replace(self, weights=weights)

    @cached_property
    def slopes(self) -> np.ndarray:
        """What each head's attention score loses for each byte of distance, as [heads, 1, 1]."""
        slopes = np.geomspace(STEEPEST_SLOPE, GENTLEST_SLOPE, self.heads) * self.recency
        return slopes.astype(np.float32)[:, None, None]

    def logits(self, tokens: Integers, depths: np.ndarray, hashes: Integers, attend: Attend) -> mx.array:
        """From bytes, their positions and their `word_hash` [members, nodes], the next byte's logits [..., 256]."""
        weights = self.weights
        depths = np.minimum(depths, self.positions - 1)  # a draft may run past the end, where it is never used
        x = self.embed(tokens, hashes) + self._look_up(weights["positions"], depths)
        for layer in range(self.layers):
            seen = _norm(x)
            query, key, value = (seen @ weights[f"{layer}.{name}"] for name in ("query", "key", "value"))
            x = x + attend(layer, query, key, value) @ weights[f"{layer}.out"]
            x = x + _squared_relu(_norm(x) @ weights[f"{layer}.up"]) @ weights[f"{layer}.down"]
        x = _norm(x)
        if "gate" in weights:  # the norm took away x's length, with which it might have said how sure it is
            x = x * WIDEST_GATE ** mx.tanh(x @ weights["gate"])
        return x @ weights["head"]

    def embed(self, tokens: Integers, hashes: Integers) -> mx.array:
        """Each byte's vector, plus that of its word so far."""
        x = self._look_up(self.weights["bytes"], tokens)
        if "prefixes" in self.weights:
            x = x + self._look_up(self.weights["prefixes"], self.table_rows(hashes))
        return x

    def table_rows(self, hashes: Any) -> Any:
        """The row of the table of prefixes that each hash chooses."""
        if self.kept_rows is None:
            return (hashes >> 8) % self.weights["prefixes"].shape[1]
        return self.kept_rows[(hashes >> 8) % len(self.kept_rows)]

    def narrowed(self, hashes: np.ndarray) -> tuple[Self, np.ndarray]:
        """The network with only those rows of its table of prefixes that some hashes choose, and their numbers."""
        table = self.weights["prefixes"]
        used = np.zeros(table.shape[1], bool)
        used[self.table_rows(hashes)] = True
        rows = np.flatnonzero(used)
        weights = self.weights | {"prefixes": table[:, mx.array(rows)]}
        self.backend.evaluate(weights)
        return replace(self, weights=weights, kept_rows=used.cumsum() - 1), rows

    def _look_up(self, table: mx.array, indices: Integers) -> mx.array:
        members, size, dim = table.shape
        if self.backend.gpu:
            # On Metal a gather's gradient is summed by atomic adds, in no fixed order. A product's is repeatable.
            return (mx.array(indices)[..., None] == mx.arange(size)).astype(table.dtype) @ table
        return table.reshape(-1, dim)[mx.array(np.asarray(indices) + size * np.arange(members)[:, None])]


def initial_arrays(settings: Settings) -> dict[str, np.ndarray]:
    """Member i's weights come from seed + i. Projections and the head start at zero: uniform random bytes."""
    dim = settings.dim
    hidden = settings.feed_forward or dim
    rngs = [np.random.default_rng(settings.seed + member) for member in range(settings.population)]

    def normal(rows: int, columns: int, deviation: float) -> np.ndarray:
        return np.stack([rng.standard_normal((rows, columns), np.float32) * deviation for rng in rngs])

    arrays = {}
    for layer in range(settings.layers):
        for name in ("query", "key", "value"):
            arrays[f"{layer}.{name}"] = normal(dim, dim, dim**-0.5)
        arrays[f"{layer}.out"] = normal(dim, dim, 0)
        arrays[f"{layer}.up"] = normal(dim, hidden, dim**-0.5)
        arrays[f"{layer}.down"] = normal(hidden, dim, 0)
    arrays["bytes"] = normal(BYTES + settings.draft, dim, 1)
    arrays["positions"] = normal(settings.positions, dim, 0.5)
    arrays["head"] = normal(dim, BYTES, 0)
    if settings.draft:
        arrays["hint"] = normal(dim, BYTES, 0)
    if settings.gate:
        arrays["gate"] = normal(dim, 1, 0)
    if settings.prefixes:
        arrays["prefixes"] = normal(settings.prefixes, dim, FIRST_ROWS if settings.table_rate else 1)
    return arrays


def word_hash(hashes: Any, tokens: Any, next_tokens: Any) -> Any:
    """From the uint32 hash at one byte, that at the next. It covers the bytes since the last space or control code."""
    return ((hashes * (tokens > ord(" "))) ^ next_tokens) * HASH_MULTIPLIER


def attention(query: mx.array, key: mx.array, value: mx.array, mask: mx.array | float = 0.0) -> mx.array:
    """softmax(Q Kᵀ / √d + mask) V, over the last two axes."""
    scores = query @ key.swapaxes(-1, -2) * (1 / math.sqrt(query.shape[-1]))
    return softmax(scores + mask) @ value


_with_own_gradient: Any = mx.custom_function  # a gradient written by hand takes fewer passes than the derived one


@_with_own_gradient
def softmax(x: mx.array) -> mx.array:
    """Over the last axis. On a CPU, MLX's power takes a third of the time of its exp, and so of its own softmax."""
    gaps = x - x.max(-1, keepdims=True)
    odds = mx.power(math.e, mx.maximum(gaps, NEGLIGIBLE)) * (gaps > NEGLIGIBLE)
    return odds / odds.sum(-1, keepdims=True)


@softmax.vjp
def _softmax_gradient(_: mx.array, gradient: mx.array, p: mx.array) -> mx.array:
    weighted = gradient * p
    return weighted - p * weighted.sum(-1, keepdims=True)


def _row_mean(x: mx.array) -> mx.array:
    return x.sum(-1, keepdims=True) * (1 / x.shape[-1])


def _inverse_rms(x: mx.array) -> mx.array:
    return mx.rsqrt(_row_mean(x * x) + 1e-6)


@_with_own_gradient
def _norm(x: mx.array) -> mx.array:
    return x * _inverse_rms(x)


@_norm.vjp
def _norm_gradient(x: mx.array, gradient: mx.array, y: mx.array) -> mx.array:
    return (gradient - y * _row_mean(gradient * y)) * _inverse_rms(x)


@_with_own_gradient
def _squared_relu(x: mx.array) -> mx.array:
    return mx.maximum(x, 0) * x


@_squared_relu.vjp
def _squared_relu_gradient(x: mx.array, gradient: mx.array, _: mx.array) -> mx.array:
    return mx.maximum(x + x, 0) * gradient
