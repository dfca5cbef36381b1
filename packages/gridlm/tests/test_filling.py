"""Filling the gaps in a user's text."""

import io
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gridlm
from gridlm.filling import GAP, is_word


@pytest.fixture(scope="module")
def shipped():
    return gridlm.load(device="cpu")


def test_the_shipped_model_reads_both_sides_of_a_gap(shipped):
    assert gridlm.fill(shipped, "Once upon a ___, there was a cat.") == "Once upon a time, there was a cat."
    assert gridlm.fill(shipped, "___ upon a time, there was a cat.").startswith("Once upon")
    assert gridlm.fill(shipped, 'She smiled and said, "___ you, Mom!"').endswith('"Thank you, Mom!"')
    assert gridlm.fill(shipped, "Once ___ ___ ___, there was a cat.").startswith("Once upon a time,")
    assert gridlm.fill(shipped, "They all lived happily ever ___").endswith("ever after")


def test_candidates_are_ranked_probabilities(shipped):
    (found,) = gridlm.candidates(shipped, "Tom had a big ___. He loved it.", 12)
    probabilities = [candidate.probability for candidate in found]
    assert len({candidate.word for candidate in found}) == 12
    assert probabilities == sorted(probabilities, reverse=True) and 0.1 < sum(probabilities) < 0.99


PIECES = ["___", " ___", " ", "\r\n", "\t", "dog", "_____", "小猫", "\u200c", "\0", "\udcff", "\ufeff", "e\u0301", "."]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_only_the_gaps_change(shipped, text):
    words = [found[0].word for found in gridlm.candidates(shipped, text, 1)]
    assert len(words) == len(GAP.findall(text)) and all(map(is_word, words))
    assert re.fullmatch("[^_]+".join(map(re.escape, GAP.split(text))), gridlm.fill(shipped, text))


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


def test_the_command_keeps_every_other_byte(command, tmp_path, monkeypatch):
    contents = b"\xef\xbb\xbfOnce upon a ___, there was\r\n\r\n\ta caf\xe9 \x1b[1m _____ "
    (tmp_path / "a.txt").write_bytes(contents)
    with monkeypatch.context() as patched:
        patched.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO()))
        listed = command("gridlm-fill --file a.txt --candidates 3").err
    assert out.buffer.getvalue() == contents.replace(b" ___,", b" time,")
    assert listed.startswith("gap 1: time ") and listed.count("%") == 3

    assert command("gridlm-fill --text", "No gap.").out == "No gap."
    assert "no such file" in command("gridlm-fill --file missing.txt", code=2).err
    assert "one of --text and --file" in command("gridlm-fill", code=2).err
