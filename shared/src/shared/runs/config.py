"""A run's config.json."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from shared.errors import require
from shared.runs.snapshot import damaged

FORMAT_VERSION = 1
S = TypeVar("S")


def read_config(path: Path, command: str) -> dict[str, Any]:
    require(path.is_file(), f"{path.parent} is not a run folder: it has no {path.name}")
    with damaged(path):
        config = json.loads(path.read_text("utf-8-sig"))
        version, made_by = config["format_version"], config["command"]
        require(version <= FORMAT_VERSION, f"{path} has the newer format {version}: upgrade oddlm to open it")
        require(made_by == command, f"{path.parent} is a run of {made_by}, not of {command}")
    return config


def stored_settings(path: Path, command: str, kind: type[S]) -> S:
    with damaged(path):
        return msgspec.convert(read_config(path, command)["settings"], kind)


def shaped_as(run: Path, command: str, settings: S, names: Iterable[str]) -> S:
    """`settings`, with the named ones taken from a stored run."""
    stored = stored_settings(run / "config.json", command, type(settings))
    return replace(cast(Any, settings), **{name: getattr(stored, name) for name in names})
