"""A model let loose on a grid. Time is counted in events per site."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gridlm.grid import Grid
from gridlm.model import Model
from gridlm.settings import Sampler
from shared.errors import require


class Automaton:
    """`grid` is a blank torus of the training width unless one is given. `sampler` may be replaced at any time."""

    def __init__(self, model: Model, grid: Grid | None = None, sampler: Sampler | None = None) -> None:
        width, span = model.settings.width, model.settings.span
        self.model, self.sampler = model, sampler or Sampler()
        self.grid = grid or Grid.empty(width, width, model.vocabulary.blank)
        require(min(self.grid.shape) >= span, f"the grid must be at least {span} cells each way, as the patch is")
        self.area = math.prod(self.grid.shape)
        self.events = 0
        self.rng = np.random.default_rng(self.sampler.seed)
        self.rule = model.network.eval().events(self.grid, self.choose, self.rng, self.sampler.walkers)

    @property
    def time(self) -> float:
        return self.events / self.grid.cells.size

    def weights(self, logits: Tensor) -> Tensor:
        """In proportion to the probabilities [n, tokens] with which an event writes each token."""
        if self.model.vocabulary.unknown is not None:
            logits[:, self.model.vocabulary.unknown] = -torch.inf
        if self.sampler.top_k and self.sampler.top_k < logits.shape[1]:
            best, tokens = logits.topk(self.sampler.top_k)
            logits = torch.full_like(logits, -torch.inf).scatter_(1, tokens, best)
        return (logits / max(self.sampler.temperature, 1e-6)).softmax(1)

    def choose(self, logits: Tensor, draws: np.ndarray) -> np.ndarray:
        """Each event's own draw picks its token, so the result does not depend on the batch."""
        edges = self.weights(logits).cumsum_(1)
        marks = (1 - self.model.network.tensor(draws))[:, None].to(edges.dtype) * edges[:, -1:]
        return torch.searchsorted(edges, marks)[:, 0].cpu().numpy()

    @torch.no_grad()
    def batches(self, events: int) -> Iterator[int]:
        """Fire events, pausing after each batch of them to yield its size."""
        for size in self.rule(events):
            self.events += size
            yield size

    def fire(self, events: int) -> None:
        """Fire this many events, on each grid of a stack."""
        deque(self.batches(events), 0)

    def step(self, events_per_site: float = 1) -> None:
        self.fire(math.ceil(events_per_site * self.area))

    def plant(self, text: str, y: int = 0, x: int = 0, pin: bool = False) -> None:
        self.grid.plant(self.model.vocabulary.encode_prompt(text), y, x, pin)
