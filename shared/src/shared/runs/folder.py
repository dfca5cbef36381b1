"""Run folders: settings, a log, checkpoints and a result, in formats that hold no code."""

import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from shared.errors import UserError, require
from shared.reports import display
from shared.reports.report import REPORT
from shared.runs import finished
from shared.runs.config import (
    CONFIG,
    earlier_settings,
    new_config,
    reader_of,
    relocate,
    require_budget_left,
    require_same,
)
from shared.runs.files import OUTPUT_MARK, remove_partial, to_json, write_json
from shared.runs.finished import RESULT
from shared.runs.snapshot import Snapshot, damaged
from shared.runs.watching import Watch

CHECKPOINT = "checkpoint.safetensors"


class Run:
    """A run folder that this process has locked for writing. `Run.start` makes one."""

    def __init__(self, folder: Path, command: str, logs: list[str], config: dict[str, Any]) -> None:
        self.folder = folder
        self.command = command
        self.logs = logs
        self.checkpoint: Snapshot | None = None
        self._config = config
        self._just_set_aside: Path | None = None  # until the extension has saved anything of its own
        self._watch = Watch(folder, command, logs[0], config["settings"].get("tensorboard", False))
        self._lock = FileLock(folder / ".lock")
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise UserError(f"{folder} is in use by another process") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if isinstance(error, UserError) and self._just_set_aside:
                finished.put_back(self._just_set_aside)
                raise UserError(f"{error}. {self.folder} is as it was") from None
            if isinstance(error, UserError) and self.finished and not (self.folder / RESULT).exists():
                raise UserError(f"{error}. The run as it last finished is in {self.finished}") from None
        finally:
            self._watch.close()
            self._lock.release()

    @classmethod
    @contextmanager
    def start(
        cls,
        command: str,
        settings: Any,
        facts: Mapping[str, Any],
        out: Path | str | None,
        *,
        resume: bool = False,
        may_change: Iterable[str] = (),
        logs: Iterable[str] = ("log.jsonl",),
    ) -> Iterator[Self]:
        """Make a new run in `out`, or take up the one there from its checkpoint.

        `facts` go into config.json beside the settings; `corpus_hash` among them must not change.
        On resuming, only the settings in `may_change` can differ from the stored ones.
        """
        config = new_config(command, settings, facts)
        given = Path(out or "").expanduser()
        if resume:
            require_same(given, command, settings, facts, {*may_change, "tensorboard"})
            config["reader"] = reader_of(given)
        place = nullcontext(given) if resume else fresh_folder(command, out)
        with place as folder, cls(folder, command, list(logs), config) as run:
            if not resume:
                _check_empty(folder)  # another process may have come and gone before the lock
            elif (folder / CHECKPOINT).exists():
                run.checkpoint = Snapshot.load(folder / CHECKPOINT)
                with damaged(folder / CHECKPOINT):
                    require_budget_left(folder, settings, *run.checkpoint.state["loop"][:2])
            if resume:
                config["earlier"] = earlier_settings(folder, settings, run._steps_saved)
            remove_partial(folder)
            if (folder / RESULT).exists():
                relocate(folder, settings)  # its other settings stand until there is new work
            else:
                write_json(folder / CONFIG, config)
            run._cut_logs_back()
            yield run

    def _cut_logs_back(self) -> None:
        """Drop the rows that were logged after the checkpoint, since their steps are taken again."""
        lengths = self.checkpoint.state["logs"] if self.checkpoint else {}
        for name in self.logs:
            with (self.folder / name).open("ab") as log:
                log.truncate(min(log.tell(), lengths.get(name, 0)))

    @property
    def _steps_saved(self) -> int:
        return self.checkpoint.state["loop"][0] if self.checkpoint else 0

    @property
    def finished(self) -> Path | None:
        """The folder that holds this run as it last finished, if it has been extended since."""
        return finished.latest(self.folder)

    def begin_work(self) -> None:
        """Set a finished run aside before extending it. The loop calls this before its first step."""
        if (self.folder / RESULT).exists():
            self._just_set_aside = finished.set_aside(self.folder, self._steps_saved, self.logs)
            display.note(f"The run as it finished stays in {self._just_set_aside}")
            write_json(self.folder / CONFIG, self._config)

    def log(self, row: Mapping[str, Any], name: str | None = None) -> None:
        """Add a row to the named log, or to the first."""
        with (self.folder / (name or self.logs[0])).open("ab") as file:
            file.write(to_json(row) + b"\n")

    def rows(self, name: str | None = None) -> list[dict[str, Any]]:
        return read_log(self.folder / (name or self.logs[0]))

    def save(self, snapshot: Snapshot) -> None:
        """Store a checkpoint with the logs' lengths, to which a resumed run cuts them back."""
        lengths = {}
        for name in self.logs:
            with (self.folder / name).open("ab") as log:
                os.fsync(log.fileno())
                lengths[name] = log.tell()
        Snapshot(snapshot.arrays, {**snapshot.state, "logs": lengths}).save(self.folder / CHECKPOINT)
        self._just_set_aside = None
        self._watch.refresh()

    def finish(self, result: Mapping[str, Any]) -> None:
        """Store the result. Any report so far is of the run before it finished, and goes."""
        (self.folder / REPORT).unlink(missing_ok=True)
        write_json(self.folder / RESULT, result)


def read_log(path: Path) -> list[dict[str, Any]]:
    """Return the whole lines of a JSON-lines log; a killed run may have left half of one at the end."""
    with damaged(path):
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


@contextmanager
def fresh_folder(command: str, out: Path | str | None) -> Iterator[Path]:
    """Yield an empty folder for a command's output: `out`, or a new one under runs/. It goes again if unused."""
    folder = Path(out).expanduser() if out else _new_folder(command)
    _check_empty(folder)
    ours = not out or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARK).touch()
    try:
        yield folder
    finally:
        if [entry.name for entry in folder.iterdir()] == [OUTPUT_MARK]:
            (folder / OUTPUT_MARK).unlink()
            if ours:
                folder.rmdir()


def _new_folder(command: str) -> Path:
    stem = f"{command}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def _check_empty(folder: Path) -> None:
    require(not folder.is_file(), f"{folder} is a file, not a folder")
    used = folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir())
    require(not used, f"{folder} is not empty: choose another --out, or continue a run with --resume")
