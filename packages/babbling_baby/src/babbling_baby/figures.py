"""The tables and plots of a run, and the journey across runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from babbling_baby.ranking import standing
from babbling_baby.settings import COMMAND, LEVELS
from shared.errors import require
from shared.reports import plots, report
from shared.reports.display import Table
from shared.runs.config import read_config
from shared.runs.folder import read_log

MEASURES = {
    "percent_printable": "%printable",
    "percent_letters": "%letters",
    "percent_shape": "%shape",
    "percent_dict": "%dict",
}
WRITE_UP = {"percent_letters": 0.78, "percent_shape": 0.60, "percent_dict": 0.21, "words_so_far": 402}
WRITE_UP_LEVELS = ["", "1.7 s", "26.5 s", "3 min 5 s", "2 h 24 min", "5 h 18 min"]
SCORES = MEASURES | {
    "percent_listed": "whole emissions in the list",
    "distinct_words": "distinct words among them",
    "mean_word_length": "their mean length",
}


def _of(path: Path, member: int) -> list[dict[str, Any]]:
    return [row for row in read_log(path) if row["member"] == member]


def _series(rows: list[dict[str, Any]], key: str, unit: float = 1) -> tuple[list[float], list[float]]:
    return [row["elapsed_s"] / unit for row in rows], [row[key] for row in rows]


def _plot_trace(path: Path, trace: list[dict[str, Any]], levels: list[dict[str, Any]]) -> None:
    with plots.figure(path, 2, 2, (11, 7)) as ((measures, focus), (success, variety)):
        for key, label in (MEASURES | {"percent_listed": "listed"}).items():
            measures.plot(*_series(trace, key), label=label)
        measures.set(title="Fresh emissions", ylim=(0, 1.02))
        measures.legend(ncols=3, loc="lower right")
        focus.step(*_series(levels + trace[-1:], "level"), where="post")
        focus.set(title="Focus level", yticks=range(LEVELS))
        for level in sorted({row["level"] for row in trace}):
            success.plot(
                *_series([row for row in trace if row["level"] == level], "success"), marker=".", label=f"level {level}"
            )
        success.set(title="Success at the focus level", xlabel="seconds", ylim=(0, 1))
        success.legend(ncols=3)
        variety.plot(*_series(trace, "words_so_far"))
        variety.set(title="Distinct real words so far", xlabel="seconds")


def publish(result: dict[str, Any]) -> None:
    folder, members = Path(result["run"]), result["members"]
    trace, levels = (_of(folder / name, result["member"]) for name in ("trace.jsonl", "levels.jsonl"))
    _plot_trace(folder / "trace.png", trace, levels)
    captions = {"trace.png": "The pupil over its run."}
    scores = [
        (label, result[key], WRITE_UP.get(key))
        for key, label in (SCORES | {"words_so_far": "distinct words in the whole run"}).items()
    ]
    if result["held_out"]:
        scores.append((f"found of the {result['held_out']:,} held out", result["held_out_found"], None))
    reached = [
        (row["level"], f"{row['elapsed_s']:.1f} s", row["turns"], WRITE_UP_LEVELS[row["level"]]) for row in levels[1:]
    ]
    title = f"10,000 fresh emissions after {result['turns']:,} turns, at {result['turns_per_second']:,.0f} a second"
    tables = [Table("Levels", ["level", "reached at", "turns", "the write-up"], reached)] if reached else []
    tables.append(Table(title, ["", "this pupil", "the write-up, 8 hours"], scores))
    if len(members) > 1:
        ranked = sorted(members, key=standing, reverse=True)
        rows = [
            (
                m["member"],
                f"{m['learning_rate']:g}",
                m["level"],
                m["percent_dict"],
                m["percent_listed"],
                m["distinct_words"],
            )
            for m in ranked
        ]
        tables.append(Table("Leaderboard", ["member", "learning rate", "level", "%dict", "listed", "distinct"], rows))
        compare(
            [(f"member {m['member']}", _of(folder / "trace.jsonl", m["member"])) for m in ranked[:8]],
            folder / "population.png",
        )
        captions["population.png"] = "The leading members."
    report.publish(
        folder,
        tables,
        captions,
        {"The pupil says": "\n".join(" ".join(result["sample"][i : i + 8]) for i in (0, 8, 16))},
    )


def compare(traces: Sequence[tuple[str, list[dict[str, Any]]]], path: Path) -> None:
    panels = {
        "percent_letters": "%letters",
        "percent_dict": "%dict",
        "words_so_far": "Distinct real words so far",
        "level": "Focus level",
    }
    with plots.figure(path, 2, 2, (11, 7)) as grid:
        for axes, (key, title) in zip(grid.flat, panels.items(), strict=True):
            lines = [
                axes.plot(*_series(rows, key, 60), drawstyle="steps-post" if key == "level" else "default")[0]
                for _, rows in traces
            ]
            axes.set(title=title, xlabel="minutes")
        grid[0, 0].figure.legend(lines, [name for name, _ in traces], loc="outside upper center", ncols=4)


def journey(runs: Sequence[Path], path: Path) -> Table:
    """Plot runs together, each by the member that has found the most words, and tabulate where they ended."""
    traces = []
    for run in runs:
        read_config(run / "config.json", COMMAND)
        rows = read_log(run / "trace.jsonl")
        require(rows, f"{run} has no trace yet")
        traces.append(
            (run.resolve().name, _of(run / "trace.jsonl", max(rows, key=lambda row: row["words_so_far"])["member"]))
        )
    compare(traces, path)
    keys = ["turns", "level", "percent_letters", "percent_dict", "words_so_far"]
    ends = [(name, *(rows[-1][key] for key in keys)) for name, rows in traces]
    return Table("The last row of each trace", ["run", "turns", "level", "%letters", "%dict", "words so far"], ends)
