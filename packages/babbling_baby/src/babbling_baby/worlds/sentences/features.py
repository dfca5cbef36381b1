"""From a grammar in NLTK's format to a plain one, whose symbols have no features and whose rules have probabilities.

A chart parser would unify features for every sentence. Here that is done once, bottom up: each feature structure
that some words can have becomes a symbol, and each way to fill a written rule with such symbols becomes a rule.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import msgspec

from babbling_baby.worlds.sentences.grammar import START, Rule
from shared.errors import UserError, require
from shared.runs.files import atomic, cache_folder

MOST_SYMBOLS = 2_000
MOST_UNIFICATIONS = 200_000
"""Past either, the features grow without end, as those that build a meaning do, or are too many to spell out."""
MOST_NESTED_FEATURES = 40
WEIGHING_ROUNDS = 20
PROBABILITY = re.compile(r"\s\[[\d.]+\]")

Filling = tuple[int | str, ...]
"""A rule's right side, as numbers of symbols and as words."""


def expand(text: str, name: str) -> list[Rule]:
    """The plain rules of a context-free, probabilistic or feature grammar. `name` is for messages.

    They are kept in the user's cache, under a hash of the grammar and of this code, since NLTK takes seconds to import.
    """
    path = cache_folder("grammars") / hashlib.sha256(text.encode() + Path(__file__).read_bytes()).hexdigest()
    if not path.exists():
        rules = _expand(text, name)
        with atomic(path) as file:
            file.write(msgspec.json.encode(rules))
    return msgspec.json.decode(path.read_bytes(), type=list[Rule])


def _expand(text: str, name: str) -> list[Rule]:
    from nltk.featstruct import SLASH, TYPE, FeatStructReader
    from nltk.grammar import FeatStructNonterminal, Production, read_grammar

    weighted = bool(PROBABILITY.search(text))
    reader = FeatStructReader((SLASH, TYPE), FeatStructNonterminal)
    try:
        start, productions = read_grammar(text, reader.read_partial, probabilistic=weighted)
    except ValueError as error:
        raise UserError(f"{name} is not a grammar in NLTK's format: {' '.join(str(error).split())[:200]}") from None
    weights = [1.0] + [production.prob() if weighted else 1.0 for production in productions]
    require(all(weights), f"{name} gives some rules a probability, so every rule needs one above 0")

    expansion = _Expansion([Production(FeatStructNonterminal("__start__"), [start]), *productions], name)
    require(expansion.fillings[0], f"{name} has no sentence: no words make its start symbol, {_name(start)}")
    return _with_probabilities(expansion, weights)


def _name(category: Any) -> Any:
    """The `NP` of `NP[NUM=sg]`."""
    from nltk.featstruct import TYPE

    return category.get(TYPE)


class _Expansion:
    def __init__(self, productions: list[Any], name: str) -> None:
        self.productions = productions
        self.too_large = f"{name} has too many combinations of features, or features that grow without end"
        self.symbols: list[Any] = [productions[0].lhs()]
        self.numbers = {repr(self.symbols[START]): START}
        self.by_name: dict[Any, list[int]] = defaultdict(list)
        self.fillings: list[dict[Filling, int]] = [{} for _ in productions]
        """For each written rule, the symbol on its left for each way to fill its right."""
        self._bindings: dict[tuple[int, Filling], Any] = {}
        self._plain: dict[Any, int] = {}

        before = 0
        while before < len(self.symbols):
            before = len(self.symbols)
            for number, production in enumerate(productions):
                for filling, bindings in list(self._ways(number, (), {})):
                    if filling not in self.fillings[number]:
                        self.fillings[number][filling] = self._symbol(production.lhs(), bindings)

    def _ways(self, number: int, begun: Filling, bindings: dict[Any, Any]) -> Iterator[tuple[Filling, Any]]:
        """Every way to fill the rest of a rule's right side with known symbols, and its variables' values."""
        right = self.productions[number].rhs()
        if len(begun) == len(right):
            yield begun, bindings
        elif isinstance(wanted := right[len(begun)], str):
            yield from self._ways(number, (*begun, wanted), bindings)
        else:
            for symbol in self.by_name[_name(wanted)]:
                longer = (*begun, symbol)
                if (number, longer) not in self._bindings:
                    self._bindings[number, longer] = self._unify(wanted, symbol, len(begun), bindings)
                if (agreed := self._bindings[number, longer]) is not None:
                    yield from self._ways(number, longer, agreed)

    def _unify(self, wanted: Any, symbol: int, place: int, bindings: dict[Any, Any]) -> dict[Any, Any] | None:
        from nltk.featstruct import unify

        require(len(self._bindings) < MOST_UNIFICATIONS, self.too_large)
        agreed = dict(bindings)
        found = _with_variables_named(self.symbols[symbol], f"?place_{place}_")
        return None if unify(wanted, found, agreed, rename_vars=False) is None else agreed

    def _symbol(self, left: Any, bindings: dict[Any, Any]) -> int:
        """The number of the symbol that a rule's left side is, once its variables have their values."""
        if not bindings and left in self._plain:  # the many words of one category
            return self._plain[left]
        category = _with_variables_named(left.substitute_bindings(bindings), "?own_")
        spelling = repr(category)
        if spelling not in self.numbers:
            nesting = spelling.count("[") + spelling.count("(") + spelling.count("/")
            require(len(self.symbols) < MOST_SYMBOLS and nesting <= MOST_NESTED_FEATURES, self.too_large)
            self.numbers[spelling] = len(self.symbols)
            self.by_name[_name(category)].append(len(self.symbols))
            self.symbols.append(category)
        if not bindings:
            self._plain[left] = self.numbers[spelling]
        return self.numbers[spelling]


def _with_variables_named(category: Any, prefix: str) -> Any:
    """Number a category's variables in order, so that equal categories are spelled alike and no two share one."""
    from nltk.sem.logic import Variable

    names = dict.fromkeys(re.findall(r"\?\w+", repr(category)))
    renamed = {Variable(name): Variable(f"{prefix}{number}") for number, name in enumerate(names)}
    return category.rename_variables(new_vars=renamed) if renamed else category


def _with_probabilities(expansion: _Expansion, weights: list[float]) -> list[Rule]:
    """Share each written rule's weight among its fillings, by how common their symbols are.

    A symbol is as common as the weight that its own rules get, so this is repeated until it settles. Nouns that
    start with a vowel then get their share by their number, and not half for being one of two symbols.
    """
    commonness: dict[int, float] = dict.fromkeys(range(len(expansion.symbols)), 1.0)
    for _ in range(WEIGHING_ROUNDS):
        rules = []
        for weight, fillings in zip(weights, expansion.fillings, strict=True):
            odds = [prod(commonness[part] for part in filling if isinstance(part, int)) for filling in fillings]
            total = sum(odds)
            for (filling, left), odd in zip(fillings.items(), odds, strict=True):
                rules.append(Rule(left, filling, max(weight * odd / total, 1e-12)))
        commonness = defaultdict(float)
        for rule in rules:
            commonness[rule.left] += rule.probability
    return [rule._replace(probability=rule.probability / commonness[rule.left]) for rule in rules]
