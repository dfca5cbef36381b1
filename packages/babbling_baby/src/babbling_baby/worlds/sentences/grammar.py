"""A plain context-free grammar that says sentences of a given length, and recognises them, in microseconds."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

START = 0
PUNCTUATION = frozenset(".,?!;:")
SENTENCE_ENDS = frozenset(".?!")
MOST_WORDS = 40
MOST_ROUNDS = 200
"""The sums for one length are repeated at most this often. They settle at once, unless rules form a loop."""


class Rule(NamedTuple):
    left: int
    right: tuple[int | str, ...]
    """Numbers of symbols, and words."""
    probability: float


def written(tokens: Sequence[str]) -> str:
    """Tokens as text. Punctuation joins the word before it, and a sentence with an end mark gets a capital."""
    text = "".join(token if token in PUNCTUATION else " " + token for token in tokens).lstrip()
    return text[0].upper() + text[1:] if text[-1:] in SENTENCE_ENDS else text


class Grammar:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self._size = 1 + max(rule.left for rule in rules)
        self._empty = self._new_symbol()
        # Every rule is brought into one of two forms: a symbol is a token, or is a pair of symbols.
        self._tokens: dict[int, list[tuple[str, float]]] = defaultdict(list)
        self._pairs: dict[int, list[tuple[int, int, float]]] = defaultdict(list)
        self._made: dict[tuple[int | str, ...], int] = {}
        for left, right, probability in rules:
            parts = [piece for part in right for piece in (part.split() if isinstance(part, str) else [part])]
            self._add(left, tuple(parts), probability)

        self._chances = self._chances_of_lengths()
        self._choices = lru_cache(maxsize=None)(self._find_choices)
        self._prepare_to_recognise()

    def _new_symbol(self) -> int:
        self._size += 1
        return self._size - 1

    def _add(self, left: int, right: tuple[int | str, ...], probability: float) -> None:
        if len(right) == 1 and isinstance(right[0], str):
            self._tokens[left].append((right[0], probability))
        else:
            self._pairs[left].append((self._symbol_for(right[:1]), self._symbol_for(right[1:]), probability))

    def _symbol_for(self, parts: tuple[int | str, ...]) -> int:
        if not parts:
            return self._empty
        if len(parts) == 1 and isinstance(parts[0], int):
            return parts[0]
        if parts not in self._made:
            self._made[parts] = self._new_symbol()
            self._add(self._made[parts], parts, 1.0)
        return self._made[parts]

    # Saying.

    @cached_property
    def length_chances(self) -> dict[int, float]:
        """The numbers of words that a sentence can have, each with its chance. Punctuation does not count."""
        return {length: chance for length, chance in enumerate(self._chances[:, START].tolist()) if length and chance}

    @property
    def vocabulary(self) -> set[str]:
        return set(self._symbols_of_token) - PUNCTUATION

    def _chances_of_lengths(self) -> np.ndarray:
        """Z[n, A], the chance that symbol A yields n words: Σ p(A → B C) Z[k, B] Z[n − k, C], over rules and k."""
        direct = np.zeros((MOST_WORDS + 1, self._size))
        direct[0, self._empty] = 1
        for left, tokens in self._tokens.items():
            for token, probability in tokens:
                direct[int(token not in PUNCTUATION), left] += probability
        table = np.array([(left, *pair) for left, pairs in self._pairs.items() for pair in pairs])
        lefts, firsts, seconds = table[:, :3].T.astype(int)

        chances = np.zeros_like(direct)
        for length in range(MOST_WORDS + 1):
            for _ in range(MOST_ROUNDS):  # a part may be empty, so Z[n] stands on both sides
                splits = chances[: length + 1, firsts] * chances[length::-1, seconds]
                new = direct[length] + np.bincount(lefts, splits.sum(0) * table[:, 3], self._size)
                settled = np.allclose(new, chances[length], rtol=1e-9, atol=0)
                chances[length] = new
                if settled:
                    break
        return chances

    def _find_choices(self, symbol: int, length: int) -> tuple[list[float], list[str | list[tuple[int, int]]]]:
        """The ways for a symbol to yield `length` words, with their running weights: a token, or parts last first."""
        weights: list[float] = []
        choices: list[str | list[tuple[int, int]]] = []
        for token, probability in self._tokens[symbol]:
            if length == int(token not in PUNCTUATION):
                weights.append(probability)
                choices.append(token)
        for first, second, probability in self._pairs[symbol]:
            for split in range(length + 1):
                if weight := probability * self._chances[split, first] * self._chances[length - split, second]:
                    weights.append(float(weight))
                    parts = [(second, length - split), (first, split)]
                    choices.append([part for part in parts if part[0] != self._empty])
        return list(accumulate(weights)), choices

    def say(self, length: int, rng: np.random.Generator) -> str:
        """A sentence from the grammar's own distribution over those of `length` words."""
        tokens, waiting = [], [(START, length)]
        while waiting:
            edges, choices = self._choices(*waiting.pop())
            choice = choices[bisect(edges, rng.random() * edges[-1], hi=len(edges) - 1)] if edges[1:] else choices[0]
            if isinstance(choice, str):
                tokens.append(choice)
            else:
                waiting += choice
        return written(tokens)

    # Recognising: the CKY algorithm, on sets of symbols. Few sets ever occur, so what two of them make is remembered.

    def _prepare_to_recognise(self) -> None:
        pairs = [(left, first, second) for left, pairs in self._pairs.items() for first, second, _ in pairs]
        vanishing = {self._empty}
        while more := {left for left, *parts in pairs if vanishing.issuperset(parts)} - vanishing:
            vanishing |= more

        self._wholes: dict[int, set[int]] = defaultdict(set)
        """What a symbol is by itself, with nothing beside it."""
        self._begun_by: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for left, first, second in pairs:
            self._begun_by[first].append((second, left))
            for alone, absent in ((first, second), (second, first)):
                if absent in vanishing:
                    self._wholes[alone].add(left)

        direct = defaultdict(set)
        for left, tokens in self._tokens.items():
            for token, _ in tokens:
                direct[token].add(left)
        closed = lru_cache(maxsize=None)(self._closed)
        self._symbols_of_token = {token: closed(frozenset(symbols)) for token, symbols in direct.items()}
        self._joined = lru_cache(maxsize=1 << 16)(self._join)

    def _closed(self, symbols: frozenset[int]) -> frozenset[int]:
        """Some symbols, and all that they are by themselves."""
        found, waiting = set(symbols), list(symbols)
        while waiting:
            more = self._wholes[waiting.pop()] - found
            found |= more
            waiting += more
        return frozenset(found)

    def _join(self, firsts: frozenset[int], seconds: frozenset[int]) -> frozenset[int]:
        made = (left for first in firsts for second, left in self._begun_by[first] if second in seconds)
        return self._closed(frozenset(made))

    def accepts(self, text: str) -> bool:
        """Whether the text is a sentence, spaced and capitalised just as the grammar would say it."""
        first, space, rest = text.partition(" ")
        readings = dict.fromkeys([first[:1].lower() + first[1:] + space + rest, text])
        for tokens in map(self._tokenise, readings):
            if tokens and written(tokens) == text and self._parses(tokens):
                return True
        return False

    def knows(self, word: str) -> bool:
        """Whether a word, with any marks after it, is in the grammar as it is or without its capital."""
        return bool(self._tokenise(word) or self._tokenise(word[:1].lower() + word[1:]))

    def _tokenise(self, text: str) -> list[str] | None:
        """The tokens of a text, or None at its first unknown word."""
        tokens: list[str] = []
        for piece in text.split(" "):
            marks: list[str] = []
            while piece not in self._symbols_of_token:
                if piece[-1:] not in PUNCTUATION or piece[-1] not in self._symbols_of_token:
                    return None
                marks.insert(0, piece[-1])
                piece = piece[:-1]
            tokens += [piece, *marks]
        return tokens

    def _parses(self, tokens: list[str]) -> bool:
        ending_at: list[dict[int, frozenset[int]]] = [{}]
        """For each place, the symbols that span from each earlier place to it."""
        for stop, token in enumerate(tokens, 1):
            spans = {stop - 1: self._symbols_of_token[token]}
            for middle in range(stop - 1, 0, -1):
                if middle in spans:
                    for start, firsts in ending_at[middle].items():
                        if made := self._joined(firsts, spans[middle]):
                            spans[start] = spans[start] | made if start in spans else made
            ending_at.append(spans)
        return START in ending_at[-1].get(0, ())
