"""The paper's rival: a sparse tanh echo state network.

x ← (1 - leak) x + leak tanh(W x + inputs[symbol])
"""

from typing import Any

import numpy as np

from troupe.kernels.compiling import kernel
from troupe.kernels.simd import exp, load, store, where_below, zeros
from troupe.kernels.streams import LANES, Rows, copy_wanted, keep_in_front

LINKS = 10
"""Each row of W has this many entries."""


class Echo:
    """A random network whose W has spectral radius `radius`, and whose input weights lie within ±`scale`."""

    def __init__(
        self, units: int, symbols: int, radius: float, leak: float, scale: float, rng: np.random.Generator
    ) -> None:
        self.size = self.features = units
        self.leak = leak
        self.sources = rng.integers(units, size=(units, LINKS))
        links = rng.normal(size=(units, LINKS))
        self.links = (links * radius / _spectral_radius(self.sources, links, rng)).astype(np.float32)
        self.inputs = rng.uniform(-scale, scale, (units, symbols)).astype(np.float32)

    def start(self) -> np.ndarray:
        return zeros((2, self.size, LANES), np.float32)

    def hear(self, state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray) -> Rows:
        values = np.empty((int(wanted.sum()), self.size), np.float32)
        weights = self.sources, self.links, self.inputs, self.leak
        _hear(state, np.ascontiguousarray(symbols, np.uint16), wanted, weights, values)
        return Rows(np.arange(len(values) + 1) * self.size, None, values.ravel())


def _spectral_radius(sources: np.ndarray, links: np.ndarray, rng: np.random.Generator) -> float:
    """Estimate it as the rate at which a random vector grows in the long run."""
    x = rng.normal(size=len(links))
    growth = []
    for _ in range(300):
        x = (links * x[sources]).sum(1)
        growth.append(np.sqrt((x * x).sum()))
        x /= growth[-1]
    return np.exp(np.log(growth[100:]).mean())


@kernel
def _step(now: np.ndarray, after: np.ndarray, heard: np.ndarray, weights: tuple) -> None:
    sources, links, inputs, leak = weights
    drive = np.zeros(LANES, np.float32)
    for unit in range(len(links)):
        for lane in range(LANES):
            drive[lane] = inputs[unit, heard[lane]]
        x = load(drive, 0, LANES)
        for k in range(LINKS):
            x = x + load(now, sources[unit, k] * LANES, LANES) * links[unit, k]
        store(after, unit * LANES, load(now, unit * LANES, LANES) * (1 - leak) + _tanh(x) * leak)


@kernel
def _tanh(x: Any) -> Any:
    grown = exp(where_below(x, 10, x, 10) * 2)
    return (grown - 1) / (grown + 1)


@kernel
def _hear(state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray, weights: tuple, values: np.ndarray) -> None:
    now, after = state[0], state[1]
    sample = 0
    for t in range(len(symbols)):
        _step(now, after, symbols[t], weights)
        now, after = after, now
        sample = copy_wanted(now, wanted[t], values, sample)
    keep_in_front(state, len(symbols))
