"""Running a stage over a text, as chunks of features that can be made again and again.

The text is cut into stretches, and LANES of them are heard side by side, each after a washout.
A state therefore depends on its place in the text and on nothing about how the work is divided.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

LANES = 64
CHUNK_SAMPLES, CHUNK_ENTRIES = 8192, 1 << 23


class Rows(NamedTuple):
    """Samples as compressed sparse rows. Either all `values` are 1, or every row has all `features`."""

    starts: np.ndarray
    features: np.ndarray | None
    values: np.ndarray | None


class Chunk(NamedTuple):
    rows: Rows
    places: np.ndarray
    """In the text, of the symbol that each sample is to predict."""


class Stage(Protocol):
    """Fixed dynamics that a readout can be fitted to."""

    size: int
    features: int

    def start(self) -> np.ndarray:
        """The state of LANES fresh streams."""

    def hear(self, state: np.ndarray, symbols: np.ndarray, wanted: np.ndarray) -> Rows:
        """Advance through symbols [steps, LANES]; return the states where `wanted` is true, in that order."""


@dataclass(frozen=True)
class Stream:
    stage: Stage
    ids: np.ndarray
    stretch: int
    washout: int

    def chunks(self, rng: np.random.Generator | None = None) -> Iterator[Chunk]:
        """Each symbol's sample once; `rng` shuffles the stretches. The next chunk is made while one is in use."""
        made = self._chunks(rng)
        with ThreadPoolExecutor(1) as maker:
            coming = maker.submit(next, made, None)
            while (chunk := coming.result()) is not None:
                coming = maker.submit(next, made, None)
                yield chunk

    def _chunks(self, rng: np.random.Generator | None) -> Iterator[Chunk]:
        firsts = np.arange(0, len(self.ids), self.stretch)
        if rng:
            rng.shuffle(firsts)
        firsts = np.append(firsts, np.full(-len(firsts) % LANES, len(self.ids)))
        steps = max(1, min(CHUNK_SAMPLES, CHUNK_ENTRIES // self.stage.size) // LANES)
        padded = np.append(np.uint8(0), self.ids)  # before the text, the commonest symbol is heard
        for lanes in firsts.reshape(-1, LANES):
            state = self.stage.start()
            places = lanes + np.arange(-self.washout, min(self.stretch, len(self.ids)))[:, None]
            heard = padded.take(places, mode="clip")
            wanted = (places >= lanes) & (places < len(self.ids))
            edges = [0, *range(self.washout + steps, len(places), steps), len(places)]
            for part in map(slice, edges, edges[1:]):
                yield Chunk(self.stage.hear(state, heard[part], wanted[part]), places[part][wanted[part]])
