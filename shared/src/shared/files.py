"""Writing files so that a crash or a full disk leaves the old version whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import platformdirs


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once all of it is on disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def to_json(value: Any) -> bytes:
    """Encode dataclasses and NumPy values as well as plain ones. NaN becomes null."""
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as file:
        file.write(msgspec.json.format(to_json(value)) + b"\n")


def cache_folder(name: str) -> Path:
    """A folder in the user's cache, or under $ODDLM_CACHE."""
    folder = Path(os.environ.get("ODDLM_CACHE") or platformdirs.user_cache_dir("oddlm")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
