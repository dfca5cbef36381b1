"""A model let loose on a grid.

An event picks a site, reads the patch round it, and writes there a token drawn from

    p(token) ∝ P(token | patch) ^ (1 / temperature) / P(token) ^ guidance

A low temperature gives text with fewer mistakes, but in ever commoner words. Guidance gives the rarer words back.

Time is counted in events per site, over the sites that are not pinned. So one unit of time gives each cell that can
change one event on average, whether the whole grid is growing or one crater is healing.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import torch
from torch import Tensor

from gridlm.events import RandomSites, Walkers
from gridlm.grid import Grid
from gridlm.model import Model
from gridlm.rules import neighbourhoods
from gridlm.rules.rule import WalkingRule
from gridlm.settings import Sampler
from shared.errors import require

COLDEST = 1e-6
"""Stands for a temperature of 0."""


class Automaton:
    """A model at work on a grid.

    `grid` is a blank torus of the model's width unless one is given. `sampler` may be replaced at any time.
    """

    def __init__(self, model: Model, grid: Grid | None = None, sampler: Sampler | None = None) -> None:
        self.model = model
        self.sampler = sampler or Sampler()
        self.grid = grid or Grid.empty(model.settings.width, model.settings.width, model.vocabulary.blank)
        fits = neighbourhoods.fits(model.rule.offsets.tolist(), model.rule.helical, *self.grid.shape)
        require(fits, f"the grid is too small for the patch: make it at least {model.smallest_side} cells each way")

        self.events = 0
        self._time = Fraction(0)
        self.rng = np.random.default_rng(self.sampler.seed)
        self.schedule: RandomSites | Walkers
        if isinstance(model.rule, WalkingRule):
            self.schedule = Walkers(model.rule, self.grid, self.choose, self.rng, self.sampler.walkers)
        else:
            self.schedule = RandomSites(model.rule, self.grid, self.choose, self.rng)

    @property
    def time(self) -> float:
        """Events per site so far."""
        return float(self._time)

    @property
    def temperature(self) -> float:
        """The sampler's temperature, or else the run's."""
        return self.model.settings.temperature if self.sampler.temperature is None else self.sampler.temperature

    @property
    def guidance(self) -> float:
        """The sampler's guidance, or else the run's."""
        return self.model.settings.guidance if self.sampler.guidance is None else self.sampler.guidance

    def plant(self, text: str, y: int = 0, x: int = 0, pin: bool = False) -> None:
        """Write a text in reading order from (y, x). Events leave it alone if it is pinned."""
        self.grid.plant(self.model.vocabulary.encode_prompt(text), y, x, pin)

    def step(self, events_per_site: float = 1) -> None:
        """Let this much time pass. The grids of a stack should each have as many free cells."""
        free = [len(sites) for sites in self.grid.free_sites()]
        self.fire(math.ceil(events_per_site * max(free)))

    def fire(self, events: int) -> None:
        """Fire this many events, on each grid of a stack."""
        for _ in self.batches(events):
            pass

    @torch.no_grad()
    def batches(self, events: int) -> Iterator[int]:
        """Fire events as `fire` does, pausing after each batch of them to yield its size."""
        free = int(np.count_nonzero(~self.grid.pinned))
        if not free:
            return
        for size in self.schedule.fire(events):
            self.events += size
            self._time += Fraction(size, free)
            yield size

    def probabilities(self, logits: Tensor) -> Tensor:
        """From a rule's logits [events, tokens], the probability with which each event writes each token."""
        sampler, prior = self.sampler, self.model.rule.prior
        logits = logits / max(self.temperature, COLDEST)
        if unwritten := self.model.vocabulary.unwritten:
            logits[:, unwritten] = -torch.inf
        if sampler.top_k and sampler.top_k < logits.shape[1]:
            best, tokens = logits.topk(sampler.top_k)
            logits = torch.full_like(logits, -torch.inf).scatter_(1, tokens, best)
        if self.guidance and prior is not None:
            logits -= self.guidance * prior
        return logits.softmax(1)

    def choose(self, logits: Tensor, draws: np.ndarray) -> np.ndarray:
        """Each event's own uniform draw picks its token, so the result does not depend on how events are batched."""
        cumulative = self.probabilities(logits).cumsum_(1)
        shares = torch.from_numpy(1 - draws).to(cumulative.dtype).to(cumulative.device)
        thresholds = shares[:, None] * cumulative[:, -1:]
        return torch.searchsorted(cumulative, thresholds)[:, 0].cpu().numpy()
