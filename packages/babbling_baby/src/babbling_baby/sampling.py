"""Emissions at temperature 1, with no mask, filter or word list.

All of them advance together with a key-value cache. Finished ones are dropped, and those that have
said the same bytes so far are one node. Each has its own draws, so none depends on the others.
"""

from typing import NamedTuple

import numpy as np

from babbling_baby import pupil
from babbling_baby.backend import STREAMS, mx, spread
from babbling_baby.settings import Settings
from shared.reports.display import printable

SPACE = ord(" ")
FEWEST_IN_A_PART = 16


class Said(NamedTuple):
    """One member's emissions, with the delimiter where it said one, and the probability that each had."""

    emissions: list[bytes]
    chances: np.ndarray


class _Speaking:
    """Emissions [members, count] in progress. A row of `text` is a prompt, and then what has been said."""

    def __init__(self, s: Settings, prompts: list[list[bytes]], draws: np.ndarray) -> None:
        self.s, self.draws, self.depth = s, draws, 0
        self.given = np.array([[len(prompt) for prompt in row] for row in prompts])
        width = int(self.given.max()) + draws.shape[2]
        padded = bytearray(b"".join(prompt.ljust(width) for row in prompts for prompt in row))
        self.text = np.frombuffer(padded, np.uint8).reshape(*self.given.shape, width)
        self.ends, self.nodes = self.given + draws.shape[2], np.zeros_like(self.given)
        self.chances = np.ones(self.given.shape)
        self.cache: dict[int, list[mx.array]] = {}

    @property
    def live(self) -> np.ndarray:
        return self.ends > self.depth + 1

    def predict(self, weights: pupil.Weights) -> mx.array:
        """Logits [members, nodes, 256] for the distinct prefixes that are still going."""
        keys, live = self.nodes * pupil.BYTES + self.text[..., self.depth], self.live
        distinct = [np.unique(row[going]) for row, going in zip(keys, live, strict=True)]
        self.nodes = np.stack([np.searchsorted(*pair) for pair in zip(distinct, keys, strict=True)])
        count = max(map(len, distinct))
        parents, tokens = np.divmod([np.resize(row, count) for row in distinct], pupil.BYTES)

        def attend(layer: int, *parts: mx.array) -> mx.array:
            query, *new = (x.reshape(tokens.size, self.s.heads, 1, -1) for x in parts)
            if self.depth:
                before = len(self.cache[layer][0]) // len(tokens)
                rows = mx.array((parents + before * np.arange(len(tokens))[:, None]).ravel())
                new = [mx.concatenate([old[rows], x], 2) for old, x in zip(self.cache[layer], new, strict=True)]
            self.cache[layer] = new
            return pupil.attention(query, *new).reshape(*tokens.shape, -1)

        return pupil.logits(weights, self.s, tokens, np.full_like(tokens, self.depth), attend)

    def choose(self, logits: np.ndarray) -> None:
        who, which = at = np.nonzero(self.live & (self.given <= self.depth + 1))
        self.depth += 1
        odds, nodes = np.exp(logits - logits.max(-1, keepdims=True)), self.nodes[at]
        edges = odds.cumsum(-1)[who, nodes]
        marks = self.draws[who, which, self.depth - self.given[at]] * edges[:, -1]
        self.text[who, which, self.depth] = chosen = (edges[:, :-1] <= marks[:, None]).sum(1)
        self.chances[at] *= odds[who, nodes, chosen] / edges[:, -1]
        if self.s.delimiter:
            self.ends[at] = np.where(chosen == SPACE, self.depth + 1, self.ends[at])

    def said(self, member: int) -> list[bytes]:
        rows = zip(self.text[member], self.given[member], self.ends[member], strict=True)
        return [text[start:end].tobytes() for text, start, end in rows]


def emit(
    weights: pupil.Weights, s: Settings, prompts: list[list[bytes]], longest: int, rngs: list[np.random.Generator]
) -> list[Said]:
    """What each member says after each of its prompts."""
    count = len(prompts[0])
    draws = np.stack([rng.random((count, longest)) for rng in rngs])
    edges = np.linspace(0, count, min(len(STREAMS), -(-count // FEWEST_IN_A_PART)) + 1).astype(int)
    parts = [_Speaking(s, [row[cut] for row in prompts], draws[:, cut]) for cut in map(slice, edges, edges[1:])]
    while going := [part for part in parts if part.live.any()]:
        predictions = spread(lambda part: part.predict(weights), going)
        mx.eval(predictions)
        for part, logits in zip(going, predictions, strict=True):
            part.choose(np.asarray(logits))
    chances = np.concatenate([part.chances for part in parts], 1)
    return [Said([said for part in parts for said in part.said(member)], row) for member, row in enumerate(chances)]


def word(emission: bytes) -> str:
    """An emission without its delimiter. Bytes that are not UTF-8 become U+FFFD."""
    return emission.removesuffix(b" ").decode(errors="replace")


def one_line(emission: bytes) -> str:
    """An emission without its delimiter, with whatever is not printable escaped."""
    return printable(emission.removesuffix(b" ").decode(errors="backslashreplace").replace("\n", "\\n"))
