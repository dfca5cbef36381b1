from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.data.ngrams import NGrams, bits_per_character

SYMBOLS = 4
texts = st.lists(st.integers(0, SYMBOLS - 1), min_size=5, max_size=60)


def grams(ids, n):
    return Counter(tuple(ids[i : i + n]) for i in range(len(ids) - n + 1))


def slow_kneser_ney(train, order, history, symbol):
    p = 1 / SYMBOLS
    for n in range(1, min(order, len(history) + 1) + 1):
        counts = grams(train, n) if n == order else Counter(gram[1:] for gram in grams(train, n + 1))
        after = [counts[(*history[len(history) - n + 1 :], s)] for s in range(SYMBOLS)]
        if sum(after):
            p = (max(after[symbol] - 0.85, 0) + 0.85 * np.count_nonzero(after) * p) / sum(after)
    return p


@given(texts, texts, st.integers(1, 4))
def test_kneser_ney_equals_its_definition(train, text, order):
    found = np.exp(NGrams(np.array(train), SYMBOLS, order).kneser_ney(np.array(text)))
    assert found == pytest.approx([slow_kneser_ney(train, order, text[:i], s) for i, s in enumerate(text)])


@given(texts, texts, st.integers(1, 4))
def test_additive_equals_its_definition(train, text, order):
    found, counts = (
        np.exp(NGrams(np.array(train), SYMBOLS, 4).additive(np.array(text), order, 0.1)),
        grams(train, order),
    )
    for i in range(order - 1, len(text)):
        after = [counts[(*text[i - order + 1 : i], s)] + 0.1 for s in range(SYMBOLS)]
        assert found[i] == pytest.approx(after[text[i]] / sum(after))


def test_bytes_are_scored_per_character():
    assert bits_per_character(np.log([0.5] * 6), characters=2) == pytest.approx(3)
