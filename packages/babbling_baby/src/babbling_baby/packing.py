"""Words packed into rows of prefix trees, so that nothing goes to padding or to a shared start twice.

A node is one byte after the bytes of its ancestors, and attends to just those. Nodes lie in
depth-first order, so the descendants of node j are j to ends[j] - 1.
"""

from typing import NamedTuple

import numpy as np

ROW = 40


class Example(NamedTuple):
    text: bytes
    given: int
    """How many of its first bytes are not scored."""
    weight: float
    taught: bool = False


class Packed(NamedTuple):
    """Arrays [members, rows, row length], and what is scored as (member, row, node, next byte) indices."""

    tokens: np.ndarray
    depths: np.ndarray
    ends: np.ndarray
    scored: tuple[np.ndarray, ...]
    weights: np.ndarray
    taught: np.ndarray


def pack(members: list[list[Example]]) -> Packed:
    length = max(ROW, *(len(example.text) for examples in members for example in examples))
    nodes, scored, weights, taught = [], [], [], []
    for member, examples in enumerate(members):
        rows: list[list[list[int]]] = [[]]
        path: list[int] = []
        for text, given, weight, is_taught in sorted(examples):
            row, shared = rows[-1], 0
            while shared < min(len(path), len(text) - 1) and row[path[shared]][0] == text[shared]:
                shared += 1
            if len(row) + len(text) - 1 - shared > length:
                rows.append(row := [])
                shared = 0
            path[shared:] = range(len(row), len(row) + len(text) - 1 - shared)
            row += [[text[depth], depth, 0] for depth in range(shared, len(text) - 1)]
            for node in path:
                row[node][2] = max(row[node][2], path[-1] + 1)
            scored += [(member, len(rows) - 1, path[at - 1], text[at]) for at in range(given, len(text))]
            weights += [weight] * (len(text) - given)
            taught += [is_taught] * (len(text) - given)
        nodes.append(rows)

    table = np.zeros((len(members), max(map(len, nodes)), length, 3), np.int32)
    table[..., 2] = np.arange(1, length + 1)  # padding sees only itself
    for member, rows in enumerate(nodes):
        for number, row in enumerate(rows):
            table[member, number, : len(row)] = np.reshape(row, (-1, 3))
    tokens, depths, ends = np.moveaxis(table, -1, 0)
    return Packed(tokens, depths, ends, tuple(np.array(scored).T), np.array(weights, np.float32), np.array(taught))
