"""Grids as text.

A byte or a BPE token may be only part of a character. Cells are therefore decoded together in reading order: a
character appears in the cell where it ends, and bytes that make no whole character are left out.
"""

import codecs
from collections.abc import Iterable, Iterator

import numpy as np
from rich.cells import cell_len

from gridlm.tokens import END_OF_TEXT, BytePairs, Vocabulary

BLANK = "·"
CONTROL_PICTURES = 0x2400
"""Unicode has a picture of each control character below the space, from here on."""
STAND_INS = {
    **{code: CONTROL_PICTURES + code for code in range(0x20) if chr(code) != "\t"},
    **dict.fromkeys([*range(0x7F, 0xA0), 0x2028, 0x2029], ord("␦")),
    ord("\n"): ord("¶"),
}
"""What is shown for the characters that would break a row or drive a terminal."""
COLUMNS_OF_A_WORD = 4


def visible(text: str) -> str:
    """Text for one row of a grid."""
    text = text.replace(END_OF_TEXT, "§")
    return text if text.isprintable() else text.translate(STAND_INS)


def usual_columns(vocabulary: Vocabulary) -> int:
    """How many columns of a terminal a cell takes, roughly."""
    if isinstance(vocabulary, BytePairs):
        return COLUMNS_OF_A_WORD
    widths = [max(1, cell_len(piece.decode(errors="replace"))) for piece in vocabulary.pieces[:100]]
    return round(np.mean(widths))


def as_text(cells: np.ndarray, vocabulary: Vocabulary) -> str:
    """A line for each row, with `·` for a blank cell, `¶` for a newline and `§` for the end of a document."""
    pieces = [*vocabulary.pieces, BLANK.rjust(usual_columns(vocabulary)).encode()]
    rows = (b"".join([pieces[token] for token in row]) for row in cells.tolist())
    return "\n".join(map(visible, _decode_together(rows)))


def cell_labels(cells: np.ndarray, vocabulary: Vocabulary) -> list[str]:
    """What to show in each cell, in reading order. A blank cell has a space."""
    pieces = [*vocabulary.pieces, b" "]
    return [visible(label) for label in _decode_together(pieces[token] for token in cells.ravel().tolist())]


def _decode_together(parts: Iterable[bytes]) -> Iterator[str]:
    return map(codecs.getincrementaldecoder("utf-8")("ignore").decode, parts)
