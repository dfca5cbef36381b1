"""The GPU that is checked and timed, and networks on it. Without CUDA everything is rehearsed at a tiny size."""

from dataclasses import replace

import numpy as np
import torch

import gridlm
from gridlm.rules import hardware
from gridlm.rules.network import Network
from gridlm.weights import build

DEVICE = hardware.choose_device("auto").type
CUDA = DEVICE == "cuda"
TOKENS = {"bytes": 256, "chars": 4001, "bpe": 4096, "gpt2": 50_257}


def prepared(preset: str, fast: bool = True, **changes: object) -> tuple[Network, np.ndarray]:
    """A network whose zero matrices are made random, as zeros let a card run faster, and its text."""
    settings = replace(gridlm.PRESETS[preset], **changes)
    if not CUDA:
        settings = replace(settings, layers=2, dim=32, heads=2, batch=4, history=16, val_examples=4)
    blank = TOKENS[settings.tokenizer]
    network = build(settings, blank)
    torch.manual_seed(0)
    for weight in network.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=0.5 * weight.shape[1] ** -0.5)
    hardware.place(network, DEVICE if fast or CUDA else "cpu", "auto" if fast else "float32")
    if fast:
        hardware.accelerate(network)
    return network, np.random.default_rng(0).integers(blank, size=1 << 20).astype(np.uint16)
