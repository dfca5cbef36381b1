"""Run folders: settings, a log, checkpoints and a result, in formats that hold no code."""

import itertools
import json
import os
import platform
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from shared.errors import UserError, flag, require
from shared.runs.config import FORMAT_VERSION, read_config, stored_settings
from shared.runs.files import remove_partial, to_json, write_json
from shared.runs.snapshot import Snapshot, damaged

CHECKPOINT = "checkpoint.safetensors"


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in ("oddlm", "oddlm-shared", "numpy", "torch", "numba", "mlx"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


class Run:
    """A run folder that this process has locked for writing. `Run.start` makes one."""

    def __init__(self, folder: Path, command: str, logs: list[str]) -> None:
        self.folder, self.command, self.logs = folder, command, logs
        self.checkpoint: Snapshot | None = None
        self._lock = FileLock(folder / ".lock")
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise UserError(f"{folder} is in use by another process") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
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
        config = {"format_version": FORMAT_VERSION, "command": command, "settings": asdict(settings)}
        config |= {**facts, "versions": _versions()}
        if resume:
            _check_same(Path(out or "").expanduser(), command, settings, facts, set(may_change))
        place = nullcontext(Path(out or "").expanduser()) if resume else fresh_folder(command, out)
        with place as folder, cls(folder, command, list(logs)) as run:
            if not resume:
                _check_empty(folder)  # another process may have come and gone before the lock
            elif (folder / CHECKPOINT).exists():
                run.checkpoint = Snapshot.load(folder / CHECKPOINT)
            remove_partial(folder)
            write_json(folder / "config.json", config)
            for name in run.logs:
                with (folder / name).open("ab") as log:
                    log.truncate(min(log.tell(), run.checkpoint.state["logs"][name] if run.checkpoint else 0))
            yield run

    def log(self, row: Mapping[str, Any], name: str | None = None) -> None:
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

    def finish(self, result: Mapping[str, Any]) -> None:
        write_json(self.folder / "result.json", result)


def read_log(path: Path) -> list[dict[str, Any]]:
    """The whole lines of a JSON-lines log; a killed run may have left half of one at the end."""
    with damaged(path):
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


@contextmanager
def fresh_folder(command: str, out: Path | str | None) -> Iterator[Path]:
    """An empty folder for a command's output: `out`, or a new one under runs/. It goes again if unused."""
    folder = Path(out).expanduser() if out else _new_folder(command)
    _check_empty(folder)
    ours = not out or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    finally:
        if ours and not any(folder.iterdir()):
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


def _check_same(folder: Path, command: str, settings: Any, facts: Mapping[str, Any], free: set[str]) -> None:
    stored = asdict(stored_settings(folder / "config.json", command, type(settings)))
    for name, value in asdict(settings).items():
        same = name in free or to_json(value) == to_json(stored[name]) or value == stored[name]
        require(same, f"{flag(name)} cannot change on --resume: the run has {stored[name]}")
    same_corpus = read_config(folder / "config.json", command).get("corpus_hash") == facts.get("corpus_hash")
    require(same_corpus, f"{facts.get('corpus')} has changed since {folder} was started")
