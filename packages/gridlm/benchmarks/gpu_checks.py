"""`gpu.py check`: the GPU's fast path gives what plain float32 gives, and its runs move to a CPU and back."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from card import CUDA, DEVICE, prepared

import gridlm
from gridlm.grid import around
from gridlm.rules.network import Network
from gridlm.training import losses
from gridlm.training.distributed import Processes
from gridlm.training.trainer import fit

GAPS = "Once upon a ___, there was a little ___ named Lily. She loved to ___ outside with her ___. Thank ___, she said."


def gradient(network: Network, stream: np.ndarray, step: int) -> tuple[float, list[torch.Tensor]]:
    network.zero_grad(set_to_none=False)
    loss = float(losses.backward(network, stream, step, Processes()))
    return loss, [weight.grad.clone().cpu() for weight in network.parameters()]


def gradients() -> None:
    """Step 0 records the graph and step 1 replays it. An odd batch in odd passes has to be padded."""
    for preset in ("default", "v3-zh", "v3-en", "v3-fineweb", "v2.1"):
        sizes = {} if preset == "v2.1" else {"batch": 253, "micro_batch": 85}
        exact, wanted = gradient(*prepared(preset, fast=False, **sizes), 1)
        fast = prepared(preset, **sizes)
        gradient(*fast, 0)
        loss, found = gradient(*fast, 1)
        worst = max(float((a - b).norm() / a.norm()) for a, b in zip(wanted, found, strict=True))
        print(f"{preset}: loss {loss:.4f}, in float32 {exact:.4f}; the worst weight's gradient is {worst:.2%} off")
        assert abs(loss - exact) < 0.01 and worst < 0.05


def replays() -> None:
    """A resumed run takes its first step without a graph, so both ways must give the same bits, dropout included."""
    network, stream = prepared("default", dropout=0.2)
    first, _, again = (gradient(network, stream, step) for step in (7, 8, 7))
    assert first[0] == again[0] and all(map(torch.equal, first[1], again[1]))
    print("a replayed step has the same bits as a first one")


def checkpoints() -> None:
    for model in ("patch", "walker"):
        settings = gridlm.Settings(model=model, history=64, val_examples=64, tokenizer="chars", train_chars=200_000)
        settings = replace(settings, steps=100) if CUDA else replace(settings, steps=40, dim=32, layers=1, batch=16)
        for first, second in ((DEVICE, "cpu"), ("cpu", DEVICE)):
            with tempfile.TemporaryDirectory() as folder:
                run = Path(folder, "run")
                before = fit(replace(settings, device=first), run)
                after = fit(replace(settings, device=second, steps=2 * settings.steps), run, resume=True)
                gridlm.Automaton(gridlm.load(run, first)).step(0.2)
            print(
                f"{model}: unigram {before['unigram_loss']:.3f}, {before['val_loss']:.3f} on {first}, "
                f"{after['val_loss']:.3f} resumed on {second}"
            )
            assert after["val_loss"] < before["val_loss"] < before["unigram_loss"]


@torch.no_grad()
def automaton() -> None:
    """The shipped model grows, heals and fills on the GPU, and is held against itself in float32 on the CPU."""
    fast, exact = gridlm.load(device=DEVICE), gridlm.load(device="cpu", precision="float32")
    side = 32 if CUDA else 12
    world = gridlm.Automaton(fast, gridlm.Grid.empty(side, side, fast.vocabulary.blank))
    grid, rule = world.grid, fast.rule
    world.step(20)
    patches = grid.cells.take(around(np.arange(grid.area), rule.offsets, grid.shape, rule.helical))
    wanted = exact.rule.logits(patches).softmax(1)
    for size in (1, 37, 64):
        parts = [rule.logits(patches[start : start + size]).softmax(1).cpu() for start in range(0, 128, size)]
        found = torch.cat(parts)
        moved = float((found - wanted[: len(found)]).abs().sum(1).mean() / 2)
        print(f"events in batches of {size}: {moved:.2%} of the probability differs from float32's")
        assert moved < 0.02

    before, crater = grid.cells.copy(), grid.disc(side // 2, side // 2, 4)
    grid.pinned[:] = True
    grid.bomb(crater)
    world.step(20)
    assert (grid.cells != grid.blank).all() and (grid.cells == before)[~crater].all()
    patches = grid.cells.take(around(np.flatnonzero(crater), rule.offsets, grid.shape, rule.helical))
    healed = float(torch.nn.functional.cross_entropy(exact.rule.logits(patches), torch.from_numpy(grid.cells[crater])))
    print(f"a healed crater has {healed:.2f} nats a cell by the float32 model")
    assert healed < 2

    filled = gridlm.fill(fast, GAPS)
    print(filled)
    assert filled == gridlm.fill(exact, GAPS)


def check() -> None:
    gradients()
    replays()
    checkpoints()
    automaton()
