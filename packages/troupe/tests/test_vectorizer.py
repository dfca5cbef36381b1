from collections import Counter

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from shared import corpus
from shared.errors import UserError
from troupe import TroupeVectorizer

TEXT = corpus.read("sample").head(6000).read()
PIECES = [TEXT[at : at + 60] for at in range(0, 6000, 60)]


def test_a_row_counts_the_moods_after_every_symbol():
    vectorizer = TroupeVectorizer().fit(PIECES)
    texts, actors = ["a", "", "the cat", "the cap", "b"], vectorizer.actors_
    for text, found in zip(texts, vectorizer.transform(texts).toarray(), strict=True):
        moods, counts = actors.home(), Counter()
        for at, symbol in enumerate([0] * 49 + vectorizer.alphabet_.encode(text).ids.tolist()):
            moods = actors.step(moods, symbol)
            counts.update(moods ^ actors.keys[:, 0] if at >= 49 else [])
        wanted = vectorizer.idf_ * [1 + np.log(counts[key]) if key in counts else 0 for key in vectorizer.vocabulary_]
        np.testing.assert_allclose(found, wanted / (np.linalg.norm(wanted) or 1), atol=1e-6)


def test_it_tells_text_from_text_spelled_backwards():
    texts, labels = PIECES[:50] + [piece[::-1] for piece in PIECES[50:]], [0] * 50 + [1] * 50
    pipeline = make_pipeline(TroupeVectorizer(), LinearSVC())
    assert cross_val_score(pipeline, texts, labels, cv=2, error_score="raise").mean() > 0.95


@pytest.mark.parametrize("texts", [["a", "b", "a"], [b"ab", b"", b"c"], [[1, 2], [3], [2, 1]]])
def test_there_is_one_row_for_each_text(texts):
    vectorizer = clone(TroupeVectorizer(min_count=1))
    assert vectorizer.fit_transform(texts).shape == (3, len(vectorizer.get_feature_names_out()))


@pytest.mark.parametrize("wrong", ["one text", []])
def test_it_needs_a_list(wrong):
    with pytest.raises(UserError, match="list of texts"):
        TroupeVectorizer().fit(wrong)
