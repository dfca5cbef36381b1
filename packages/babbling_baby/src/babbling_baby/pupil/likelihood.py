"""How likely the pupil finds some examples, and the gradient that makes them likelier."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from babbling_baby.pupil.backend import mx
from babbling_baby.pupil.network import BYTES, HIDDEN, Network, Weights, attention, softmax
from babbling_baby.pupil.packing import Example, Packed, pack

EXAMPLES_AT_ONCE = 256


def _logits(network: Network, packed: Packed, rows: np.ndarray) -> mx.array:
    """The logits [members, rows, row length, 256] of some rows."""
    members, _, length = packed.tokens.shape
    # A softmax ignores what a row has in common, so a bias by a key's depth is one by its distance.
    bias = network.slopes * packed.depths[:, rows, None, None, :].astype(np.float32)
    mask = mx.array(np.where(packed.visible[:, rows, None], bias, HIDDEN))

    def attend(_: int, *parts: mx.array) -> mx.array:
        query, key, value = (x.reshape(members, len(rows), length, network.heads, -1).swapaxes(2, 3) for x in parts)
        return attention(query, key, value, mask).swapaxes(2, 3).reshape(members, len(rows) * length, -1)

    tokens, depths, hashes = (x[:, rows].reshape(members, -1) for x in (packed.tokens, packed.depths, packed.hashes))
    logits = network.logits(tokens, depths, hashes, attend).reshape(members, len(rows), length, BYTES)
    if packed.stand_for is None:
        return logits
    hidden = packed.stand_for[:, rows]
    tokens, hashes = (
        np.take_along_axis(x[:, rows], hidden, -1).reshape(members, -1) for x in (packed.tokens, packed.hashes)
    )
    hints = (network.embed(tokens, hashes) @ network.weights["hint"]).reshape(*hidden.shape, BYTES)
    return logits + mx.pad(hints, [(0, 0), (0, 0), (length - hidden.shape[-1], 0), (0, 0)])


def _rows_of_each_stream(network: Network, packed: Packed) -> list[np.ndarray]:
    count = packed.tokens.shape[1]
    return np.array_split(np.arange(count), min(count, len(network.backend.streams)))


def _log_of_scored(probabilities: Sequence[mx.array], packed: Packed) -> np.ndarray:
    whole = np.concatenate([np.asarray(part) for part in probabilities], 1)
    return np.log(np.maximum(whole[packed.scored], 1e-30))


def log_probabilities(network: Network, examples: Sequence[Example]) -> np.ndarray:
    """For one pupil, the natural logarithm of each example's probability after its prompt."""
    totals = np.zeros(len(examples))
    for start in range(0, len(examples), EXAMPLES_AT_ONCE):
        packed = pack([list(examples[start : start + EXAMPLES_AT_ONCE])])
        np.add.at(totals, start + packed.examples, _forward(network, packed))
    return totals


def _forward(network: Network, packed: Packed) -> np.ndarray:
    parts = network.backend.map(
        lambda rows: mx.softmax(_logits(network, packed, rows), axis=-1), _rows_of_each_stream(network, packed)
    )
    network.backend.evaluate(parts)
    return _log_of_scored(parts, packed)


def gradients(network: Network, packed: Packed) -> tuple[np.ndarray, Weights]:
    """The log-probability of each scored byte, and the gradient of −Σ weight × log-probability."""
    wanted = np.zeros((*packed.tokens.shape, BYTES), np.float32)
    np.add.at(wanted, packed.scored, packed.weights)

    def surrogate(weights: Weights, rows: np.ndarray) -> tuple[mx.array, mx.array]:
        # Cross-entropy's gradient at the logits is known to be p × Σ target − target, so one softmax serves for
        # the gradient and for the result.
        logits = _logits(replace(network, weights=weights), packed, rows)
        p = softmax(mx.stop_gradient(logits))
        target = mx.array(wanted[:, rows])
        return (logits * (p * target.sum(-1, keepdims=True) - target)).sum(), p

    backend = network.backend
    parts = backend.map(partial(mx.value_and_grad(surrogate), network.weights), _rows_of_each_stream(network, packed))
    backend.evaluate(parts)
    probabilities = [p for (_, p), _ in parts]
    first, *others = [gradient for _, gradient in parts]
    names = list(network.weights)
    sums = backend.map(lambda name: sum((other[name] for other in others), first[name]), names)
    return _log_of_scored(probabilities, packed), dict(zip(names, sums, strict=True))
