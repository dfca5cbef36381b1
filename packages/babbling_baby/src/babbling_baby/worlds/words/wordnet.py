"""What counts as an English word. The strict verifier is NLTK's `wordnet.synsets(word)`, without NLTK."""

import json
import lzma
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(__file__).parents[2] / "data"
ENDINGS = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
"""WordNet's regular inflections, as ending:what it stands for."""


class _PartOfSpeech(NamedTuple):
    lemmas: set[str]
    irregular: dict[str, list[str]]
    endings: dict[str, list[tuple[str, str]]]
    """For each letter, the endings that finish with it, each with what it stands for."""


def shipped(name: str) -> Any:
    """One of the data files that ship with the package."""
    return json.loads(lzma.decompress((DATA / f"{name}.json.xz").read_bytes()))


@cache
def _wordnet() -> list[_PartOfSpeech]:
    parts = []
    for name, part in shipped("wordnet").items():
        endings: dict[str, list[tuple[str, str]]] = {}
        for rule in ENDINGS[name].split():
            ending, replacement = rule.split(":")
            endings.setdefault(ending[-1], []).append((ending, replacement))
        parts.append(_PartOfSpeech(set(part["lemmas"]), part["irregular"], endings))
    return parts


def base_forms(word: str) -> list[str]:
    """The WordNet entries that a lower-case word is, or is an inflection of."""
    found = []
    for lemmas, irregular, endings in _wordnet():
        if word in lemmas:
            found.append(word)
        if word in irregular:
            found += irregular[word]
            continue
        for ending, replacement in endings.get(word[-1:], ()):
            if word.endswith(ending) and (base := word.removesuffix(ending) + replacement) in lemmas:
                found.append(base)
    return found


def in_wordnet(word: str) -> bool:
    """The write-up's verifier: whether a word has three or more letters, in either case, and a WordNet synset."""
    word = word.lower()
    return len(word) >= 3 and word.isalpha() and bool(base_forms(word))
