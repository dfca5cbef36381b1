"""What counts as a sentence, and the scores that follow from that alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.speaker import Scores
from babbling_baby.worlds.own import Verifier
from babbling_baby.worlds.sentences.splitting import words_of

END = b"\n"
LONG = 4
"""A sentence of this many words can hardly be right by luck, as `oh yes` can."""


class Parser(Protocol):
    def accepts(self, text: str) -> bool:
        """Whether the text is a sentence."""

    def knows(self, word: str) -> bool:
        """Whether some text between two spaces could stand in a sentence."""


@dataclass(frozen=True)
class OwnParser:
    """A user's verifier, which can tell nothing of single words."""

    accepts: Verifier

    def knows(self, word: str) -> bool:
        return True


@dataclass(frozen=True)
class Parsers:
    """An emission is a sentence if any of these accepts it."""

    parsers: Sequence[Parser | OwnParser]

    def first_unknown_word(self, emission: bytes) -> slice | None:
        """The bytes of the first word that no parser knows, with the space or the end that closes it."""
        start = 0
        for word in emission.split(b" "):
            if not any(parser.knows(word.decode(errors="replace")) for parser in self.parsers):
                return slice(start, start + len(word) + 1)
            start += len(word) + 1
        return None

    def sentence(self, emission: bytes | None) -> str | None:
        """The text of an emission without its end, if it is a sentence."""
        try:
            text = (emission or b"").decode()
        except UnicodeError:
            return None
        return text if words_of(text) and any(parser.accepts(text) for parser in self.parsers) else None

    def sentences(self, emissions: Sequence[bytes]) -> list[str]:
        """Those of some raw emissions that are finished, and are sentences."""
        finished = [emission.removesuffix(END) for emission in emissions if emission.endswith(END)]
        return list(filter(None, map(self.sentence, finished)))

    def score(self, emissions: Sequence[bytes], heard: Heard) -> Scores:
        return scores(emissions, self.sentences(emissions), heard)


def scores(emissions: Sequence[bytes], sentences: list[str], heard: Heard) -> Scores:
    """Variety, novelty and length count only the `sentences` among the emissions, since nonsense is always new."""
    novel = ~heard.holds(sentence.encode() for sentence in sentences)
    lengths = np.array([len(words_of(sentence)) for sentence in sentences])
    long = lengths >= LONG
    long_emissions = sum(len(words_of(emission.decode(errors="replace"))) >= LONG for emission in emissions)
    return {
        "percent_grammatical": len(sentences) / len(emissions),
        "percent_novel": _share(novel.sum(), len(sentences)),
        "distinct_sentences": len(set(sentences)),
        "mean_words": _share(lengths.sum(), len(sentences)),
        "percent_long_grammatical": _share(long.sum(), long_emissions),
        "percent_long_novel": _share((long & novel).sum(), long.sum()),
    }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
