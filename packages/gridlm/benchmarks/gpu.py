"""Check and time gridlm's CUDA path beside the plain recipe. Each job takes under ten minutes on an H100.

    uv run packages/gridlm/benchmarks/gpu.py check
    uv run packages/gridlm/benchmarks/gpu.py train v3-zh v3-en v3-fineweb
    uv run packages/gridlm/benchmarks/gpu.py compiled v3-fineweb
    uv run packages/gridlm/benchmarks/gpu.py events memory

Without CUDA, each job is rehearsed at a tiny size and its figures mean nothing. On a Mac, `check` holds the
Apple GPU against the CPU.
Timings use random tokens, since they do not depend on the text.
"""

import gc
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import gridlm

gridlm.tune_process()  # as the commands do, before torch loads

# ruff: noqa: E402
import numpy as np
import plain
import torch
from card import CUDA, DEVICE, prepared
from gpu_checks import check

from gridlm.grid import around
from gridlm.rules import hardware
from gridlm.rules.network import Network
from gridlm.training import examples, losses
from gridlm.training.distributed import Processes
from gridlm.training.optimiser import Optimiser

SECONDS = 3.0 if CUDA else 0.05
PEAKS = {"NVIDIA H100 80GB HBM3": 989e12, "NVIDIA H200": 989e12}


def rate(work: Callable[[], object], seconds: float = SECONDS) -> float:
    """Calls a second, after two to warm up."""

    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        if DEVICE != "cpu":
            torch.accelerator.synchronize()
        return (time.perf_counter() - start) / calls

    timed(2)
    return 1 / timed(max(2, round(seconds / timed(1))))


def trainer(network: Network, stream: np.ndarray) -> Callable[[], None]:
    optimiser, steps = Optimiser(network), iter(range(10**9))

    def step() -> None:
        losses.backward(network, stream, next(steps), Processes())
        optimiser.step(1e-4)

    return step


def plain_rate(network: Network, stream: np.ndarray, count: int, compiled: bool) -> float:
    """Patches a second under autocast with fused AdamW. Its batch is already on the device."""
    with torch.device(DEVICE):
        model = plain.Plain(network.settings, network.blank)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    batch = plain.tensors(examples.for_step(replace(network.settings, batch=count), network.blank, stream, 0), DEVICE)
    loss = torch.compile(model.loss) if compiled and CUDA else model.loss

    def step() -> None:
        with torch.autocast(DEVICE, torch.bfloat16):
            value = loss(*batch)
        value.backward()
        optimiser.step()
        optimiser.zero_grad()

    try:
        return count * rate(step)
    except torch.OutOfMemoryError:
        return 0.0


def needed_flops(network: Network) -> float:
    """For one patch, forward and backward: no padding, no optimiser, and masked rows alone at the end."""
    settings, cells = network.settings, network.settings.length
    masked, inner = (cells + 1) / 2, settings.layers - 1
    blocks = inner * cells * (12 * settings.dim**2 + 2 * cells * settings.dim)
    last = cells * 2 * settings.dim**2 + masked * (10 * settings.dim**2 + 2 * cells * settings.dim)
    return 6 * (blocks + last + masked * settings.dim * network.blank)


def train(preset: str, compiled: bool = False) -> None:
    network, stream = prepared(preset)
    ours = network.settings.batch_size * rate(trainer(network, stream))
    flops, peak = ours * needed_flops(network), PEAKS.get(hardware.describe(network.device))
    print(
        f"{preset}: {ours:,.0f} patches/s, {flops / 1e12:.0f} TFLOP/s", f"({flops / peak:.1%} of peak)" if peak else ""
    )
    sizes = ((512,) if compiled else (256, 512, 1024, 2048)) if CUDA else (4,)
    rates = {count: round(plain_rate(network, stream, count, compiled)) for count in sizes}
    print(f"  plain, {'compiled' if compiled else 'eager'}, by batch: {rates}; ratio {ours / max(rates.values()):.2f}")


def events() -> None:
    network, _ = prepared("v3-en")
    network.freeze()  # as `gridlm.load` does
    side = 256 if CUDA else 16
    vocabulary = gridlm.Characters("".join(map(chr, range(0x10000, 0x10000 + network.blank - 1))))
    world = gridlm.Automaton(gridlm.Model.of(network, vocabulary), gridlm.Grid.empty(side, side, network.blank))
    ours = side * side * rate(world.step)
    model = plain.Plain(network.settings, network.blank).to(DEVICE, network.dtype).eval()
    cells, rng = world.grid.cells.ravel(), np.random.default_rng(0)
    reads = iter(around(rng.integers(cells.size, size=100_000), world.model.rule.offsets, (side, side), helical=False))
    single = rate(lambda: plain.one_event(model, cells, next(reads), network.blank))
    print(f"v3-en at {side}×{side}: {ours:,.0f} events/s; one at a time {single:,.0f}; ratio {ours / single:.0f}")


def memory() -> None:
    for preset in gridlm.PRESETS:
        network, stream = prepared(preset)
        step = trainer(network, stream)
        if CUDA:
            gc.collect()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        step()
        step()
        best = [weight.clone() for weight in network.state_dict().values()]  # as a run keeps its best weights
        losses.mean_loss(network, examples.held_out(network.settings, network.blank, stream))
        print(f"{preset}: {torch.cuda.max_memory_reserved() / 1e9:.1f} GB reserved at most")
        del network, step, best


if __name__ == "__main__":
    print(hardware.describe(torch.device(DEVICE)), "with torch", torch.__version__)
    presets = [word for word in sys.argv[1:] if word in gridlm.PRESETS] or ["v3-zh", "v3-en", "v3-fineweb"]
    jobs = {
        "check": check,
        "train": lambda: [train(preset) for preset in presets],
        "compiled": lambda: [train(preset, compiled=True) for preset in presets],
        "events": events,
        "memory": memory,
    }
    for job in [word for word in sys.argv[1:] if word not in gridlm.PRESETS] or jobs:
        jobs[job]()
