"""TiDAR (Liu et al., 2025): the pupil drafts several bytes at once, as diffusion does, and checks them in order.

A block of masks follows some byte, its anchor, and stands for the bytes that come next. The masks see the anchor,
all before it, and each other. Like any node, each predicts the byte after its own place.

    read       T h e ␣ c | ▢ ▢ ▢
    predicted  h e ␣ c a | t ␣ s

One pass reads the last byte and the draft that follows it, with a block after each of them. The bytes' own
predictions say how much of the draft stands, and the block at that point is the next draft. A drafted byte stands
only if the pupil would have chosen it anyway, with the same random draw. So drafts change how many passes an emission
takes, and never what it is.

One thing is added to the paper's method. Masks predict independently, so they would draft a blend of all the words
that might follow. Here a draft is chosen from left to right, and a mask's logits get a hint from the byte that has just
been chosen for its place: that byte's embedding, times one matrix. That needs no pass through the blocks.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from babbling_baby.pupil.backend import mx
from babbling_baby.pupil.network import BYTES, HIDDEN, Network, attention, word_hash
from babbling_baby.pupil.packing import Packed

SPACING = 2
"""In training, anchors lie this many blocks' lengths apart."""


def with_masks(packed: Packed, size: int) -> Packed:
    """Add the second loss: blocks of masks at the end of each row, which predict the teacher's bytes."""
    member, row, node, byte = packed.scored
    members, rows, length = packed.tokens.shape
    # `chosen` are the scored bytes that follow anchors. Each example has its anchors at other depths.
    chosen = np.flatnonzero(
        packed.taught & ((packed.depths[member, row, node] + packed.examples) % (SPACING * size) == 0)
    )
    row_numbers = member[chosen] * rows + row[chosen]
    order = np.argsort(row_numbers, kind="stable")
    chosen, row_numbers = chosen[order], row_numbers[order]
    block = np.arange(len(chosen)) - np.searchsorted(row_numbers, row_numbers)
    blocks = int(block.max(initial=0)) + 1

    anchors = np.zeros((members, rows, blocks), int)
    anchors[member[chosen], row[chosen], block] = node[chosen]
    anchors = anchors.repeat(size, -1)
    slots = np.broadcast_to(np.tile(np.arange(size), blocks), anchors.shape)

    visible = np.zeros((members, rows, length + blocks * size, length + blocks * size), bool)
    visible[..., :length, :length] = packed.visible
    visible[..., length:, :length] = np.take_along_axis(packed.visible, anchors[..., None], 2)
    visible[..., length:, length:] = _same_block(blocks, size)

    ahead = chosen[:, None] + 1 + np.arange(size)
    examples = np.append(packed.examples * members + member, [-1] * size)  # numbered across the members
    which, slot = np.nonzero(examples[ahead] == examples[chosen, None])
    targets = ahead[which, slot]
    drafted = (member[targets], row[targets], length + block[which] * size + slot, byte[targets])

    stand_for = np.zeros_like(anchors)
    stand_for[drafted[0], drafted[1], drafted[2] - length] = node[targets]

    def of_anchors(values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values, anchors, -1)

    return Packed(
        tokens=np.concatenate([packed.tokens, BYTES + slots], -1),
        depths=np.concatenate([packed.depths, of_anchors(packed.depths) + 1 + slots], -1),
        visible=visible,
        hashes=np.concatenate([packed.hashes, of_anchors(packed.hashes)], -1),
        scored=tuple(map(np.append, packed.scored, drafted)),
        examples=np.append(packed.examples, packed.examples[targets]),
        weights=np.append(packed.weights, packed.weights[targets]),
        taught=np.append(packed.taught, np.zeros(len(targets), bool)),
        stand_for=stand_for,
    )


def _same_block(blocks: int, size: int) -> np.ndarray:
    numbers = np.arange(blocks).repeat(size)
    return numbers[:, None] == numbers


class Drafted(NamedTuple):
    emission: bytes
    chance: float
    passes: int


