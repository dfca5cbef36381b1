"""The world of words: its list, verifier, rewards and scores."""

import os
import shutil
import string
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from babbling_baby import PRESETS, Settings, Turn, in_wordnet
from babbling_baby.curriculum import Curriculum
from babbling_baby.reward import rewards
from babbling_baby.worlds.words.rival import ngram_words
from babbling_baby.worlds.words.world import Words, listed_words
from shared.errors import UserError

WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
WORLD = Words(Settings())
ENGLISH = WORLD.lexicon
LEVELS = WORLD.level_words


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
    others |= set(listed_words(Settings(dictionary="loose"), []))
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
    world = Words(Settings(words=str(tmp_path / "a.txt")))
    assert world.lexicon.words == words and world.longest == 17 and world.level_words[2] == ["кот", "дом"]
    assert world.lexicon.letter_run.findall("Кот, cat") == ["Кот"] and world.verifier("Кот")
    (tmp_path / "a.txt").write_text("one\ntwo")
    with pytest.raises(UserError, match="has 2 words"):
        Words(Settings(words=str(tmp_path / "a.txt")))


def test_rewards():
    def pay(settings, words, chances=0.0):
        world = Words(settings, ENGLISH.words)
        world.held_out = frozenset(["pig"])
        stage = Curriculum(2).stage(world, settings)
        verdicts = world.judge([Turn(b"dog")] * len(words), [word.encode() for word in words], stage)
        return list(rewards(verdicts, np.resize(chances, len(words)), settings))

    assert pay(PRESETS["run8"], ["cat", "cat", "dog", "pig", "sss", "elephant", "xq"]) == [1, 1, 0, 0, 0, 0, 0]
    assert pay(PRESETS["run4"], ["sss", "xq"]) == [1, -0.1]
    assert pay(PRESETS["run5"], ["x" * 9, "x"]) == pytest.approx([-0.1, -1], abs=0.1)
    rare, usual, overused = pay(Settings(), ["cat"] * 3, [1e-6, 1e-3, 0.5])
    assert rare > usual > 10 * overused > 0
    assert pay(Settings(length_power=1), ["cat", "cats"]) == pytest.approx(
        np.array([6, 8]) / 7 * Settings.reward_weight, rel=0.03
    )


def test_scores():
    score = WORLD.score([b"cat ", b"cat ", b"sss ", b"x\xffhorse "], None)
    assert (score["percent_dict"], score["percent_listed"], score["distinct_words"]) == (4 / 5, 1 / 2, 1)
    assert (score["percent_letters"], score["percent_printable"], score["percent_shape"]) == (15 / 20, 19 / 20, 4 / 5)


def test_a_tie_in_distinct_words_goes_to_the_pupil_that_says_more_words():
    samples = [b"cat ", b"xq "], [b"cat ", b"cat "], [b"cat ", b"dog ", b"xq "]
    rare, steady, varied = (WORLD.standing(WORLD.score(emissions, None)) for emissions in samples)
    assert rare < steady < varied


def test_the_write_ups_figures_stand_only_beside_a_run_on_its_list():
    def shown(**changes):
        write_up = Words(replace(Settings(), **changes), ENGLISH.words[::100]).write_up
        return bool(write_up.scores), bool(write_up.times_to_levels)

    assert shown() == (True, True)
    assert shown(curriculum=False) == shown(thresholds=(0.3,) * 5) == (True, False)
    for changes in ({"words": "a"}, {"data": "a"}, {"dictionary": "loose"}, {"hold_out": 0.1}, {"init_from": "a"}):
        assert shown(**changes) == (False, False)


def test_the_rival_joins_words_where_they_overlap():
    assert set(ngram_words(["bat", "cap"], 2, 100)) == {"bat", "bap", "cat", "cap"}
    assert set(ngram_words(["bat", "cap"], 3, 100)) == {"bat", "cap"}
