"""Stages and their readouts as one predictor: the mean of the stages' logits."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from shared.data.ngrams import bits_per_character
from shared.errors import require, require_memory
from troupe import logistic, ridge
from troupe.alphabet import Symbols
from troupe.linear import WIDE, Linear, log_softmax
from troupe.settings import Recipe
from troupe.streams import Stage, Stream

TEMPERATURE_SAMPLES = 100_000


@dataclass(frozen=True)
class Ensemble:
    stages: Sequence[Stage]
    linears: Sequence[Linear]
    recipe: Recipe

    @property
    def parameters(self) -> int:
        return (sum(stage.features for stage in self.stages) + 1) * self.linears[0].symbols

    def logits(self, ids: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Places in a text and the logits [places, symbols] for the symbols there, a chunk at a time."""
        streams = [Stream(stage, ids, self.recipe.stretch, self.recipe.washout).chunks() for stage in self.stages]
        for chunks in zip(*streams, strict=True):
            each = [linear.logits(chunk.rows) for linear, chunk in zip(self.linears, chunks, strict=True)]
            yield chunks[0].places, np.mean(each, 0)

    def bits_per_character(self, text: Symbols) -> float:
        chosen = [log_softmax(z)[np.arange(len(z)), text.ids[places]] for places, z in self.logits(text.ids)]
        return bits_per_character(np.concatenate(chosen), text.characters)

    def fit_temperature(self, ids: np.ndarray) -> None:
        every = slice(None, None, -(-len(ids) // TEMPERATURE_SAMPLES))
        places, outputs = zip(*((at[every], z[every].copy()) for at, z in self.logits(ids)), strict=True)
        factor = ridge.sharpness(np.concatenate(outputs), ids[np.concatenate(places)])
        for linear in self.linears:
            linear.weights *= factor
            linear.bias *= factor


def check_memory(features: int, companies: int, symbols: int, readouts: Sequence[str]) -> None:
    """`features` are those of one company."""
    weights = companies * features * -(-symbols // WIDE) * WIDE * 4
    gram = 16 * features**2 * min(companies, os.cpu_count() or 1) if "ridge" in readouts else 0
    require_memory(4 * weights + gram, "use --readouts logistic" if gram > weights else "use fewer --actors or --moods")


def fit(
    stages: Sequence[Stage], readouts: Sequence[str], train: np.ndarray, val: np.ndarray,
    symbols: int, recipe: Recipe, seed: int, show: Callable[[float], None] = lambda _: None,
) -> dict[str, Ensemble]:  # fmt: skip
    """Fit each readout of each stage in a thread of its own. `show` is told the share that is done."""
    jobs = [(readout, number) for readout in readouts for number in range(len(stages))]
    done, abandoned = np.zeros(len(jobs)), threading.Event()

    def work(job: int) -> Linear:
        def advance(share: float) -> None:
            if abandoned.is_set():
                raise CancelledError
            done[job] += share
            show(float(done.mean()))

        readout, number = jobs[job]
        stream = Stream(stages[number], train, recipe.stretch, recipe.washout)
        if readout == "ridge":
            return ridge.fit(stream, symbols, recipe.ridge_penalty, advance)
        linear = logistic.fit(stream, symbols, recipe, np.random.default_rng([seed, number, 1]), advance)
        require(np.isfinite(linear.bias).all(), "the logistic fit diverged: lower --learning-rate")
        return linear

    # One BLAS thread, because the rounding of a factorisation depends on their number.
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            linears = iter(list(pool.map(work, range(len(jobs)))))
        finally:
            abandoned.set()
    fitted = {readout: Ensemble(stages, [next(linears) for _ in stages], recipe) for readout in readouts}
    if "ridge" in fitted:
        fitted["ridge"].fit_temperature(val)
    return fitted
