"""Emissions at temperature 1, with no mask, filter or word list.

All of them advance together, a byte at a time, with a key-value cache. Each has its own random draws, so none
depends on the others, and a CPU and a GPU choose alike.
"""

from typing import NamedTuple

import numpy as np

from babbling_baby.pupil import drafting
from babbling_baby.pupil.backend import mx
from babbling_baby.pupil.network import BYTES, Integers, Network, attention, word_hash

SMALLEST_PART = 1 << 15
"""Emissions are split into parts, each with a stream of its own, only if every part's emissions × the network's width
come to this. A smaller part takes longer to set up than its stream saves."""
MOST_DRAFTED = 2
"""A pupil with a --draft uses it for this many emissions or fewer. More are sooner said together, a byte at a time."""
BYTES_BETWEEN_WAITS = 16
"""A GPU is asked whether all have finished only this often."""
SPARE_DEPTH = 8
"""The cache grows by room for this many bytes at a time."""


class Said(NamedTuple):
    """One member's emissions, each with the end byte if it said one, and the probability that each had."""

    emissions: list[bytes]
    chances: np.ndarray


def emit(
    network: Network, prompts: list[list[bytes]], end: bytes, longest: int, rngs: list[np.random.Generator]
) -> list[Said]:
    """What each member says after each of its prompts, until the byte `end` or for at most `longest` bytes."""
    backend = network.backend
    count = len(prompts[0])
    draws = np.stack([rng.random((count, longest)) for rng in rngs])
    if network.draft and len(prompts) == 1 and count <= MOST_DRAFTED:
        drafted = [drafting.speak(network, prompt, end, row) for prompt, row in zip(prompts[0], draws[0], strict=True)]
        return [Said([each.emission for each in drafted], np.array([each.chance for each in drafted]))]

    part_count = min(len(backend.streams), count, max(1, count * network.dim // SMALLEST_PART))
    edges = np.linspace(0, count, part_count + 1).astype(int)
    kind = _InStep if backend.gpu else _AsTree
    parts = [kind(network, [row[cut] for row in prompts], end, draws[:, cut]) for cut in map(slice, edges, edges[1:])]

    while going := [part for part in parts if part.live.any()]:
        work = backend.map(lambda part: part.queue(), going)
        backend.evaluate(work)
        for part, outcome in zip(going, work, strict=True):
            part.take(*map(np.asarray, outcome))

    chances = np.concatenate([part.chances for part in parts], 1)
    return [Said([said for part in parts for said in part.said(member)], row) for member, row in enumerate(chances)]


class _Speaking:
    """Emissions [members, count] in progress. A row of `text` is a prompt, and then what has been said."""

    def __init__(self, network: Network, prompts: list[list[bytes]], end: bytes, draws: np.ndarray) -> None:
        self.network = network
        self.draws = draws
        self.end = end[0] if end else -1
        self.given = np.array([[len(prompt) for prompt in row] for row in prompts])
        self.stops = np.minimum(self.given + draws.shape[2], network.positions + 1)
        width = int(self.stops.max())
        padded = bytearray(b"".join(prompt.ljust(width) for row in prompts for prompt in row))
        self.text = np.frombuffer(padded, np.uint8).reshape(*self.given.shape, width)
        self.chances = np.ones(self.given.shape)
        self.hashes = np.zeros(self.given.shape, np.uint32)
        """Each emission's `word_hash` at the position that the network reads next."""
        self.depth = 0
        """The position that the network reads next."""
        self.cache: dict[int, list[mx.array]] = {}
        """Each layer's keys and values [members × nodes, heads, depth and spare room, dim / heads]."""

    @property
    def live(self) -> np.ndarray:
        return self.stops > self.depth + 1

    def queue(self) -> list[mx.array]:
        """Lay out the network's next stretch of work."""
        raise NotImplementedError

    def take(self, *outcome: np.ndarray) -> None:
        """Write down the bytes that follow from that work."""
        raise NotImplementedError

    def said(self, member: int) -> list[bytes]:
        rows = zip(self.text[member], self.given[member], self.stops[member], strict=True)
        return [text[start:stop].tobytes() for text, start, stop in rows]

    def _move_on(self) -> None:
        """The byte after the one that was read has been written."""
        last, new = (self.text[..., self.depth + ahead].astype(np.uint32) for ahead in (0, 1))
        self.hashes = word_hash(self.hashes, last, new)
        self.depth += 1

    def _logits(self, tokens: Integers, hashes: Integers, depth: int, parents: mx.array | None) -> mx.array:
        """Read one more byte at each node. `parents` are the nodes' rows in the cache, if those have changed."""
        bias = mx.array(self.network.slopes * np.arange(depth + 1, dtype=np.float32))

        def attend(layer: int, *parts: mx.array) -> mx.array:
            query, *new = (x.reshape(tokens.size, self.network.heads, 1, -1) for x in parts)
            old = self.cache[layer] if depth else [x[:, :, :0] for x in new]
            self.cache[layer] = [_extended(*both, depth, parents) for both in zip(old, new, strict=True)]
            keys, values = (x[:, :, : depth + 1] for x in self.cache[layer])
            return attention(query, keys, values, bias).reshape(*tokens.shape, -1)

        return self.network.logits(tokens, np.full(tokens.shape, depth), hashes, attend)


def _extended(cached: mx.array, new: mx.array, depth: int, parents: mx.array | None) -> mx.array:
    """Cached keys or values, with the new ones at `depth`. Spare room lets MLX write them without another copy."""
    if depth and parents is not None:
        cached = cached[parents]
    if depth == cached.shape[2]:
        cached = mx.pad(cached, [(0, 0), (0, 0), (0, SPARE_DEPTH), (0, 0)])
    cached[:, :, depth : depth + 1] = new
    return cached


class _AsTree(_Speaking):
    """For a CPU, where arithmetic is dear: finished emissions are dropped, and those alike so far are one node."""

    def __init__(self, network: Network, prompts: list[list[bytes]], end: bytes, draws: np.ndarray) -> None:
        super().__init__(network, prompts, end, draws)
        self.nodes = np.zeros_like(self.given)
        self.nodes_per_member = 1

    def queue(self) -> list[mx.array]:
        prefixes = self.nodes * BYTES + self.text[..., self.depth]  # a parent node and a byte, as one number
        distinct = [np.unique(row[going]) for row, going in zip(prefixes, self.live, strict=True)]
        self.nodes = np.stack([np.searchsorted(*pair) for pair in zip(distinct, prefixes, strict=True)])
        count = max(map(len, distinct))
        parents, tokens = np.divmod([np.resize(row, count) for row in distinct], BYTES)
        rows = (parents + self.nodes_per_member * np.arange(len(tokens))[:, None]).ravel()
        self.nodes_per_member = count
        hashes = np.zeros(tokens.shape, np.uint32)
        going = np.nonzero(self.live)
        hashes[going[0], self.nodes[going]] = self.hashes[going]
        return [self._logits(tokens, hashes, self.depth, mx.array(rows))]

    def take(self, *outcome: np.ndarray) -> None:
        (logits,) = outcome
        place = self.depth + 1
        members, turns = at = np.nonzero(self.live & (self.given <= place))
        nodes = self.nodes[at]
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        edges = odds.cumsum(-1)[members, nodes]
        marks = self.draws[members, turns, place - self.given[at]] * edges[:, -1]
        chosen = (edges[:, :-1] <= marks[:, None]).sum(1)
        self.text[members, turns, place] = chosen
        self.chances[at] *= odds[members, nodes, chosen] / edges[:, -1]
        self.stops[at] = np.where(chosen == self.end, place + 1, self.stops[at])
        self._move_on()


class _InStep(_Speaking):
    """For a GPU, where waiting for the host is dear: every row is computed, and bytes are chosen on the device."""

    def queue(self) -> list[mx.array]:
        tokens = mx.array(self.text[..., self.depth].astype(np.uint32))
        hashes = mx.array(self.hashes)
        all_tokens, all_chances = [], []
        for place in range(self.depth + 1, min(self.depth + 1 + BYTES_BETWEEN_WAITS, int(self.stops.max()))):
            probabilities = mx.softmax(self._logits(tokens, hashes, place - 1, None), axis=-1)
            edges = probabilities.cumsum(-1)
            said_before = np.clip(place - self.given, 0, self.draws.shape[2] - 1)
            draws = np.take_along_axis(self.draws, said_before[..., None], 2).astype(np.float32)
            chosen = (edges[..., :-1] <= mx.array(draws) * edges[..., -1:]).sum(-1)
            prompted = mx.array(self.text[..., place].astype(np.uint32))
            next_tokens = mx.where(mx.array(self.given) > place, prompted, chosen.astype(mx.uint32))
            hashes = word_hash(hashes, tokens, next_tokens)
            tokens = next_tokens
            all_tokens.append(tokens)
            all_chances.append(mx.take_along_axis(probabilities, tokens[..., None], 2)[..., 0])
        return [mx.stack(all_tokens), mx.stack(all_chances)]

    def take(self, *outcome: np.ndarray) -> None:
        for tokens, chances in zip(*outcome, strict=True):
            speaking = self.live & (self.given <= self.depth + 1)
            self.text[..., self.depth + 1] = tokens
            self._move_on()
            self.chances[speaking] *= chances[speaking]
            self.stops[speaking & (tokens == self.end)] = self.depth + 1
