"""Keeping a finished run whole while it is extended, as a run folder of its own inside the first."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

RESULT = "result.json"
DESCRIPTIONS = (RESULT, "report.html")
"""The files that describe a run's final weights, and would be untrue of any later ones."""
PREFIX = "finished-"


def set_aside(run: Path, steps: int, logs: Collection[str]) -> Path:
    """Copy a run to finished-STEPS inside it, and remove from the run itself what says that it is finished."""
    copy = run / f"{PREFIX}{steps}"
    partial = run / f".{copy.name}.{os.getpid()}.partial"
    partial.mkdir()
    for file in run.iterdir():
        if file.is_file() and not file.name.startswith("."):
            _copy(file, partial / file.name, grows=file.name in logs)
    shutil.rmtree(copy, ignore_errors=True)  # left by a process that was killed just here
    partial.rename(copy)
    for name in DESCRIPTIONS:
        (run / name).unlink(missing_ok=True)
    return copy


def _copy(source: Path, target: Path, grows: bool) -> None:
    """Only logs are written in place. Any other file is replaced whole, so a hard link keeps it at no cost."""
    if not grows:
        try:
            return target.hardlink_to(source)
        except OSError:  # the file system has none
            pass
    shutil.copyfile(source, target)


def put_back(copy: Path) -> None:
    """Undo `set_aside`. The result goes back last, so that it never stands beside other weights than its own."""
    for file in sorted(copy.iterdir(), key=lambda file: file.name == RESULT):
        file.replace(copy.parent / file.name)
    shutil.rmtree(copy)  # renaming one link of a file onto another leaves both


def latest(run: Path) -> Path | None:
    """Return the folder that holds a run as it last finished, if it has been extended since."""
    copies = [path for path in run.glob(f"{PREFIX}*") if path.name.removeprefix(PREFIX).isdigit()]
    return max(copies, key=lambda path: int(path.name.removeprefix(PREFIX)), default=None)
