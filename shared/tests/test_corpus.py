import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared import corpus
from shared.corpus import CorpusSettings
from shared.data import text
from shared.data.text import Text
from shared.errors import UserError


@given(st.lists(st.text("a é中", min_size=1), min_size=1), st.integers(0, 50))
def test_text_in_small_pieces(documents, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "PIECE", 5)
        whole = Text.of(documents)
        assert list(whole.documents()) == documents
        assert whole.head(count).read() == "\n".join(documents)[:count]


def test_one_document_is_split_by_characters(tmp_path):
    (tmp_path / "a.txt").write_text("év中" * 600 + "v" * 100 + "中" * 100, "utf-8")
    split = corpus.load(CorpusSettings(data=str(tmp_path / "a.txt")))
    assert (split.train.read(), split.val.read(), split.test.read()) == ("év中" * 600, "v" * 100, "中" * 100)


def test_sample_is_split_between_distinct_stories():
    stories = list(corpus.read("sample").documents())
    split = corpus.load(CorpusSettings(train_chars=10**9))
    assert sum(map(len, stories)) >= 2_500_000 and len(set(stories)) == len(stories)
    assert [*split.train.documents(), *split.val.documents(), *split.test.documents()] == stories
    assert split.val.chars / split.train.chars == pytest.approx(5 / 90, rel=0.02)


def test_own_splits(tmp_path):
    for name, content in (("a", "abc" + "a" * 1997), ("b", "b" * 2000), ("c", "c" * 2000)):
        (tmp_path / name).write_text(content)
    a, b, c = (str(tmp_path / name) for name in "abc")
    both = corpus.load(CorpusSettings(data=a, val_data=b, test_data=c))
    assert (both.train.chars, both.val.read(), both.test.read()) == (2000, "b" * 2000, "c" * 2000)
    one = corpus.load(CorpusSettings(data=a, val_data=b))
    assert (one.train.chars, one.val.read(), one.test.read()) == (1900, "b" * 2000, "a" * 100)


@pytest.mark.parametrize(("content", "message"), [("\n", "holds no text"), ("short", "needs 1,000 characters")])
def test_too_little_text(content, message, tmp_path):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        corpus.load(CorpusSettings(data=str(tmp_path / "a.txt")))


def test_held_out_text_of_unseen_characters_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("the owl " * 300 + "сова " * 25, "utf-8")
    with pytest.raises(UserError, match=r"% of the test text of a\.txt is characters that the training text never"):
        corpus.load(CorpusSettings(data=str(tmp_path / "a.txt")))


def test_a_corpus_says_how_much_of_it_is_used(tmp_path):
    (tmp_path / "a.txt").write_text("ab" * 1000)
    assert corpus.load(CorpusSettings(data=str(tmp_path / "a.txt"), train_chars=500)).notes == [
        "Read 1 file (a.txt).",
        "Of 2,000 characters, 500 are for training (--train-chars), 100 for validation and 100 for the test.",
    ]
