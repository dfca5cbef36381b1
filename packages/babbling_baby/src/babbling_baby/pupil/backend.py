"""MLX, and where it runs. Every other module takes `mx` from here.

On Linux, MLX does all but matrix products on one thread a stream. Work for a CPU is therefore cut into a part for
each of several streams. A GPU has one stream.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import psutil

from babbling_baby.pupil import openblas
from shared.errors import UserError, require

try:
    import mlx.core as mx
except ImportError as error:
    raise UserError(f"babble needs MLX, which runs on Apple silicon and on Linux ({error})") from None

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

MOST_THREADS = 8
"""The default's limit: with more parts than this, each is too small to be worth a stream."""
CACHE_BYTES = 512 << 20


@dataclass(frozen=True)
class Backend:
    """A device's streams. They are thread-local, so any Python thread may use them."""

    streams: tuple[mx.ThreadLocalStream, ...]
    gpu: bool

    @property
    def name(self) -> str:
        return "gpu" if self.gpu else f"cpu, {len(self.streams)} threads"

    def map(self, work: Callable[[Part], Outcome], parts: Sequence[Part]) -> list[Outcome]:
        """Lay out the work on each part on the streams in turn, to run side by side when it is evaluated."""
        outcomes = []
        for number, part in enumerate(parts):
            with mx.stream(self.streams[number % len(self.streams)]):
                outcomes.append(work(part))
        return outcomes

    def evaluate(self, *arrays: object) -> None:
        """Compute arrays, or lists and dictionaries of them.

        MLX is told to queue the graph level by level however wide it is, or it would queue one stream's part after
        another's and they would hardly overlap. It is also told to keep float32 products at full precision, which
        some of Apple's GPUs lower by default. Both hold only for this call.
        """
        with mx.config.scoped_update(MLX_BFS_MAX_WIDTH=100_000, MLX_ENABLE_TF32=0):
            mx.eval(*arrays)


@cache
def choose(device: str = "auto", threads: int | None = None) -> Backend:
    """The back end for --device and --threads."""
    has_gpu = mx.is_available(mx.gpu)
    require(has_gpu or device != "gpu", "--device gpu: this MLX finds no GPU")
    if has_gpu and device != "cpu":
        return Backend((mx.new_thread_local_stream(mx.gpu),), gpu=True)
    cores = 1  # on a Mac, Accelerate spreads each product over the cores by itself
    if sys.platform == "linux":
        openblas.link()
        cores = len(psutil.Process().cpu_affinity())
    count = threads or min(cores, MOST_THREADS)
    return Backend(tuple(mx.new_thread_local_stream(mx.cpu) for _ in range(count)), gpu=False)


def let_threads_finish() -> None:
    """Ask Linux not to interrupt one of this process's threads whenever another wakes. Only a command should.

    MLX wakes a stream for every small operation, which otherwise makes 27,000 switches a second.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


@contextmanager
def bounded_cache() -> Iterator[None]:
    """Limit MLX's store of freed buffers for a while. Shapes change at every step, so they would pile up."""
    before = mx.set_cache_limit(CACHE_BYTES)
    try:
        yield
    finally:
        mx.set_cache_limit(before)
