import os
import re
import shutil
import string
import warnings
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babbling_baby import PRESETS, Settings, in_wordnet
from babbling_baby.reward import Rewards
from babbling_baby.teacher import Curriculum
from babbling_baby.words import Lexicon, _used
from shared.errors import UserError

WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
ENGLISH = Lexicon.of(Settings())
LEVELS = ENGLISH.levels(frozenset())


def test_the_list_is_the_write_ups():
    assert [len(level) for level in LEVELS] == [2, 25, 775, 9642, 40_246, 96_715]
    assert [in_wordnet(word) for word in ("Cats", "mice", "sss", "the", "is", "cat's")] == [True] * 3 + [False] * 3


@pytest.mark.skipif(not WORDNET.exists(), reason="WordNet is not installed (Debian: wordnet-base)")
def test_the_verifier_agrees_with_nltk(tmp_path, monkeypatch):
    import nltk
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    folder = shutil.copytree(WORDNET, tmp_path / "wordnet")
    (folder / "lexnames").write_text("".join(f"{i:02} name{i} 1\n" for i in range(45)))  # which Debian leaves out
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    monkeypatch.setattr(WordNetCorpusReader, "map_wn", lambda *_, **__: None)
    with warnings.catch_warnings(action="ignore"):
        wordnet = WordNetCorpusReader(str(folder), None)
    others = {"".join(letters) for letters in product(string.ascii_lowercase, repeat=3)}
    endings = ["s", "es", "ed", "ing", "er", "est", "ies", "men", "ves"]
    others |= {word[: len(word) - i % 2] + endings[i % 9] for i, word in enumerate(ENGLISH.words)}
    others |= set(Lexicon.of(Settings(dictionary="loose")).words)
    assert len(others - ENGLISH.listed) >= 100_000
    for word in others:
        assert in_wordnet(word) == (len(word) >= 3 and word.isalpha() and bool(wordnet.synsets(word))), word


def test_whole_families_are_held_out():
    held = ENGLISH.held_out(0.5)
    assert len(held) / len(ENGLISH.words) == pytest.approx(0.5, abs=0.02)
    for family in (["cat", "cats"], ["mouse", "mice"], ["walk", "walked", "walking", "walks"]):
        assert len({word in held for word in family}) == 1
    assert not any(held.intersection(level) for level in ENGLISH.levels(held)[2:])


def test_a_list_in_another_script(tmp_path):
    words = ["я", "мы", "кот", "дом", "мама", "ёжик", "школа", "собака", "молоко", "карандаш"]
    (tmp_path / "a.txt").write_text("\r\n".join(f"{word.title()} 12" for word in words), "utf-8-sig")
    lexicon = Lexicon.of(Settings(words=str(tmp_path / "a.txt")))
    assert lexicon.words == words and lexicon.longest == 16 and lexicon.levels(frozenset())[2] == ["кот", "дом"]
    assert lexicon.letter_run.findall("Кот, cat") == ["Кот"] and lexicon.verifier("Кот")
    (tmp_path / "a.txt").write_text("one two")
    with pytest.raises(UserError, match="has 2 words"):
        Lexicon.of(Settings(words=str(tmp_path / "a.txt")))


@given(st.text("aAbéя猫 ,1'\n", max_size=200), st.integers(1, 50))
def test_a_corpus_gives_the_same_words_wherever_it_is_cut(text, size):
    runs = Counter(re.findall(r"[^\W\d]+", text.lower()))
    expected = [word for word, _ in runs.most_common() if len(word.encode()) <= 60]
    assert _used(text[start : start + size] for start in range(0, len(text), size)) == expected


def test_a_list_is_split_at_commas_and_semicolons_and_its_words_are_bounded(tmp_path):
    (tmp_path / "a.txt").write_text("a,b;c, d;\te\nf g,,h it's A 7 j")
    assert Lexicon.of(Settings(words=str(tmp_path / "a.txt"))).words == [*"abcdefgh", "it's", "j"]
    (tmp_path / "a.txt").write_text("a b " + "я" * 31, "utf-8")
    with pytest.raises(UserError, match=r"a\.txt: 'яяя.* is over 60 bytes"):
        Lexicon.of(Settings(words=str(tmp_path / "a.txt")))


def test_rewards():
    def pay(s, words, chances=0.0):
        rewards = Rewards(s, ENGLISH, LEVELS, frozenset(["pig"]), None)
        return list(rewards.pay(words, np.resize(chances, len(words)), ["dog"] * len(words), Curriculum(2).shares(s)))

    assert pay(PRESETS["run8"], ["cat", "cat", "dog", "pig", "sss", "elephant", "xq"]) == [1, 1, 0, 0, 0, 0, 0]
    assert pay(PRESETS["run4"], ["sss", "xq"]) == [1, -0.1]
    assert pay(PRESETS["run5"], ["x" * 9, "x"]) == pytest.approx([-0.1, -1], abs=0.1)
    rare, usual, overused = pay(Settings(), ["cat"] * 3, [1e-6, 1e-3, 0.5])
    assert rare > usual > 10 * overused > 0
    assert pay(Settings(length_power=1), ["cat", "cats"]) == pytest.approx(
        np.array([6, 8]) / 7 * Settings.reward_weight, rel=0.03
    )


def test_promotion_needs_a_full_window_of_varied_hits():
    s, level = Settings(), frozenset(LEVELS[2])
    assert not Curriculum(2).record(["cat"] * 1000, level, s)
    assert not Curriculum(2).record(LEVELS[2], level, s)
    curriculum = Curriculum(2)
    assert curriculum.record(LEVELS[2][:450] + ["x"] * 550, level, s)
    assert curriculum == Curriculum(3)
    np.testing.assert_allclose(curriculum.shares(s), [0, 0, 0.2, 0.7, 0.1, 0])
