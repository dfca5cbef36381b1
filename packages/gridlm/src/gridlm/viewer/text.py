"""Grids as text.

A byte or a BPE token may be only part of a character. Cells are therefore decoded together in reading order: a
character appears in the cell where it ends, and bytes that make no whole character are left out.
"""

import codecs
from collections.abc import Iterable, Iterator

import numpy as np
from rich.cells import cell_len, set_cell_size

from gridlm.tokens import END_OF_TEXT, Vocabulary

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
COLUMNS_OF_A_WORDS_BOX = 7


def visible(text: str) -> str:
    """Text for one row of a grid."""
    text = text.replace(END_OF_TEXT, "§")
    return text if text.isprintable() else text.translate(STAND_INS)


def usual_columns(vocabulary: Vocabulary) -> int:
    """How many columns of a terminal a cell takes, roughly."""
    if vocabulary.holds_words:
        return COLUMNS_OF_A_WORD
    widths = [max(1, cell_len(piece.decode(errors="replace"))) for piece in vocabulary.pieces[:100]]
    return round(np.mean(widths))


def as_text(cells: np.ndarray, vocabulary: Vocabulary) -> str:
    """A line for each row, with `·` for a blank cell, `¶` for a newline and `§` for the end of a document."""
    pieces = [*vocabulary.pieces, BLANK.rjust(usual_columns(vocabulary)).encode()]
    rows = (b"".join([pieces[token] for token in row]) for row in cells.tolist())
    return "\n".join(map(visible, _decode_together(rows)))


def as_window(cells: np.ndarray, vocabulary: Vocabulary, lines: int, columns: int, focus: np.ndarray) -> str:
    """As much of a grid as fits a terminal, with its cells in columns, round the middle of the mask `focus`."""
    box = COLUMNS_OF_A_WORDS_BOX if vocabulary.holds_words else usual_columns(vocabulary)
    for axis, room in enumerate((max(1, lines), max(1, columns // box))):
        if cells.shape[axis] > room:
            first = _middle(focus.sum(axis=1 - axis)) - room // 2 if focus.any() else 0
            cells = cells.take(range(first, first + room), axis, mode="wrap")

    def boxed(label: str, token: int) -> str:
        label = BLANK if token == vocabulary.blank else label.replace("\t", " ")
        return set_cell_size(label.strip(), box - 1) + " " if vocabulary.holds_words else set_cell_size(label, box)

    return "\n".join("".join(map(boxed, cell_labels(row, vocabulary), row)) for row in cells)


def _middle(marked: np.ndarray) -> int:
    """The middle of the marked places on a ring."""
    angle = np.angle(np.exp(2j * np.pi * np.flatnonzero(marked) / len(marked)).sum())
    return round(angle / (2 * np.pi) * len(marked))


def as_prose(cells: np.ndarray, vocabulary: Vocabulary) -> str:
    """The cells as one running text, with its own line breaks and `·` for a blank cell."""
    return vocabulary.decode(cells.ravel(), BLANK).replace(END_OF_TEXT, "\n\n")


def cell_texts(cells: np.ndarray, vocabulary: Vocabulary) -> list[str]:
    """The characters that end in each cell, in reading order. A blank cell has a space."""
    pieces = [*vocabulary.pieces, b" "]
    return list(_decode_together(pieces[token] for token in cells.ravel().tolist()))


def cell_labels(cells: np.ndarray, vocabulary: Vocabulary) -> list[str]:
    """What to show in each cell, in reading order."""
    return [visible(text) for text in cell_texts(cells, vocabulary)]


def _decode_together(parts: Iterable[bytes]) -> Iterator[str]:
    return map(codecs.getincrementaldecoder("utf-8")("ignore").decode, parts)
