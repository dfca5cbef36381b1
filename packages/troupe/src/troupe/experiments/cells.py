"""The cells of a sweep. Each is a pure function of the settings and the text, so it can run anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from shared.corpus import Corpus
from shared.runs.snapshot import Snapshot
from troupe.alphabet import Alphabet, fit_alphabet
from troupe.experiments import derrida
from troupe.experiments.echo import Echo
from troupe.experiments.results import EchoRow, Readouts, ReadoutScores, TroupeRow
from troupe.fitted import Fitted
from troupe.kernels.streams import Dynamics, Symbols
from troupe.model import Model, draw
from troupe.readouts import training
from troupe.readouts.training import Report
from troupe.settings import ReadoutName, Sweep

DAMAGE_STEPS = 16
DAMAGE_TRIALS = 16


@dataclass(frozen=True)
class Splits:
    """A corpus as symbols, in the alphabet of its training text."""

    alphabet: Alphabet
    train: Symbols
    val: Symbols
    test: Symbols

    @classmethod
    def of(cls, corpus: Corpus, settings: Sweep, check_held_out: bool = True) -> Self:
        text = corpus.train.read()
        alphabet = fit_alphabet(text, settings.alphabet)
        train = alphabet.encode(text)
        training.require_enough(train, alphabet.unknown, corpus.name)
        held_out = []
        for name, split in (("validation", corpus.val), ("test", corpus.test)):
            text = split.head(settings.eval_chars).read()
            held_out.append(alphabet.encode(text))
            if check_held_out:
                alphabet.require_familiar(text, held_out[-1], f"the {name} text of {corpus.name}")
        return cls(alphabet, train, *held_out)


class Outcome(NamedTuple):
    row: TroupeRow | EchoRow
    val_bpc: float
    """Of the better readout."""
    troupe: Snapshot | None
    """The fitted troupe with that readout, if the cell has one."""


@dataclass(frozen=True)
class TroupeCell:
    beta: float
    seed: int

    def __str__(self) -> str:
        return f"β {self.beta}, seed {self.seed}"

    def run(self, settings: Sweep, text: Splits, show: Report = lambda _: None) -> Outcome:
        companies = draw(settings, self.beta, self.seed, settings.companies, text.alphabet.line_end)
        models, scores = _fit_and_score(companies, self.seed, settings, text, show)
        best = min(scores, key=lambda name: scores[name]["val_bpc"])

        first, ids = companies[0], text.train.ids
        rng = np.random.default_rng([self.seed, 0, 2])
        row: TroupeRow = {
            "beta": self.beta,
            "seed": self.seed,
            "actors": settings.actors,
            "derrida": derrida.spread(first, ids, settings.washout, rng),
            "annealed": first.annealed_spread(),
            "damage": derrida.damage(first, ids, settings.washout, DAMAGE_STEPS, DAMAGE_TRIALS, rng).tolist(),
            **_both_readouts(scores),
        }
        if settings.adapt:
            row["adaptive"] = {
                "val_bpc": models[best].adaptable(settings.gigabytes).bits_per_character(text.val, learn=True),
                "test_bpc": models[best].adaptable(settings.gigabytes).bits_per_character(text.test, learn=True),
            }
        fitted = Fitted(settings.troupe(self.beta, best, self.seed), text.alphabet, models[best])
        return Outcome(row, scores[best]["val_bpc"], fitted.snapshot())


@dataclass(frozen=True)
class EchoCell:
    units: int
    radius: float
    seed: int

    def __str__(self) -> str:
        return f"echo state network of {self.units:,} units, radius {self.radius}, seed {self.seed}"

    def run(self, settings: Sweep, text: Splits, show: Report = lambda _: None) -> Outcome:
        rng = np.random.default_rng(self.seed)
        network = Echo(self.units, len(text.alphabet), self.radius, settings.echo_leak, settings.echo_input, rng)
        dense = replace(settings, learning_rate=settings.echo_rate, layers=None, moods=2)
        _, scores = _fit_and_score([network], self.seed, dense, text, show)
        row: EchoRow = {"units": self.units, "radius": self.radius, "seed": self.seed, **_both_readouts(scores)}
        return Outcome(row, min(score["val_bpc"] for score in scores.values()), None)


def _fit_and_score(
    companies: Sequence[Dynamics], seed: int, settings: Sweep, text: Splits, show: Report
) -> tuple[dict[ReadoutName, Model], dict[ReadoutName, ReadoutScores]]:
    readouts = sorted(set(settings.readouts))
    models = training.fit(companies, readouts, text.train, text.val, len(text.alphabet), settings, seed, show)
    scores: dict[ReadoutName, ReadoutScores] = {}
    for name, model in models.items():
        scores[name] = {
            "val_bpc": model.bits_per_character(text.val),
            "test_bpc": model.bits_per_character(text.test),
            "parameters": model.parameters,
        }
    return models, scores


def _both_readouts(scores: dict[ReadoutName, ReadoutScores]) -> Readouts:
    return {"ridge": scores.get("ridge"), "logistic": scores.get("logistic")}
