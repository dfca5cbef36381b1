"""What the measures of one model have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gridlm.automaton import Automaton
from gridlm.evaluation.judges import Judge
from gridlm.grid import Grid
from gridlm.model import Model
from gridlm.settings import Evaluation

ROW = 32
"""The judge scores at most this many cells at a time."""


@dataclass(frozen=True)
class Trial:
    """A model, the held-out text as its tokens, and the judge."""

    model: Model
    held_out: np.ndarray
    judge: Judge
    settings: Evaluation
    progress: Callable[[float, str], None]
    """Takes the share of a measure that is done, and its name."""

    @property
    def seeds(self) -> range:
        return range(self.settings.seed, self.settings.seed + self.settings.seeds)

    def passages(self, count: int, cells: int, rng: np.random.Generator) -> np.ndarray:
        """Held-out text [count, cells]. Starts are drawn as shares of the text, so all vocabularies get the same."""
        starts = (rng.random((count, 1)) * (len(self.held_out) - cells + 1)).astype(np.int64)
        return self.held_out[starts + np.arange(cells)].astype(np.int64)

    def automaton(self, cells: np.ndarray, pinned: np.ndarray, rng: np.random.Generator) -> Automaton:
        """An automaton on a stack of grids, which it changes in place."""
        sampler = replace(self.settings, seed=int(rng.integers(2**32)))
        return Automaton(self.model, Grid(cells, pinned, self.model.vocabulary.blank), sampler)


def distinct_tokens(groups: np.ndarray) -> float:
    """The mean number of different tokens in a row of [groups, cells]."""
    changes = np.diff(np.sort(groups, axis=1)) != 0
    return float(changes.sum(1).mean() + 1)
