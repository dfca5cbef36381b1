"""Utterances packed into rows of prefix trees, so that nothing goes to padding or to a shared start twice.

A node is one byte after the bytes of its ancestors, and attends to just those. Nodes lie in
depth-first order, so the descendants of node j are j to ends[j] - 1.
"""

from typing import NamedTuple

import numpy as np

from babbling_baby.pupil.network import word_hash

SHORTEST_ROW = 40
"""Attention costs the square of a row's length, and the gap at a row's end is wasted. This balances the two."""
LONG_ROW = 64
"""Texts that need longer rows than this gain more from filling those gaps than from sharing their starts."""


class Example(NamedTuple):
    text: bytes
    given: int
    """How many of its first bytes are a prompt, and are not scored. At least one is."""
    weight: float = 1.0
    taught: bool = False
    """Whether the teacher said it, and not the pupil."""


class Packed(NamedTuple):
    """The nodes as arrays [members, rows, row length], and the scored bytes as flat arrays."""

    tokens: np.ndarray
    depths: np.ndarray
    visible: np.ndarray
    """With one more axis: whether each node sees each other one."""
    hashes: np.ndarray
    scored: tuple[np.ndarray, ...]
    """Four index arrays: each scored byte's member, its row, the node before it, and the byte."""
    examples: np.ndarray
    """For each scored byte, the place of its example in its member's list."""
    weights: np.ndarray
    taught: np.ndarray
    stand_for: np.ndarray | None = None
    """If the rows end in masks, the node whose byte each hides, as [members, rows, masks]."""


class _Row:
    def __init__(self) -> None:
        self.tokens = bytearray()
        self.depths: list[int] = []
        self.ends: list[int] = []
        self.parents: list[int] = []
        self.path: list[int] = []
        """The nodes of the text that was added last."""

    def shared_start(self, text: bytes) -> int:
        """How many of the text's first bytes are on the last path already."""
        shared = 0
        for node, byte in zip(self.path, text, strict=False):
            if self.tokens[node] != byte:
                break
            shared += 1
        return shared

    def add(self, text: bytes) -> None:
        shared = self.shared_start(text)
        self.path[shared:] = range(len(self.tokens), len(self.tokens) + len(text) - shared)
        self.parents += [0, *self.path][shared:-1]
        self.tokens += text[shared:]
        self.depths += range(shared, len(text))
        self.ends += [len(self.tokens)] * (len(text) - shared)
        if shared < len(text):
            for ancestor in self.path[:shared]:
                self.ends[ancestor] = len(self.tokens)


def pack(members: list[list[Example]]) -> Packed:
    """Pack each member's examples."""
    length = max(SHORTEST_ROW, *(len(example.text) for examples in members for example in examples))
    long = length > LONG_ROW
    rows_of_members: list[list[_Row]] = []
    nodes_before: list[int] = []
    scored_bytes = bytearray()
    placed = []
    for member, examples in enumerate(members):
        rows = [_Row()]
        for number in _order(examples, long):
            text, given, weight, taught = examples[number]
            read = text[:-1]  # the last byte is predicted, and nothing is predicted from it
            place = _row_with_room(rows, read, length, first=0 if long else len(rows) - 1)
            rows[place].add(read)
            nodes_before += rows[place].path[given - 1 :]
            scored_bytes += text[given:]
            placed.append((len(text) - given, member, place, number, weight, taught))
        rows_of_members.append(rows)

    counts, *facts = zip(*placed, strict=True)
    member_of, row_of, example_of, weight_of, taught_of = (np.repeat(fact, counts) for fact in facts)
    scored = (member_of, row_of, np.array(nodes_before, int), np.frombuffer(scored_bytes, np.uint8))
    tokens, depths, ends, parents = _as_arrays(rows_of_members, length)
    nodes = np.arange(length, dtype=np.int32)
    readers = nodes[:, None]
    return Packed(
        tokens,
        depths,
        (nodes <= readers) & (readers < ends[:, :, None]),
        _hashes(tokens, depths, parents),
        scored,
        example_of,
        weight_of.astype(np.float32),
        taught_of,
    )


def _order(examples: list[Example], long: bool) -> list[int]:
    """Long texts go longest first, so that the last fill the gaps. Others are sorted, so that like starts meet."""
    if long:
        return sorted(range(len(examples)), key=lambda number: -len(examples[number].text))
    return sorted(range(len(examples)), key=examples.__getitem__)


def _row_with_room(rows: list[_Row], text: bytes, length: int, first: int) -> int:
    """The place of the first row from `first` on that has room for a text, which may be a new one."""
    for place in range(first, len(rows)):
        if len(rows[place].tokens) + len(text) - rows[place].shared_start(text) <= length:
            return place
    rows.append(_Row())
    return len(rows) - 1


def _as_arrays(rows_of_members: list[list[_Row]], length: int) -> np.ndarray:
    """Tokens, depths, ends and parents, as [4, members, rows, length]."""
    table = np.zeros((4, len(rows_of_members), max(map(len, rows_of_members)), length), np.int32)
    table[2] = np.arange(1, length + 1)  # padding sees only itself
    for member, rows in enumerate(rows_of_members):
        for number, row in enumerate(rows):
            table[:, member, number, : len(row.tokens)] = [list(row.tokens), row.depths, row.ends, row.parents]
    return table


def _hashes(tokens: np.ndarray, depths: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Each node's `word_hash`, from its parent's. That of a root is 0."""
    shape = tokens.shape
    tokens = tokens.ravel().astype(np.uint32)
    row_starts = np.arange(0, tokens.size, shape[-1]).reshape(*shape[:-1], 1)
    parents = (parents + row_starts).ravel()
    hashes = np.zeros_like(tokens)
    by_depth = np.split(np.argsort(depths, None), np.bincount(depths.ravel()).cumsum()[:-1])
    for nodes in by_depth[1:]:
        above = parents[nodes]
        hashes[nodes] = word_hash(hashes[above], tokens[above], tokens[nodes])
    return hashes.reshape(shape)
