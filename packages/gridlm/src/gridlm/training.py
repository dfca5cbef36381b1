"""Training a model into a run folder."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gridlm import hardware, losses
from gridlm import team as teams
from gridlm.model import BEST, Model, best_checkpoint, build, load, place, restore
from gridlm.optimiser import Optimiser
from gridlm.settings import COMMAND, MAY_CHANGE, SHAPE, Settings
from gridlm.tokens import Vocabulary, frequencies
from gridlm.transformer import Batch
from shared import corpus
from shared.errors import UserError, require, require_memory
from shared.reports import display
from shared.runs.config import shaped_as
from shared.runs.folder import CHECKPOINT, Run
from shared.runs.loop import Loop, warm_then_cool
from shared.runs.snapshot import Snapshot

WARM_STEPS, COOL_SHARE = 30, 0.7
STEPS_BETWEEN_READINGS = 20
"""Reading the loss makes the host wait for the device, so it is read only this often."""


def train(settings: Settings, out: Path | str | None = None, resume: bool = False) -> dict[str, Any]:
    """Train a model, or with `resume` go on with the run in `out`. Returns what result.json holds.

    Under torchrun only the first process writes the run; the others return an empty result.
    """
    s = corpus.located(settings, "tokenizer_folder", "init_from")
    device = hardware.choose_device(s.device)
    if s.init_from and not resume:
        s = shaped_as(Path(s.init_from), COMMAND, s, SHAPE)
    text = corpus.load(s)
    checkpoint = Path(out or "", CHECKPOINT).expanduser()
    resumed = resume and checkpoint.exists()
    _check_memory(s, device)
    if resumed:
        model = restore(checkpoint, shaped_as(checkpoint.parent, COMMAND, s, SHAPE))
    elif s.init_from:
        model = restore(best_checkpoint(Path(s.init_from)), s)
    else:
        vocabulary = Vocabulary.fit(s, text.train)
        model = Model(build(s, vocabulary.blank), vocabulary)

    network, stream = model.network, model.vocabulary.stream(text.train)
    cells = s.width * s.width
    require(
        len(stream) >= cells, f"{text.name} is too short: {len(stream):,} training tokens, and a grid takes {cells:,}"
    )
    unigram = frequencies(stream, network.blank)
    if not resumed and not s.init_from:
        network.prior[: network.blank] = torch.from_numpy(np.log(unigram))
    place(network, s.device, s.precision)
    val = losses.held_out(network, model.vocabulary.stream(text.val))
    facts = {"corpus": text.name, "corpus_hash": text.digest, "device": hardware.describe(device)}

    with teams.join(device) as team:
        require(s.batch % team.size == 0, f"--batch {s.batch} must be a multiple of the {team.size} processes")
        opened = Run.start(COMMAND, s, facts, out, resume=resume, may_change=MAY_CHANGE)
        with opened if team.rank == 0 else nullcontext() as run:
            parameters = sum(weight.numel() for weight in network.parameters())
            if run:
                display.note(
                    f"Training {parameters:,} parameters on {len(stream):,} tokens of {text.name} "
                    f"({facts['device']}, {str(network.dtype).removeprefix('torch.')}) in {run.folder}"
                )
            saved = run.checkpoint if run else Snapshot.load(checkpoint) if resumed else None
            try:
                loop = _fit(model, stream, val, run, saved, team)
            except torch.OutOfMemoryError:
                raise UserError("the GPU's memory is full: go on with --resume and a lower --micro-batch") from None
            if not run:
                return {}
            best = load(run.folder, s.device, s.precision).network
            result = {
                "run": str(run.folder),
                "val_loss": losses.mean_loss(best, val),
                "unigram_loss": losses.unigram_loss(unigram, val),
                "centre_loss_by_fill": losses.centre_loss_by_fill(best, val),
                "parameters": parameters,
                "patches_per_second": loop.step * s.batch / loop.elapsed,
                "steps": loop.step,
                "seconds": loop.elapsed,
            }
            run.finish(result)
            return result


def _fit(
    model: Model, stream: np.ndarray, val: Batch, run: Run | None, saved: Snapshot | None, team: teams.Team
) -> Loop:
    network, s = model.network.train(), model.settings
    optimiser = Optimiser(network)
    state: dict[str, Any] = {"best_loss": None, "validated_at": None}
    unsaved_best: list[dict[str, torch.Tensor]] = []  # on the device until the next checkpoint
    if saved:
        optimiser.restore(saved.under("optimiser/"))
        state = saved.state["training"]
    if s.compile:
        hardware.accelerate(network)

    def snapshot() -> Snapshot:
        loop.require_finite(sum(float(weight.detach().sum()) for weight in network.parameters()))
        if run and unsaved_best:
            model.snapshot(unsaved_best.pop()).save(run.folder / BEST)
        arrays = model.snapshot().arrays | {f"optimiser/{name}": a for name, a in optimiser.state().items()}
        return Snapshot(arrays, {"training": state})

    def validate() -> None:
        if not run or state["validated_at"] == loop.step:
            return
        loss, state["validated_at"] = losses.mean_loss(network, val), loop.step
        loop.require_finite(loss)
        run.log({"step": loop.step, "elapsed_s": loop.elapsed, "val_loss": loss})
        if state["best_loss"] is None or loss < state["best_loss"]:
            state["best_loss"] = loss
            unsaved_best[:] = [{name: weight.clone() for name, weight in network.state_dict().items()}]

    with Loop(run, snapshot, saved, seconds=s.seconds, steps=s.steps, agree=team.agree) as loop:
        for step in loop:
            if loop.passed(s.validations):
                validate()
            loss = losses.backward(network, stream, step, team)
            optimiser.step(s.learning_rate * warm_then_cool(step, loop.progress, WARM_STEPS, COOL_SHARE))
            if step % STEPS_BETWEEN_READINGS == 0:
                loop.require_finite(reading := float(loss))
                loop.status = f"step {step:,}  loss {reading:.2f}" + (
                    f"  best validation {best:.3f}" if (best := state["best_loss"]) else ""
                )
                if run:
                    run.log({"step": step, "elapsed_s": loop.elapsed, "loss": reading})
        validate()
    return loop


def _check_memory(s: Settings, device: torch.device) -> None:
    tokens = {"bytes": 256, "gpt2": 50_257}.get(s.tokenizer, s.vocabulary)
    length, examples = s.length, s.in_a_pass(min(s.batch, s.micro_batch), device.type == "cpu")
    weights = 12 * s.layers * s.dim**2 + (4 if s.geometric else 2) * tokens * s.dim
    each_pass = examples * length * (24 * s.layers * s.dim + tokens)
    total = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else None
    if total is None:  # the plain loss also holds the logits in float32, with their gradient
        each_pass += examples * length * 6 * tokens
    require_memory(20 * weights + each_pass, "lower --micro-batch, --dim or --layers", total)
    require_memory(
        max(s.batch, s.val_examples) * (200 * length + 24 * s.width**2 * (s.model == "walker")), "lower --batch"
    )
