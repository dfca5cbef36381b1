"""From settings to a finished run folder."""

from contextlib import nullcontext
from pathlib import Path
from typing import cast

import numpy as np
import torch

from gridlm import weights
from gridlm.rules import hardware
from gridlm.rules.network import Network
from gridlm.settings import COMMAND, MAY_CHANGE, Settings
from gridlm.tokens import frequencies
from gridlm.training import distributed, examples, losses, memory, report, start
from gridlm.training.report import TrainingResult
from gridlm.training.steps import Training
from shared import corpus
from shared.corpus import Corpus
from shared.errors import UserError, require
from shared.reports import display
from shared.runs.folder import CHECKPOINT, Run
from shared.runs.snapshot import Snapshot


def train(
    settings: Settings, out: Path | str | None = None, resume: bool = False, quiet: bool = True
) -> TrainingResult:
    """Train a model, or with `resume` go on with the run in `out`, and write its figures and report.

    Returns what result.json holds. Under torchrun only the first process writes the run, and the others return
    an empty result. Unless `quiet`, the report is shown on the terminal too.
    """
    result = fit(settings, out, resume)
    if result:
        report.publish(result, settings.device, quiet)
    return result


def fit(settings: Settings, out: Path | str | None = None, resume: bool = False) -> TrainingResult:
    """As `train`, without the figures and report."""
    folder = Path(out or "").expanduser()
    settings = start.completed(settings, folder if resume else None)
    device = hardware.choose_device(settings.device)
    memory.require_room(settings, device)
    text = corpus.load(settings, folder if resume else None, start.parent_run(settings))

    checkpoint = folder / CHECKPOINT if resume and (folder / CHECKPOINT).exists() else None
    network, vocabulary = weights.restore(checkpoint, settings) if checkpoint else start.first_network(settings, text)
    hardware.place(network, settings.device, settings.precision)
    stream = vocabulary.stream(text.train)
    val = examples.held_out(settings, vocabulary.blank, vocabulary.stream(text.val))
    facts = text.facts | {"device": hardware.describe(device), "offsets": network.rule().offsets}

    with distributed.join(device) as processes:
        uneven = f"--batch {settings.batch_size} must be a multiple of the {processes.count} processes"
        require(settings.batch_size % processes.count == 0, uneven)
        opened = Run.start(COMMAND, settings, facts, out, resume=resume, may_change=MAY_CHANGE)
        with opened if processes.rank == 0 else nullcontext() as run:
            if run:
                text.keep_in(run.folder)
                _announce(network, text, len(stream), run)
            saved = run.checkpoint if run else Snapshot.load(checkpoint) if checkpoint else None
            training = Training(network, vocabulary, val, run, saved, processes)
            try:
                training.fit(stream)
            except torch.OutOfMemoryError:
                raise UserError("the GPU's memory is full: go on with --resume and a lower --micro-batch") from None
            if not run:
                return cast(TrainingResult, {})
            result = _measure(training, run, frequencies(stream, vocabulary.blank))
            run.finish(result)
            return result


def _parameters(network: Network) -> int:
    return sum(weight.numel() for weight in network.parameters())


def _announce(network: Network, text: Corpus, tokens: int, run: Run) -> None:
    text.announce()
    where = f"{hardware.describe(network.device)}, {str(network.dtype).removeprefix('torch.')}"
    display.note(
        f"Training {_parameters(network):,} parameters on {tokens:,} tokens of {text.name} ({where}) in {run.folder}"
    )


def _measure(training: Training, run: Run, unigram: np.ndarray) -> TrainingResult:
    """The result, measured on the weights that `load` will give."""
    settings, loop, path = training.settings, training.loop, weights.weights_file(run.folder)
    best, _ = weights.restore(path, settings)
    hardware.place(best, settings.device, settings.precision)
    hardware.accelerate(best)
    best_step = weights.state_of(path).get("step")
    if best_step is None:  # format 1 has it only in the log
        best_step = min((row["val_loss"], row["step"]) for row in run.rows() if "val_loss" in row)[1]
    return TrainingResult(
        run=str(run.folder),
        val_loss=losses.mean_loss(best, training.val),
        unigram_loss=losses.unigram_loss(unigram, training.val),
        centre_loss_by_fill=losses.centre_loss_by_fill(best, training.val),
        parameters=_parameters(best),
        patches_per_second=loop.step * settings.batch_size / loop.elapsed,
        steps=loop.step,
        best_step=best_step,
        overfitted=training.overfitted,
        seconds=loop.elapsed,
    )
