"""v1 and v2: a causal transformer over a random walk, which sees four neighbours and writes underfoot.

A walker has just seen the cell that it steps onto, so on a full grid it could copy. It therefore
trains on grids that are partly blank, and is scored only on cells that its walk has never shown it.
Position is a bias by age within a band of `history` steps, which makes a key-value cache exact.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlm import ops
from gridlm.grid import Grid, around
from gridlm.settings import Settings
from gridlm.transformer import Batch, Choose, Events, Network
from shared.errors import require_memory

STEPS = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])  # west, east, north, south
ARRIVED = len(STEPS)  # the move of a walker that did not walk to where it is
TARGETS = np.vstack([(0, 0), STEPS])
TARGET_WEIGHTS = np.array([1.0, 1.0, 0.75, 0.25, 0.25])


class WalkerNetwork(Network):
    """An input step is [5]: the tokens west, east, north and south, then the move just made."""

    def __init__(self, settings: Settings, blank: int) -> None:
        super().__init__(settings, blank)
        dim = settings.dim
        self.predictions = len(TARGETS) if settings.neighbour_loss else 1
        self.look = nn.Parameter(torch.randn(dim, 4 * dim) * (4 * dim) ** -0.5)
        self.moves = nn.Parameter(torch.randn(ARRIVED + 1, dim) * 0.5)
        self.aim = nn.Parameter(torch.randn(self.predictions * dim, dim) * dim**-0.5)

    def examples(self, stream: np.ndarray, count: int, rng: np.random.Generator, seam: bool = True) -> Batch:
        """Walks over tori of text, each filled to a random level; a walker writes the true token."""
        width, length = self.settings.width, self.settings.history
        moves = rng.integers(ARRIVED, size=(count, length))
        y, x = (rng.integers(width, size=(count, 1, 2)) + STEPS[moves].cumsum(1)).transpose(2, 0, 1) % width
        moves[:, 0] = ARRIVED
        grids = np.arange(count)[:, None] * width * width
        sites = around(grids + y * width + x, TARGETS, width, width)  # [count, length, 5]
        starts = rng.integers(len(stream), size=(count, 1)) - grids
        text = stream[(starts[..., None] + sites) % len(stream)].astype(np.int64)

        now = np.broadcast_to(np.arange(length)[:, None], sites.shape)
        there_from_start = rng.random((count, width * width)) < rng.random((count, 1))
        written_at = np.where(there_from_start.ravel(), -1, length)
        np.minimum.at(written_at, sites[..., 0], now[..., 0])
        filled = written_at[sites] < now
        shown_at = np.full(written_at.shape, length)
        np.minimum.at(shown_at, sites[..., 1:], np.where(filled, now, length)[..., 1:])

        inputs = np.dstack([np.where(filled, text, self.blank)[..., 1:], moves])
        scored = (shown_at[sites] > now)[..., : self.predictions]
        rows = np.flatnonzero(scored)
        targets, weights = text[..., : self.predictions][scored], TARGET_WEIGHTS[rows % self.predictions]
        return Batch(inputs, rows, targets, weights, length * self.predictions)

    def embed(self, inputs: Tensor) -> Tensor:
        seen = F.embedding(inputs[..., :-1], self.embedding).flatten(2).to(self.dtype)
        return ops.linear(seen, self.look) + F.embedding(inputs[..., -1], self.moves)

    def recency(self, ages: Tensor) -> Tensor:
        """The attention bias [1, heads, ...] for steps of these ages, from sharp heads to nearly level ones."""
        heads = self.settings.heads
        slopes = 2 ** (-8 * torch.arange(heads, device=ages.device) / heads)
        outside = (ages < 0) | (ages >= self.settings.history)
        return (-slopes.view(1, -1, 1, 1) * ages).masked_fill(outside, -torch.inf).to(self.dtype)

    def hidden(self, inputs: Tensor, rows: Tensor) -> Tensor:
        count, length = inputs.shape[:2]
        steps = torch.arange(count * length, device=inputs.device)
        bias = self.recency(steps[:length, None] - steps[:length])
        attend = partial(ops.attention, heads=self.settings.heads, bias=bias)
        states = self.transform(self.embed(inputs), [attend] * len(self.blocks), steps)
        return ops.linear(states, self.aim).view(-1, self.settings.dim).index_select(0, rows)

    def events(self, grid: Grid, choose: Choose, rng: np.random.Generator, walkers: int) -> Events:
        return Walkers(self, grid, choose, rng, walkers)

    def view(self, grid: Grid, site: int) -> tuple[np.ndarray, Tensor]:
        reads = around(np.array(site), STEPS, *grid.shape)
        return reads, Memory(self, 1).logits(np.append(grid.cells.take(reads), ARRIVED)[None])


class Memory:
    """The keys and values of the last `history` steps of several walks, in a ring."""

    def __init__(self, network: WalkerNetwork, walks: int) -> None:
        s, self.network, self.step = network.settings, network, 0
        require_memory(8 * s.layers * walks * s.history * s.dim, "use fewer --walkers")
        shape = (s.layers, 2, walks, s.heads, s.history, s.dim // s.heads)
        self.rings = network.head.new_zeros(shape, dtype=network.dtype)
        self.index = torch.arange(max(walks, s.history), device=network.head.device)

    def logits(self, inputs: np.ndarray) -> Tensor:
        """Take one more step [walks, 5] of every walk, and predict the cells underfoot."""
        network, s = self.network, self.network.settings
        kept, slot = min(self.step + 1, s.history), self.step % s.history
        bias = network.recency((self.step - self.index[None, :kept]) % s.history)

        def attend(ring: Tensor, qkv: Tensor) -> Tensor:
            query, ring[0, :, :, slot, None], ring[1, :, :, slot, None] = ops.split_heads(qkv, s.heads)
            mixed = F.scaled_dot_product_attention(query, ring[0, :, :, :kept], ring[1, :, :, :kept], bias)
            return mixed.transpose(1, 2).flatten(2)

        x = network.embed(network.tensor(inputs[:, None]))
        states = network.transform(x, [partial(attend, ring) for ring in self.rings], self.index[: len(inputs)])
        self.step += 1
        return network.logits(ops.linear(states, network.aim[: s.dim]))


class Walkers:
    """Walkers that step together and meet only through the grid. They keep off pinned cells."""

    def __init__(self, network: WalkerNetwork, grid: Grid, choose: Choose, rng: np.random.Generator, each: int) -> None:
        self.grid, self.choose, self.rng, self.each, self.owed = grid, choose, rng, each, 0
        self.area = grid.shape[0] * grid.shape[1]
        self.walkers = np.repeat(np.arange(0, grid.cells.size, self.area), each)
        self.moves = np.full(len(self.walkers), ARRIVED)
        self.memory = Memory(network, len(self.walkers))
        self.drop(np.arange(len(self.walkers)))

    def drop(self, walkers: np.ndarray) -> None:
        """Put walkers on random free cells of their own grids."""
        for walker in walkers:
            first = self.walkers[walker] // self.area * self.area
            free = np.flatnonzero(~self.grid.pinned.reshape(-1)[first : first + self.area])
            self.walkers[walker], self.moves[walker] = (first + (self.rng.choice(free) if len(free) else 0), ARRIVED)

    def __call__(self, count: int) -> Iterator[int]:
        self.owed += count
        while self.owed > 0:
            self.owed -= self.each
            beside = around(self.walkers, STEPS, *self.grid.shape)
            logits = self.memory.logits(np.column_stack([self.grid.cells.take(beside), self.moves]))
            self.grid.write(self.walkers, self.choose(logits, self.rng.random(len(self.walkers))))
            self.moves = (self.rng.random(beside.shape) - self.grid.pinned.take(beside)).argmax(1)
            self.walkers = beside[np.arange(len(beside)), self.moves]
            self.drop(np.flatnonzero(self.grid.pinned.take(self.walkers)))
            yield len(self.walkers)
