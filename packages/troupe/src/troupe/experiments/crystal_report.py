"""The crystal's table, figure and report."""

import math
from dataclasses import asdict
from pathlib import Path

from shared.reports import plots, report
from shared.reports.display import Table
from troupe.experiments.results import CrystalResult
from troupe.experiments.sweep_report import TERMS as SWEEP_TERMS

TERMS = {
    "β": SWEEP_TERMS["β"],
    "spread": SWEEP_TERMS["spread"],
    "distinct": "How many different states the whole troupe was in.",
    "by class": "Of the suffixes that came at least twice, the share that always left the troupe in the same state.",
    "by sample": "The same share, with each suffix weighted by how often it came.",
    "k*": "The shortest suffix length at which 'by class' reaches 100.0%.",
    "shared": "How many states stand for more than one suffix, at k* or else at the greatest depth.",
    "shifted": "A control: 'by class' for the suffix that ends one symbol earlier.",
    "mean field": "What 'by class' would be if damage shrank by the spread at every step.",
}


def publish(result: CrystalResult, folder: Path, quiet: bool) -> None:
    _plot(result, folder / "fig3.png")
    settings = result["settings"]
    report.publish(
        folder,
        [_table(result)],
        {"fig3.png": "Fig. 3. How far the last symbols determine the state."},
        verdict=_verdict(result),
        terms=TERMS,
        about={"command": "troupe-crystal", "corpus": result["corpus"], "settings": asdict(settings)},
        quiet=quiet,
    )


def _verdict(result: CrystalResult) -> list[str]:
    settings = result["settings"]
    compared = f"Compared {result['samples']:,} states of {settings.actors:,} actors as they heard {result['corpus']}."
    most = max(result["cells"], key=lambda cell: cell["depths"][-1]["by_class"])
    share = most["depths"][-1]["by_class"]
    if math.isnan(share):
        return [compared, f"No suffix of {settings.depth} symbols came twice: raise --samples, or lower --depth."]
    return [
        compared,
        f"The most ordered troupe has β {most['beta']:g}: {share:.1%} of the repeated suffixes of {settings.depth} "
        "symbols fix its whole state.",
    ]


def _table(result: CrystalResult) -> Table:
    rows = []
    for cell in result["cells"]:
        deepest = cell["depths"][-1]
        counts = cell["distinct_states"], cell["k_star"], cell["shared_states"]
        shares = deepest["by_class"], deepest["by_sample"], deepest["shifted"], deepest["mean_field"]
        percentages = [None if math.isnan(share) else f"{share:.1%}" for share in shares]
        rows.append((f"{cell['beta']:g}", cell["derrida"], *counts, *percentages))
    header = ["β", "spread", "distinct", "k*", "shared", "by class", "by sample", "shifted", "mean field"]
    return Table(
        f"{result['samples']:,} states, and their determinism at depth {result['settings'].depth}", header, rows
    )


def _plot(result: CrystalResult, path: Path) -> None:
    with plots.figure(path, size=(9, 4.6)) as axes:
        for cell in result["cells"]:
            depths = [row["depth"] for row in cell["depths"]]
            label = f"spread {cell['derrida']:.2f}: {cell['distinct_states']:,} states"
            (line,) = axes.plot(depths, [row["by_class"] for row in cell["depths"]], marker="o", ms=4, label=label)
            axes.plot(depths, [row["mean_field"] for row in cell["depths"]], color=line.get_color(), linestyle=":")
        axes.set(xlabel="suffix depth", ylabel="determinism (dotted: mean field)")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
