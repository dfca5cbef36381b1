"""What counts as a word. The strict verifier is NLTK's `wordnet.synsets(word)`, without NLTK."""

import json
import lzma
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

Verifier = Callable[[str], bool]
DATA = Path(__file__).parent / "data"
ENDINGS = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
"""WordNet's regular inflections, as ending:what it stands for."""


def shipped(name: str) -> Any:
    return json.loads(lzma.decompress((DATA / f"{name}.json.xz").read_bytes()))


@cache
def _wordnet() -> list[tuple[set[str], dict[str, list[str]], list[list[str]]]]:
    return [
        (set(part["lemmas"]), part["irregular"], [rule.split(":") for rule in ENDINGS[name].split()])
        for name, part in shipped("wordnet").items()
    ]


def base_forms(word: str) -> list[str]:
    """The WordNet entries that a lower-case word is, or is an inflection of."""
    found = []
    for lemmas, irregular, rules in _wordnet():
        if word in lemmas:
            found.append(word)
        if word in irregular:
            found += irregular[word]
        else:
            found += [
                base for end, stem in rules if word.endswith(end) and (base := word[: -len(end)] + stem) in lemmas
            ]
    return found


def in_wordnet(word: str) -> bool:
    word = word.lower()
    return len(word) >= 3 and word.isalpha() and bool(base_forms(word))
