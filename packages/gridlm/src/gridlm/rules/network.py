"""What training asks of any network."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from gridlm.rules.rule import Rule
from gridlm.settings import Settings

NEVER = -1e4
"""The logit of what is never written."""


class Network(nn.Module, ABC):
    """Weights that predict the tokens of blank cells. They are kept in float32, and computed with in `dtype`."""

    prior: Tensor
    """The log-probability of each token in the training text."""

    def __init__(self, settings: Settings, blank: int) -> None:
        super().__init__()
        self.settings = settings
        self.blank = blank
        self.dtype = torch.float32
        self.graphs: Callable[..., Tensor] | None = None  # `hardware.accelerate` puts a `Graphs` here

    @property
    def device(self) -> torch.device:
        return self.prior.device

    def tensor(self, array: np.ndarray) -> Tensor:
        """Send an array to the device without waiting for the work queued there."""
        host = torch.from_numpy(np.ascontiguousarray(array))
        return host.pin_memory().to(self.device, non_blocking=True) if self.prior.is_cuda else host.to(self.device)

    def run(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Call one of this network's methods, by way of a CUDA graph if it has them."""
        return self.graphs(function, *inputs) if self.graphs else function(*inputs)

    def add_gradient(self, inputs: Tensor, rows: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Add the gradient of `loss` to the weights' gradients, and return that loss."""
        loss = self.loss(inputs, rows, targets, weights)
        loss.backward()
        return loss.detach()

    def freeze(self) -> None:
        """Give up training. A subclass casts its matrices to `dtype` now, which saves doing so for every batch."""
        self.requires_grad_(False)

    @abstractmethod
    def loss(self, inputs: Tensor, rows: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Σ weight × -log p(target), over those `rows` of the flattened outputs that are scored."""

    @abstractmethod
    def rule(self) -> Rule:
        """The rule that this network makes."""
