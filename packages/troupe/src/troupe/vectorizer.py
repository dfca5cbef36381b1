"""Texts as rows of a matrix, for classifiers: how often a layered troupe was in each mood as it heard each text."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from shared.errors import require, require_memory
from troupe.alphabet import Alphabet, Text, as_texts, fit_alphabet
from troupe.estimator import NotFitted, tags_for_texts
from troupe.kernels.matrix import count_matrix
from troupe.kernels.streams import Stream, Symbols
from troupe.layered import LayeredActors
from troupe.settings import AlphabetName, DynamicsSettings


class TroupeVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Give each text of a list one sparse row, with a column for each mood that came `min_count` times in `fit`.

    A column counts an actor's mood after every symbol, the last included, and is weighted as TF-IDF with logarithmic
    counts. A text is a string, bytes or a sequence of integers.
    `fit` learns only the alphabet, the columns and their weights. The other parameters are those of `LayeredActors`,
    and `alphabet` is that of `Troupe`.
    """

    alphabet_: Alphabet
    actors_: LayeredActors
    vocabulary_: np.ndarray
    """The feature of each column. The commonest come first, so that a classifier finds their weights in the cache."""
    idf_: np.ndarray

    def __init__(
        self,
        *,
        actors: int = 6,
        layers: int = 5,
        cued: float = 0.3,
        deaf: float = 0.0,
        heredity: float = 0.65,
        alphabet: AlphabetName = "chars",
        min_count: int = 2,
        seed: int = 0,
    ) -> None:
        self.actors = actors
        self.layers = layers
        self.cued = cued
        self.deaf = deaf
        self.heredity = heredity
        self.alphabet = alphabet
        self.min_count = min_count
        self.seed = seed

    def __sklearn_tags__(self) -> Tags:
        return tags_for_texts(super().__sklearn_tags__())

    @property
    def _n_features_out(self) -> int:
        """From this, scikit-learn names the columns."""
        return len(self.vocabulary_)

    def fit(self, X: Sequence[Text], y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Sequence[Text], y: object = None) -> sparse.csr_array:
        DynamicsSettings(alphabet=self.alphabet)  # which checks it
        texts = _each(X)
        self.alphabet_ = fit_alphabet(texts, self.alphabet)
        self.actors_ = LayeredActors(
            self.actors, layers=self.layers, cued=self.cued, deaf=self.deaf, heredity=self.heredity, seed=self.seed
        )
        features, starts = self._hear(texts)
        distinct, counts = np.unique(features, return_counts=True)
        kept = counts >= self.min_count
        self.vocabulary_ = distinct[kept][np.argsort(-counts[kept], kind="stable")]
        require(len(self.vocabulary_), f"no mood comes {self.min_count} times: give more text, or lower min_count")
        counted = count_matrix(features, starts, self.vocabulary_)
        self.idf_ = TfidfTransformer().fit(counted).idf_
        return self._weighted(counted)

    def transform(self, X: Sequence[Text]) -> sparse.csr_array:
        """Return the matrix [texts, vocabulary]. An empty text gives a row of zeros."""
        if not hasattr(self, "idf_"):
            raise NotFitted("this TroupeVectorizer is not fitted yet")
        return self._weighted(count_matrix(*self._hear(_each(X)), self.vocabulary_))

    def _weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Turn counts into (1 + log count) × idf, in rows of length 1. It is done in place, which is faster."""
        np.log(counts.data, out=counts.data)
        counts.data += 1
        counts.data *= self.idf_.take(counts.indices)
        return normalize(counts, copy=False)

    def _hear(self, texts: Sequence[Text]) -> tuple[np.ndarray, np.ndarray]:
        """Return every actor's feature after every symbol, and where each text's features start."""
        symbols, actors = self.alphabet_.encode(texts), self.actors_.size
        require_memory(20 * len(symbols) * actors, "transform fewer texts at a time")
        # A stream gives the state before each symbol. So each text gets one more, and its first state is left out.
        bounds = symbols.bounds + np.arange(len(symbols.bounds))
        ids = np.insert(symbols.ids, symbols.bounds[1:], 0)
        longer = Symbols(ids, bounds, len(ids))
        features = np.empty((len(ids), actors), np.uint32)
        for rows, places in Stream(self.actors_, longer, DynamicsSettings.stretch, DynamicsSettings.washout).chunks():
            features[places] = np.reshape(np.asarray(rows.features), (-1, actors))
        return np.delete(features, bounds[:-1], axis=0).ravel(), symbols.bounds * actors


def _each(X: Sequence[Text]) -> Sequence[Text]:
    """Return a list with one text for each item of `X`, however short the items are."""
    require(not isinstance(X, str | bytes), "expected a list of texts, not one text")
    texts = as_texts(X, join_characters=False)
    require(len(texts), "the list of texts is empty")
    return texts
