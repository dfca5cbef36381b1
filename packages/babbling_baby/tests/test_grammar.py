"""Grammars, held to NLTK's own parser, and Link Grammar."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babbling_baby.worlds.sentences import features, link_grammar, teachers
from babbling_baby.worlds.sentences.grammar import Grammar, written
from babbling_baby.worlds.sentences.splitting import passages, words_of
from babbling_baby.worlds.sentences.staff import ENGLISH
from babbling_baby.worlds.sentences.verifier import Parsers
from shared.errors import UserError

needs_link_grammar = pytest.mark.skipif(not link_grammar.library_path(), reason="Debian: link-grammar")


def grammar_of(text):
    return Grammar(features.expand(text, "a.fcfg"))


def nltks_verdict(text):
    from nltk.grammar import FeatureGrammar
    from nltk.parse import FeatureChartParser

    parser = FeatureChartParser(FeatureGrammar.fromstring(text))
    return lambda tokens: next(iter(parser.parse(tokens)), None) is not None


@pytest.fixture(scope="module")
def english():
    return grammar_of(ENGLISH.read_text("utf-8"))


RIGHT = """Cats sat.|Three blind mice.|The cat sat on the wall.|An old owl has sung.|I am not singing.|Does she sing?
What did the thieves steal?|The boys who sing are happy.|The boy that they help sleeps.|Anna thinks that we left."""
WRONG = """Cats sits.
A old owl sang.|An cat sang.|These cat sang.|I is singing.|Him sang.|Anna helped he.|Does she sings?
She has sang.|The boys who sings are happy.|The boy that they help sleep.
She sings|she sings.|She  sings.|She sings .|Does she sing.|She Sings.|She sings..|Blorks sang.||."""


def test_english_has_agreement_tense_articles_pronouns_questions_and_relative_clauses(english):
    assert len(english.vocabulary) >= 1000
    assert [text for text in RIGHT.replace("\n", "|").split("|") if not english.accepts(text)] == []
    assert [text for text in WRONG.replace("\n", "|").split("|") if english.accepts(text)] == []


def test_english_is_judged_as_nltk_judges_it(english):
    theirs, rng, verdicts = nltks_verdict(ENGLISH.read_text("utf-8")), np.random.default_rng(0), []
    for length in [2, 3, 4, 5, 6, 7] * 2:
        said = english.say(length, rng)
        first, *rest = words_of(said)
        tokens = [first if first in english.vocabulary else first.lower(), *rest, said[-1]]
        changed = list(tokens)
        changed[rng.integers(length)] = str(rng.choice(["the", "cats", "is", "sings", "they", "old"]))
        assert len(rest) + 1 == length and theirs(tokens) and english.accepts(said)
        verdicts.append(english.accepts(written(changed)))
        assert verdicts[-1] == theirs(changed)
    assert not all(verdicts)


SMALL_GRAMMARS = {
    "nested features": "S -> X[A=?v] Y[A=?v]\nX[A=[n=1]] -> 'a'\nX[A=[n=2, p=1]] -> 'b'\nY[A=[p=2]] -> 'c'\n"
    "Y[A=[n=1]] -> 'a'\nY[A=?v] -> 'b' Y[A=?v]",
    "gaps": "S -> N V | 'c' S/N\nS/?x -> N V/?x\nV -> 'b' N\nV/?x -> 'b' N/?x\nN/N ->\nN -> 'a'",
    "shared variables": "S -> P[L=1, R=2] 'c' | P[L=1, R=1] P[L=2, R=2]\nP[L=?x, R=?x] -> 'a'\nP -> 'b'",
    "recursion and empty rules": "S -> 'a' S 'b' | E 'c' E\nE -> | 'c'",
}


@pytest.mark.parametrize("name", SMALL_GRAMMARS)
def test_every_short_string_is_judged_as_nltk_judges_it_and_just_those_are_said(name):
    ours, theirs = grammar_of(SMALL_GRAMMARS[name]), nltks_verdict(SMALL_GRAMMARS[name])
    rng = np.random.default_rng(0)
    for length in range(1, 5):
        strings = list(itertools.product("abc", repeat=length))
        wanted = {" ".join(tokens) for tokens in strings if theirs(list(tokens))}
        assert set(filter(ours.accepts, map(" ".join, strings))) == wanted
        assert ({ours.say(length, rng) for _ in range(300)} if length in ours.length_chances else set()) == wanted


def test_sentences_come_as_often_as_their_rules_say():
    grammar = grammar_of("S -> A A [0.5] | 'New York' [0.25] | A [0.25]\nA -> 'x' [0.8] | 'y' [0.2]")
    assert grammar.length_chances == pytest.approx({1: 0.25, 2: 0.75})
    rng = np.random.default_rng(0)
    shares = {text: count / 5000 for text, count in Counter(grammar.say(2, rng) for _ in range(5000)).items()}
    wanted = {"x x": 0.32, "x y": 0.08, "y x": 0.08, "y y": 0.02, "New York": 0.25}
    assert shares == pytest.approx({text: chance / 0.75 for text, chance in wanted.items()}, abs=0.02)


def test_a_word_is_no_commoner_for_having_a_rare_feature():
    grammar, rng = grammar_of("S -> N\nN[V=1] -> 'a'\nN[V=2] -> 'b' | 'c' | 'd'"), np.random.default_rng(0)
    assert np.mean([grammar.say(1, rng) == "a" for _ in range(2000)]) == pytest.approx(0.25, abs=0.03)


def test_rules_that_form_a_loop_are_no_trouble():
    grammar = grammar_of("S -> A | 'a'\nA -> S | S S")
    assert grammar.accepts("a a a") and grammar.say(3, np.random.default_rng(0)) == "a a a"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("S -> 'a'\nS => 'b'", "not a grammar in NLTK's format: Unable to parse line 2"),
        ("", "not a grammar"),
        ("S -> A B\nA -> 'a'", "has no sentence"),
        ("S -> 'a' [0.5] | 'b'", "every rule needs one"),
        ("S[N=[S=?n]] -> S[N=?n] 'a'\nS[N=0] -> 'a'", "features that grow without end"),
    ],
)
def test_a_bad_grammar_is_refused_with_the_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        grammar_of(text)


def test_levels_run_from_two_words_to_clauses(english):
    teacher, rng = teachers.from_grammar(english, 95), np.random.default_rng(0)
    lengths = [{len(words_of(teacher.say(level, rng)[0])) for _ in range(300)} for level in range(6)]
    assert lengths[:5] == [{2}, {3}, {4, 5}, {6, 7}, {8, 9, 10}] and lengths[5] >= set(range(3, 12))


def test_the_first_unknown_word_is_the_fault(english):
    parsers, emission = Parsers([english]), "The cät blorks.".encode()
    assert emission[parsers.first_unknown_word(emission)] == "cät ".encode()
    assert parsers.first_unknown_word(b"The cat sing.") is None and parsers.sentence(b"The cat\xff sings.") is None


@needs_link_grammar
def test_link_grammar_wants_a_complete_linkage_of_known_words(english):
    accepts, rng = link_grammar.english().accepts, np.random.default_rng(0)
    assert all(map(accepts, ["what's that", "you have_to put it there", "She didn’t go.", "Is it yours?"]))
    assert not any(
        map(accepts, ["the the cat", "she sing", "the blorf is here", "Blorf is here.", "", "go \0", "go ()"])
    )
    assert np.mean([accepts(english.say(length, rng)) for length in list(range(2, 10)) * 10]) > 0.9


def test_text_is_cut_into_utterances():
    def cut(*documents):
        return list(passages(documents, 30))

    assert cut("look at that\nyeah\n\nwhat's this", "oh") == [["look at that", "yeah", "what's this"], ["oh"]]
    wrapped = 'Mr. Fox ran\nhome. "Is it\nlate?" he said. So did I. It\nwas.\n\nThe end'
    assert cut(wrapped) == [["Mr. Fox ran home.", '"Is it late?" he said.', "So did I.", "It was.", "The end"]]
    assert cut("One. " + "Long " * 9 + "one. Two.") == [["One."], ["Two."]]
    assert cut("猫来了。狗呢？") == [["猫来了。", "狗呢？"]]


@given(st.text('aB .?\n"é'))
def test_cutting_loses_no_word_and_leaves_no_line_end(text):
    utterances = [utterance for passage in passages([text], 10**6) for utterance in passage]
    assert words_of(" ".join(utterances)) == words_of(text) and "\n" not in "".join(utterances)
