"""A network with its vocabulary: what a run folder stores, and what an automaton runs."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from gridlm.hardware import choose_device, choose_dtype, keep_freed_memory
from gridlm.patch import PatchNetwork
from gridlm.settings import COMMAND, Settings
from gridlm.tokens import Vocabulary
from gridlm.transformer import Network
from gridlm.walker import WalkerNetwork
from shared.runs.config import stored_settings
from shared.runs.folder import CHECKPOINT
from shared.runs.snapshot import Snapshot, damaged

NETWORKS = {"patch": PatchNetwork, "walker": WalkerNetwork}
BEST = "best.safetensors"


@dataclass(frozen=True)
class Model:
    network: Network
    vocabulary: Vocabulary

    @property
    def settings(self) -> Settings:
        return self.network.settings

    def snapshot(self, state: dict[str, torch.Tensor] | None = None) -> Snapshot:
        """The vocabulary, with the network's weights or with an earlier `state` of them."""
        weights = {f"weights/{name}": t.cpu().numpy() for name, t in (state or self.network.state_dict()).items()}
        source = json.dumps([self.vocabulary.kind, self.vocabulary.source]).encode()
        return Snapshot({**weights, "weights/vocabulary": np.frombuffer(source, np.uint8)})


def build(settings: Settings, blank: int) -> Network:
    """A network with its first weights, which depend on the seed alone."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(settings.seed)
        return NETWORKS[settings.model](settings, blank)


def place(network: Network, device: str, precision: str) -> Network:
    network.to(choose_device(device))
    if network.head.is_cpu:
        keep_freed_memory()
    network.dtype = choose_dtype(precision, network.head.device)
    return network


def restore(path: Path, settings: Settings) -> Model:
    """The model in a checkpoint, on the CPU."""
    weights = Snapshot.load(path, "weights/").under("weights/")
    with damaged(path):
        vocabulary = Vocabulary(*json.loads(weights.pop("vocabulary").tobytes()))
        network = build(settings, vocabulary.blank)
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return Model(network, vocabulary)


def best_checkpoint(run: Path) -> Path:
    return run / BEST if (run / BEST).exists() else run / CHECKPOINT


def load(run: Path | str, device: str = "auto", precision: str = "auto") -> Model:
    """Open a run's best model, or its latest if it has not been validated yet."""
    run = Path(run).expanduser()
    model = restore(best_checkpoint(run), stored_settings(run / "config.json", COMMAND, Settings))
    place(model.network, device, precision).eval()
    return model
