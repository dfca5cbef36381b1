"""Cleaning, which makes the same text give the same documents however it was saved."""

import unicodedata
from collections.abc import Iterator
from typing import IO

from shared.data.text import END, Unfinished

MARK = "<|endoftext|>"
"""Where a user's text holds this, one document ends and another begins."""
BLOCK = 1 << 20
"""A plain text file is read this many characters at a time."""
LOOK_BACK = 4096
"""A block is cut within this many characters of its end."""


def normalise(text: str) -> str:
    """Compose accents, make line ends and no-break spaces plain, and drop byte-order marks."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\xa0", " "))


def clean(text: str) -> str:
    """Return a document normalised, and with no space at either end."""
    return normalise(text).strip()


def clean_file(file: IO[str]) -> Iterator[str]:
    """Yield the documents of a plain text file. A long one comes in `Unfinished` parts, so it is never held whole."""
    held = ""
    begun = False  # whether a part of the document in hand has been yielded
    while True:
        block = file.read(BLOCK)
        if END in block:
            raise UnicodeError("a null character")
        *finished, held = (held + block if block else held + MARK).split(MARK)
        for rest in finished:
            document = normalise(rest).rstrip() if begun else clean(rest)
            if document or begun:
                yield document
            begun = False
        if not block:
            return
        if len(held) >= BLOCK:
            cut = _safe_cut(held)
            part = normalise(held[:cut]) if begun else normalise(held[:cut]).lstrip()
            held = held[cut:]
            if part:
                begun = True
                yield Unfinished(part)


def _safe_cut(text: str) -> int:
    """Find a place near the end of a text where both sides clean as the whole would."""
    last = max(len(text) - len(MARK), 0)  # the end may be the start of a mark
    for at in range(last, max(last - LOOK_BACK, 0), -1):
        after_space = not clean(text[at - 1])
        composes = unicodedata.category(text[at]).startswith("M") or "\u1100" <= text[at] <= "\u11ff"  # Hangul jamo
        if not (after_space or composes or text[at] == "\ufeff"):
            return at
    return last if last > LOOK_BACK else 0
