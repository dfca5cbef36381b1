"""The blocks and output layer that patch models and walkers share.

RMS norm with no gain, a squared-ReLU feed-forward, no biases, and projections that start at zero.
The logits sit on a fixed unigram prior, so an untrained network is exactly the unigram model.
The last feed-forward and the output layer run only on the rows that are scored.
"""

from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlm import ops
from gridlm.grid import Grid
from gridlm.settings import Settings

NEVER = -1e4
"""The logit of the blank and of padding."""
Attend = Callable[[Tensor], Tensor]
Choose = Callable[[Tensor, np.ndarray], np.ndarray]
"""From logits [n, tokens] and one uniform draw each, the tokens to write."""


class Batch(NamedTuple):
    inputs: np.ndarray  # [examples, length, ...]
    rows: np.ndarray  # [n]: which of the network's outputs are scored
    targets: np.ndarray  # [n]
    weights: np.ndarray  # [n]
    outputs: int  # of the network, for each example

    def only(self, keep: np.ndarray) -> "Batch":
        """Score just these rows, and drop the examples that are left with none."""
        example, output = np.divmod(self.rows[keep], self.outputs)
        kept, example = np.unique(example, return_inverse=True)
        rows = example * self.outputs + output
        return Batch(self.inputs[kept], rows, self.targets[keep], self.weights[keep], self.outputs)


class Events(Protocol):
    """A model's rule, bound to a grid."""

    walkers: np.ndarray
    """The sites where walkers stand."""

    def __call__(self, count: int) -> Iterator[int]:
        """Fire `count` events on each grid, yielding each batch's size. The grid may be edited between batches."""


class Block(nn.Module):
    def __init__(self, dim: int, dropout: float) -> None:
        super().__init__()
        self.qkv = nn.Parameter(torch.randn(3 * dim, dim) * dim**-0.5)
        self.out = nn.Parameter(torch.zeros(dim, dim))
        self.up = nn.Parameter(torch.randn(4 * dim, dim) * dim**-0.5)
        self.down = nn.Parameter(torch.zeros(dim, 4 * dim))
        self.dropout = dropout

    def forward(
        self, x: Tensor, update: Tensor | None, attend: Attend, feed_forward: Any, rows: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The stream is `x + update`: adding late lets a compiled block fuse the sum with its norm."""
        x = x if update is None else x + update
        mixed = attend(ops.linear(ops.norm(x), self.qkv))
        if rows is not None:
            x, mixed = x.flatten(0, 1).index_select(0, rows), mixed.flatten(0, 1).index_select(0, rows)
        x = x + F.dropout(ops.linear(mixed, self.out), self.dropout, self.training)
        return x, F.dropout(feed_forward(ops.norm(x), self.up, self.down), self.dropout, self.training)


class Network(nn.Module):
    """A kind of model supplies `examples`, `hidden`, `events` and `view`; all else is common."""

    prior: Tensor

    def __init__(self, settings: Settings, blank: int) -> None:
        super().__init__()
        self.settings, self.blank = settings, blank
        self.dtype = torch.float32
        self.ops: ModuleType = ops
        padded = -(-(blank + 1) // 64) * 64
        self.embedding = nn.Parameter(torch.randn(blank + 1, settings.dim))
        self.blocks = nn.ModuleList(Block(settings.dim, settings.dropout) for _ in range(settings.layers))
        self.head = nn.Parameter(torch.zeros(padded, settings.dim))
        self.register_buffer("prior", torch.full((padded,), NEVER))
        self.prior[:blank] = 0

    def examples(self, stream: np.ndarray, count: int, rng: np.random.Generator, seam: bool = True) -> Batch:
        """Draw training or validation examples from a stream of tokens."""
        raise NotImplementedError

    def hidden(self, inputs: Tensor, rows: Tensor) -> Tensor:
        """The states [n, dim] from which the scored rows are predicted."""
        raise NotImplementedError

    def events(self, grid: Grid, choose: Choose, rng: np.random.Generator, walkers: int) -> Events:
        """Bind the rule to a grid."""
        raise NotImplementedError

    def view(self, grid: Grid, site: int) -> tuple[np.ndarray, Tensor]:
        """The sites that an event here reads, and its logits [1, tokens] from those alone."""
        raise NotImplementedError

    def tensor(self, array: np.ndarray) -> Tensor:
        """Send an array to the device without waiting for the work queued there."""
        host = torch.from_numpy(np.ascontiguousarray(array))
        return host.pin_memory().to(self.head.device, non_blocking=True) if self.head.is_cuda else host

    def transform(self, x: Tensor, attends: Sequence[Attend], rows: Tensor) -> Tensor:
        """Run embedded inputs [batch, length, dim] through the blocks, each with its own attention."""
        x = F.dropout(x.to(self.dtype), self.settings.dropout, self.training)
        update: Any = None
        for block, attend in zip(self.blocks, attends, strict=True):
            # Compiled blocks are for training's fixed shapes only.
            run = block if self.training else block.forward
            x, update = run(x, update, attend, self.heavy.feed_forward, rows if block is self.blocks[-1] else None)
        return ops.norm(x + update)

    @property
    def heavy(self) -> ModuleType:
        return self.ops if self.training else ops

    def logits(self, hidden: Tensor) -> Tensor:
        return ops.logits(hidden, self.head, self.prior)[:, : self.blank].to(self.head.dtype)

    def loss(self, batch: Batch, total_weight: float) -> Tensor:
        """The batch's share of a weighted mean loss, in nats."""
        hidden = self.hidden(self.tensor(batch.inputs), self.tensor(batch.rows))
        weights = self.tensor(batch.weights / total_weight).to(self.head.dtype)
        return self.heavy.cross_entropy(hidden, self.head, self.prior, self.tensor(batch.targets), weights)
