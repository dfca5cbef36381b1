"""Cutting text into utterances, and utterances into words."""

import re
from collections.abc import Iterable, Iterator

Passage = list[str]
"""Utterances in the order in which they were said."""

END_MARK = r"[.?!。？！]"
ENDS_A_SENTENCE = re.compile(rf"""{END_MARK}["'”’)]?$""")
BETWEEN_SENTENCES = re.compile(
    r"""(?<!\bMr\.)(?<!\bMs\.)(?<!\bDr\.)(?<!\bSt\.)(?<!\bMrs\.)(?<!\b[A-HJ-Z]\.)"""  # not after a title or an initial
    r"""(?:(?<=[.?!])\s+|(?<=[.?!]["”'’])\s+(?![a-z])|(?<=[。？！])(?![」”]))"""
)
WORD = re.compile(r"[^\s.,?!;:\"“”()。，？！]+")
MOST_CHARS_TO_A_SENTENCE = 400
"""A text with fewer end marks than this is taken to be unpunctuated."""


def words_of(utterance: str) -> list[str]:
    return WORD.findall(utterance)


def passages(documents: Iterable[str], most_bytes: int) -> Iterator[Passage]:
    """Yield the runs of utterances in some documents. One that is too long is left out, and ends its run."""
    for document in documents:
        passage: Passage = []
        for utterance in utterances(document):
            if len(utterance.encode()) <= most_bytes:
                passage.append(utterance)
            elif passage:
                yield passage
                passage = []
        if passage:
            yield passage


def utterances(document: str) -> Iterator[str]:
    """Yield a document's sentences. A line end also ends one, unless the text is prose that was wrapped."""
    for block in re.split(r"\n\s*\n" if _is_wrapped(document) else r"\n", document):
        for sentence in BETWEEN_SENTENCES.split(block):
            if WORD.search(sentence):
                yield " ".join(sentence.split())


def _is_wrapped(document: str) -> bool:
    start = document[:100_000]
    lines = [line.strip() for line in start.split("\n") if line.strip()]
    punctuated = len(re.findall(END_MARK, start)) * MOST_CHARS_TO_A_SENTENCE >= len(start)
    return punctuated and 2 * sum(bool(ENDS_A_SENTENCE.search(line)) for line in lines) <= len(lines)
