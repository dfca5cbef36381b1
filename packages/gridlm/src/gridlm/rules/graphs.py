"""CUDA graphs: record a function's kernels once, and then launch them all with one call.

Python takes longer to launch a small network's kernels one by one than an H100 takes to run them.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from shared.errors import first_line
from shared.reports import display


class Recording(NamedTuple):
    """A graph always reads and writes the same memory."""

    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor


class Graphs:
    """Calls functions of tensors, with one recording for each function and each shape of its inputs.

    A function must not wait for the device, and the other tensors that it uses, such as weights and their
    gradients, must stay where they are.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()  # the recordings never run at once, so they share their memory
        self.recordings: dict[tuple, Recording] = {}
        self.lock = threading.Lock()  # for the same reason, threads take turns
        self.can_record = True

    def __call__(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        key = (function.__qualname__, *(tensor.shape for tensor in inputs))
        with self.lock, torch.cuda.device(self.device):
            if recording := self.recordings.get(key):
                for place, tensor in zip(recording.inputs, inputs, strict=True):
                    place.copy_(tensor)
                recording.graph.replay()
                return recording.output.clone()

            # A first call runs as usual, which compiles the kernels and makes the gradients. Recording runs nothing.
            output = function(*inputs)
            if self.can_record:
                self._record(key, function, [tensor.clone() for tensor in inputs])
            return output

    def _record(self, key: tuple, function: Callable[..., Tensor], inputs: list[Tensor]) -> None:
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.current_stream()
        try:
            # In this mode other threads, such as NCCL's, may go on using CUDA meanwhile.
            with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                output = function(*inputs)
        except RuntimeError as error:
            torch.cuda.set_stream(stream)  # torch does not go back to it after a failure
            self.can_record = False
            display.note(f"Going on without CUDA graphs, as one could not be recorded ({first_line(error)}).")
        else:
            self.recordings[key] = Recording(graph, inputs, output)
