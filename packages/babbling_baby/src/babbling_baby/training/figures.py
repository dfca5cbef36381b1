"""The plots of a run's trace, and of several traces together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shared.reports import plots
from shared.reports.display import printable
from shared.runs.folder import read_log

Rows = list[dict[str, Any]]

WORDS_NAMED = 24
SHORT_LABELS = {"percent_listed": "listed", "words_so_far": "words so far"}


def short_label(key: str) -> str:
    """`percent_dict` as the write-up names it: %dict."""
    return SHORT_LABELS.get(key) or key.replace("percent_", "%").replace("_", " ")


def rows_of(log: Path, member: int) -> Rows:
    return [row for row in read_log(log) if row["member"] == member]


def shares(row: dict[str, Any]) -> list[str]:
    """The keys of a row's scores that lie between 0 and 1."""
    return [key for key in row if key.startswith("percent_")]


def headline_shares(rows: Rows) -> list[str]:
    """The one or two shares by which to compare runs, given a row of each. There may be none that all have."""
    common = [key for key in shares(rows[0]) if all(key in row for row in rows)]
    return ["percent_letters", "percent_dict"] if "percent_dict" in common else common[:2]


def _series(rows: Rows, key: str, seconds_in_a_unit: float = 1) -> tuple[list[float], list[float]]:
    return [row["elapsed_s"] / seconds_in_a_unit for row in rows], [row[key] for row in rows]


def words_or_loss(rows: Rows) -> tuple[str, str]:
    """The key and title of a panel: the pupil's vocabulary or, where it has none, its loss."""
    if any(row["words_so_far"] for row in rows):
        return "words_so_far", "Distinct real words so far"
    return "loss", "Imitation loss, in nats a byte"


def plot_trace(path: Path, trace: Rows, promotions: Rows, levels: int) -> None:
    """One pupil's scores and vocabulary over its run and, where there are levels, its way through them."""
    with plots.figure(path, *((2, 2, (11, 7)) if levels > 1 else (1, 2, (11, 3.8)))) as grid:
        scores, *of_levels, variety = grid.flat
        for key in shares(trace[0]):
            scores.plot(*_series(trace, key), label=short_label(key))
        scores.set(title="Fresh emissions", ylim=(0, 1.02), xlabel=None if of_levels else "seconds")
        if scores.lines:
            scores.legend(ncols=2, loc="lower right")

        key, title = words_or_loss(trace)
        variety.plot(*_series(trace, key))
        variety.set(title=title, xlabel="seconds")

        if of_levels:
            focus, success = of_levels
            focus.step(*_series(promotions + trace[-1:], "level"), where="post")
            focus.set(title="Focus level", yticks=range(levels))
            for level in sorted({row["level"] for row in trace}):
                at_level = [row for row in trace if row["level"] == level]
                success.plot(*_series(at_level, "success"), marker=".", label=f"level {level}")
            success.set(title="Success at the focus level", xlabel="seconds", ylim=(0, 1))
            success.legend(ncols=3)


def plot_diary(path: Path, diary: Rows) -> None:
    """How many words the pupil had said by each turn, with words named at even steps up the curve."""
    turns = np.array([row["turns"] for row in diary])
    with plots.figure(path, size=(11, 6)) as axes:
        axes.step(turns, np.arange(1, len(diary) + 1), where="post")
        for place in np.unique(np.linspace(0, len(diary) - 1, WORDS_NAMED).astype(int)):
            point = (turns[place], place + 1)
            axes.plot(*point, ".", color=plots.COLOURS[1])
            name = printable(diary[place]["word"])[:30]
            axes.annotate(name, point, (6, -3), textcoords="offset points", va="top", fontsize=9)
        axes.set(title="The diary: first words", xlabel="turns", ylabel="different words said so far")
        axes.margins(x=0.08)
        axes.xaxis.set_major_formatter("{x:,.0f}")


def plot_together(path: Path, traces: Sequence[tuple[str, Rows]]) -> None:
    """Several named traces in the same four panels."""
    keys = [*headline_shares([rows[-1] for _, rows in traces]), "loss", "success"][:2]
    titles = {key: short_label(key) for key in keys}
    titles |= [words_or_loss([rows[-1] for _, rows in traces]), ("level", "Focus level")]
    if len(titles) < 4:  # the loss has a panel already
        titles["turns"] = "Turns"
    with plots.figure(path, 2, 2, (11, 7)) as grid:
        for axes, (key, title) in zip(grid.flat, titles.items(), strict=True):
            for _, rows in traces:
                axes.plot(*_series(rows, key, 60), drawstyle="steps-post" if key == "level" else "default")
            axes.set(title=title, xlabel="minutes")
        first = grid[0, 0]
        first.figure.legend(first.lines, [name for name, _ in traces], loc="outside upper center", ncols=4)
