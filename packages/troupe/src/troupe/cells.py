"""The cells of a sweep. Each is a pure function of its settings and the text, so it can run anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from shared.corpus import Corpus
from shared.data.ngrams import NGrams, bits_per_character
from shared.errors import require
from shared.runs.snapshot import Snapshot
from troupe import ensemble
from troupe.alphabet import Alphabet, Symbols
from troupe.dynamics import annealed_spread, companies
from troupe.echo import Echo
from troupe.model import FEWEST_SYMBOLS, Troupe
from troupe.settings import Recipe, Sweep
from troupe.streams import Stage

Show = Callable[[float], None]
Outcome = tuple[dict[str, Any], Snapshot | None]
"""A row of results, and the fitted troupe if the cell has one."""
KNESER_NEY_ORDER = 7


@dataclass(frozen=True)
class Splits:
    alphabet: Alphabet
    train: Symbols
    val: Symbols
    test: Symbols

    @classmethod
    def of(cls, corpus: Corpus, s: Sweep) -> Self:
        train = corpus.train.read()
        alphabet = Alphabet.fit(train, s.alphabet)
        held_out = (text.head(s.eval_chars).read() for text in (corpus.val, corpus.test))
        splits = cls(alphabet, *map(alphabet.encode, (train, *held_out)))
        enough = len(splits.train.ids) >= FEWEST_SYMBOLS and len(alphabet.codes) > 1
        require(enough, f"{corpus.name} gives under {FEWEST_SYMBOLS} training symbols of --alphabet {s.alphabet}")
        return splits


def _fit_and_score(
    stages: Sequence[Stage], seed: int, s: Sweep, text: Splits, show: Show
) -> tuple[dict[str, Any], dict[str, ensemble.Ensemble]]:
    fitted = ensemble.fit(
        stages, sorted(set(s.readouts)), text.train.ids, text.val.ids, len(text.alphabet), s, seed, show
    )
    scores = {
        name: {
            "val_bpc": model.bits_per_character(text.val),
            "test_bpc": model.bits_per_character(text.test),
            "parameters": model.parameters,
        }
        for name, model in fitted.items()
    }
    return {"ridge": None, "logistic": None, **scores}, fitted


@dataclass(frozen=True)
class TroupeCell:
    beta: float
    seed: int

    def __str__(self) -> str:
        return f"β {self.beta}, seed {self.seed}"

    def run(self, s: Sweep, text: Splits, show: Show = lambda _: None) -> Outcome:
        stages, rng = companies(s, self.beta, self.seed), np.random.default_rng([self.seed, 0, 2])
        scores, fitted = _fit_and_score(stages, self.seed, s, text, show)
        row = {
            **asdict(self),
            "actors": s.actors,
            "derrida": stages[0].damage(text.train.ids, s.washout, 1, 512, rng)[0],
            "annealed": annealed_spread(s, self.beta),
            "damage": stages[0].damage(text.train.ids, s.washout, 16, 16, rng).tolist(),
        }
        best = min(fitted, key=lambda name: scores[name]["val_bpc"])
        troupe = Troupe(self.beta, best, self.seed, **{field.name: getattr(s, field.name) for field in fields(Recipe)})
        troupe.alphabet_, troupe.ensemble_ = text.alphabet, fitted[best]
        return row | scores, troupe.snapshot()


@dataclass(frozen=True)
class EchoCell:
    units: int
    radius: float
    seed: int

    def __str__(self) -> str:
        return f"echo state network of {self.units:,} units, radius {self.radius}, seed {self.seed}"

    def run(self, s: Sweep, text: Splits, show: Show = lambda _: None) -> Outcome:
        rng = np.random.default_rng(self.seed)
        stage = Echo(self.units, len(text.alphabet), self.radius, s.echo_leak, s.echo_input, rng)
        return asdict(self) | _fit_and_score([stage], self.seed, replace(s, learning_rate=s.echo_rate), text, show)[
            0
        ], None


def baselines(text: Splits) -> dict[str, dict[str, float]]:
    """Additive n-grams, each with the constant that is best on validation, and Kneser-Ney."""
    counts = NGrams(text.train.ids, len(text.alphabet), KNESER_NEY_ORDER)

    def scores(model: Callable[..., np.ndarray], *options: float) -> dict[str, float]:
        splits = {"val_bpc": text.val, "test_bpc": text.test}
        return {key: bits_per_character(model(part.ids, *options), part.characters) for key, part in splits.items()}

    additive = {f"{n}-gram": scores(counts.additive, n, counts.best_constant(text.val.ids, n)) for n in (3, 4, 5)}
    return additive | {"kneser-ney": scores(counts.kneser_ney)}
