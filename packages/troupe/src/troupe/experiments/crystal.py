"""The crystal: how far the last few symbols determine the whole troupe's state.

Samples are grouped into classes by their last k symbols. Of the classes with at least two samples, one is
*determined* if all its samples have exactly the same moods.
"""

import math
from pathlib import Path

import numpy as np

from shared import corpus
from shared.data.symbols import numbered
from shared.errors import require, require_memory
from shared.reports import display
from shared.runs.files import write_json
from shared.runs.folder import fresh_folder
from troupe.alphabet import fit_alphabet
from troupe.dynamics import Company, require_dial
from troupe.experiments import crystal_report, derrida
from troupe.experiments.results import CrystalResult, CrystalRow, DepthRow, Determinism
from troupe.kernels.compiling import kernel
from troupe.kernels.streams import Stream, Symbols
from troupe.model import draw
from troupe.settings import Crystal

CRYSTALLINE = 0.9995
"""The determinism that prints as 1.000. The first depth to reach it is k*."""
PAIRS = 2000
"""The distance between unrelated states is the mean over this many pairs."""
FEWEST_SAMPLES = 100


def crystal(settings: Crystal, out: Path | str | None = None, *, quiet: bool = True) -> CrystalResult:
    """Measure determinism by suffix depth at each setting of the dial.

    With `out`, or unless `quiet`, it also writes result.json, the figure and the report to a new folder.
    """
    if out is None and quiet:
        return _measure_all(settings)
    with fresh_folder("troupe-crystal", out) as folder:
        result = _measure_all(settings)
        write_json(folder / "result.json", result)
        crystal_report.publish(result, folder, quiet)
    return result


def _measure_all(settings: Crystal) -> CrystalResult:
    require_dial(settings.dial)
    source = corpus.load(settings)
    text = source.train.read()
    alphabet = fit_alphabet(text, settings.alphabet)
    skip = settings.washout + settings.depth + 1  # the first states lack a whole suffix
    ids = alphabet.encode(text).ids[: skip + settings.samples]
    fewest = skip + FEWEST_SAMPLES
    require(len(ids) >= fewest, f"{source.name} is too short: the crystal needs {fewest} training symbols")
    needed = len(ids) * (8 * settings.depth + 100) + settings.actors * (6 * PAIRS + 2048)
    require_memory(needed, "use fewer --samples or --actors")
    source.announce()

    suffixes = _suffix_classes(ids, len(alphabet), skip, settings.depth)
    cells: list[CrystalRow] = []
    with display.Progress("troupe-crystal") as bar:
        for beta in settings.betas:
            bar.update(len(cells) / len(settings.betas), f"β {beta}")
            (actors,) = draw(settings, beta, settings.seed, line_end=alphabet.line_end)
            cells.append(_measure_troupe(settings, actors, beta, ids, skip, suffixes))
    return {"settings": settings, "corpus": source.name, "samples": len(ids) - skip, "cells": cells}


def _suffix_classes(ids: np.ndarray, symbols: int, skip: int, deepest: int) -> list[np.ndarray]:
    """For each depth, number the suffixes [samples + 1] that come before the places from `skip` - 1 on."""
    classes = np.zeros(len(ids) - skip + 1, np.int64)
    by_depth = []
    for depth in range(1, deepest + 1):
        older = ids[skip - 1 - depth : len(ids) - depth]
        _, classes = numbered(classes * symbols + older)
        by_depth.append(classes)
    return by_depth


def _measure_troupe(
    settings: Crystal, actors: Company, beta: float, ids: np.ndarray, skip: int, suffixes: list[np.ndarray]
) -> CrystalRow:
    rng = np.random.default_rng([settings.seed, 0, 2])
    spread = derrida.spread(actors, ids, settings.washout, rng)
    paired = skip + rng.integers(len(ids) - skip, size=2 * PAIRS)
    prints, moods = states(actors, ids, settings.stretch, settings.washout, paired)
    _, state = numbered(prints[skip:])
    distance = float(np.count_nonzero(moods[:PAIRS] != moods[PAIRS:]) / PAIRS)

    depths: list[DepthRow] = [
        {
            "depth": depth,
            **determinism(classes[1:], state),
            "shifted": determinism(classes[:-1], state)["by_class"],
            "mean_field": math.exp(-distance * spread**depth),  # the paper's exp(-D₀ λ^k)
        }
        for depth, classes in enumerate(suffixes, 1)
    ]
    crystalline = next((row for row in depths if row["by_class"] >= CRYSTALLINE), None)
    return {
        "beta": beta,
        "derrida": spread,
        "distance_between_states": distance,
        "distinct_states": int(state.max()) + 1,
        "k_star": crystalline["depth"] if crystalline else None,
        "shared_states": (crystalline or depths[-1])["shared_states"],
        "depths": depths,
    }


def determinism(classes: np.ndarray, state: np.ndarray) -> Determinism:
    """Return the determined share by class and by sample, and how many states several determined classes have."""
    sizes = np.bincount(classes)
    a_state = np.empty(len(sizes), np.int64)  # of any one sample of each class
    a_state[classes] = state
    counted = sizes >= 2
    determined = counted & (np.bincount(classes, state != a_state[classes]) == 0)
    return {
        "by_class": float(determined.sum() / counted.sum()) if counted.any() else math.nan,
        "by_sample": float(sizes[determined].sum() / sizes[counted].sum()) if counted.any() else math.nan,
        "shared_states": int((np.bincount(a_state[determined]) >= 2).sum()),
    }


def states(
    actors: Company, ids: np.ndarray, stretch: int, washout: int, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a fingerprint of the moods before each symbol, and the moods [at, actors] at some of the places.

    A fingerprint is the sum of a 64-bit hash of each feature. Among a million different states, two share one with a
    chance of 3 in 100 million.
    """
    prints = np.zeros(len(ids), np.uint64)
    wanted, as_asked = np.unique(at, return_inverse=True)
    moods = np.zeros((len(wanted), actors.size), actors.home().dtype)
    row_of = np.full(len(ids), -1)
    row_of[wanted] = np.arange(len(wanted))
    for (starts, features, _), places in Stream(actors, Symbols.of(ids), stretch, washout).chunks():
        assert features is not None
        prints[places] = _fingerprints(starts, features)
        for i in np.flatnonzero(row_of[places] >= 0):
            moods[row_of[places[i]]] = actors.moods_from(features[starts[i] : starts[i + 1]])
    return prints, moods[as_asked]


@kernel
def _fingerprints(starts: np.ndarray, features: np.ndarray) -> np.ndarray:
    prints = np.zeros(len(starts) - 1, np.uint64)
    for i in range(len(prints)):
        total = np.uint64(0)
        for feature in features[starts[i] : starts[i + 1]]:
            bits = np.uint64(feature + 1) * np.uint64(0x9E3779B97F4A7C15)  # the constants are SplitMix64's
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            total += bits ^ (bits >> np.uint64(27))
        prints[i] = total
    return prints
