"""The processes that torchrun starts, or this one alone."""

import importlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor


@dataclass(frozen=True)
class Processes:
    """The `count` processes that train together, of which this one is number `rank`."""

    rank: int = 0
    count: int = 1

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.count > 1:
            for work in [dist.all_reduce(tensor, async_op=True) for tensor in tensors]:
                work.wait()

    def agree(self, elapsed: float, signal: int) -> tuple[float, int]:
        """The latest clock and any signal, so that all follow one schedule and stop at one step."""
        if self.count == 1:
            return elapsed, signal
        both = torch.tensor([elapsed, signal], dtype=torch.float64)
        dist.all_reduce(both, dist.ReduceOp.MAX)
        return both[0].item(), int(both[1])


@contextmanager
def join(device: torch.device) -> Iterator[Processes]:
    """Meet the other processes, if there are any, for as long as the block lasts."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes()
        return
    # Parts of torch import this on first use, and its modules keep any group that exists by then as a default
    # argument. The group's threads would outlive the interpreter, and could abort the process as it exits.
    importlib.import_module("torch._dynamo")
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
