"""The tables and figures of a sweep and of the crystal."""

from pathlib import Path
from typing import Any

import numpy as np

from shared.reports import plots, report
from shared.reports.display import Table
from troupe.determinism import states
from troupe.dynamics import Actors
from troupe.model import Troupe

COLUMNS = {
    "derrida": "spread",
    "annealed": "annealed",
    "ridge_val": "ridge",
    "ridge_test": "(test)",
    "logistic_val": "logistic",
    "logistic_test": "(test)",
    "gap": "gap",
}
PAPER = [("troupe, β 0.9, ridge", 2.759, 2.766), ("troupe, β 0.9, logistic", 2.304, 2.318), ("5-gram", 2.159, 2.186)]


def _table(title: str, rows: list[dict[str, Any]], keys: list[str]) -> Table:
    def cell(name: str, mean: float, interval: float | None) -> str:
        return f"{mean:.3f}" + (f" ± {interval:.3f}" if interval and "test" not in name and name != "annealed" else "")

    names = [name for name in COLUMNS if name in rows[0]]
    body = [[*(f"{row[key]:g}" for key in keys), *(cell(name, **row[name]) for name in names)] for row in rows]
    return Table(title, [*keys, *(COLUMNS[name] for name in names)], body)


def _curve(axes: Any, x: list[float], rows: list[dict[str, Any]], name: str, label: str) -> None:
    if name in rows[0]:
        means, errors = [row[name]["mean"] for row in rows], [row[name]["interval"] or 0 for row in rows]
        axes.errorbar(x, means, errors, marker="o", markersize=4, capsize=2, label=label)


def _level(axes: Any, value: float, label: str) -> None:
    axes.axhline(value, color="grey", linewidth=0.8, linestyle=":")
    axes.annotate(label, (1.005, value), xycoords=("axes fraction", "data"), va="center", fontsize=8, color="dimgrey")


def _against_spread(axes: Any) -> None:
    axes.axvline(1, color="black", linewidth=0.8, linestyle="--", label="criticality")
    axes.set(xlabel="Derrida spread")
    axes.legend()


def _plot_dial(
    folder: Path, result: dict[str, Any], dial: list[dict[str, Any]], echoes: list[dict[str, Any]]
) -> dict[str, str]:
    spreads = [row["derrida"]["mean"] for row in dial]
    with plots.figure(folder / "fig1.png") as axes:
        for readout in ("ridge", "logistic"):
            _curve(axes, spreads, dial, f"{readout}_val", readout)
        for name, scores in result["baselines"].items():
            _level(axes, scores["val_bpc"], name)
        if scored := [row for row in echoes if "logistic_val" in row]:
            best = min(scored, key=lambda row: row["logistic_val"]["mean"])
            _level(axes, best["logistic_val"]["mean"], f"echo, {best['units']:,} units")
        axes.set(ylabel="validation bits per character")
        _against_spread(axes)
    captions = {"fig1.png": "Fig. 1. Bits per character across the dial."}
    if "gap" in dial[0]:
        with plots.figure(folder / "fig2.png") as axes:
            _curve(axes, spreads, dial, "gap", "ridge − logistic")
            axes.set(
                ylabel="gap in validation bits per character",
                ylim=(0, 1.2 * max(abs(row["gap"]["mean"]) for row in dial)),
            )
            _against_spread(axes)
        captions["fig2.png"] = "Fig. 2. What the logistic readout gains over ridge."
    with plots.figure(folder / "damage.png", size=(9, 4.6)) as axes:
        for row in dial:
            curve = np.mean([cell["damage"] for cell in result["cells"] if cell["beta"] == row["beta"]], 0)
            axes.plot(np.maximum([1, *curve], 1e-3), label=f"β {row['beta']:g}, spread {row['derrida']['mean']:.2f}")
        plots.log_scale(axes.yaxis)
        axes.set(
            xlabel="characters since one actor was flipped", ylabel="actors that differ, on average", ylim=(1e-2, None)
        )
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return captions | {"damage.png": "A flipped actor heals below a spread of 1, and spreads above it."}


def _plot_moods(path: Path, troupe: Troupe, sentence: str) -> None:
    actors, ids = troupe.ensemble_.stages[0], troupe.alphabet_.encode(sentence).ids[:80]
    assert isinstance(actors, Actors)
    moods = states(actors, np.append(ids, np.uint8(0)), len(ids) + 1, 0, np.arange(len(ids)) + 1)[1][:, :64].T
    with plots.figure(path, size=(9, 5)) as axes:
        axes.imshow(np.ma.masked_equal(moods, 0), cmap="turbo", vmin=0, vmax=actors.moods, aspect="auto")
        heard = [troupe.alphabet_.decode([i]) for i in ids.tolist()]
        axes.set_xticks(
            range(len(ids)), [char if char.isprintable() and char < "\u0500" else "·" for char in heard], fontsize=8
        )
        axes.set(ylabel="actor")
        axes.grid(False)


def publish_sweep(result: dict[str, Any]) -> None:
    folder, tables, captions, samples = Path(result["run"]), [], {}, {}
    dial, echoes = ([row for row in result["means"] if key in row] for key in ("beta", "units"))
    if dial:
        tables.append(_table("Troupes: bits per character on validation (and test)", dial, ["beta"]))
        captions = _plot_dial(folder, result, dial, echoes)
        troupe = Troupe.load(folder)
        samples = {f"The best troupe (β {troupe.beta:g}) writes": (written := troupe.write(length=300))}
        _plot_moods(folder / "moods.png", troupe, written)
        captions["moods.png"] = "Some of its actors as they hear that text. White is home; each colour is another mood."
    if echoes:
        tables.append(_table("Echo state networks", echoes, ["units", "radius"]))
    rows = [(name, *scores.values()) for name, scores in result["baselines"].items()]
    tables.append(Table("Baselines", ["", "validation", "test"], rows))
    if result["corpus"].startswith("text8"):
        tables.append(
            Table("The paper: 1,000 actors, 2M characters, its own splits", ["", "validation", "test"], PAPER)
        )
    report.publish(folder, tables, captions, samples)


def crystal_table(result: dict[str, Any]) -> Table:
    whole = ("derrida", "distinct_states", "k_star", "shared_states")
    deepest = ("by_class", "by_sample", "shifted", "mean_field")
    rows = [
        (f"{cell['beta']:g}", *map(cell.get, whole), *map(cell["depths"][-1].get, deepest)) for cell in result["cells"]
    ]
    title = f"{result['samples']:,} states, and their determinism at depth {result['settings'].depth}"
    return Table(
        title, ["beta", "spread", "distinct", "k*", "shared", "by class", "by sample", "shifted", "mean field"], rows
    )


def plot_crystal(result: dict[str, Any], path: Path) -> None:
    with plots.figure(path, size=(9, 4.6)) as axes:
        for cell in result["cells"]:
            depth, measured, predicted = (
                [row[key] for row in cell["depths"]] for key in ("depth", "by_class", "mean_field")
            )
            label = f"spread {cell['derrida']:.2f}: {cell['distinct_states']:,} states"
            (line,) = axes.plot(depth, measured, marker="o", markersize=4, label=label)
            axes.plot(depth, predicted, color=line.get_color(), linestyle=":")
        axes.set(xlabel="suffix depth", ylabel="determinism (dotted: mean field)")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
