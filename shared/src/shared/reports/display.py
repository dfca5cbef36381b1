"""The terminal. Results go to standard output, and progress and remarks to standard error."""

import os
import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
SECONDS_BETWEEN_LINES = 10


def printable(text: str) -> str:
    """Escape whatever is not a visible character, a space or a newline."""
    return re.sub(r"[^\n -~]", lambda c: c[0] if c[0].isprintable() else ascii(c[0])[1:-1], text)


def say(text: str = "") -> None:
    out.print(printable(text), soft_wrap=True)


def note(text: str) -> None:
    err.print(printable(text), soft_wrap=True)


def command(*words: object) -> str:
    """A command line as the user would type it."""
    return ("uv run " if "UV_RUN_RECURSION_DEPTH" in os.environ else "") + shlex.join(map(str, words))


@dataclass(frozen=True)
class Table:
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
