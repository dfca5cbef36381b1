"""The crystal: how far the last few symbols determine the whole troupe's state.

Samples are grouped by their last k symbols. Of the classes with at least two samples, one is
determined if all its samples have exactly the same moods.
"""

import math
from typing import Any

import numpy as np

from shared import corpus
from shared.data.symbols import numbered
from shared.errors import require, require_memory
from shared.reports import display
from troupe.alphabet import Alphabet
from troupe.dynamics import Actors
from troupe.settings import Crystal
from troupe.simd import kernel
from troupe.streams import Stream

CRYSTALLINE = 0.9995
"""The determinism that prints as 1.000, and defines k*."""
PAIRS = 2000
"""Of states, over which the distance between two is averaged."""


def states(
    actors: Actors, ids: np.ndarray, stretch: int, washout: int, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A fingerprint of the moods just before each symbol is heard, and the moods [at, actors] at some of the places.

    A fingerprint is the sum of a random 64-bit key for each off-home mood. Among a million different
    states, two share one with a chance of 3 in 100 million.
    """
    keys = np.random.default_rng(0).integers(2**64, size=actors.features, dtype=np.uint64)
    prints, (wanted, rows) = np.zeros(len(ids), np.uint64), np.unique(at, return_inverse=True)
    moods, row_of = np.zeros((len(wanted), actors.size), np.uint8), np.full(len(ids), -1)
    row_of[wanted] = np.arange(len(wanted))
    for (starts, features, _), places in Stream(actors, ids, stretch, washout).chunks():
        assert features is not None
        prints[places] = _sums(starts, features, keys)
        for i in np.flatnonzero(row_of[places] >= 0):
            actor, mood = np.divmod(features[starts[i] : starts[i + 1]], actors.moods - 1)
            moods[row_of[places[i]], actor] = mood + 1
    return prints, moods[rows]


@kernel
def _sums(starts: np.ndarray, features: np.ndarray, keys: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(starts) - 1, np.uint64)
    for i in range(len(sums)):
        total = np.uint64(0)
        for feature in features[starts[i] : starts[i + 1]]:
            total += keys[feature]
        sums[i] = total
    return sums


def measure(classes: np.ndarray, state: np.ndarray) -> dict[str, float]:
    """Determinism weighted by class and by sample, and the states that several determined classes share."""
    sizes = np.bincount(classes)
    one_state = np.empty(len(sizes), np.int64)
    one_state[classes] = state
    counted = sizes >= 2
    determined = counted & (np.bincount(classes, state != one_state[classes]) == 0)
    return {
        "by_class": float(determined.sum() / counted.sum()) if counted.any() else math.nan,
        "by_sample": float(sizes[determined].sum() / sizes[counted].sum()) if counted.any() else math.nan,
        "shared_states": int((np.bincount(one_state[determined]) >= 2).sum()),
    }


def _cell(s: Crystal, ids: np.ndarray, beta: float, skip: int, suffixes: list[np.ndarray]) -> dict[str, Any]:
    actors, rng = Actors(s, beta, np.random.default_rng([s.seed, 0])), np.random.default_rng([s.seed, 0, 2])
    spread = actors.damage(ids, s.washout, 1, 512, rng)[0]
    prints, moods = states(actors, ids, s.stretch, s.washout, skip + rng.integers(len(ids) - skip, size=2 * PAIRS))
    state, apart = numbered(prints[skip:])[1], np.count_nonzero(moods[:PAIRS] != moods[PAIRS:]) / PAIRS
    depths = [
        {
            "depth": depth,
            **measure(classes[1:], state),
            "shifted": measure(classes[:-1], state)["by_class"],  # the suffix that ends one symbol earlier
            "mean_field": math.exp(-apart * spread**depth),
        }
        for depth, classes in enumerate(suffixes, 1)
    ]
    first = next((row for row in depths if row["by_class"] >= CRYSTALLINE), None)
    return {
        "beta": beta,
        "derrida": spread,
        "distance_between_states": apart,
        "distinct_states": int(state.max()) + 1,
        "k_star": first["depth"] if first else None,
        "shared_states": (first or depths[-1])["shared_states"],
        "depths": depths,
    }


def crystal(settings: Crystal) -> dict[str, Any]:
    """Determinism by suffix depth at each setting of the dial, beside exp(-D₀ λ^k), its mean-field form."""
    s, source = settings, corpus.load(settings)
    text, skip = source.train.read(), s.washout + s.depth + 1
    alphabet = Alphabet.fit(text, s.alphabet)
    ids = alphabet.encode(text).ids[: skip + s.samples]
    require(len(ids) >= skip + 100, f"{source.name} is too short: the crystal needs {skip + 100} training symbols")
    needed = len(ids) * (8 * s.depth + 100) + s.actors * (6 * PAIRS + 8 * s.moods)
    require_memory(needed, "use fewer --samples or --actors")
    suffixes = [np.zeros(len(ids) - skip + 1, np.int64)]
    for depth in range(1, s.depth + 1):
        older = ids[skip - 1 - depth : len(ids) - depth]
        suffixes.append(numbered(suffixes[-1] * len(alphabet) + older)[1])
    cells: list[dict[str, Any]] = []
    with display.Progress("troupe-crystal") as bar:
        for beta in s.betas:
            bar.update(len(cells) / len(s.betas), f"β {beta}")
            cells.append(_cell(s, ids, beta, skip, suffixes[1:]))
    return {"settings": s, "corpus": source.name, "samples": len(ids) - skip, "cells": cells}
