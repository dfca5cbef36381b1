"""v3: a bidirectional transformer that reads a patch, one slot for each cell, and predicts its blank cells."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlm.rules import ops
from gridlm.rules.network import Network
from gridlm.rules.rule import Rule
from gridlm.rules.transformer import Attend, Transformer
from gridlm.settings import Settings

OTHER_ROW = 4
"""To the attention bias, a cell of another row is as far as this many cells along the row."""
STEEPEST, FLATTENING = 3, 4
"""The bias falls by STEEPEST a cell in the first pair of heads, and FLATTENING times more slowly in each next pair."""


class PatchRule(Rule):
    """An event blanks the centre of its patch, and writes what a network predicts there."""

    def __init__(self, network: Network, centre_logits: Callable[[Tensor], Tensor]) -> None:
        self.network = network
        self.centre_logits = centre_logits
        self.offsets = np.array(network.settings.patch)
        self.helical = network.settings.helical
        self.prior = network.prior[: network.blank]
        self.centre = network.settings.centre
        self.events_at_once = network.settings.in_a_pass(Rule.events_at_once, network.prior.is_cpu)

    def logits(self, patches: np.ndarray) -> Tensor:
        # A CPU compiles its matrix products anew for each size of batch, which takes longer than running them.
        # So a batch is padded to one of a few sizes, and to fewer still where each size needs a CUDA graph.
        count = len(patches)
        step = 32 if self.network.graphs else 8 if count > 64 else 4 if count > 16 else 2
        padded = np.full((math.ceil(count / step) * step, len(self.offsets)), self.network.blank)
        padded[:count] = patches
        padded[:, self.centre] = self.network.blank
        return self.centre_logits(self.network.tensor(padded))[:count]


class PatchNetwork(Transformer):
    """A slot's input is its token's embedding plus its own.

    With `geometric`, it also has an embedding of the token on each side, and attention is biased by `nearness`.
    """

    bias: Tensor | None
    beside: Tensor

    def __init__(self, settings: Settings, blank: int) -> None:
        super().__init__(settings, blank)
        patch = settings.patch
        self.centre = settings.centre
        self.slots = nn.Parameter(torch.randn(len(patch), settings.dim) * (0.2 if settings.geometric else 1))
        self.register_buffer("bias", nearness(np.array(patch), settings.heads) if settings.geometric else None)
        if settings.geometric:
            self.sides = nn.Parameter(torch.randn(2, blank + 1, settings.dim) * 0.5)
            # Past the patch's edge the centre stands in, since it is always blank.
            slot_at = {offset: slot for slot, offset in enumerate(patch)}
            left = [slot_at.get((dy, dx - 1), self.centre) for dy, dx in patch]
            right = [slot_at.get((dy, dx + 1), self.centre) for dy, dx in patch]
            self.register_buffer("beside", torch.tensor([left, right]), persistent=False)

    def rule(self) -> Rule:
        return PatchRule(self, self.centre_logits)

    def hidden(self, inputs: Tensor, rows: Tensor) -> Tensor:
        return self.transform(self._embed(inputs), [self._attention()] * len(self.blocks), rows)

    def centre_logits(self, patches: Tensor) -> Tensor:
        """From patches [n, slots] with blank centres, the logits [n, tokens] of those centres."""
        return self.logits(self.run(self._centre_states, patches))

    def _centre_states(self, patches: Tensor) -> Tensor:
        count, slots = patches.shape
        centres = torch.arange(self.centre, count * slots, slots, device=self.device)
        attend = self._attention()
        last = self._attend_from_centre if self.operations is ops else attend  # the kernel takes only whole patches
        return self.transform(self._embed(patches), [attend] * (len(self.blocks) - 1) + [last], centres)

    def _embed(self, patches: Tensor) -> Tensor:
        x = F.embedding(patches, self.embedding) + self.slots
        if self.settings.geometric:
            for slots, table in zip(self.beside, self.sides.unbind(), strict=True):
                x = x + F.embedding(patches[:, slots], table)
        return x

    def _attention(self) -> Attend:
        bias = None if self.bias is None else self.bias.to(self.dtype)
        return partial(self.operations.attention, heads=self.settings.heads, bias=bias)

    def _attend_from_centre(self, qkv: Tensor) -> Tensor:
        """The centre's attention, repeated in every slot. It serves a last block of which only the centre is read."""
        query, key, value = ops.split_heads(qkv, self.settings.heads)
        centre = slice(self.centre, self.centre + 1)
        bias = None if self.bias is None else self.bias[:, :, centre].to(self.dtype).contiguous()
        attended = F.scaled_dot_product_attention(query[:, :, centre], key, value, bias)
        return attended.reshape(len(qkv), 1, -1).expand(-1, qkv.shape[1], -1)


def nearness(offsets: np.ndarray, heads: int) -> Tensor:
    """A fixed attention bias [1, heads, slots, slots] that depends only on the offset between two cells.

    Heads look left and right in turn: the first pair at the adjacent cell, and each later pair one cell further
    and less sharply. The bias is minus a slope times the distance from the cell that the head looks at.
    """
    dy, dx = torch.from_numpy(offsets[None] - offsets[:, None]).float().unbind(2)
    biases = []
    for head in range(heads):
        pair, looks_right = divmod(head, 2)
        favourite = (1 + pair) * (1 if looks_right else -1)
        distance = (dx - favourite).abs() + OTHER_ROW * (dy != 0) + (dx == 0)
        biases.append(-distance * STEEPEST / FLATTENING**pair)
    return torch.stack(biases)[None]