def speak(network: Network, prompt: bytes, end: bytes, draws: np.ndarray) -> Drafted:
    """What one pupil says after a prompt, with a draw from 0 to 1 for each byte that it may say."""
    size = network.draft
    stop = min(len(prompt) + len(draws), network.positions + 1)
    draws = np.append(draws, np.zeros(2 * size + 1))  # a draft may run past the stop
    reader = _Reader(network)
    text, draft = bytearray(prompt), bytes(size)
    chance, passes = 1.0, 0
    while True:
        logits = reader.read(bytes(text[reader.depth :]), draft)
        odds = _odds(logits[: size + 1])
        passes += 1
        said = len(text) - len(prompt)
        for standing, byte in enumerate(_choose(odds, draws[said:])):
            text.append(byte)
            chance *= float(odds[standing, byte] / odds[standing].sum())
            if len(text) == stop or byte in end:
                return Drafted(bytes(text[len(prompt) :]), chance, passes)
            if standing == size or byte != draft[standing]:
                break
        reader.forget(size - standing)
        block = logits[size + 1 :].reshape(size + 1, size, BYTES)[standing]
        draft = reader.draft(text[-1], block, draws[said + standing + 1 :])


def _odds(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - logits.max(-1, keepdims=True))


def _choose(odds: np.ndarray, draws: np.ndarray) -> list[int]:
    """For each row of odds, the byte on whose share of them its draw falls."""
    edges = odds.cumsum(-1)
    return (edges[:, :-1] <= draws[: len(odds), None] * edges[:, -1:]).sum(1).tolist()


class _Reader:
    """The network with the keys and values of the bytes that it has read."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.slopes = network.slopes
        self.arrays = {name: array[0] for name, array in network.arrays().items()}
        self.tokens: list[int] = []
        self.hashes: list[int] = []
        self.cache: dict[int, list[mx.array]] = {}
        """Each layer's keys and values [heads, nodes, dim / heads]. Those past `depth` no longer count."""

    @property
    def depth(self) -> int:
        return len(self.tokens)

    def forget(self, count: int) -> None:
        kept = self.depth - count
        del self.tokens[kept:], self.hashes[kept:]

    def draft(self, byte: int, block: np.ndarray, draws: np.ndarray) -> bytes:
        """The bytes to follow one that has been said but not read, from the logits of the block before it."""
        arrays, drafted = self.arrays, bytearray()
        before, hashed = self.tokens[-1], self.hashes[-1]
        for slot, logits in enumerate(block):
            hashed = word_hash(hashed, before, byte) % 2**32
            embedding = arrays["bytes"][byte]
            if "prefixes" in arrays:
                embedding = embedding + arrays["prefixes"][self.network.table_rows(hashed)]
            drafted += bytes(_choose(_odds(logits + embedding @ arrays["hint"])[None], draws[slot:]))
            before, byte = byte, drafted[-1]
        return bytes(drafted)

    def read(self, settled: bytes, draft: bytes) -> np.ndarray:
        """One pass. It gives the logits [nodes, 256] after the last settled byte, each drafted byte and each mask."""
        network, before = self.network, self.depth
        for byte in settled + draft:
            self.hashes.append(word_hash(self.hashes[-1], self.tokens[-1], byte) % 2**32 if self.tokens else 0)
            self.tokens.append(byte)
        anchors, slots, hidden = _layout(len(settled), len(draft))
        tokens = np.where(slots, BYTES - 1 + slots, np.array(self.tokens[before:])[anchors])
        hashes = np.array(self.hashes[before:], np.uint32)[anchors]
        depths = before + anchors + slots
        bias = self.slopes * np.append(np.arange(before), depths).astype(np.float32)
        mask = bias.repeat(len(tokens), 1)
        mask[..., before:] += hidden
        whole_mask = mx.array(mask)

        def attend(layer: int, *parts: mx.array) -> mx.array:
            query, *new = (x.reshape(len(tokens), network.heads, -1).swapaxes(0, 1) for x in parts)
            if before:
                new = [mx.concatenate([old[:, :before], x], 1) for old, x in zip(self.cache[layer], new, strict=True)]
            self.cache[layer] = new
            return attention(query, new[0], new[1], whole_mask).swapaxes(0, 1).reshape(1, len(tokens), -1)

        with mx.stream(network.backend.streams[0]):
            outcome = network.logits(tokens[None], depths[None], hashes[None], attend)
        network.backend.evaluate(outcome)
        return np.asarray(outcome)[0, len(settled) - 1 :]


@cache
def _layout(settled: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes of a pass: bytes, and then a block for the last settled byte and for each drafted one.

    For each node: its anchor, which for a byte is itself; how far past that it lies; and what it must not see.
    """
    count = settled + size
    anchors = np.append(np.arange(count), np.arange(settled - 1, count).repeat(size))
    slots = np.append(np.zeros(count, int), np.tile(np.arange(1, size + 1), size + 1))
    visible = np.arange(len(anchors)) <= anchors[:, None]
    visible[count:, count:] = _same_block(size + 1, size)
    return anchors, slots, np.where(visible, np.float32(0), HIDDEN)
