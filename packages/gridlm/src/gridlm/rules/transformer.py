"""The transformer that patch models and walkers share.

- RMS norm with no gain, a squared-ReLU feed-forward and no biases.
- Each projection back into the stream starts at zero, and so does the output layer.
- The logits sit on a fixed unigram prior, so an untrained network is exactly the unigram model.
- The last feed-forward and the output layer run only on the rows that are scored.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlm.rules import ops
from gridlm.rules.network import NEVER, Network
from gridlm.settings import Settings

Attend = Callable[[Tensor], Tensor]
"""An attention: from packed queries, keys and values [batch, length, 3 × dim] to [batch, length, dim]."""
LOGITS_PADDED_TO = 64
"""Matrix products are fastest on multiples of this."""


class Block(nn.Module):
    """x ← x + attention(norm(x)), and then x ← x + feed_forward(norm(x))."""

    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.qkv = nn.Parameter(torch.randn(3 * dim, dim) * dim**-0.5)
        self.out = nn.Parameter(torch.zeros(dim, dim))
        self.up = nn.Parameter(torch.randn(4 * dim, dim) * dim**-0.5)
        self.down = nn.Parameter(torch.zeros(dim, 4 * dim))
        self.dropout = dropout

    def forward(
        self, x: Tensor, normed: Tensor, attend: Attend, operations: ModuleType, rows: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """From the stream and its norm to the same, so that each sum and the norm after it are one operation.

        Given `rows`, only those rows of the flattened stream go on past the attention.
        """
        attended = attend(ops.linear(normed, self.qkv))
        if rows is not None:
            x = x.flatten(0, 1).index_select(0, rows)
            attended = attended.flatten(0, 1).index_select(0, rows)
        x, normed = operations.add_and_norm(x, self._drop(ops.linear(attended, self.out)))
        return operations.add_and_norm(x, self._drop(operations.feed_forward(normed, self.up, self.down)))

    def _drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.dropout, self.training)


class Transformer(Network):
    """Token embeddings, blocks and an output layer. A subclass says how its inputs are embedded and attended to."""

    def __init__(self, settings: Settings, blank: int) -> None:
        super().__init__(settings, blank)
        self.operations: ModuleType = ops  # `hardware.accelerate` puts the Triton kernels here
        outputs = math.ceil((blank + 1) / LOGITS_PADDED_TO) * LOGITS_PADDED_TO
        self.embedding = nn.Parameter(torch.randn(blank + 1, settings.dim))
        self.blocks = nn.ModuleList(Block(settings.dim, settings.dropout) for _ in range(settings.layers))
        self.head = nn.Parameter(torch.zeros(outputs, settings.dim))
        self.register_buffer("prior", torch.full((outputs,), NEVER))
        self.prior[:blank] = 0

    def freeze(self) -> None:
        self.blocks.to(self.dtype)
        self.head.data = self.head.data.to(self.dtype)
        super().freeze()

    @abstractmethod
    def hidden(self, inputs: Tensor, rows: Tensor) -> Tensor:
        """The states [rows, dim] from which the scored rows are predicted."""

    def transform(self, x: Tensor, attends: Sequence[Attend], rows: Tensor) -> Tensor:
        """Run embedded inputs [batch, length, dim] through the blocks, each with its own attention, to [rows, dim]."""
        x = F.dropout(x.to(self.dtype), self.settings.dropout, self.training)
        normed = ops.norm(x)
        for block, attend in zip(self.blocks, attends, strict=True):
            x, normed = block(x, normed, attend, self.operations, rows if block is self.blocks[-1] else None)
        return normed

    def logits(self, hidden: Tensor) -> Tensor:
        """From states [rows, dim] to logits [rows, tokens]."""
        return ops.logits(hidden, self.head, self.prior)[:, : self.blank].to(self.prior.dtype)

    def loss(self, inputs: Tensor, rows: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return self.operations.cross_entropy(self.hidden(inputs, rows), self.head, self.prior, targets, weights)
