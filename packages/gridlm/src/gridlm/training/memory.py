"""Refusing, before it starts, a run that cannot fit in memory."""

import torch

from gridlm.rules import hardware
from gridlm.settings import Settings
from shared.errors import require_memory

BYTES_FOR_A_WEIGHT = 20
"""The weight, its gradient, the optimiser's state and the best weights so far."""
ACTIVATIONS_FOR_A_DIM = 12
"""Numbers that a block keeps for its backward pass, for each cell and each of its `dim`."""


def require_room(settings: Settings, device: torch.device) -> None:
    """Estimate the memory of the weights, of one pass, and of drawing examples."""
    tokens = {"bytes": 256, "gpt2": 50_257, "pretrained": 50_257}.get(settings.tokenizer, settings.vocabulary)
    tables = 4 if settings.geometric else 2
    weights = 12 * settings.layers * settings.dim**2 + tables * tokens * settings.dim

    dtype = hardware.choose_dtype(settings.precision, device)
    cells = settings.length * settings.in_a_pass(min(settings.batch_size, settings.micro_batch), device.type == "cpu")
    activations = ACTIVATIONS_FOR_A_DIM * dtype.itemsize * settings.layers * settings.dim
    # Half the cells are scored. The loss kernel keeps their logits once in bfloat16, and the plain loss holds
    # them three or four times over in float32.
    fused_loss = device.type == "cuda" and dtype == torch.bfloat16 and settings.compile and settings.model == "patch"
    logits = tokens * (1 if fused_loss else 7)
    total = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else None
    needed = BYTES_FOR_A_WEIGHT * weights + cells * (activations + logits)
    require_memory(needed, "lower --micro-batch, --dim or --layers", total)

    for_an_example = 200 * settings.length + (24 * settings.width**2 if settings.model == "walker" else 0)
    require_memory(max(settings.batch_size, settings.val_size) * for_an_example, "lower --batch")
