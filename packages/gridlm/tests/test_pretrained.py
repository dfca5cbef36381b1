"""Hugging Face masked language models as the rule. Each is tiny, and made here."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

import gridlm
from gridlm.filling import is_word
from gridlm.rules.pretrained import PretrainedNetwork
from gridlm.training.trainer import fit
from shared.errors import UserError
from shared.runs.folder import CHECKPOINT
from shared.runs.snapshot import Snapshot

SPECIAL_TOKENS = 5


@pytest.fixture(params=["roberta", "bert", "modernbert"])
def folder(request, masked_lm):
    return masked_lm(request.param)


def test_an_untuned_rule_is_the_model_itself(folder, small):
    network, vocabulary = PretrainedNetwork.fetch(small, str(folder))
    patch = vocabulary.encode("Once upon a time, there was a little dog.")[None, :7].astype(np.int64)
    text = torch.tensor([[0, *patch[0], 2]])
    text[0, 1 + small.centre] = 4
    wanted = transformers.AutoModelForMaskedLM.from_pretrained(folder)(text).logits[:, 1 + small.centre, :400]
    torch.testing.assert_close(gridlm.Model.of(network, vocabulary).rule.logits(patch), wanted)

    sentence = " Once upon a time, there was a grumpy dog."
    assert vocabulary.decode(vocabulary.encode(sentence)) == sentence and 4 not in vocabulary.encode("a <mask>")


def test_a_tuned_rule_is_a_run_like_any_other(folder, small, tmp_path, monkeypatch):
    monkeypatch.setattr("gridlm.training.steps.warm_then_cool", lambda *_: 1)  # so that a longer budget is the same
    settings = replace(small, init_from=str(folder), steps=12, learning_rate=1, train_chars=20_000, val_examples=32)
    start = fit(replace(settings, steps=6), tmp_path / "parts")
    whole = fit(settings, tmp_path / "whole")
    shutil.rmtree(folder)
    assert fit(settings, tmp_path / "parts", resume=True)["val_loss"] == whole["val_loss"] < start["val_loss"]
    np.testing.assert_equal(*(Snapshot.load(tmp_path / name / CHECKPOINT).arrays for name in ("whole", "parts")))

    model = gridlm.load(tmp_path / "whole/best.safetensors", precision="bfloat16")
    world = gridlm.Automaton(model, sampler=gridlm.Sampler(temperature=5))
    world.step(10)
    assert world.grid.cells.min() >= SPECIAL_TOKENS and world.grid.cells.max() < model.vocabulary.blank
    assert is_word(gridlm.fill(model, 'He said, "___ dog."')[10:-6])
    result = gridlm.evaluate(whole["run"], gridlm.Evaluation(bombs=2, radii=(1,), grids=1, grow=1))
    assert result["healing"][0]["left_blank"] == 0


def test_what_is_neither_a_run_nor_a_masked_model(small, tmp_path):
    with pytest.raises(UserError, match="not a run folder"):
        fit(replace(small, init_from=str(tmp_path / "missing")), tmp_path / "run")
    transformers.GPT2Config().save_pretrained(tmp_path / "causal")
    with pytest.raises(UserError, match="causal"):
        fit(replace(small, init_from=str(tmp_path / "causal")), tmp_path / "run")
    assert not (tmp_path / "run").exists()
