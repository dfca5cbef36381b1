"""The paper's rival: a sparse tanh echo state network.

x ← (1 - leak) x + leak tanh(W x + inputs[symbol])
"""

from typing import Any

import numpy as np

from troupe.kernels.compiling import inner, kernel
from troupe.kernels.simd import exp, load, store, where_below, zeros
from troupe.kernels.streams import LANES, Rows, hear_and_copy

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

    def forgets_within(self, steps: int) -> bool:
        return False  # two states only draw ever closer


def _spectral_radius(sources: np.ndarray, links: np.ndarray, rng: np.random.Generator) -> float:
    """Estimate it as the rate at which a random vector grows in the long run."""
    x = rng.normal(size=len(links))
    growth = []
    for _ in range(300):
        x = (links * x[sources]).sum(1)
        growth.append(np.sqrt((x * x).sum()))
        x /= growth[-1]
    return np.exp(np.log(growth[100:]).mean())


@inner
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


@inner
def _tanh(x: Any) -> Any:
    grown = exp(where_below(x, 10, x, 10) * 2)
    return (grown - 1) / (grown + 1)


@kernel
def _hear(state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray, weights: tuple, values: np.ndarray) -> None:
    hear_and_copy(_step, state, symbols, wanted, weights, values)
