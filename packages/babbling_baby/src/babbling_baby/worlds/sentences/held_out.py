"""What a pupil makes of utterances that its teachers kept back: its loss on them, and whether it anticipates them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from babbling_baby.pupil.speaker import Speaker
from babbling_baby.worlds.sentences.splitting import Passage

FEWEST_NEIGHBOURS = 20


def loss(pupil: Speaker, utterances: Sequence[str], befores: Sequence[str] | None = None) -> float:
    """The pupil's loss in nats a byte, on each utterance alone or after the one that is given for it."""
    encoded = [utterance.encode() for utterance in utterances]
    prompts = [before.encode() + pupil.manner.end for before in befores] if befores else None
    return float(-pupil.log_probabilities(encoded, prompts).sum() / sum(len(text) + 1 for text in encoded))


def anticipation(pupil: Speaker, passages: Sequence[Passage]) -> dict[str, float]:
    """The loss on the same utterances with nothing before them, after their own neighbours, and after strangers.

    A pupil anticipates only if the true neighbour helps more than a stranger does.
    """
    room = pupil.network.positions // 2 - 1
    neighbours = [pair for passage in passages for pair in pairwise(passage) if max(map(_size, pair)) <= room]
    if len(neighbours) < FEWEST_NEIGHBOURS:
        return {}
    befores, utterances = zip(*neighbours, strict=True)
    strangers = np.roll(befores, len(befores) // 2).tolist()
    return {
        "alone": loss(pupil, utterances),
        "after the one before": loss(pupil, utterances, befores),
        "after another": loss(pupil, utterances, strangers),
    }


def _size(utterance: str) -> int:
    return len(utterance.encode())
