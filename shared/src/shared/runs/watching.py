"""Showing a run to those who watch it train: its log as curves, in its report and in TensorBoard."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from shared.reports import report
from shared.runs.finished import RESULT

Row = Mapping[str, Any]
Point = tuple[int, float]
CLOCKS = ("step", "turns")
"""A row's place along a curve is the first of these that it has, or else its number in the log."""
LABELS = ("member", "seed", "elapsed_s", *CLOCKS)
"""These say which row it is, and are not measures."""


class Watch:
    """Follows a run's log. It sees only the rows that a checkpoint has made final, and starts afresh whenever the
    run is taken up, so no step stands twice in TensorBoard however the run was stopped."""

    def __init__(self, folder: Path, command: str, log: str, tensorboard: bool) -> None:
        self.folder = folder
        self.command = command
        self.log = log
        self.tensorboard = tensorboard
        self._curves: dict[str, list[Point]] = defaultdict(list)
        self._bytes_read = 0
        self._rows_read = 0
        self._writer: Any = None

    def refresh(self) -> None:
        """Take in the new rows. The run calls this after each checkpoint."""
        with (self.folder / self.log).open("rb") as log:
            log.seek(self._bytes_read)
            rows = [json.loads(line) for line in log]
            self._bytes_read = log.tell()
        new = _curves(rows, self._rows_read)
        self._rows_read += len(rows)
        for name, points in new.items():
            self._curves[name] += points
        if self.tensorboard:
            self._write_events(new)
        if not (self.folder / RESULT).exists():
            report.publish_progress(self.folder, self.command, self._curves)

    def _write_events(self, new: Mapping[str, Sequence[Point]]) -> None:
        if self._writer is None:
            from tensorboardX import SummaryWriter

            shutil.rmtree(self.folder / "tensorboard", ignore_errors=True)
            self._writer = SummaryWriter(str(self.folder / "tensorboard"), flush_secs=5)
        for name, points in new.items():
            for place, value in points:
                self._writer.add_scalar(name.replace(" ", "_"), value, place)

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def _curves(rows: Sequence[Row], first: int) -> dict[str, list[Point]]:
    """Return a curve for each number that some rows of a log hold. `first` rows come before these."""
    found = defaultdict(list)
    for number, row in enumerate(rows, first):
        place = next((row[clock] for clock in CLOCKS if clock in row), number)
        member = f"/member {row['member']}" if row.get("member") else ""
        for name, value in _numbers(row):
            found[name + member].append((place, value))
    return dict(found)


def _numbers(row: Row, prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}/")
        elif isinstance(value, int | float) and name not in LABELS:
            yield prefix + name, value
