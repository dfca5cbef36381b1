"""Fitting every company's readouts side by side, and settling on validation text what the fit cannot."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import numpy as np
from scipy import optimize
from threadpoolctl import threadpool_limits

from shared.errors import require, require_memory
from troupe.kernels.streams import Dynamics, Stream, Symbols
from troupe.model import Model, Readout
from troupe.readouts import hashed, logistic, ridge
from troupe.readouts.gated import bytes_for_a_row
from troupe.readouts.linear import BLOCK, Linear, blocks_for, log_frequencies, log_softmax
from troupe.settings import FitSettings, ReadoutName

Report = Callable[[float], None]
Job = Callable[[Report], Readout]
"""Fits one readout, and reports each further share of its work."""

FEWEST_SYMBOLS = 100
VALIDATION_SAMPLES = 100_000
"""A temperature or a penalty is chosen on about this many symbols."""
FIRST_PENALTY = 30.0
"""The best for the paper's troupe on 2M characters of text8."""
OVERFIT = 0.02
"""A logistic readout is overfitted if shrinking its weights gains this many bits a symbol on validation."""


def fit(
    companies: Sequence[Dynamics],
    readouts: Sequence[ReadoutName],
    train: Symbols,
    val: Symbols | None,
    symbols: int,
    settings: FitSettings,
    seed: int,
    show: Report = lambda _: None,
) -> dict[ReadoutName, Model]:
    """Return a model for each readout, over an alphabet of `symbols`. `show` is told the share that is done."""

    def job(readout: ReadoutName, number: int, penalty: float, report: Report) -> Readout:
        stream = Stream(companies[number], train, settings.stretch, settings.washout)
        if readout == "ridge":
            return ridge.fit(stream, symbols, settings.ridge_penalty, report)
        rng = np.random.default_rng([seed, number, 1])
        fitted: Readout
        if settings.layers:
            fitted = hashed.fit(stream, symbols, settings, rng, report)
        else:
            fitted = logistic.fit(stream, symbols, settings, penalty, rng, report)
        require(np.isfinite(fitted.bias).all(), "the logistic fit diverged: lower --learning-rate")
        return fitted

    def fit_all(names: Sequence[ReadoutName], penalty: float) -> dict[ReadoutName, Model]:
        jobs = [partial(job, name, number, penalty) for name in names for number in range(len(companies))]
        # Ridge gets one BLAS thread, because the rounding of a factorisation depends on their number.
        with threadpool_limits(1) if "ridge" in names else nullcontext():
            fitted = iter(_in_threads(jobs, show))
        return {
            name: Model(companies, [next(fitted) for _ in companies], settings.stretch, settings.washout)
            for name in names
        }

    models = fit_all(readouts, FIRST_PENALTY if settings.logistic_penalty is None else settings.logistic_penalty)
    if val is not None and "ridge" in models:
        _fit_temperature(models["ridge"], val)
    if val is not None and "logistic" in models and needs_validation(settings, "logistic"):
        models["logistic"] = _without_overfitting(
            models["logistic"],
            lambda penalty: fit_all(["logistic"], penalty)["logistic"],
            log_frequencies(train.ids, symbols).astype(np.float32),
            val.head(VALIDATION_SAMPLES),
        )
    return models


def needs_validation(settings: FitSettings, readout: ReadoutName) -> bool:
    return readout == "ridge" or (settings.logistic_penalty is None and not settings.layers)


