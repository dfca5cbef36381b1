import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from shared import corpus
from shared.data.ngrams import bits_per_character
from troupe import Troupe
from troupe.experiments.echo import Echo
from troupe.kernels.gram import PairCounts
from troupe.kernels.streams import Stream, Symbols
from troupe.readouts import ridge

TEXT = corpus.read("sample").head(30_000).read()
TRAIN, VAL = TEXT[:20_000], TEXT[20_000:]


@given(st.integers(1, 1100), st.integers(1, 80), st.floats(0, 1))
def test_pair_counts_equal_the_product(size, samples, density):
    x = np.random.default_rng(size).random((samples, size)) < density
    pairs, gram = PairCounts(size, samples), np.zeros((size, size))
    for part in map(sparse.csr_array, np.array_split(x, 2)):
        pairs.add(part.indptr.astype(np.int64), part.indices.astype(np.uint32))
    pairs.write(gram)
    assert (gram == np.tril(x.T.astype(float) @ x)).all()


def test_pair_counts_carry_into_high_planes():
    pairs, gram = PairCounts(1, 70_001), np.zeros((1, 1))
    pairs.add(np.arange(70_002), np.zeros(70_001, np.uint32))
    pairs.write(gram)
    assert gram[0, 0] == 70_001


@pytest.mark.parametrize("alphabet", ["letters", "chars"])
def test_logistic_reaches_scikit_learns_fit(alphabet):
    troupe = Troupe(actors=60, alphabet=alphabet, logistic_penalty=30).fit(TRAIN)
    train, val = (troupe.alphabet_.encode(text).ids for text in (TRAIN, VAL))
    exact = LogisticRegression(C=1 / troupe.logistic_penalty, max_iter=1000).fit(troupe.transform(TRAIN), train)
    known = np.flatnonzero(val < len(troupe.alphabet_.codes))
    wanted = exact.predict_proba(troupe.transform(VAL))[known, val[known]]
    found = troupe.predict_proba(VAL)[known, val[known]]
    assert bits_per_character(np.log(found)) == pytest.approx(bits_per_character(np.log(wanted)), abs=0.01)


def test_ridge_equals_scikit_learns_on_both_kinds_of_stage():
    troupe = Troupe(actors=90, readout="ridge").fit(TRAIN, validation=VAL)
    ids, symbols = troupe.alphabet_.encode(TRAIN).ids, len(troupe.alphabet_)
    echo = Stream(Echo(40, symbols, 0.9, 1.0, 1.0, np.random.default_rng(0)), Symbols.of(ids), 512, 48)
    dense = np.empty((len(ids), 40))
    for rows, places in echo.chunks():
        dense[places] = rows.values.reshape(-1, 40)
    for stream, x in (
        (Stream(troupe.fitted_.model.companies[0], Symbols.of(ids), 512, 48), troupe.transform(TRAIN).toarray()),
        (echo, dense),
    ):
        found, exact = (
            ridge.fit(stream, symbols, 3.0, lambda _: None),
            Ridge(3.0).fit(x.astype(float), np.eye(symbols)[ids]),
        )
        np.testing.assert_allclose(found.matrix, exact.coef_.T, atol=1e-5)
        np.testing.assert_allclose(found.bias[: symbols - 1], exact.intercept_[:-1], atol=1e-5)
