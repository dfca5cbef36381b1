"""The terminal. Results go to standard output, and progress and remarks to standard error."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
SECONDS_BETWEEN_LINES = 10
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control characters, the marks that override the direction of the text after them, and halves of characters."""


def printable(text: str) -> str:
    """Escape whatever would drive a terminal. Tabs, newlines, joiners and every script stay as they are."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", end: str = "\n") -> None:
    """Write a result to standard output."""
    print(printable(text), end=end, flush=True)


def note(text: str) -> None:
    """Write a remark to standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def command(*words: object) -> str:
    """Return a command line as the user would type it."""
    quoted = subprocess.list2cmdline if sys.platform == "win32" else shlex.join  # cmd.exe keeps single quotes
    return ("uv run " if "UV_RUN_RECURSION_DEPTH" in os.environ else "") + quoted([str(word) for word in words])


@dataclass(frozen=True)
class Table:
    """A table for the terminal and the report alike."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def cells(self) -> list[list[str]]:
        def cell(value: object) -> str:
            if isinstance(value, float):
                return f"{value:.3f}"
            return f"{value:,}" if isinstance(value, int) else printable("" if value is None else str(value))

        return [[cell(value) for value in row] for row in self.rows]

    def show(self) -> None:
        from rich import box, table

        shown = table.Table(*self.header, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for column in shown.columns[1:]:
            column.justify = "right"
        for row in self.cells():
            shown.add_row(*row)
        say(f"\n{self.title}\n")
        Console(markup=False, highlight=False, emoji=False, width=1000).print(shown)  # never squeezed


class Progress:
    """A bar on a terminal; a line every ten seconds where standard error is a file or a pipe."""

    def __init__(self, title: str) -> None:
        from rich import progress

        self.title, self.last_line = title, time.monotonic()
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(20),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=err,
            transient=True,
            refresh_per_second=2,
            disable=not err.is_terminal,
        )
        self.task = self.bar.add_task(title, total=1, status="")

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if err.is_terminal:
            self.bar.stop()

    def update(self, done: float, status: str = "") -> None:
        self.bar.update(self.task, completed=done, status=printable(status))
        if not err.is_terminal and time.monotonic() - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            note(f"{self.title} {min(done, 1):4.0%}  {status}")
