"""The baseline: stock transformer layers, AdamW, and logits at every cell, on the same examples."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gridlm.settings import Settings
from gridlm.training.examples import Batch


class Plain(nn.Module):
    def __init__(self, settings: Settings, blank: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(blank + 1, settings.dim)
        self.slots = nn.Embedding(len(settings.patch), settings.dim)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    settings.dim, settings.heads, 4 * settings.dim, 0.0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(settings.layers)
            )
        )
        self.norm, self.head = nn.LayerNorm(settings.dim), nn.Linear(settings.dim, blank + 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.norm(self.layers(self.embedding(inputs) + self.slots.weight)))

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(self(inputs).flatten(0, 1), targets)


def tensors(batch: Batch, device: str = "cpu") -> tuple[Tensor, Tensor]:
    """Inputs, and a target for every cell: -100 where it is not masked."""
    targets = np.full(batch.inputs.size, -100)
    targets[batch.rows] = batch.targets
    return torch.from_numpy(batch.inputs).to(device), torch.from_numpy(targets).to(device)


@torch.no_grad()
def one_event(model: Plain, cells: np.ndarray, reads: np.ndarray, blank: int) -> None:
    """Rewrite the middle cell of `reads`, with a forward pass of its own."""
    patch, centre = cells[reads], len(reads) // 2
    patch[centre] = blank
    logits = model(torch.from_numpy(patch[None]).to(model.head.weight.device))[0, centre, :blank]
    cells[reads[centre]] = int(torch.multinomial(logits.float().softmax(0), 1))
