"""Means and intervals over seeds."""

from typing import Any

import numpy as np
from scipy import special


def _interval(values: list[float]) -> dict[str, float | None]:
    """The mean, and half the width of its 95% Student interval."""
    n = len(values)
    half = float(special.stdtrit(n - 1, 0.975) * np.std(values, ddof=1) / n**0.5) if n > 1 else None
    return {"mean": float(np.mean(values)), "interval": half}


def _measures(row: dict[str, Any]) -> dict[str, float]:
    found: dict[str, float] = {name: row[name] for name in ("derrida", "annealed") if name in row}
    for readout in filter(row.get, ("ridge", "logistic")):
        found |= {f"{readout}_{split}": row[readout][f"{split}_bpc"] for split in ("val", "test")}
    if row["ridge"] and row["logistic"]:
        found["gap"] = found["ridge_val"] - found["logistic_val"]
    return found


def means(rows: list[dict[str, Any]], keys: list[str]) -> list[dict[str, Any]]:
    """One row for each value of `keys`, in sorted order."""
    groups: dict[tuple[float, ...], list[dict[str, float]]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(_measures(row))
    return [
        dict(zip(keys, values, strict=True))
        | {"seeds": len(group)}
        | {name: _interval([measures[name] for measures in group]) for name in group[0]}
        for values, group in sorted(groups.items())
    ]
