"""The pupil: a byte-level decoder. Every weight has a leading member axis; one pupil is a population of one.

RMS norm with no gain, a squared-ReLU feed-forward and no biases, since MLX's exp and sqrt are slow on a CPU.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from babbling_baby.backend import STREAMS, mx, spread
from babbling_baby.packing import Packed
from babbling_baby.settings import Settings

Weights = dict[str, mx.array]
Attend = Callable[[int, mx.array, mx.array, mx.array], mx.array]
BYTES, POSITIONS = 256, 128
OUTSIDE_BLOCKS = ("bytes", "positions", "head")


def initial(s: Settings) -> Weights:
    """Member i's weights come from seed + i. Projections and the head start at zero: uniform random bytes."""
    dim, wide = s.dim, s.feed_forward or s.dim
    block = {"query": (dim, dim, 1), "key": (dim, dim, 1), "value": (dim, dim, 1), "out": (dim, dim, 0)}
    block |= {"up": (dim, wide, 1), "down": (wide, dim, 0)}
    shapes = {
        f"{layer}.{name}": (a, b, on * a**-0.5) for layer in range(s.layers) for name, (a, b, on) in block.items()
    }
    shapes |= {"bytes": (BYTES, dim, 1), "positions": (POSITIONS, dim, 0.5), "head": (dim, BYTES, 0)}
    rngs = [np.random.default_rng(s.seed + member) for member in range(s.population)]
    return {
        name: mx.array(np.stack([rng.standard_normal((a, b), np.float32) * scale for rng in rngs]))
        for name, (a, b, scale) in shapes.items()
    }


_custom: Any = mx.custom_function  # a gradient written by hand takes fewer passes than the derived one


@_custom
def _norm(x: mx.array) -> mx.array:
    return x * _inverse_rms(x)


def _row_mean(x: mx.array) -> mx.array:
    return x.sum(-1, keepdims=True) * (1 / x.shape[-1])


def _inverse_rms(x: mx.array) -> mx.array:
    return mx.rsqrt(_row_mean(x * x) + 1e-6)


@_norm.vjp
def _norm_gradient(x: mx.array, gradient: mx.array, y: mx.array) -> mx.array:
    return (gradient - y * _row_mean(gradient * y)) * _inverse_rms(x)


@_custom
def _squared_relu(x: mx.array) -> mx.array:
    return mx.maximum(x, 0) * x


@_squared_relu.vjp
def _squared_relu_gradient(x: mx.array, gradient: mx.array, _: mx.array) -> mx.array:
    return mx.maximum(x + x, 0) * gradient


def _look_up(table: mx.array, indices: np.ndarray) -> mx.array:
    members, size, dim = table.shape
    return table.reshape(-1, dim)[mx.array(indices + size * np.arange(members)[:, None])]


def logits(weights: Weights, s: Settings, tokens: np.ndarray, depths: np.ndarray, attend: Attend) -> mx.array:
    """From bytes and their positions [members, nodes], the next byte's logits [members, nodes, 256]."""
    x = _look_up(weights["bytes"], tokens) + _look_up(weights["positions"], depths)
    for layer in range(s.layers):
        seen = _norm(x)
        query, key, value = (seen @ weights[f"{layer}.{name}"] for name in ("query", "key", "value"))
        x = x + attend(layer, query, key, value) @ weights[f"{layer}.out"]
        x = x + _squared_relu(_norm(x) @ weights[f"{layer}.up"]) @ weights[f"{layer}.down"]
    return _norm(x) @ weights["head"]


def attention(query: mx.array, key: mx.array, value: mx.array, mask: mx.array | float = 0.0) -> mx.array:
    return mx.softmax(query @ key.swapaxes(-1, -2) * (1 / math.sqrt(query.shape[-1])) + mask, axis=-1) @ value


def _row_logits(weights: Weights, s: Settings, packed: Packed, rows: np.ndarray) -> mx.array:
    members, _, length = packed.tokens.shape
    nodes = np.arange(length)
    visible = (nodes <= nodes[:, None]) & (nodes[:, None] < packed.ends[:, rows, None, None, :])
    mask = mx.array(np.where(visible, np.float32(0), np.float32(-1e9)).repeat(s.heads, 2))

    def attend(_: int, *parts: mx.array) -> mx.array:
        query, key, value = (x.reshape(members, len(rows), length, s.heads, -1).swapaxes(2, 3) for x in parts)
        return attention(query, key, value, mask).swapaxes(2, 3).reshape(members, len(rows) * length, -1)

    tokens, depths = (array[:, rows].reshape(members, -1) for array in (packed.tokens, packed.depths))
    return logits(weights, s, tokens, depths, attend).reshape(members, len(rows), length, BYTES)


def gradients(weights: Weights, s: Settings, packed: Packed) -> tuple[np.ndarray, Weights]:
    """The log-probability of each scored byte, and the gradient of minus their weighted sum."""
    wanted = np.zeros((*packed.tokens.shape, BYTES), np.float32)
    np.add.at(wanted, packed.scored, packed.weights)

    def loss(weights: Weights, rows: np.ndarray) -> tuple[mx.array, mx.array]:
        # Cross-entropy's gradient at the logits is known, so one softmax serves for it and for the result.
        z = _row_logits(weights, s, packed, rows)
        p, target = mx.stop_gradient(mx.softmax(z, axis=-1)), mx.array(wanted[:, rows])
        return (z * (p * target.sum(-1, keepdims=True) - target)).sum(), p

    count = packed.tokens.shape[1]
    parts = spread(
        partial(mx.value_and_grad(loss), weights), np.array_split(np.arange(count), min(count, len(STREAMS)))
    )
    mx.eval(parts)
    probabilities = np.concatenate([np.asarray(p) for (_, p), _ in parts], 1)[packed.scored]
    sums = spread(lambda name: sum((part[name] for _, part in parts[1:]), parts[0][1][name]), list(weights))
    return np.log(np.maximum(probabilities, 1e-30)), dict(zip(weights, sums, strict=True))
