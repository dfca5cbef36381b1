"""Choosing the device, the precision and the fast path."""

import importlib.util
import os
import re
import shutil

import torch

from gridlm.rules.network import Network
from gridlm.rules.patch import PatchNetwork
from shared.errors import require
from shared.reports import display


def choose_device(name: str) -> torch.device:
    """The device of that name. Under torchrun, "auto" and "cuda" give each process a card of its own."""
    require(re.fullmatch(r"auto|cpu|cuda(:\d+)?", name), f"--device must be auto, cpu, cuda or cuda:N, not {name}")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    require(index < torch.cuda.device_count(), f"--device {name}: this machine has no CUDA device {index}")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Emulated bfloat16 is slower than float32, so "auto" takes it only where it is native."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def place(network: Network, device: str, precision: str) -> None:
    """Move a network to a device, and set the type that it computes in."""
    network.to(choose_device(device))
    network.dtype = choose_dtype(precision, network.device)


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"cpu, {torch.get_num_threads()} threads"


def accelerate(network: Network) -> None:
    """Train a patch model on CUDA with compiled blocks and the Triton kernels, where they can be built.

    Blocks are compiled in place and one by one: the weights keep their names, and all the middle
    blocks share one compilation.
    """
    if not (network.prior.is_cuda and network.dtype == torch.bfloat16 and isinstance(network, PatchNetwork)):
        return
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if not (compiler and importlib.util.find_spec("triton")):
        display.note("Training without compilation, which needs Triton and a C compiler.")
        return
    from gridlm.rules import kernels

    network.training_ops = kernels
    for block in network.blocks:
        block.compile(dynamic=False)
