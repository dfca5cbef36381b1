"""The whole model, on integer symbols: companies of actors, a readout for each, and the mean of their logits."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shared.data.ngrams import bits_per_character
from troupe.dynamics import Actors, Company
from troupe.kernels.streams import LANES, Chunk, Dynamics, Rows, Stream, Symbols
from troupe.layered import LayeredActors
from troupe.readouts.adaptive import Adapter
from troupe.readouts.hashed import Hashed
from troupe.readouts.linear import Linear, log_softmax
from troupe.settings import DynamicsSettings

Readout = Linear | Hashed


def draw(
    settings: DynamicsSettings, beta: float, seed: int, companies: int = 1, line_end: int | None = None
) -> list[Company]:
    """Return the companies that a seed gives. They have the same wiring at every setting of the dial.

    `line_end` is the symbol that ends a line, if the alphabet has one.
    """
    size = settings.actors // companies
    seeds = [[seed, number] for number in range(companies)]
    if settings.layers:
        parts = settings.layers, settings.cued, settings.deaf, settings.heredity
        line_end = line_end if settings.line_end_cue else None
        return [LayeredActors(size, settings.moods, beta, *parts, seed, line_end) for seed in seeds]
    return [Actors(size, settings.moods, settings.neighbours, beta, settings.dial, seed) for seed in seeds]


@dataclass(frozen=True)
class Model:
    """Predicts each symbol from the moods that the symbols before it have left."""

    companies: Sequence[Dynamics]
    readouts: Sequence[Readout]
    stretch: int
    washout: int
    adapter: Adapter | None = None
    """What it has learned since it was fitted, if anything."""

    @property
    def parameters(self) -> int:
        """The number of fitted weights. The companies' biases add up to one."""
        return sum(readout.parameters for readout in self.readouts) + self.readouts[0].symbols

    def start(self) -> list[np.ndarray]:
        """Return the state of one stream with every actor at home."""
        return [company.start() for company in self.companies]

    def step(self, state: list[np.ndarray], symbols: Sequence[int]) -> np.ndarray:
        """Advance `state` through one or more symbols, and return the logits [alphabet] of the next."""
        heard = np.repeat(np.array(symbols, np.uint16)[:, None], LANES, axis=1)
        wanted = np.zeros(heard.shape, bool)
        wanted[-1, 0] = True
        rows = [company.hear(moods, heard, wanted) for company, moods in zip(self.companies, state, strict=True)]
        logits = self._mean_logits(rows)
        return (self.adapter.correct(rows[0], logits) if self.adapter else logits)[0]

    def streams(self, symbols: Symbols) -> list[Stream]:
        return [Stream(company, symbols, self.stretch, self.washout) for company in self.companies]

    def logits(self, symbols: Symbols, learn: bool = False) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield places in the texts and the logits [places, alphabet] of the symbols there, a chunk at a time.

        With `learn`, the adapter learns from each symbol once its logits are made.
        """
        if self.adapter and learn:
            yield from self.adapter.read(self._fitted_logits(symbols), symbols.ids)
            return
        for chunk, logits in self._fitted_logits(symbols):
            yield chunk.places, self.adapter.correct(chunk.rows, logits) if self.adapter else logits

    def bits_per_character(self, symbols: Symbols, learn: bool = False) -> float:
        chosen = []
        for places, logits in self.logits(symbols, learn):
            chosen.append(log_softmax(logits)[np.arange(len(places)), symbols.ids[places]])
        return bits_per_character(np.concatenate(chosen), symbols.characters)

    def adaptable(self, gigabytes: float) -> Self:
        """Return the same model with an adapter of its own, so that it can learn and leave this one as it is."""
        first = self.companies[0]
        adapter = Adapter(first.size if isinstance(first, LayeredActors) else 1, self.readouts[0].symbols, gigabytes)
        return replace(self, adapter=deepcopy(self.adapter) or adapter)

    def _fitted_logits(self, symbols: Symbols) -> Iterator[tuple[Chunk, np.ndarray]]:
        """Yield the first company's chunks, each with the logits that all the readouts give."""
        for chunks in zip(*(stream.chunks() for stream in self.streams(symbols)), strict=True):
            yield chunks[0], self._mean_logits([chunk.rows for chunk in chunks])

    def _mean_logits(self, rows: Sequence[Rows]) -> np.ndarray:
        return np.mean([readout.logits(each) for readout, each in zip(self.readouts, rows, strict=True)], axis=0)
