"""The rival: a sparse tanh echo state network, x ← (1 - leak) x + leak tanh(W x + input[symbol])."""

import numpy as np

from troupe.simd import exp, kernel, load, store, where_below, zeros
from troupe.streams import LANES, Rows

LINKS = 10


@kernel
def _hear(state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray, weights: tuple, values: np.ndarray) -> None:
    sources, links, inputs, leak = weights
    now, after, drive, sample = state[0], state[1], np.zeros(LANES, np.float32), 0
    for t in range(len(symbols)):
        for unit in range(len(links)):
            for lane in range(LANES):
                drive[lane] = inputs[unit, symbols[t, lane]]
            x = load(drive, 0, LANES)
            for k in range(LINKS):
                x = x + load(now, sources[unit, k] * LANES, LANES) * links[unit, k]
            grown = exp(where_below(x, 10, x, 10) * 2)
            store(after, unit * LANES, load(now, unit * LANES, LANES) * (1 - leak) + (grown - 1) / (grown + 1) * leak)
        now, after = after, now
        lanes = np.flatnonzero(wanted[t])
        for first in range(0, len(links), 64):  # transposed a block at a time, which stays in the cache
            for i in range(len(lanes)):
                for unit in range(first, min(first + 64, len(links))):
                    values[sample + i, unit] = now[unit, lanes[i]]
        sample += len(lanes)
    if len(symbols) % 2:
        for at in range(0, now.size, LANES):
            store(after, at, load(now, at, LANES))


class Echo:
    def __init__(
        self, units: int, symbols: int, radius: float, leak: float, scale: float, rng: np.random.Generator
    ) -> None:
        self.size = self.features = units
        self.sources, links = rng.integers(units, size=(units, LINKS)), rng.normal(size=(units, LINKS))
        x, growth = rng.normal(size=units), []
        for _ in range(300):  # the spectral radius is the rate at which a vector grows in the long run
            x = (links * x[self.sources]).sum(1)
            growth.append(np.sqrt((x * x).sum()))
            x /= growth[-1]
        self.links = (links * radius / np.exp(np.log(growth[100:]).mean())).astype(np.float32)
        self.inputs, self.leak = rng.uniform(-scale, scale, (units, symbols)).astype(np.float32), leak

    def start(self) -> np.ndarray:
        return zeros((2, self.size, LANES), np.float32)

    def hear(self, state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray) -> Rows:
        values = np.empty((int(wanted.sum()), self.size), np.float32)
        _hear(state, np.ascontiguousarray(symbols), wanted, (self.sources, self.links, self.inputs, self.leak), values)
        return Rows(np.arange(len(values) + 1) * self.size, None, values.ravel())
