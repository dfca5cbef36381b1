"""Teachers of sentences: one that makes each up, and one that recites from a store of them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from babbling_baby.settings import LEVELS
from babbling_baby.worlds import own
from babbling_baby.worlds.sentences.grammar import Grammar
from babbling_baby.worlds.sentences.splitting import Passage, words_of
from shared.errors import UserError

UTTERANCES_TO_COUNT = 50_000
"""This many stand for all that a teacher who makes them up might say."""
TRIES_TO_FIT = 100


class Teacher(Protocol):
    def say(self, level: int, rng: np.random.Generator, following: int = 0) -> Passage:
        """An utterance of a level, and up to `following` of those that come next."""

    def held_out(self, count: int) -> list[Passage]:
        """About `count` utterances of the last level that were not drawn for teaching."""

    @property
    def repertoire(self) -> Sequence[str]:
        """All that it can say, or a large sample of that."""


def bands(lengths: Sequence[int]) -> list[list[int]]:
    """The numbers of words in each level, from those that a teacher has: 2, 3, 4 or 5, 6 or 7, 8 to 10, and any."""
    longer = [length for length in lengths if length > 1] or list(lengths)
    graded = [longer[0:1], longer[1:2], longer[2:4], longer[4:6], longer[6:9]]
    return [band or longer[-1:] for band in graded] + [list(lengths)]


class Improviser:
    """A teacher that is a function. Nothing that it says follows from what it said before."""

    def __init__(self, function: own.Teacher, repertoire: Sequence[str] | None = None) -> None:
        self.function = function
        self._repertoire = repertoire

    def say(self, level: int, rng: np.random.Generator, following: int = 0) -> Passage:
        return [self.function(level, rng)]

    def held_out(self, count: int) -> list[Passage]:
        rng = np.random.default_rng([0, 0, 4])
        return [self.say(LEVELS - 1, rng) for _ in range(count)]

    @cached_property
    def repertoire(self) -> Sequence[str]:
        rng = np.random.default_rng([0, 0, 5])
        return self._repertoire or [self.function(LEVELS - 1, rng) for _ in range(UTTERANCES_TO_COUNT)]


def from_grammar(grammar: Grammar, most_bytes: int) -> Improviser:
    """At each level, the grammar's own distribution over the sentences that have that level's numbers of words."""
    levels = []
    for lengths in bands(list(grammar.length_chances)):
        edges = np.cumsum([grammar.length_chances[length] for length in lengths])
        levels.append((lengths, edges[:-1] / edges[-1]))

    def teach(level: int, rng: np.random.Generator) -> str:
        for lengths, edges in levels[level::-1]:  # an easier level's, if this one's do not fit
            for _ in range(TRIES_TO_FIT):
                sentence = grammar.say(lengths[edges.searchsorted(rng.random())], rng)
                if len(sentence.encode()) <= most_bytes:
                    return sentence
        raise UserError(f"the grammar's sentences are over {most_bytes} bytes: raise --longest and --positions")

    return Improviser(teach)


def from_levels(levels: Sequence[Sequence[str]]) -> Improviser:
    """The dictionary teacher, who says single words."""
    return Improviser(lambda level, rng: levels[level][int(rng.integers(len(levels[level])))], levels[-1])


class Reciter:
    """A teacher with a store of passages, from a corpus or written ahead by a language model."""

    def __init__(self, taught: Iterable[Passage], kept_back: Callable[[], Iterable[Passage]]) -> None:
        self.repertoire: list[str] = []
        self._passage_stops: list[int] = []
        """For each utterance, the place after the last of its passage."""
        for passage in taught:
            self.repertoire += passage
            self._passage_stops += [len(self.repertoire)] * len(passage)
        self._kept_back = kept_back
        lengths = np.array([len(words_of(utterance)) for utterance in self.repertoire])
        self._levels = [np.flatnonzero(np.isin(lengths, band)) for band in bands(np.unique(lengths).tolist())]

    def say(self, level: int, rng: np.random.Generator, following: int = 0) -> Passage:
        place = self._levels[level][rng.integers(len(self._levels[level]))]
        return self.repertoire[place : min(place + 1 + following, self._passage_stops[place])]

    def held_out(self, count: int) -> list[Passage]:
        chosen = []
        for passage in self._kept_back():
            chosen.append(passage[:count])
            if (count := count - len(passage)) <= 0:
                break
        return chosen
