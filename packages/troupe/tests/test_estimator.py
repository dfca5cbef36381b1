import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from shared import corpus
from shared.errors import UserError
from troupe import Troupe

TEXT = corpus.read("sample").head(30_000).read()
TRAIN, VAL = TEXT[:20_000], TEXT[20_000:]
LINES = [line for line in TEXT.splitlines() if len(line) > 20]


def random_text(characters, length, seed=0):
    return "".join(np.random.default_rng(seed).choice(list(characters), length))


@pytest.fixture(scope="module")
def fitted():
    return Troupe(actors=100, moods=32, companies=2, epochs=3).fit(TRAIN)


def test_it_is_saved_as_it_was_fitted(tmp_path):
    troupe = Troupe(actors=100, companies=2, epochs=3).fit(TRAIN)
    score, params = troupe.score(VAL), troupe.get_params()
    troupe.set_params(beta=0.3, moods=4, alphabet="letters", washout=0).save(tmp_path / "t")
    loaded = Troupe.load(tmp_path / "t")
    assert -4 < score == troupe.score(VAL) == loaded.score(VAL)
    assert loaded.get_params() == params


def test_it_writes_what_it_predicts(fitted):
    written = fitted.write("Once, upon", 30, temperature=0)
    assert written.startswith("Once, upon") and len(written) == 40
    assert (fitted.predict_proba(written).argmax(1) == fitted.alphabet_.encode(written).ids)[10:].all()
    with pytest.raises(UserError, match="'é' is not in"):
        fitted.write("café")


def test_writing_is_a_stream(fitted):
    assert "".join(itertools.islice(fitted.stream("Once", 10**12), 21)) == fitted.write("Once", 20)


def test_a_byte_model_writes_only_whole_characters():
    text = random_text("aé\u0800\ud7ff猫🐈\U0010ffff", 500)
    written = Troupe(actors=20, alphabet="bytes", epochs=1).fit(text).write("猫", 2000, temperature=100)
    assert len(written) == 2001 and "\ufffd" not in written
    assert {len(char.encode()) for char in written} == {1, 2, 3, 4}


def test_random_digits_cost_their_entropy():
    troupe = Troupe(actors=50, epochs=2).fit(random_text("0123456789", 20_000))
    assert troupe.bits_per_character(random_text("0123456789", 5000, seed=1)) == pytest.approx(np.log2(10), abs=0.03)


def test_an_overfitted_readout_is_no_worse_than_guessing():
    train, test = (random_text("abcdefghijklmnopqrstuvwxyz", 20_000, seed) for seed in (0, 1))
    troupe = Troupe(beta=0.87, actors=600, epochs=4)
    assert clone(troupe).set_params(logistic_penalty=30).fit(train).bits_per_character(test) > 4.8
    assert troupe.fit(train).bits_per_character(test) < np.log2(26) + 0.01


def test_a_readout_that_is_not_overfitted_keeps_the_first_penalty():
    chosen, fixed = (Troupe(actors=50, epochs=2, logistic_penalty=penalty) for penalty in (None, 30))
    assert chosen.fit(TRAIN, validation=VAL).score(VAL) == fixed.fit(TRAIN).score(VAL)


def test_text_of_unseen_symbols_is_not_scored(fitted):
    with pytest.raises(UserError, match="86% of the text is symbols that the training text never has"):
        fitted.score("привет " * 9)
    with pytest.raises(UserError, match="of the validation text"):
        Troupe(actors=20).fit(TRAIN, validation="привет " * 9)
    with pytest.raises(UserError, match="--alphabet letters throws away"):
        Troupe(actors=20, epochs=1, alphabet="letters").fit(TRAIN).score("3.14159 2.71828")


def test_each_text_of_a_list_is_heard_by_itself(fitted):
    texts = [*LINES[:70], "", "a", VAL[:1500]]
    apart = [fitted.predict_proba(text) for text in texts]
    np.testing.assert_array_equal(fitted.predict_proba(texts), np.concatenate(apart))


def test_bytes_and_integers_are_texts_too():
    troupe = Troupe(actors=40, epochs=2)
    as_string = troupe.fit(TRAIN).score(VAL)
    assert troupe.fit(TRAIN.encode()).score(VAL.encode()) == as_string
    assert troupe.write(b"Once", 3)[:4] == b"Once"
    assert troupe.fit([ord(char) * 1000 for char in TRAIN]).score([ord(char) * 1000 for char in VAL]) == as_string
    with pytest.raises(UserError, match="cannot hear a string"):
        troupe.score(VAL)


def test_more_symbols_than_a_byte_holds():
    notes = np.tile(np.random.default_rng(0).permutation(300), 20)
    assert Troupe(actors=100, moods=64, epochs=10, logistic_penalty=0).fit(notes).bits_per_character(notes[:900]) < 1


def test_it_works_in_scikit_learns_tools():
    troupe = Troupe(actors=50, epochs=2)
    with pytest.raises(NotFittedError):
        troupe.score(VAL)
    for given in (LINES, list(TRAIN)):
        assert all(-4.2 < score < -2.5 for score in cross_val_score(troupe, given, cv=2, error_score="raise"))
    pipeline = make_pipeline(FunctionTransformer(lambda texts: [text.lower() for text in texts]), troupe)
    search = GridSearchCV(pipeline, {"troupe__beta": [0.3, 0.9]}, cv=2, error_score="raise").fit(LINES)
    assert search.best_params_ == {"troupe__beta": 0.9}


def test_a_subclass_rewires_the_actors_and_its_file_opens_without_it(tmp_path):
    class Ring(Troupe):
        size = 50

        def rewire(self, actors):
            actors.wiring = (np.arange(50)[:, None] + [1, 2, 3]) % self.size

    ring = Ring(actors=50, epochs=1).fit(TRAIN)
    ring.save(tmp_path / "t")
    assert (
        Troupe.load(tmp_path / "t").score(VAL) == ring.score(VAL) != Troupe(actors=50, epochs=1).fit(TRAIN).score(VAL)
    )
    ring.size = 51
    with pytest.raises(UserError, match="watches one that does not exist"):
        ring.fit(TRAIN)


def test_the_worked_example():
    example = runpy.run_path(Path(__file__).parents[3] / "examples" / "troupe_integers.py")
    assert example["recall"][0] > 0.95 and example["recall"][1] > 0.8 and example["recall"][12] < 0.4
    assert example["played"] == example["tune"] * 2
