"""Finding text that stands in two places, by fingerprints of its documents and passages.

A passage is the `PASSAGE` bytes from an anchor. Anchors are chosen by the bytes that stand at them, so a copy of a
text has the same anchors wherever it starts and however it was cut.
"""

import tempfile
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from shared.data.text import END, Text

SHORTEST_DOCUMENT = 20
"""In bytes. Shorter documents, such as "yes" or a note of music, recur by nature and are not copies."""
PASSAGE = 256
"""In bytes. Two writers do not share this much by chance."""
ANCHOR_BELOW = np.uint64(2**64 // 64)
"""One place in 64 is an anchor."""
NEAREST_ANCHORS = 8
"""An anchor this near the last is left out, which bounds their number in a text such as "eeee…"."""
BLOCK = 1 << 16
_MULTIPLIERS = np.array([xxhash.xxh3_64_intdigest(bytes([n])) | 1 for n in range(PASSAGE // 8)], np.uint64)
"""Fixed odd numbers. Runs store fingerprints, so these never change."""


class Marks(NamedTuple):
    """Stretches of a text, as offsets into its bytes, and a fingerprint of each."""

    starts: np.ndarray
    stops: np.ndarray
    prints: np.ndarray

    def where(self, chosen: np.ndarray) -> "Marks":
        return Marks(self.starts[chosen], self.stops[chosen], self.prints[chosen])

    def among(self, known: np.ndarray) -> "Marks":
        """Keep those whose fingerprints are in the sorted array `known`."""
        if not len(known):
            return self.where(np.zeros(len(self.prints), bool))
        return self.where(known.take(np.searchsorted(known, self.prints), mode="clip") == self.prints)

    def repeats(self) -> "Marks":
        """Keep those whose fingerprints have come before."""
        later = np.ones(len(self.prints), bool)
        later[np.unique(self.prints, return_index=True)[1]] = False
        return self.where(later)


def documents(text: Text) -> Marks:
    data, end = memoryview(text.data), END.encode()
    starts, stops, prints = array("q"), array("q"), array("Q")
    start = text.start
    while start < text.stop:
        stop = text.data.find(end, start, text.stop)
        stop = text.stop if stop < 0 else stop
        if stop - start >= SHORTEST_DOCUMENT:
            starts.append(start)
            stops.append(stop)
            prints.append(xxhash.xxh3_64_intdigest(data[start:stop]))
        start = stop + 1
    return Marks(np.array(starts, np.int64), np.array(stops, np.int64), np.array(prints, np.uint64))


def passages(text: Text) -> Marks:
    starts, prints = [np.zeros(0, np.int64)], [np.zeros(0, np.uint64)]
    for start in range(text.start, text.stop - PASSAGE + 1, BLOCK):
        places = min(BLOCK, text.stop - PASSAGE + 1 - start)
        block = text.data[start : start + places + PASSAGE].replace(END.encode(), b"\n")  # as a copy may join them
        # Row i is the passage that starts at byte i of the block, as 8-byte numbers.
        windows = np.ndarray((places, PASSAGE // 8), "<u8", block, strides=(1, 8))
        anchors = np.flatnonzero(windows[:, 0] * _MULTIPLIERS[0] < ANCHOR_BELOW)
        anchors = anchors[np.diff(anchors, prepend=-NEAREST_ANCHORS) >= NEAREST_ANCHORS]
        starts.append(start + anchors)
        prints.append(windows[anchors] @ _MULTIPLIERS)
    return Marks(np.concatenate(starts), np.concatenate(starts) + PASSAGE, np.concatenate(prints))


def fingerprints(*texts: Text) -> np.ndarray:
    """Return the sorted fingerprints of all the documents and passages of some texts."""
    return np.sort(np.concatenate([marks(text).prints for text in texts for marks in (documents, passages)]))


def without_documents(text: Text, marks: Marks) -> Text:
    return _cut_out(text, marks.starts, marks.stops)


def without_passages(text: Text, marks: Marks) -> Text:
    """Cut passages out with a margin, since a copy begins before its first anchor and ends after its last."""
    return _cut_out(text, marks.starts - PASSAGE, marks.stops + PASSAGE // 2)


def _cut_out(text: Text, starts: np.ndarray, stops: np.ndarray) -> Text:
    """Return a text without some stretches, which are in order. Where one was, a document ends."""
    if not len(starts):
        return text
    with tempfile.TemporaryFile() as file:
        for start, stop in _between(text, starts, stops):
            file.write(END.encode() if file.tell() else b"")
            file.write(memoryview(text.data)[start:stop])
        file.flush()
        return Text.open(file)


def _between(text: Text, starts: np.ndarray, stops: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield what lies between some stretches, in whole characters and with no end of a document at either edge."""
    gaps = np.stack([np.append(text.start, stops), np.append(starts, text.stop)], 1)
    for start, stop in gaps[gaps[:, 1] > gaps[:, 0]].tolist():
        while start < stop and (text.inside_a_character(start) or text.data[start] == ord(END)):
            start += 1
        while start < stop and (text.inside_a_character(stop) or text.data[stop - 1] == ord(END)):
            stop -= 1
        if start < stop:
            yield start, stop
