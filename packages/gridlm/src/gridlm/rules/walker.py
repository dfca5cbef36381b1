"""v1 and v2: a causal transformer over a random walk, which sees four neighbours and writes underfoot.

Position is a bias by age within a band of `history` steps, which makes a key-value cache exact.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlm.rules import ops
from gridlm.rules.rule import ARRIVED, STEPS, Rule, WalkingRule
from gridlm.rules.transformer import Transformer
from gridlm.settings import Settings
from shared.errors import require_memory


class WalkerNetwork(Transformer):
    """An input step is five numbers: the tokens west, east, north and south, and then the move just made.

    Each step has `settings.predictions` outputs: the cell underfoot and, with the neighbour loss, those four.
    """

    def __init__(self, settings: Settings, blank: int) -> None:
        super().__init__(settings, blank)
        dim, seen = settings.dim, len(STEPS) * settings.dim
        self.look = nn.Parameter(torch.randn(dim, seen) * seen**-0.5)  # joins the four neighbours' embeddings
        self.moves = nn.Parameter(torch.randn(ARRIVED + 1, dim) * 0.5)
        self.aim = nn.Parameter(torch.randn(settings.predictions * dim, dim) * dim**-0.5)  # a state for each output

    def rule(self) -> Rule:
        return WalkerRule(self)

    def embed(self, inputs: Tensor) -> Tensor:
        """From steps [walks, length, 5] to [walks, length, dim]."""
        seen = F.embedding(inputs[..., :-1], self.embedding).flatten(2).to(self.dtype)
        return ops.linear(seen, self.look) + F.embedding(inputs[..., -1], self.moves)

    def recency(self, ages: Tensor) -> Tensor:
        """The attention bias [1, heads, ...] for steps of these ages: -slope × age, with ALiBi's range of slopes."""
        heads = self.settings.heads
        slopes = 2 ** (-8 * torch.arange(heads, device=ages.device) / heads)
        unseen = (ages < 0) | (ages >= self.settings.history)
        return (-slopes.view(1, -1, 1, 1) * ages).masked_fill(unseen, -torch.inf).to(self.dtype)

    def hidden(self, inputs: Tensor, rows: Tensor) -> Tensor:
        count, length = inputs.shape[:2]
        steps = torch.arange(count * length, device=inputs.device)
        bias = self.recency(steps[:length, None] - steps[:length])
        attend = partial(ops.attention, heads=self.settings.heads, bias=bias)
        states = self.transform(self.embed(inputs), [attend] * len(self.blocks), steps)
        return ops.linear(states, self.aim).view(-1, self.settings.dim).index_select(0, rows)


class WalkerRule(WalkingRule):
    """Each walk keeps a `Memory`, so that a step costs one position of the transformer."""

    def __init__(self, network: WalkerNetwork) -> None:
        self.network = network
        self.helical = network.settings.helical
        self.prior = network.prior[: network.blank]

    def start_walks(self, count: int) -> Callable[[np.ndarray, np.ndarray], Tensor]:
        return Memory(self.network, count).take_step


class Memory:
    """The keys and values of the last `history` steps of several walks, in a ring for each block."""

    def __init__(self, network: WalkerNetwork, walks: int) -> None:
        settings = network.settings
        require_memory(8 * settings.layers * walks * settings.history * settings.dim, "use fewer --walkers")
        self.network = network
        self.steps = 0
        shape = (settings.layers, 2, walks, settings.heads, settings.history, settings.dim // settings.heads)
        self.rings = torch.zeros(shape, dtype=network.dtype, device=network.device)
        self.counting = torch.arange(max(walks, settings.history), device=network.device)

    def take_step(self, beside: np.ndarray, moves: np.ndarray) -> Tensor:
        """Remember one more step of every walk, and predict the cells underfoot."""
        network, settings = self.network, self.network.settings
        newest = self.steps % settings.history
        kept = min(self.steps + 1, settings.history)
        bias = network.recency((self.steps - self.counting[None, :kept]) % settings.history)

        def attend(ring: Tensor, qkv: Tensor) -> Tensor:
            keys, values = ring
            query, key, value = ops.split_heads(qkv, settings.heads)
            keys[:, :, newest, None] = key
            values[:, :, newest, None] = value
            attended = F.scaled_dot_product_attention(query, keys[:, :, :kept], values[:, :, :kept], bias)
            return attended.transpose(1, 2).flatten(2)

        x = network.embed(network.tensor(np.column_stack([beside, moves])[:, None]))
        states = network.transform(x, [partial(attend, ring) for ring in self.rings], self.counting[: len(moves)])
        self.steps += 1
        return network.logits(ops.linear(states, network.aim[: settings.dim]))
