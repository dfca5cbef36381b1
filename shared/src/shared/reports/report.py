"""A run's result for people: tables, samples and a verdict on the terminal, and all of it in one report.html."""

import base64
import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from shared.reports import display
from shared.runs.files import atomic

REPORT = "report.html"
MOST_CURVES = 12
MOST_POINTS = 200


def publish(
    folder: Path,
    tables: Sequence[display.Table],
    figures: Mapping[str, str],
    samples: Mapping[str, str] | None = None,
    *,
    verdict: Sequence[str] = (),
    terms: Mapping[str, str] | None = None,
    about: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> None:
    """Write the report of a finished job into its folder and, unless `quiet`, show it on the terminal.

    `figures` maps the names of pictures in the folder to captions, and `samples` maps titles to text.
    `verdict` says in plain sentences what was run, how it compares with its baseline and what to try next.
    `terms` gives the meaning of each measure. `about` stands in for the config.json that only training runs have:
    its keys are command, corpus and settings.
    """
    samples = {title: display.printable(text) for title, text in (samples or {}).items()}
    pictures = [(base64.b64encode((folder / name).read_bytes()).decode(), text) for name, text in figures.items()]
    _write(folder, about, verdict=verdict, tables=tables, pictures=pictures, samples=samples, terms=terms or {})
    if quiet:
        return
    for title, text in samples.items():
        display.say(f"\n{title}\n\n{text}")
    for table in tables:
        table.show()
    if verdict:
        display.say("\n" + "\n".join(verdict))
    display.say(f"\nSaved in {folder}; {REPORT} there has the figures.")


def publish_progress(folder: Path, command: str, curves: Mapping[str, Sequence[tuple[int, float]]]) -> None:
    """Write the report of a run that has not finished. Its curves are plain SVG, which costs training no time."""
    verdict = [
        "This run has not finished: it is still training, or it was stopped. This page is as of its last checkpoint.",
        f"If it was stopped, go on with: {display.command(command, '--resume', folder)}",
    ]
    moving = {name: points for name, points in curves.items() if len({value for _, value in points}) > 1}
    sketches = {name: _sketch(points) for name, points in list(moving.items())[:MOST_CURVES]}
    _write(folder, None, verdict=verdict, sketches=sketches, unfinished=True)


def _sketch(points: Sequence[tuple[int, float]]) -> dict[str, Any]:
    """Scale a curve to a box of 100 by 100, with y downwards as SVG has it."""
    values = [value for _, value in points]
    low, high = min(values), max(values)
    first, last = points[0][0], points[-1][0]
    shown = [*points[:: len(points) // MOST_POINTS + 1], points[-1]]
    scaled = [(100 * (x - first) / (last - first or 1), 100 * (high - y) / (high - low)) for x, y in shown]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in scaled)
    return {"line": line, "low": low, "high": high, "now": values[-1]}


def _write(folder: Path, about: Mapping[str, Any] | None, **parts: Any) -> None:
    config = about or json.loads((folder / "config.json").read_text("utf-8"))
    with atomic(folder / REPORT) as file:
        file.write(_template().render(config=config, **parts).encode(errors="replace"))


@cache
def _template() -> Any:
    import jinja2

    return jinja2.Template((Path(__file__).parent / REPORT).read_text("utf-8"), autoescape=True, trim_blocks=True)
