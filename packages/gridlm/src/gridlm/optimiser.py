"""Muon for the blocks' matrices, AdamW for the rest.

torch.optim.Muon orthogonalises one matrix at a time. Here the same matrix of every layer is one
batched product, which is what keeps a small model's step short.
"""

import numpy as np
import torch
from torch import Tensor

from gridlm.transformer import Network

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's quintic
ADAM_RATES = {"embedding": 10.0, "sides": 10.0, "slots": 3.0, "moves": 3.0, "head": 1.0, "look": 0.3, "aim": 0.3}
"""Relative to Muon's rate. The head's is for a width of 128, and falls as the width grows."""


def orthogonalise(x: Tensor) -> Tensor:
    """Push the singular values of each matrix of a stack towards 1."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Optimiser:
    def __init__(self, network: Network) -> None:
        self.network, s = network, network.settings
        names = [name for name, _ in network.blocks[0].named_parameters()]
        self.stacks = {name: [getattr(block, name) for block in network.blocks] for name in names}
        self.momenta = {name: torch.zeros_like(torch.stack(stack).detach()) for name, stack in self.stacks.items()}
        groups = []
        for name, weight in network.named_parameters(recurse=False):
            share = ADAM_RATES[name] * (128 / s.dim if name == "head" else 1)
            decay = s.weight_decay / share if name == "head" else 0.0
            groups.append({"params": [weight], "name": name, "share": share, "weight_decay": decay})
        self.adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), eps=1e-10, fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group in self.adam.param_groups:
            group["lr"] = rate * group["share"]
        self.adam.step()
        for name, weights in self.stacks.items():
            gradient = torch.stack([weight.grad for weight in weights])
            momentum = self.momenta[name].lerp_(gradient, 1 - MOMENTUM)
            update = orthogonalise(gradient.lerp_(momentum, MOMENTUM).to(self.network.dtype))
            rows, columns = update.shape[1:]
            torch._foreach_mul_(weights, 1 - rate * self.network.settings.weight_decay)
            torch._foreach_add_(weights, gradient.copy_(update).unbind(), alpha=-rate * max(1, rows / columns) ** 0.5)
        self.network.zero_grad()

    def state(self) -> dict[str, np.ndarray]:
        tensors = {f"muon/{name}": momentum for name, momentum in self.momenta.items()}
        for group in self.adam.param_groups:
            tensors |= {f"{group['name']}/{key}": t for key, t in self.adam.state[group["params"][0]].items()}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        groups = {group["name"]: group["params"][0] for group in self.adam.param_groups}
        for path, array in arrays.items():
            owner, key = path.split("/")
            state = self.momenta if owner == "muon" else self.adam.state[groups[owner]]
            state[key] = torch.tensor(array, device=self.network.head.device)
