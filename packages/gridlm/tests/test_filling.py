"""Filling the gaps in a user's text."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import gridlm
from gridlm.filling import is_word


class Knows(gridlm.Rule):
    """Gives the exact distribution of a cell, for a text that is one sentence over and over."""

    offsets = np.array([(0, dx) for dx in range(-8, 9) if dx])

    def __init__(self, sentence):
        self.ring = np.frombuffer(sentence.encode(), np.uint8)
        self.views = self.ring.take(np.arange(len(self.ring))[:, None] + self.offsets[:, 1], mode="wrap")

    def logits(self, patches):
        agrees = ((patches[:, None] == self.views) | (patches[:, None] == 256)).all(2)
        return torch.from_numpy(np.log(agrees @ np.eye(256)[self.ring] + 1e-9))


@pytest.mark.parametrize("sentence", ["the quick brown fox\n", "мы шли в лес\n", "वह घर गया\n"])
def test_the_length_of_a_word_is_found_too(sentence):
    model, words = gridlm.Model(Knows(sentence), gridlm.Bytes()), sentence.split(" ")
    for hidden in range(len(words) - 1):
        gapped = " ".join("___" if place == hidden else word for place, word in enumerate(words))
        assert gridlm.fill(model, gapped) == sentence


@pytest.mark.parametrize("kind", ["patch", "walker"])
def test_even_an_untrained_byte_model_writes_whole_words(kind, small, lively):
    assert is_word(gridlm.fill(lively(replace(small, model=kind)), "a ___ b")[2:-2])
