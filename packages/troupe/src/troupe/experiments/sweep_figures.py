"""A sweep's figures. Each function draws one into a folder, and returns its name with its caption."""

from pathlib import Path
from typing import Any

import numpy as np

from shared.reports import plots
from troupe.dynamics import Company
from troupe.experiments.results import SweepResult
from troupe.fitted import Fitted

Means = list[dict[str, Any]]
MOST_SYMBOLS_SHOWN = 80
MOST_ACTORS_SHOWN = 64
LABEL = {"va": "center", "fontsize": 8, "color": "dimgrey"}
LABEL_HEIGHT = 0.03
"""As a share of the axes' height."""


def dial(folder: Path, result: SweepResult, troupes: Means, echoes: Means) -> dict[str, str]:
    with plots.figure(folder / "fig1.png") as axes:
        for readout in ("ridge", "logistic", "adaptive"):
            _curve(axes, troupes, f"{readout}_val", readout)
        levels = {name: scores["val_bpc"] for name, scores in result["baselines"].items()}
        if scored := [row for row in echoes if "logistic_val" in row]:
            best = min(scored, key=lambda row: row["logistic_val"]["mean"])
            levels[f"echo, {best['units']:,} units"] = best["logistic_val"]["mean"]
        _levels(axes, levels)
        axes.set(ylabel="validation bits per character")
        _mark_criticality(axes)
    return {"fig1.png": "Fig. 1. Bits per character across the dial."}


def gap(folder: Path, troupes: Means) -> dict[str, str]:
    with plots.figure(folder / "fig2.png") as axes:
        _curve(axes, troupes, "gap", "ridge − logistic")
        largest = max(abs(row["gap"]["mean"]) for row in troupes)
        axes.set(ylabel="gap in validation bits per character", ylim=(0, 1.2 * largest))
        _mark_criticality(axes)
    return {"fig2.png": "Fig. 2. What the logistic readout gains over ridge."}


def damage(folder: Path, result: SweepResult, troupes: Means) -> dict[str, str]:
    with plots.figure(folder / "damage.png", size=(9, 4.6)) as axes:
        for row in troupes:
            curve = np.mean([cell["damage"] for cell in result["cells"] if cell["beta"] == row["beta"]], axis=0)
            axes.plot(np.maximum([1, *curve], 1e-3), label=f"β {row['beta']:g}, spread {row['derrida']['mean']:.2f}")
        plots.log_scale(axes.yaxis)
        axes.set(xlabel="characters since one actor was flipped", ylabel="actors that differ, on average")
        axes.set(ylim=(1e-2, None))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return {"damage.png": "How the damage from one flipped actor heals or spreads."}


def moods(folder: Path, fitted: Fitted, text: str) -> dict[str, str]:
    actors = fitted.model.companies[0]
    assert isinstance(actors, Company)
    ids = fitted.alphabet.encode(text).ids[:MOST_SYMBOLS_SHOWN].tolist()
    history = [actors.step(actors.home(), 0)]
    for symbol in ids:
        history.append(actors.step(history[-1], symbol))
    shown = np.array(history[1:])[:, :MOST_ACTORS_SHOWN].T
    labels = [fitted.alphabet.decode([symbol]).strip(" ") for symbol in ids]
    with plots.figure(folder / "moods.png", size=(9, 5)) as axes:
        axes.imshow(np.ma.masked_equal(shown, 0), cmap="turbo", vmin=0, vmax=actors.moods, aspect="auto")
        labels = [label[:12] if label.isprintable() and label != "\ufffd" else "·" for label in labels]
        axes.set_xticks(range(len(ids)), labels, fontsize=8, rotation=90 if max(map(len, labels)) > 1 else 0)
        axes.set(ylabel="actor")
        axes.grid(False)
    return {"moods.png": "Some of its actors as they hear that text. White is home; a colour stands for a mood."}


def _curve(axes: Any, troupes: Means, measure: str, label: str) -> None:
    """Plot a measure against the spread, if the sweep has it."""
    if measure in troupes[0]:
        spreads = [row["derrida"]["mean"] for row in troupes]
        means = [row[measure]["mean"] for row in troupes]
        errors = [row[measure]["interval"] or 0 for row in troupes]
        axes.errorbar(spreads, means, errors, marker="o", markersize=4, capsize=2, label=label)


def _levels(axes: Any, levels: dict[str, float]) -> None:
    """Draw named horizontal lines. A name moves up where it would overlap the one below."""
    for value in levels.values():
        axes.axhline(value, color="grey", linewidth=0.8, linestyle=":")
    bottom, top = axes.get_ylim()
    height = -np.inf
    for name, value in sorted(levels.items(), key=lambda item: item[1]):
        height = max(value, height + LABEL_HEIGHT * (top - bottom))
        axes.annotate(name, (1.005, height), xycoords=("axes fraction", "data"), annotation_clip=False, **LABEL)


def _mark_criticality(axes: Any) -> None:
    axes.axvline(1, color="black", linewidth=0.8, linestyle="--", label="criticality")
    axes.set(xlabel="Derrida spread")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
