"""A pupil on disk: in a run's checkpoint, or alone in a pupil.npz that holds all it needs to speak."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.network import Network
from babbling_baby.pupil.speaker import Manner, Speaker
from babbling_baby.settings import COMMAND, Settings
from babbling_baby.worlds import built_in
from babbling_baby.worlds.words.world import Words
from shared.errors import UserError, require
from shared.reports import display
from shared.runs import finished
from shared.runs.config import CONFIG, FORMAT_VERSION, migrated, read_config, stored_settings
from shared.runs.files import atomic, to_json
from shared.runs.folder import CHECKPOINT
from shared.runs.snapshot import Snapshot, damaged

PUPIL = "pupil.npz"


@dataclass(frozen=True)
class SavedPupil:
    settings: Settings
    weights: Mapping[str, np.ndarray]
    """Without a member axis."""
    manner: Manner
    heard: np.ndarray | None
    stored: Mapping[str, bytes]
    """What its world keeps."""
    own: list[str]
    """Which of "world", "teacher" and "verifier" were a user's code, which is never stored."""


def as_arrays(stored: Mapping[str, bytes], prefix: str = "") -> dict[str, np.ndarray]:
    return {prefix + name: np.frombuffer(data, np.uint8) for name, data in stored.items()}


def save(pupil: SavedPupil, path: Path) -> None:
    about = {"format_version": FORMAT_VERSION, "settings": asdict(pupil.settings), "manner": pupil.manner}
    arrays: dict[str, Any] = {**pupil.weights, **as_arrays(pupil.stored, "about/world/"), "about/heard": pupil.heard}
    arrays |= as_arrays({"about/pupil": to_json(about | {"own": pupil.own})})
    with atomic(path) as file:
        np.savez(file, **arrays)


def load(run: Path | str, member: int | None = None, device: str = "auto") -> Speaker:
    """Open a pupil: that of a pupil.npz, or a run's best, or the given `member` of a run's population."""
    pupil = read(Path(run).expanduser(), member)
    settings = replace(pupil.settings, device=device, threads=None)  # type: ignore[arg-type]
    network = Network.of({name: weight[None] for name, weight in pupil.weights.items()}, settings)
    speaker = Speaker(network, pupil.manner, Heard(pupil.heard))
    if {"world", "verifier"} & set(pupil.own):
        return speaker
    with damaged(Path(run)):
        return built_in.speaker(speaker, settings, pupil.stored)


def read(path: Path, member: int | None = None) -> SavedPupil:
    """Read a pupil from a run folder, a checkpoint or a pupil.npz."""
    if not path.is_file():
        return _read_run(path, member)
    if path.suffix == ".safetensors":
        return _read_checkpoint(path, member)
    require(member is None, f"{path} holds one pupil: for --member, name its run folder")
    return _read_alone(path)


def _read_run(run: Path, member: int | None) -> SavedPupil:
    read_config(run / CONFIG, COMMAND)
    if not (run / finished.RESULT).exists() and (before := finished.latest(run)):
        latest = f"name {run / CHECKPOINT} for the latest"
        display.note(f"An extension of {run} has not finished, so this is the pupil from before it; {latest}.")
        run = before
    return _read_checkpoint(run / CHECKPOINT, member)


def _read_checkpoint(path: Path, member: int | None) -> SavedPupil:
    run = path.parent
    settings = stored_settings(run / CONFIG, COMMAND, Settings)
    saved = Snapshot.load(path)
    with damaged(path):
        turns = saved.state["loop"][0] * settings.batch
        require(turns, f"{run} has saved only its untrained pupil: wait a few seconds, or --resume it if it stopped")
        if not (run / finished.RESULT).exists():
            display.note(f"{run} has not finished: this is its pupil as last saved, after {turns:,} turns.")
        member = saved.state["best"] if member is None else member
        require(0 <= member < settings.population, f"--member must be between 0 and {settings.population - 1}")
        weights = {name: array[member] for name, array in saved.under("weights/").items()}
        stored = {name: array.tobytes() for name, array in saved.arrays.items() if "/" not in name}
        if "manner" in saved.state:
            manner = msgspec.convert(saved.state["manner"], Manner)
        else:  # format 1
            manner = Words.from_stored(settings, stored).manner()
        own = read_config(run / CONFIG).get("own", [])
        return SavedPupil(settings, weights, manner, saved.arrays.get(f"heard/{member}"), stored, own)


def _read_alone(path: Path) -> SavedPupil:
    require(zipfile.is_zipfile(path), f"{path} is not a run folder or a {PUPIL}")
    with damaged(path):
        try:
            with np.load(path) as file:
                arrays = dict(file)
        except zipfile.BadZipFile as error:
            raise UserError(f"{path} is damaged: {error}") from None
        if "about/pupil" not in arrays:  # format 1 kept only the weights here
            require(path.with_name(CHECKPOINT).exists(), f"{path} holds only weights: name the run folder it came from")
            return _read_run(path.parent, None)
        about = json.loads(arrays["about/pupil"].tobytes())
        version = about["format_version"]
        require(version <= FORMAT_VERSION, f"{path} has the newer format {version}: upgrade oddlm to open it")
        return SavedPupil(
            settings=migrated(about["settings"], version, Settings),
            weights={name: array for name, array in arrays.items() if not name.startswith("about/")},
            manner=msgspec.convert(about["manner"], Manner),
            heard=arrays["about/heard"],
            stored={name: array.tobytes() for name, array in Snapshot(arrays).under("about/world/").items()},
            own=about["own"],
        )
