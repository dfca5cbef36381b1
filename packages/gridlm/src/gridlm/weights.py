"""Making networks, and storing them. A weights file also holds its vocabulary and settings, so it opens by itself."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from gridlm import tokens
from gridlm.model import Model
from gridlm.rules import hardware
from gridlm.rules.network import Network
from gridlm.rules.patch import PatchNetwork
from gridlm.rules.pretrained import PretrainedNetwork
from gridlm.rules.walker import WalkerNetwork
from gridlm.settings import COMMAND, Settings
from gridlm.tokens import Vocabulary
from shared.errors import require
from shared.runs.config import CONFIG, FORMAT_VERSION, migrated, stored_settings
from shared.runs.folder import CHECKPOINT
from shared.runs.snapshot import Snapshot, damaged

BEST = "best.safetensors"
SHIPPED = Path(__file__).parent / "shipped"
"""The model that ships with the package. It is a run folder without logs or a checkpoint."""
PREFIX = "weights/"


def load(run: Path | str = SHIPPED, device: str = "auto", precision: str = "auto") -> Model:
    """Open a weights file, or a run's best model. A run that has not been validated yet gives its latest.

    With no run, it is the model that ships.
    """
    network, vocabulary = restore(weights_file(run), settings_of(run))
    hardware.place(network, device, precision)
    network.freeze()
    hardware.accelerate(network)
    return Model.of(network, vocabulary)


def build(settings: Settings, blank: int) -> Network:
    """A network with its first weights, which depend on the seed alone."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        return WalkerNetwork(settings, blank) if settings.model == "walker" else PatchNetwork(settings, blank)


def snapshot(weights: Mapping[str, torch.Tensor], vocabulary: Vocabulary, settings: Settings, step: int) -> Snapshot:
    """What a weights file holds, from a network's `state_dict` after `step` steps."""
    arrays = {PREFIX + name: tensor.cpu().numpy() for name, tensor in weights.items()}
    described = json.dumps([vocabulary.kind, vocabulary.source]).encode()
    arrays[PREFIX + "vocabulary"] = np.frombuffer(described, np.uint8)
    state = {"format_version": FORMAT_VERSION, "command": COMMAND, "settings": asdict(settings), "step": step}
    return Snapshot(arrays, state)


def restore(path: Path, settings: Settings) -> tuple[Network, Vocabulary]:
    """The network in a weights file or a checkpoint, on the CPU, and its vocabulary."""
    arrays = Snapshot.load(path, PREFIX).under(PREFIX)
    with damaged(path):
        vocabulary = tokens.stored(*json.loads(arrays.pop("vocabulary").tobytes()))
        if settings.model == "pretrained":
            network: Network = PretrainedNetwork.described(settings, vocabulary.blank, arrays["architecture"].tobytes())
        else:
            network = build(settings, vocabulary.blank)
        network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network, vocabulary


def find(run: Path | str) -> Path:
    """The path that a user means. The name "shipped" is the model that ships, unless a file here has that name."""
    path = Path(run).expanduser()
    return SHIPPED if str(path) == SHIPPED.name and not path.exists() else path


def weights_file(run: Path | str) -> Path:
    """The file from which a run's model is loaded. A file stands for itself."""
    path = find(run)
    if path.is_file():
        return path
    return path / BEST if (path / BEST).exists() else path / CHECKPOINT


def settings_of(run: Path | str) -> Settings:
    """The settings of a run folder or of a weights file."""
    path = find(run)
    if not path.is_file():
        return stored_settings(path / CONFIG, COMMAND, Settings)
    state = state_of(path)
    if "format_version" not in state:  # format 1 kept the settings only beside the weights
        require((path.parent / CONFIG).exists(), f"{path} does not hold its settings: keep it beside its {CONFIG}")
        return settings_of(path.parent)
    version = state["format_version"]
    require(state.get("command") == COMMAND, f"{path} is not a model made by {COMMAND}")
    with damaged(path):
        require(version <= FORMAT_VERSION, f"{path} has the newer format {version}: upgrade oddlm to open it")
        return migrated(state["settings"], version, Settings)


def state_of(path: Path) -> dict:
    """What a weights file holds besides its arrays."""
    return Snapshot.load(path, prefix="no arrays").state
