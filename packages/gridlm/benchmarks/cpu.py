"""Time gridlm on a CPU beside the plain recipe, both 3 layers × 128 on the write-up's diamond, with a 2,048-token BPE.

uv run packages/gridlm/benchmarks/cpu.py events
uv run packages/gridlm/benchmarks/cpu.py walkers
uv run packages/gridlm/benchmarks/cpu.py race CORPUS [--rates 0.001 0.002]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from gpu import rate  # first, since it tunes the process before torch loads

# isort: split
import plain
import torch
import tyro

import gridlm
from gridlm.grid import around
from gridlm.rules.hardware import place
from gridlm.training import examples, vocabularies
from gridlm.weights import build
from shared import corpus
from shared.runs.loop import warm_then_cool

DIAMOND = gridlm.Settings(neighbourhood="diamond", helical=False, vocabulary=2048, batch=32)
DIAMOND_FLAGS = "--neighbourhood diamond --no-helical --vocabulary 2048 --batch 32".split()


def untrained(settings: gridlm.Settings) -> gridlm.Model:
    vocabulary = vocabularies.choose(settings, corpus.read("sample"))
    network = build(settings, vocabulary.blank)
    place(network, "cpu", "auto")
    network.freeze()  # as `load` does
    return gridlm.Model.of(network, vocabulary)


def events() -> None:
    """Events a second at 64×64, beside one event at a time with the baseline's forward pass."""
    model = untrained(DIAMOND)
    blank, baseline = model.vocabulary.blank, plain.Plain(model.settings, model.vocabulary.blank).eval()
    world = gridlm.Automaton(model, gridlm.Grid.empty(64, 64, blank))
    reads = iter(around(world.rng.integers(world.grid.area, size=100_000), model.rule.offsets, (64, 64), helical=False))
    for _ in range(3):
        ours = world.grid.area * rate(world.step, 3)
        single = rate(lambda: plain.one_event(baseline, world.grid.cells.ravel(), next(reads), blank), 3)
        print(f"{ours:,.0f} events/s; one at a time {single:,.0f}; ratio {ours / single:.1f}")


@torch.no_grad()
def walkers() -> None:
    """Steps a second of v1's four walkers with full histories, beside recomputing those histories."""
    model = untrained(gridlm.PRESETS["v1"])
    world, history = gridlm.Automaton(model), model.settings.history
    world.fire(4 * history)
    inputs, last = torch.randint(5, (4, history, 5)), torch.arange(1, 5) * history - 1
    cached = 4 * rate(lambda: world.fire(4), 3)
    afresh = 4 * rate(lambda: model.network.logits(model.network.hidden(inputs, last)), 3)
    print(f"{cached:,.0f} walker steps/s; recomputing {afresh:,.0f}; ratio {cached / afresh:.0f}")


def plain_loss(model: gridlm.Model, text: corpus.Corpus, seconds: float, peak: float) -> float:
    """The baseline's validation loss, on the same masks, after training with the same shape of schedule."""
    torch.manual_seed(0)
    settings, stream = model.settings, model.vocabulary.stream(text.train)
    baseline = plain.Plain(settings, model.vocabulary.blank)
    optimiser, start, step = torch.optim.AdamW(baseline.parameters(), betas=(0.9, 0.95)), time.monotonic(), 0
    while (progress := (time.monotonic() - start) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = peak * warm_then_cool(step, progress, 100, 0.7)
        baseline.loss(*plain.tensors(examples.for_step(settings, model.vocabulary.blank, stream, step))).backward()
        optimiser.step()
        optimiser.zero_grad()
        step += 1
    val = examples.held_out(settings, model.vocabulary.blank, model.vocabulary.stream(text.val))
    with torch.no_grad():
        loss = sum(baseline.loss(*plain.tensors(part)) * len(part.rows) for part in val.parts(64)) / len(val.rows)
    speed = step * settings.batch_size / seconds
    print(f"plain, rate {peak}: {loss:.3f} after {seconds:.0f} s, at {speed:.0f} patches/s", flush=True)
    return float(loss)


def race(data: str, /, ours: float = 82, theirs: float = 600, rates: tuple[float, ...] = (0.001, 0.002)) -> None:
    """The whole gridlm-train command from a cold cache, beside the baseline's training alone."""
    with tempfile.TemporaryDirectory() as folder:
        run, start = Path(folder, "run"), time.monotonic()
        command = [Path(sys.executable).with_name("gridlm-train"), "--data", data, "--seconds", str(ours), "--out", run]
        subprocess.run(
            command + DIAMOND_FLAGS, check=True, capture_output=True, env=os.environ | {"ODDLM_CACHE": folder}
        )
        took, result = time.monotonic() - start, json.loads((run / "result.json").read_text())
        loss, speed = result["val_loss"], result["patches_per_second"]
        print(f"gridlm-train: {loss:.3f} after {took:.0f} s, at {speed:.0f} patches/s", flush=True)
        model = gridlm.load(run, "cpu")
    text = corpus.load(replace(model.settings, data=data))
    best = min(plain_loss(model, text, theirs, peak) for peak in rates)
    print(f"{'reached' if loss <= best else 'missed'} the baseline's {best:.3f} in 1/{theirs / took:.1f} of its time")


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"events": events, "walkers": walkers, "race": race})
