"""A troupe as a scikit-learn estimator: fit it to a text, score another, write a third."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from shared.errors import UserError, require
from troupe import writing
from troupe.alphabet import Alphabet, Text, as_texts, fit_alphabet
from troupe.dynamics import Company
from troupe.fitted import Fitted
from troupe.kernels.matrix import feature_matrix
from troupe.kernels.streams import Symbols
from troupe.model import draw
from troupe.readouts import training
from troupe.readouts.linear import log_softmax
from troupe.settings import PRESETS, AlphabetName, ReadoutName, TroupeSettings

Texts = Text | Sequence[Text]
HELD_OUT = 20
"""Where `fit` needs validation text and is given none, it holds out one symbol in this many."""


class NotFitted(UserError, NotFittedError):
    """Both oddlm's error and scikit-learn's."""


def tags_for_texts(tags: Tags) -> Tags:
    tags.input_tags.string = True
    tags.input_tags.two_d_array = False
    return tags


class Troupe(TransformerMixin, BaseEstimator):
    """A language model of random actors and a linear readout.

    Wherever it takes `X`, that is one text or a list of texts, and a text is a string, bytes or a sequence of
    integers. Each text of a list is heard from a fresh start.

    `beta` is the dial, and `readout` is "logistic" or "ridge". The other parameters are the flags of `troupe-sweep`,
    described in `troupe.settings`. As in scikit-learn, a changed parameter takes effect at the next `fit`.
    """

    fitted_: Fitted

    def __init__(
        self,
        beta: float = TroupeSettings.beta,
        readout: ReadoutName = TroupeSettings.readout,
        seed: int = TroupeSettings.seed,
        *,
        actors: int = TroupeSettings.actors,
        moods: int = TroupeSettings.moods,
        neighbours: int = TroupeSettings.neighbours,
        dial: str = TroupeSettings.dial,
        layers: int | None = TroupeSettings.layers,
        cued: float = TroupeSettings.cued,
        deaf: float = TroupeSettings.deaf,
        heredity: float = TroupeSettings.heredity,
        line_end_cue: bool = TroupeSettings.line_end_cue,
        alphabet: AlphabetName = TroupeSettings.alphabet,
        stretch: int = TroupeSettings.stretch,
        washout: int = TroupeSettings.washout,
        companies: int = TroupeSettings.companies,
        ridge_penalty: float = TroupeSettings.ridge_penalty,
        logistic_penalty: float | None = TroupeSettings.logistic_penalty,
        epochs: int | None = TroupeSettings.epochs,
        symbols_seen: int | None = TroupeSettings.symbols_seen,
        learning_rate: float = TroupeSettings.learning_rate,
        rows: float = TroupeSettings.rows,
        gigabytes: float = TroupeSettings.gigabytes,
    ) -> None:
        self.beta = beta
        self.readout = readout
        self.seed = seed
        self.actors = actors
        self.moods = moods
        self.neighbours = neighbours
        self.dial = dial
        self.layers = layers
        self.cued = cued
        self.deaf = deaf
        self.heredity = heredity
        self.line_end_cue = line_end_cue
        self.alphabet = alphabet
        self.stretch = stretch
        self.washout = washout
        self.companies = companies
        self.ridge_penalty = ridge_penalty
        self.logistic_penalty = logistic_penalty
        self.epochs = epochs
        self.symbols_seen = symbols_seen
        self.learning_rate = learning_rate
        self.rows = rows
        self.gigabytes = gigabytes

    def __sklearn_tags__(self) -> Tags:
        return tags_for_texts(super().__sklearn_tags__())

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """Return the troupe of one of `troupe-sweep`'s presets, such as "champion", at β 0.9 if it sweeps the dial."""
        require(name in PRESETS, f"the preset {name} is not one of {', '.join(PRESETS)}")
        sweep = PRESETS[name]
        beta = sweep.betas[0] if len(sweep.betas) == 1 else TroupeSettings.beta
        return cls(**asdict(sweep.troupe(beta, "logistic", sweep.seed)) | changes)

    @property
    def _fitted(self) -> Fitted:
        if not hasattr(self, "fitted_"):
            raise NotFitted("this Troupe is not fitted yet")
        return self.fitted_

    @property
    def alphabet_(self) -> Alphabet:
        """Its `codes` are the symbols in the order of `predict_proba`'s columns. The last column is the unknown."""
        return self._fitted.alphabet

    def fit(self, X: Texts, y: object = None, *, validation: Texts | None = None) -> Self:
        """Fit the readout to predict each symbol of `X` from those before it. `y` is ignored.

        Ridge's temperature, and the logistic penalty unless one is set, are chosen on `validation`. Without it, the
        last 5% of `X` is held out for that.
        """
        require(not isinstance(y, str | bytes), "give the validation text by name: fit(text, validation=...)")
        settings = TroupeSettings(**self.get_params())
        texts = as_texts(X)
        alphabet = fit_alphabet(texts, settings.alphabet)
        train = alphabet.encode(texts)
        training.require_enough(train, alphabet.unknown, "the text")
        val = None
        if validation is not None:
            val = alphabet.encode(validation)
            alphabet.require_familiar(validation, val, "the validation text")
        elif training.needs_validation(settings, settings.readout):
            train, val = _split(train, len(train) - len(train) // HELD_OUT)
        training.require_room(settings, len(alphabet), [settings.readout], len(train))
        companies = self._draw(settings, alphabet)
        models = training.fit(companies, [settings.readout], train, val, len(alphabet), settings, settings.seed)
        self.fitted_ = Fitted(settings, alphabet, models[settings.readout])
        return self

    def rewire(self, actors: Company) -> None:
        """Change each company after `fit` has drawn it. This changes nothing: a subclass overrides it to try an idea.

        It may write into `actors.wiring` [actors, neighbours] and, with layers, `actors.cues` and `actors.deaf`
        [actors]. They are saved with the troupe, so its file opens without the subclass.
        """

    def _draw(self, settings: TroupeSettings, alphabet: Alphabet) -> list[Company]:
        companies = draw(settings, settings.beta, settings.seed, settings.companies, alphabet.line_end)
        for company in companies:
            changed = deepcopy(company)
            self.rewire(changed)
            try:
                company.restore(changed.arrays())  # which checks them
            except ValueError as error:
                raise UserError(f"the actors cannot run as rewire left them: {error}") from None
        return companies

    def partial_fit(self, X: Texts, y: object = None) -> Self:
        """Go on learning from `X`, in its order. The first call is `fit`, and fixes the alphabet. `y` is ignored."""
        if not hasattr(self, "fitted_"):
            return self.fit(X)
        texts = as_texts(X)
        symbols = self.alphabet_.encode(texts)
        self.alphabet_.require_familiar(texts, symbols, "the text")
        if not self.fitted_.model.adapter:
            self.fitted_ = replace(self.fitted_, model=self.fitted_.model.adaptable(self.fitted_.settings.gigabytes))
        self.fitted_.model.bits_per_character(symbols, learn=True)
        return self

    def transform(self, X: Texts) -> sparse.csr_array:
        """Return the moods [symbols, features] from which each symbol is predicted. `TroupeVectorizer` is by text."""
        return feature_matrix(self._fitted.model.streams(self.alphabet_.encode(X)))

    def predict_proba(self, X: Texts) -> np.ndarray:
        """Return each symbol's distribution [symbols, alphabet], given the symbols before it."""
        symbols = self.alphabet_.encode(X)
        probabilities = np.empty((len(symbols), len(self.alphabet_)), np.float32)
        for places, logits in self._fitted.model.logits(symbols):
            probabilities[places] = np.exp(log_softmax(logits))
        return probabilities

    def bits_per_character(self, X: Texts, adapt: bool = False) -> float:
        """Return the mean of -log₂ p over the characters, tokens or integers of `X`.

        With `adapt`, a copy of the readout learns from each symbol after scoring it. This troupe does not change.
        """
        return self._fitted.bits_per_character(as_texts(X), adapt=adapt)

    def score(self, X: Texts, y: object = None) -> float:
        """Return minus the bits per character, so that higher is better. `y` is ignored."""
        return -self.bits_per_character(X)

    def stream(self, prompt: Text = "", length: int = 400, temperature: float = 0.8, seed: int = 0) -> Iterator[Any]:
        """Yield what `write` returns, a piece at a time as it is made."""
        return writing.write(self._fitted, prompt, length, temperature, seed)

    def write(self, prompt: Text = "", length: int = 400, temperature: float = 0.8, seed: int = 0) -> Any:
        """Return the prompt as the troupe hears it and `length` more characters, in the type that it was fitted to."""
        first, *rest = self.stream(prompt, length, temperature, seed)
        if isinstance(first, list):
            return first + [number for piece in rest for number in piece]
        return first + first[:0].join(rest)

    def save(self, path: Path | str) -> None:
        """Write the troupe, as it was fitted, to one file that `load` opens anywhere."""
        self._fitted.snapshot().save(Path(path).expanduser())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Open a saved troupe, or the best one of a sweep's folder."""
        fitted = Fitted.load(path)
        troupe = cls(**asdict(fitted.settings))
        troupe.fitted_ = fitted
        return troupe


def _split(symbols: Symbols, at: int) -> tuple[Symbols, Symbols]:
    rest = symbols.ids[at:]
    return symbols.head(at), Symbols(rest, np.maximum(symbols.bounds - at, 0), len(rest))
