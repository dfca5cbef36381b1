"""Making training, validation and test text, with none of the held-out text in the training text."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from shared.data import overlap
from shared.data.account import counted
from shared.data.text import Text
from shared.errors import require

FEWEST_HELD_OUT = 50
LEAK = 0.03
"""Below this share of the held-out passages, those that training also has are the boilerplate that any corpus
repeats. They stay, so that standard splits stay standard."""
FEWEST_LEAKED = 8
"""With fewer distinct passages than this in both, the text is one short pattern over and over, and not a copy."""


class Splits(NamedTuple):
    train: Text
    val: Text
    test: Text


def cut(text: Text, val: Text | None, test: Text | None, train_chars: int) -> Splits:
    """Take each held-out split that is not given from the end of a text: 5% for each."""
    if val is None and test is None:
        text, held_out = text.cut(0.9)
        val, test = held_out.cut(0.5)
    elif val is None or test is None:
        text, held_out = text.cut(0.95)
        val, test = val or held_out, test or held_out
    return Splits(text.head(train_chars), val, test)


def cut_apart(text: Text, val: Text | None, test: Text | None, train_chars: int, notes: list[str]) -> Splits:
    """Cut as `cut` does, first dropping from `text` whatever would put held-out text into training.

    Held-out text that is given stays as it is. `notes` gains a sentence on whatever is dropped.
    """
    given = [part for part in (val, test) if part]
    repeats = overlap.documents(text).repeats()
    if len(repeats.prints):
        notes.append(f"Dropped {counted(len(repeats.prints), 'repeated document')}.")
        text = overlap.without_documents(text, repeats)
    if given:
        held_out = overlap.fingerprints(*given)
        copies = overlap.documents(text).among(held_out)
        if len(copies.prints):
            notes.append(f"Dropped {counted(len(copies.prints), 'training document')} that the held-out text has too.")
            text = overlap.without_documents(text, copies)

    splits = cut(text, val, test, train_chars)
    if not _leaks(splits):
        return splits
    before = text.chars
    if given:
        text = overlap.without_passages(text, overlap.passages(text).among(held_out))
    if len(given) < 2:
        text = overlap.without_passages(text, overlap.passages(text).repeats())
    notes.append(f"Dropped {before - text.chars:,} characters that are copies of other passages.")
    return cut(text, val, test, train_chars)


def _leaks(splits: Splits) -> bool:
    trained = np.sort(overlap.passages(splits.train).prints)
    for held_out in map(overlap.passages, (splits.val, splits.test)):
        shared = held_out.among(trained).prints
        if len(shared) > LEAK * len(held_out.prints) and len(np.unique(shared)) >= FEWEST_LEAKED:
            return True
    return False


def unseen(text: Text, trained: np.ndarray) -> Text:
    """Return what is left of a held-out text without all that has one of the sorted fingerprints `trained`."""
    text = overlap.without_documents(text, overlap.documents(text).among(trained))
    return overlap.without_passages(text, overlap.passages(text).among(trained))


def require_familiar(splits: Splits, name: str) -> None:
    """Refuse held-out text that is mostly characters which training never shows: no score on it means anything."""
    for label, held_out in (("validation", splits.val), ("test", splits.test)):
        strangers = Counter(next(held_out.head(100_000).pieces("\n")))
        total = strangers.total()
        for piece in splits.train.pieces("\n"):
            strangers = Counter({char: count for char, count in strangers.items() if char not in piece})
            if 2 * strangers.total() <= total:
                break
        examples = "".join(char for char, _ in strangers.most_common(5))
        require(
            2 * strangers.total() <= total,
            f"{strangers.total() / total:.0%} of the {label} text of {name} is characters that the training text "
            f"never has, such as {examples!r}: mix its documents, or name like text with --val-data and --test-data",
        )
