"""What the experiments return and write to result.json, and the means over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np
from scipy import special

from troupe.settings import Crystal


class Scores(TypedDict):
    """Bits per character on the validation and the test text."""

    val_bpc: float
    test_bpc: float


class ReadoutScores(Scores):
    parameters: int


class Readouts(TypedDict):
    """A readout that was not run is None."""

    ridge: ReadoutScores | None
    logistic: ReadoutScores | None


class TroupeRow(Readouts):
    beta: float
    seed: int
    actors: int
    derrida: float
    annealed: float | None
    damage: list[float]
    """The mean number of actors that differ 1, 2, ... steps after one is flipped."""
    adaptive: NotRequired[Scores]


class EchoRow(Readouts):
    units: int
    radius: float
    seed: int


class Best(TypedDict):
    beta: float
    seed: int
    val_bpc: float


class Scored(TypedDict):
    """How many symbols every model was scored on."""

    val: int
    test: int


class SweepResult(TypedDict):
    """What a sweep's result.json holds."""

    run: str
    corpus: str
    alphabet_size: int
    """The number of distinct symbols in the training text. The models have one more, for anything else."""
    scored: Scored
    cells: list[TroupeRow]
    echoes: list[EchoRow]
    baselines: dict[str, Scores]
    best: Best | None
    means: list[dict[str, Any]]


class Determinism(TypedDict):
    by_class: float
    by_sample: float
    shared_states: int


class DepthRow(Determinism):
    depth: int
    shifted: float
    """`by_class` for the suffix that ends one symbol earlier, as a control."""
    mean_field: float


class CrystalRow(TypedDict):
    beta: float
    derrida: float
    distance_between_states: float
    distinct_states: int
    k_star: int | None
    shared_states: int
    depths: list[DepthRow]


class CrystalResult(TypedDict):
    """What the result.json of `troupe-crystal` holds."""

    settings: Crystal
    corpus: str
    samples: int
    cells: list[CrystalRow]


def means(rows: Sequence[Mapping[str, Any]], keys: list[str]) -> list[dict[str, Any]]:
    """Return one row for each value of `keys`, in sorted order, with each measure's mean and interval over seeds."""
    groups: dict[tuple[float, ...], list[dict[str, float]]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(_measures(row))
    averaged = []
    for values, group in sorted(groups.items()):
        intervals = {name: _interval([measures[name] for measures in group]) for name in group[0]}
        averaged.append({**dict(zip(keys, values, strict=True)), "seeds": len(group), **intervals})
    return averaged


def _measures(row: Mapping[str, Any]) -> dict[str, float]:
    found: dict[str, float] = {name: row[name] for name in ("derrida", "annealed") if row.get(name) is not None}
    for name in filter(row.get, ("ridge", "logistic", "adaptive")):
        found[f"{name}_val"] = row[name]["val_bpc"]
        found[f"{name}_test"] = row[name]["test_bpc"]
    if row["ridge"] and row["logistic"]:
        found["gap"] = found["ridge_val"] - found["logistic_val"]
    return found


def _interval(values: list[float]) -> dict[str, float | None]:
    """Return the mean, and half the width of its 95% Student interval."""
    n = len(values)
    half = float(special.stdtrit(n - 1, 0.975) * np.std(values, ddof=1) / n**0.5) if n > 1 else None
    return {"mean": float(np.mean(values)), "interval": half}
