"""Muon for the blocks' matrices, and AdamW for the rest.

Muon's step for a matrix W of r rows and c columns, with gradient G and momentum M, is

    M ← 0.95 M + 0.05 G
    W ← (1 - rate × decay) W - rate × √max(1, r / c) × orthogonalise(0.95 M + 0.05 G)

torch.optim.Muon orthogonalises one matrix at a time. Here the same matrix of every layer is one
batched product, which is what keeps a small model's step short.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from gridlm.rules.network import Network
from gridlm.rules.transformer import Transformer

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's quintic
NEWTON_SCHULZ_STEPS = 5
ADAM_RATES = {"embedding": 10.0, "sides": 10.0, "slots": 3.0, "moves": 3.0, "head": 1.0, "look": 0.3, "aim": 0.3}
"""AdamW's learning rate for each weight, as a multiple of Muon's."""
PRETRAINED_RATE, PRETRAINED_SLOTS_RATE = 1 / 150, 1 / 10
"""The same for a pretrained model's own weights, which makes 1e-4 by default, and for its new slot embeddings."""
HEAD_RATE_DIM = 128
"""The head's rate is for a transformer of this width, and falls in proportion as the width grows."""


def orthogonalise(x: Tensor) -> Tensor:
    """Push the singular values of each matrix of a stack towards 1, by X ← aX + (bA + cA²)X with A = XXᵀ."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, polynomial, x, beta=a)
    return x


@dataclass
class Adam:
    """AdamW for one weight. It calls torch's function, since torch's class takes seconds to import the compiler."""

    weight: Tensor
    share: float
    """Of Muon's learning rate."""
    decay: float
    state: dict[str, Tensor] = field(default_factory=dict)

    def step(self, rate: float) -> None:
        weight, state = self.weight, self.state
        if weight.grad is None:
            return
        if not state:
            state["step"] = torch.zeros((), device=weight.device)
            state["exp_avg"] = torch.zeros_like(weight)
            state["exp_avg_sq"] = torch.zeros_like(weight)
        adamw(
            [weight], [weight.grad], [state["exp_avg"]], [state["exp_avg_sq"]], [], [state["step"]],
            lr=rate * self.share, weight_decay=self.decay, beta1=0.9, beta2=0.99, eps=1e-10,
            fused=True, amsgrad=False, maximize=False,
        )  # fmt: skip


class Optimiser:
    """Steps a network's weights by the gradients left on them. Its state can be saved as named arrays."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.stacks = _muon_stacks(network)
        self.momenta = {name: torch.zeros_like(torch.stack(stack).detach()) for name, stack in self.stacks.items()}
        self.adams = _adams(network)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Take a step at Muon's learning rate `rate`, and clear the gradients."""
        for adam in self.adams.values():
            adam.step(rate)
        for name, weights in self.stacks.items():
            self._muon_step(weights, self.momenta[name], rate)
        self.network.zero_grad(set_to_none=not self.network.graphs)  # a graph adds to the same memory each time

    def _muon_step(self, weights: list[Tensor], momentum: Tensor, rate: float) -> None:
        gradient = torch.stack([weight.grad for weight in weights if weight.grad is not None])
        momentum.lerp_(gradient, 1 - MOMENTUM)
        update = orthogonalise(gradient.lerp_(momentum, MOMENTUM).to(self.network.dtype))
        update = gradient.copy_(update)  # back to the weights' type, in memory that is no longer needed
        rows, columns = update.shape[1:]
        torch._foreach_mul_(weights, 1 - rate * self.network.settings.weight_decay)
        torch._foreach_add_(weights, update.unbind(), alpha=-rate * max(1, rows / columns) ** 0.5)

    def state(self) -> dict[str, np.ndarray]:
        tensors = {f"muon/{name}": momentum for name, momentum in self.momenta.items()}
        for name, adam in self.adams.items():
            tensors |= {f"{name}/{key}": tensor for key, tensor in adam.state.items()}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Take up what `state` returned."""
        for path, array in arrays.items():
            owner, key = path.split("/")
            state = self.momenta if owner == "muon" else self.adams[owner].state
            state[key] = torch.tensor(array, device=self.network.device)


def _muon_stacks(network: Network) -> dict[str, list[Tensor]]:
    """For each matrix of a block, that matrix of every block. A pretrained model has none."""
    if not isinstance(network, Transformer):
        return {}
    names = [name for name, _ in network.blocks[0].named_parameters()]
    return {name: [getattr(block, name) for block in network.blocks] for name in names}


def _adams(network: Network) -> dict[str, Adam]:
    """One for each weight outside the blocks. Only the head decays, and as fast as the blocks do."""
    if not isinstance(network, Transformer):
        return _pretrained_adams(network)
    adams = {}
    for name, weight in network.named_parameters(recurse=False):
        share, decay = ADAM_RATES[name], 0.0
        if name == "head":
            share *= HEAD_RATE_DIM / network.settings.dim
            decay = network.settings.weight_decay / share
        adams[name] = Adam(weight, share, decay)
    return adams


def _pretrained_adams(network: Network) -> dict[str, Adam]:
    """One for each weight that is not frozen. Orthogonalising so many would take longer than a small batch."""
    adams = {}
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            share = PRETRAINED_SLOTS_RATE if name == "slots" else PRETRAINED_RATE
            adams[name] = Adam(weight, share, decay=network.settings.weight_decay if weight.ndim > 1 else 0.0)
    return adams
