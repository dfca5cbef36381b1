"""The crystal: how far the last few symbols determine the whole troupe's state.

Samples are grouped by their last k symbols. Of the classes with at least two samples, one is
determined if all its samples have exactly the same moods.
"""

import math
from typing import Any

import numpy as np

from shared import corpus, display
from shared.errors import require, require_memory
from troupe.alphabet import Alphabet
from troupe.dynamics import Actors
from troupe.settings import Crystal
from troupe.streams import Stream

CRYSTALLINE = 0.9995
"""The determinism that prints as 1.000, and defines k*."""


def states(actors: Actors, ids: np.ndarray, stretch: int, washout: int) -> np.ndarray:
    """The moods [symbols, actors] just before each symbol is heard."""
    moods = np.zeros((len(ids), actors.size), np.uint8)
    for (starts, features, _), places in Stream(actors, ids, stretch, washout).chunks():
        assert features is not None
        actor, mood = np.divmod(features, actors.moods - 1)
        moods[np.repeat(places, np.diff(starts)), actor] = mood + 1
    return moods


def _numbered(rows: np.ndarray) -> np.ndarray:
    """Equal numbers for equal rows."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])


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
    spread, moods = (actors.damage(ids, s.washout, 1, 512, rng)[0], states(actors, ids, s.stretch, s.washout)[skip:])
    state = _numbered(moods)
    apart = float(
        (moods[rng.integers(len(moods), size=2000)] != moods[rng.integers(len(moods), size=2000)]).sum(1).mean()
    )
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
    ids = Alphabet.fit(text, s.alphabet).encode(text).ids[: skip + s.samples]
    require(len(ids) >= skip + 100, f"{source.name} is too short: the crystal needs {skip + 100} training symbols")
    require_memory(2.5 * len(ids) * s.actors, "use fewer --samples or --actors")
    windows = np.lib.stride_tricks.sliding_window_view(ids, s.depth)[skip - s.depth - 1 : -1]
    suffixes = [_numbered(windows[:, -depth:]) for depth in range(1, s.depth + 1)]
    cells: list[dict[str, Any]] = []
    with display.Progress("troupe-crystal") as bar:
        for beta in s.betas:
            bar.update(len(cells) / len(s.betas), f"β {beta}")
            cells.append(_cell(s, ids, beta, skip, suffixes))
    return {"settings": s, "corpus": source.name, "samples": len(ids) - skip, "cells": cells}
