"""The whole model, on integer symbols: companies of actors, a readout for each, and the mean of their logits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shared.data.ngrams import bits_per_character
from troupe.dynamics import Actors
from troupe.kernels.streams import LANES, Dynamics, Stream, Symbols
from troupe.readouts.linear import Linear, log_softmax
from troupe.settings import DynamicsSettings


def draw(settings: DynamicsSettings, beta: float, seed: int, companies: int = 1) -> list[Actors]:
    """Return the companies that a seed gives. They have the same wiring at every setting of the dial."""
    size = settings.actors // companies
    return [
        Actors(size, settings.moods, settings.neighbours, beta, settings.dial, [seed, number])
        for number in range(companies)
    ]


@dataclass(frozen=True)
class Model:
    """Predicts each symbol from the moods that the symbols before it have left."""

    companies: Sequence[Dynamics]
    readouts: Sequence[Linear]
    stretch: int
    washout: int

    @property
    def parameters(self) -> int:
        """The number of trained weights. The companies' biases add up to one."""
        return (sum(company.features for company in self.companies) + 1) * self.readouts[0].symbols

    def start(self) -> list[np.ndarray]:
        """Return the state of one stream with every actor at home."""
        return [company.start() for company in self.companies]

    def step(self, state: list[np.ndarray], symbols: Sequence[int]) -> np.ndarray:
        """Advance `state` through one or more symbols, and return the logits [alphabet] of the next."""
        heard = np.repeat(np.array(symbols, np.uint16)[:, None], LANES, axis=1)
        wanted = np.zeros(heard.shape, bool)
        wanted[-1, 0] = True
        each = [
            readout.logits(company.hear(moods, heard, wanted))[0]
            for company, readout, moods in zip(self.companies, self.readouts, state, strict=True)
        ]
        return np.mean(each, axis=0)

    def streams(self, symbols: Symbols) -> list[Stream]:
        return [Stream(company, symbols, self.stretch, self.washout) for company in self.companies]

    def logits(self, symbols: Symbols) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield places in the texts and the logits [places, alphabet] of the symbols there, a chunk at a time."""
        for chunks in zip(*(stream.chunks() for stream in self.streams(symbols)), strict=True):
            each = [readout.logits(chunk.rows) for readout, chunk in zip(self.readouts, chunks, strict=True)]
            yield chunks[0].places, np.mean(each, axis=0)

    def bits_per_character(self, symbols: Symbols) -> float:
        chosen = [
            log_softmax(logits)[np.arange(len(places)), symbols.ids[places]] for places, logits in self.logits(symbols)
        ]
        return bits_per_character(np.concatenate(chosen), symbols.characters)
