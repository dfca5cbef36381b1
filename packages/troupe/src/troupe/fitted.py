"""A fitted troupe: a model with its alphabet and settings, and the one file that holds all three."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from shared.errors import require
from shared.runs.config import FORMAT_VERSION, read_config
from shared.runs.snapshot import Snapshot, damaged
from troupe.alphabet import Alphabet, Text, restore
from troupe.dynamics import Company
from troupe.model import Model, Readout, draw
from troupe.readouts.hashed import Hashed
from troupe.readouts.linear import Linear
from troupe.settings import COMMAND, TroupeSettings

BEST = "troupe.safetensors"
"""In a sweep's folder, the troupe that is best on validation."""


@dataclass(frozen=True)
class Fitted:
    settings: TroupeSettings
    alphabet: Alphabet
    model: Model

    def bits_per_character(self, texts: Text | Sequence[Text], name: str = "the text", adapt: bool = False) -> float:
        """Score some texts. With `adapt`, a copy of the readout learns from each symbol after scoring it."""
        symbols = self.alphabet.encode(texts)
        self.alphabet.require_familiar(texts, symbols, name)
        model = self.model.adaptable(self.settings.gigabytes) if adapt else self.model
        return model.bits_per_character(symbols, learn=adapt)

    def snapshot(self) -> Snapshot:
        arrays: dict[str, np.ndarray] = {}
        for number, (company, readout) in enumerate(zip(self.model.companies, self.model.readouts, strict=True)):
            assert isinstance(company, Company)
            parts = company.arrays() | readout.arrays()
            arrays |= {f"{number}/{name}": array for name, array in parts.items()}
        if self.model.adapter:
            arrays |= {f"adapter/{name}": array for name, array in self.model.adapter.arrays().items()}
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
            return cls(settings, alphabet, _restore_model(saved, settings, alphabet))


def _restore_model(saved: Snapshot, settings: TroupeSettings, alphabet: Alphabet) -> Model:
    symbols = len(alphabet)
    companies = draw(settings, settings.beta, settings.seed, settings.companies, alphabet.line_end)

    def restore_company(number: int) -> Readout:
        company, arrays = companies[number], saved.under(f"{number}/")
        company.restore(arrays)
        if settings.layers:
            return Hashed.from_arrays(arrays, symbols)
        return Linear.of(arrays["weights"].reshape(company.features, symbols), arrays["bias"])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        readouts = list(pool.map(restore_company, range(len(companies))))
    model = Model(companies, readouts, settings.stretch, settings.washout)
    if learned := saved.under("adapter/"):
        model = model.adaptable(settings.gigabytes)
        assert model.adapter
        model.adapter.restore(learned)
    return model
