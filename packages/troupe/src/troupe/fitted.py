"""A fitted troupe: a model with its alphabet and settings, and the one file that holds all three."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from shared.errors import require
from shared.runs.config import FORMAT_VERSION, read_config
from shared.runs.snapshot import Snapshot, damaged
from troupe.alphabet import Alphabet, Text, restore
from troupe.dynamics import Actors
from troupe.model import Model, draw
from troupe.readouts.linear import Linear
from troupe.settings import COMMAND, TroupeSettings

BEST = "troupe.safetensors"
"""In a sweep's folder, the troupe that is best on validation."""


@dataclass(frozen=True)
class Fitted:
    settings: TroupeSettings
    alphabet: Alphabet
    model: Model

    def bits_per_character(self, texts: Text | Sequence[Text], name: str = "the text") -> float:
        symbols = self.alphabet.encode(texts)
        self.alphabet.require_familiar(texts, symbols, name)
        return self.model.bits_per_character(symbols)

    def snapshot(self) -> Snapshot:
        """Wiring and keys are stored, so that the troupe outlives any change in NumPy's random streams."""
        arrays: dict[str, np.ndarray] = {}
        for number, (company, readout) in enumerate(zip(self.model.companies, self.model.readouts, strict=True)):
            assert isinstance(company, Actors)
            parts = {"wiring": company.wiring, "keys": company.keys, **readout.arrays()}
            arrays |= {f"{number}/{name}": array for name, array in parts.items()}
        state = {"format_version": FORMAT_VERSION, "params": asdict(self.settings), "alphabet": self.alphabet.stored()}
        return Snapshot(arrays, state)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Open a saved troupe, or the best one of a sweep's folder."""
        path = Path(path).expanduser()
        if not path.is_file():
            read_config(path / "config.json", COMMAND)
            path = path / BEST
        saved = Snapshot.load(path)
        with damaged(path):
            require("alphabet" in saved.state, f"{path} is not a saved troupe")
            require(saved.state["format_version"] <= FORMAT_VERSION, f"{path} has a newer format: upgrade oddlm")
            settings = TroupeSettings(**saved.state["params"])
            alphabet = restore(saved.state["alphabet"])
            companies = draw(settings, settings.beta, settings.seed, settings.companies)
            readouts = []
            for number, company in enumerate(companies):
                arrays = saved.under(f"{number}/")
                company.wiring[:] = arrays["wiring"] % company.size  # the kernels do not check their indices
                company.keys[:] = arrays["keys"]
                matrix = arrays["weights"].reshape(company.features, len(alphabet))
                readouts.append(Linear.of(matrix, arrays["bias"]))
        return cls(settings, alphabet, Model(companies, readouts, settings.stretch, settings.washout))
