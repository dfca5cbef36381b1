"""v3: a bidirectional transformer that predicts the blank cells of a diamond, and its automaton."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlm import ops
from gridlm.grid import Grid, around
from gridlm.settings import Settings
from gridlm.transformer import Attend, Batch, Choose, Events, Network

EVENTS_PLANNED = 1 << 16
"""Events are put in levels this many at a time, which bounds the plan's memory."""
EVENTS_IN_A_PASS = 1024


class PatchNetwork(Network):
    """With `geometric`, attention is biased by nearness, and a slot's input includes the tokens either side."""

    bias: Tensor | None
    beside: Tensor

    def __init__(self, settings: Settings, blank: int) -> None:
        super().__init__(settings, blank)
        self.offsets = np.array(settings.offsets)
        self.centre = len(self.offsets) // 2
        self.slots = nn.Parameter(torch.randn(len(self.offsets), settings.dim) * (0.2 if settings.geometric else 1))
        self.register_buffer("bias", nearness(self.offsets, settings.heads) if settings.geometric else None)
        if settings.geometric:
            self.sides = nn.Parameter(torch.randn(2, blank + 1, settings.dim) * 0.5)
            slots = {(dy, dx): slot for slot, (dy, dx) in enumerate(self.offsets.tolist())}
            # Past the patch's edge the centre stands in, since it is always blank.
            beside = [[slots.get((dy, dx + side), self.centre) for dy, dx in slots] for side in (-1, 1)]
            self.register_buffer("beside", torch.tensor(beside), persistent=False)

    def examples(self, stream: np.ndarray, count: int, rng: np.random.Generator, seam: bool = True) -> Batch:
        """Patches of text packed row by row into square tori, masked as in masked diffusion.

        Masking each other cell with probability t ~ U[0, 1] is the same as masking k of them, with k
        uniform. Patches come in pairs whose k sum to a patch, so an even batch has a fixed shape.
        """
        width, others = self.settings.width, len(self.offsets) - 1
        starts = rng.integers(len(stream), size=(count, 1))
        inside = around(rng.integers(width * width, size=count), self.offsets, width, width)
        text = stream[(starts + (inside if seam else self.offsets @ (width, 1))) % len(stream)].astype(np.int64)

        half = rng.integers(others + 1, size=(count + 1) // 2)
        hidden = np.stack([half, others - half], 1).reshape(-1, 1)[:count]
        turns = rng.permuted(np.broadcast_to(np.arange(others), (count, others)), axis=1)
        masked = np.insert(turns < hidden, self.centre, True, axis=1)
        rows = np.flatnonzero(masked)
        return Batch(np.where(masked, self.blank, text), rows, text[masked], np.ones(len(rows)), others + 1)

    def _embed(self, inputs: Tensor) -> Tensor:
        x = F.embedding(inputs, self.embedding) + self.slots
        if self.settings.geometric:
            for slots, table in zip(self.beside, self.sides.unbind(), strict=True):
                x = x + F.embedding(inputs[:, slots], table)
        return x

    def _attends(self) -> list[Attend]:
        bias = None if self.bias is None else self.bias.to(self.dtype)
        return [partial(self.heavy.attention, heads=self.settings.heads, bias=bias)] * len(self.blocks)

    def _attend_from_centre(self, qkv: Tensor) -> Tensor:
        """The centre's attention in every slot, for a last block from which only the centre is read."""
        (query, key, value), centre = ops.split_heads(qkv, self.settings.heads), slice(self.centre, self.centre + 1)
        bias = None if self.bias is None else self.bias[:, :, centre].to(self.dtype).contiguous()
        mixed = F.scaled_dot_product_attention(query[:, :, centre], key, value, bias)
        return mixed.reshape(len(qkv), 1, -1).expand(-1, qkv.shape[1], -1)

    def hidden(self, inputs: Tensor, rows: Tensor) -> Tensor:
        return self.transform(self._embed(inputs), self._attends(), rows)

    def centre_logits(self, patches: np.ndarray) -> Tensor:
        """What belongs in the middle of each patch [n, slots], whatever is there now."""
        patches = patches.copy()
        patches[:, self.centre] = self.blank
        rows = np.arange(len(patches)) * len(self.offsets) + self.centre
        attends = [*self._attends()[1:], self._attend_from_centre]
        return self.logits(self.transform(self._embed(self.tensor(patches)), attends, self.tensor(rows)))

    def events(self, grid: Grid, choose: Choose, rng: np.random.Generator, walkers: int) -> Events:
        return PatchEvents(self, grid, choose, rng)

    def view(self, grid: Grid, site: int) -> tuple[np.ndarray, Tensor]:
        reads = around(np.array([site]), self.offsets, *grid.shape)
        return reads[0], self.centre_logits(grid.cells.take(reads))


class PatchEvents:
    """Events at sites drawn uniformly from those that are not pinned."""

    walkers = np.zeros(0, np.int64)

    def __init__(self, network: PatchNetwork, grid: Grid, choose: Choose, rng: np.random.Generator) -> None:
        self.network, self.grid, self.choose, self.rng = network, grid, choose, rng

    def __call__(self, count: int) -> Iterator[int]:
        stack = self.grid.pinned.reshape(-1, self.grid.shape[0] * self.grid.shape[1])
        free = [np.flatnonzero(~pinned) + i * pinned.size for i, pinned in enumerate(stack) if not pinned.all()]
        at_once = max(1, EVENTS_PLANNED // len(stack))
        for done in range(0, count if free else 0, at_once):
            sites = np.concatenate([self.rng.choice(choices, min(at_once, count - done)) for choices in free])
            yield from self.at(sites, self.rng.random(len(sites)))

    def at(self, sites: np.ndarray, draws: np.ndarray) -> Iterator[int]:
        """Fire events in batches, with the result of firing them one at a time in the order given."""
        cells, reads = self.grid.cells, around(sites, self.network.offsets, *self.grid.shape)
        size = self.network.settings.in_a_pass(EVENTS_IN_A_PASS, self.network.head.is_cpu)
        for level in levels(sites, reads, cells.size):
            for start in range(0, len(level), size):
                now = level[start : start + size]
                self.grid.write(sites[now], self.choose(self.network.centre_logits(cells.take(reads[now])), draws[now]))
                yield len(now)


def levels(sites: np.ndarray, reads: np.ndarray, size: int) -> list[np.ndarray]:
    """Group events so that each comes one level after the last earlier event in its neighbourhood.

    Events of one level do not read each other's cells, so they commute.
    """
    latest, level = np.zeros(size, np.int32), np.empty(len(sites), np.int32)
    for i, (site, seen) in enumerate(zip(sites.tolist(), reads, strict=True)):
        latest[site] = level[i] = max(latest.take(seen).tolist()) + 1
    return np.split(np.argsort(level, kind="stable"), np.cumsum(np.bincount(level)[1:-1]))


def nearness(offsets: np.ndarray, heads: int) -> Tensor:
    """A fixed attention bias [1, heads, slots, slots] that depends only on the offset between two cells.

    Heads look left and right in turn: the first pair at the adjacent cell, each later pair further.
    """
    dy, dx = torch.from_numpy(offsets[None] - offsets[:, None]).float().unbind(2)
    biases = []
    for head in range(heads):
        side, reach = (-1, 1)[head % 2], head // 2
        distance = (dx - side * (1 + reach)).abs() + 4 * (dy != 0) + (dx == 0)
        biases.append(-distance * 3 / 4**reach)
    return torch.stack(biases)[None]