def _in_threads(jobs: Sequence[Job], show: Report) -> list[Readout]:
    """Run jobs side by side. If the caller is interrupted or one job fails, the others stop at their next report."""
    done = np.zeros(len(jobs))
    abandoned = threading.Event()

    def report(number: int, share: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        done[number] += share
        show(float(done.mean()))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            return list(pool.map(lambda number: jobs[number](partial(report, number)), range(len(jobs))))
        finally:
            abandoned.set()


def _fit_temperature(model: Model, val: Symbols) -> None:
    """Scale ridge's outputs by the factor that makes them the best logits for the validation text."""
    outputs, targets = _predictions(model, val)
    best = optimize.minimize_scalar(
        lambda log_factor: _nats(outputs * np.float32(np.exp(log_factor)), targets),
        bounds=(-3, 7),
        options={"xatol": 1e-3},
    )
    _scale(model, float(np.exp(best.x)))


def _without_overfitting(model: Model, refit: Callable[[float], Model], unigram: np.ndarray, val: Symbols) -> Model:
    """Return `model` unless it is overfitted. If it is, raise the penalty tenfold for as long as that helps.

    Each overfitted model is also shrunk towards the `unigram` logits, so the result is no worse than those.
    """
    penalty = FIRST_PENALTY
    bits, overfitted = _shrink(model, unigram, val)
    while overfitted:
        penalty *= 10
        rival = refit(penalty)
        rival_bits, overfitted = _shrink(rival, unigram, val)
        if rival_bits > bits - OVERFIT / 10:
            break
        model, bits = rival, rival_bits
    return model


def _shrink(model: Model, unigram: np.ndarray, val: Symbols) -> tuple[float, bool]:
    """Shrink a model towards the `unigram` logits if it is overfitted. Return its bits then, and whether it was."""
    logits, targets = _predictions(model, val)

    def bits(factor: float) -> float:
        return _nats(unigram + np.float32(factor) * (logits - unigram), targets) / np.log(2)

    as_fitted = bits(1)
    best = optimize.minimize_scalar(bits, bounds=(0, 1), options={"xatol": 0.01})
    if as_fitted - best.fun < OVERFIT and as_fitted <= bits(0):
        return as_fitted, False
    _scale(model, float(best.x), unigram)
    return float(best.fun), True


def _scale(model: Model, factor: float, centre: np.ndarray | float = 0.0) -> None:
    for readout in model.readouts:
        assert isinstance(readout, Linear)
        readout.scale(factor, centre)


def _predictions(model: Model, val: Symbols) -> tuple[np.ndarray, np.ndarray]:
    """Return the outputs [samples, alphabet] and the true symbols at evenly spaced places of the validation text."""
    every = slice(None, None, -(-len(val) // VALIDATION_SAMPLES))
    outputs, targets = [], []
    for places, logits in model.logits(val):
        outputs.append(logits[every].copy())
        targets.append(val.ids[places[every]])
    return np.concatenate(outputs), np.concatenate(targets)


def _nats(logits: np.ndarray, targets: np.ndarray) -> float:
    return float(-log_softmax(logits)[np.arange(len(targets)), targets].mean(dtype=float))


def require_enough(train: Symbols, distinct: int, name: str) -> None:
    require(len(train) >= FEWEST_SYMBOLS, f"{name} is too short: a troupe needs {FEWEST_SYMBOLS} training symbols")
    require(distinct > 1, f"{name} has only one distinct symbol in this --alphabet")


def require_room(settings: FitSettings, symbols: int, readouts: Sequence[str], samples: int) -> None:
    """Refuse a troupe whose fit to `samples` symbols would not fit in memory."""
    if settings.layers:
        rows = settings.companies * hashed.most_rows(settings, samples, symbols)
        require_memory(1.3 * rows * bytes_for_a_row(symbols), "use fewer --gigabytes")  # saving takes the rest
    else:
        require_room_for(settings.company_size * (settings.moods - 1), settings, symbols, readouts)


def require_room_for(features: int, settings: FitSettings, symbols: int, readouts: Sequence[str]) -> None:
    """Refuse readouts with a row for each of a company's `features` that would not fit in memory."""
    weights = 4 * settings.companies * features * blocks_for(symbols) * BLOCK
    validation = 16 * VALIDATION_SAMPLES * symbols
    at_once = min(settings.companies, os.cpu_count() or 1)
    gram = 16 * features**2 * at_once if "ridge" in readouts else 0
    advice = "use --readouts logistic" if gram > weights else "use fewer --actors, --moods or distinct symbols"
    require_memory(4 * weights + validation + gram, advice)  # fitting, refitting and saving each hold a copy
