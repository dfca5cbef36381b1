"""Writing files so that a crash or a full disk leaves the old version whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import platformdirs

from shared.reports import display

OUTPUT_MARK = ".oddlm"
"""An empty file in every folder that a command writes, so that its output is never read as a corpus."""


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a name to write to. The file takes the place of `path` only once all of it is on disk."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    scratch.mkdir(exist_ok=True)  # a folder, so that a library's own temporary files go with it
    try:
        yield scratch / path.name
        (scratch / path.name).chmod(scratch.stat().st_mode & 0o666)  # as the umask allows
        with (scratch / path.name).open("r+b") as file:
            os.fsync(file.fileno())
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield an open file, as `atomic_path` yields a name."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        yield file


def remove_partial(folder: Path, name: str = "*") -> None:
    """Clear away what a killed process was writing. The caller holds the lock."""
    for scratch in folder.glob(f".{name}.*.partial"):
        shutil.rmtree(scratch)


def to_json(value: Any) -> bytes:
    """Encode dataclasses and NumPy values as well as plain ones. NaN becomes null."""
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as file:
        file.write(msgspec.json.format(to_json(value)) + b"\n")


def cache_folder(name: str) -> Path:
    """Return a folder under $ODDLM_CACHE or in the user's cache. If the home is read-only, it is a temporary one."""
    chosen = os.environ.get("ODDLM_CACHE")
    folder = Path(chosen or platformdirs.user_cache_dir("oddlm")) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        if chosen:
            raise
        folder = Path(_temporary_cache().name, name)
        folder.mkdir(exist_ok=True)
    return folder


@cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    display.note("Your cache folder cannot be written, so nothing is kept between runs. $ODDLM_CACHE names another.")
    return tempfile.TemporaryDirectory(prefix="oddlm-", ignore_cleanup_errors=True)
