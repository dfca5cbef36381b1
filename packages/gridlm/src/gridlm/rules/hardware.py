"""Choosing the device, the precision and the fast path. A speed-up that cannot apply costs one line, never the run."""

import os
import re
import warnings
from functools import cache
from types import ModuleType

import torch

from gridlm.rules.graphs import Graphs
from gridlm.rules.network import Network
from gridlm.rules.patch import PatchNetwork
from shared.errors import first_line, require
from shared.reports import display


def choose_device(name: str) -> torch.device:
    """The device of that name. Under torchrun, "auto" and "cuda" give each process a card of its own."""
    known = re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name)
    require(known, f"--device must be auto, cpu, mps, cuda or cuda:N, not {name}")
    if name == "auto":
        name = _best_device()
    if name == "mps":
        require(torch.backends.mps.is_available(), "--device mps: this machine has no Apple GPU that torch can use")
    if not name.startswith("cuda"):
        return torch.device(name)
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    require(index < torch.cuda.device_count(), f"--device {name}: this machine has no CUDA device {index}")
    fault = _cuda_fault(index)
    require(not fault, f"--device {name}: {fault}")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


@cache
def _best_device() -> str:
    # Cards are counted without starting CUDA, so this also counts one whose driver is too old.
    if cards := torch.cuda.device_count():
        fault = _cuda_fault(min(int(os.environ.get("LOCAL_RANK", "0")), cards - 1))
        if not fault:
            return "cuda"
        display.note(f"Using the CPU, because {fault}")
    alone = int(os.environ.get("WORLD_SIZE", "1")) == 1  # processes cannot add up tensors on an Apple GPU
    return "mps" if alone and torch.backends.mps.is_available() else "cpu"


@cache
def _cuda_fault(index: int) -> str | None:
    """Why a card cannot be used, found by running a kernel on it: it or its driver may be too old for this torch."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=f"cuda:{index}").add(1).item()
    except RuntimeError as error:
        return f"this build of torch cannot use the GPU ({first_line(error)})"
    return None


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Emulated bfloat16 is slower than float32, so "auto" takes it only where it is known to be native."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def place(network: Network, device: str, precision: str) -> None:
    """Move a network to a device, and set the type that it computes in."""
    network.to(choose_device(device))
    network.dtype = choose_dtype(precision, network.device)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"cpu, {torch.get_num_threads()} threads" if device.type == "cpu" else device.type


def accelerate(network: Network) -> None:
    """Give a patch model on CUDA the Triton kernels and CUDA graphs, unless its settings or the machine forbid."""
    if not network.settings.compile:
        return
    if not (network.device.type == "cuda" and network.dtype == torch.bfloat16 and isinstance(network, PatchNetwork)):
        return
    if kernels := _kernels():
        network.operations = kernels
        network.graphs = Graphs(network.device)


@cache
def _kernels() -> ModuleType | None:
    """The Triton kernels, if they can be built here. A run opens its network several times, and is told only once."""
    try:
        from triton.runtime import driver

        from gridlm.rules import kernels

        driver.active.get_current_target()  # builds Triton's C helper, as the first kernel would
    except Exception as error:  # a missing module, compiler, header or library each raises its own kind
        needs = "Triton, a C compiler and Python's headers"
        display.note(f"Going on without compilation, which needs {needs} ({first_line(error)}).")
        return None
    return kernels
