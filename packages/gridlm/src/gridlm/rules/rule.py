"""The seam between a model and its grid. The automaton, the viewer and the evaluation know only this."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from torch import Tensor

STEPS = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])
"""A walker's moves, which are also the cells that it sees: west, east, north and south."""
ARRIVED = len(STEPS)
"""The move of a walker that did not walk to where it is."""


class Rule(ABC):
    """Which cells an event reads, and the distribution from which it draws the token to write.

    A rule of your own is a subclass with `offsets` and `logits`.
    """

    offsets: np.ndarray
    """The cells that an event reads, [slots, 2], each as (dy, dx) from the event's site."""
    helical = True
    """Whether a row runs on into the next. If not, each row is a closed loop."""
    prior: Tensor | None = None
    """Each token's log-probability with no context, which the sampler's guidance needs."""
    events_at_once = 1024
    """The most patches that `logits` is given in one call."""

    @abstractmethod
    def logits(self, patches: np.ndarray) -> Tensor:
        """From the tokens that some events read, [events, slots], the logits of what they write, [events, tokens].

        An empty cell reads as the vocabulary's `blank`, which has no logit.
        """


class WalkingRule(Rule):
    """A rule whose events follow walks, and depend on what each walk has seen before.

    Its `logits` are those of a walker that has only just arrived, and so remembers nothing.
    """

    offsets = STEPS

    @abstractmethod
    def start_walks(self, count: int) -> Callable[[np.ndarray, np.ndarray], Tensor]:
        """A function to call at each step of `count` new walks.

        It takes the tokens beside each walker, [count, 4], and the move that brought it there, [count].
        It returns logits for the cells underfoot, [count, tokens].
        """

    def logits(self, patches: np.ndarray) -> Tensor:
        return self.start_walks(len(patches))(patches, np.full(len(patches), ARRIVED))
