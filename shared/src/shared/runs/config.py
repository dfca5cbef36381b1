"""A run's config.json: writing it, reading it in any released format, and what may change on resuming."""

import json
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from shared.errors import flag, require
from shared.runs.files import to_json, write_json
from shared.runs.snapshot import damaged

CONFIG = "config.json"
FORMAT_VERSION = 2
READER = 2
"""How new runs read and split their text. A run keeps its reader for life, whatever format it is saved in."""
PLACES = ("data", "val_data", "test_data", "words")
"""The settings that say only where a run's text lies."""
S = TypeVar("S")


def version() -> str:
    """Return oddlm's version, whether it was installed as one wheel or as its parts."""
    found = _versions(("oddlm", "oddlm-shared"))
    return next(iter(found.values()), "unknown")


def _versions(packages: Iterable[str]) -> dict[str, str]:
    versions = {}
    for name in packages:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def new_config(command: str, settings: Any, facts: Mapping[str, Any]) -> dict[str, Any]:
    libraries = _versions(("oddlm", "oddlm-shared", "numpy", "torch", "numba", "mlx"))
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "settings": asdict(settings),
        **facts,
        "reader": READER,
        "versions": {"python": platform.python_version(), **libraries},
    }


def read_config(path: Path, command: str | None = None) -> dict[str, Any]:
    """Read a config.json as it was stored, refusing a newer format or a run of another command."""
    require(path.is_file(), f"{path.parent} is not a run folder: it has no {path.name}")
    with damaged(path):
        config = json.loads(path.read_text("utf-8-sig"))
        require("format_version" in config, f"{path.parent} is not a run folder: its {path.name} is not oddlm's")
        stored_in, made_by = config["format_version"], config["command"]
        require(stored_in <= FORMAT_VERSION, f"{path} has the newer format {stored_in}: upgrade oddlm to open it")
        require(command in (None, made_by), f"{path.parent} is a run of {made_by}, not of {command}")
    return config


def reader_of(run: Path) -> int:
    return int(read_config(run / CONFIG).get("reader", 1))


def migrated(stored: dict[str, Any], format_version: int, kind: type[S]) -> S:
    """Build settings from stored ones.

    A class of settings that has changed since format 1 has a static method `from_format_1`, which turns the stored
    dictionary into today's. It gives each new setting the value that keeps an old run as it was.
    """
    if format_version == 1 and hasattr(kind, "from_format_1"):
        stored = cast(Any, kind).from_format_1(dict(stored))
    return msgspec.convert(stored, kind)


def stored_settings(path: Path, command: str, kind: type[S]) -> S:
    """Return the settings in a config.json."""
    config = read_config(path, command)
    with damaged(path):
        return migrated(config["settings"], config["format_version"], kind)


def shaped_as(run: Path, command: str, settings: S, names: Iterable[str]) -> S:
    """Return `settings`, with the named ones taken from a stored run."""
    stored = stored_settings(run / CONFIG, command, type(settings))
    return replace(cast(Any, settings), **{name: getattr(stored, name) for name in names})


def earlier_settings(run: Path, settings: Any, steps_done: int) -> list[dict[str, Any]]:
    """Return what a run's settings were before each time that resuming changed them, this time included."""
    config = read_config(run / CONFIG)
    now = json.loads(to_json(settings))
    changed = {
        name: old for name, old in config["settings"].items() if now.get(name, old) != old and name not in PLACES
    }
    return config.get("earlier", []) + [{"steps": steps_done, "settings": changed}] * bool(changed)


def relocate(run: Path, settings: Any) -> None:
    """Store where a run's text now lies, and change nothing else."""
    config = read_config(run / CONFIG)
    places = {name: getattr(settings, name) for name in PLACES if name in config["settings"]}
    if places.items() - {(name, config["settings"][name]) for name in places}:
        config["settings"] |= places
        write_json(run / CONFIG, config)


def require_same(run: Path, command: str, settings: Any, facts: Mapping[str, Any], may_change: set[str]) -> None:
    """Refuse to resume a run on other text, or with other settings than those that may change."""
    stored = asdict(stored_settings(run / CONFIG, command, type(settings)))
    for name, value in asdict(settings).items():
        same = to_json(value) == to_json(stored[name]) or stored[name] in (value, (value,)) or value == (stored[name],)
        require(same or name in may_change, f"{flag(name)} cannot change on --resume: the run has {stored[name]}")
    same_corpus = read_config(run / CONFIG).get("corpus_hash") == facts.get("corpus_hash")
    require(same_corpus, f"{facts.get('corpus')} has changed since {run} was started")


def require_budget_left(run: Path, settings: Any, steps_done: int, seconds_spent: float) -> None:
    """Refuse a new budget that a run has already overspent, which could only misdescribe it."""
    stored = read_config(run / CONFIG)["settings"]
    steps, seconds = getattr(settings, "steps", None), getattr(settings, "seconds", None)
    advice = "a budget is the run's total, so give a larger one"
    if steps:
        require(steps >= steps_done, f"{run} has already taken {steps_done:,} steps: {advice}")
    elif seconds and (stored.get("steps") or seconds != stored["seconds"]):
        require(seconds > seconds_spent, f"{run} has already trained for {seconds_spent:.1f} seconds: {advice}")
