import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gridlm
from gridlm import losses, render
from gridlm.tokens import Vocabulary
from shared import corpus
from shared.data.text import Text
from shared.errors import UserError
from shared.runs.folder import CHECKPOINT
from shared.runs.loop import Interrupted
from shared.runs.snapshot import Snapshot

SMALL = gridlm.Settings(
    layers=1, dim=32, heads=2, radius=2, width=12, history=32, batch=16, steps=300, val_examples=128,
    train_chars=50_000, vocabulary=300, device="cpu", precision="float32",
)  # fmt: skip
BPE = Vocabulary.fit(SMALL, corpus.read("sample").head(20_000))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return gridlm.train(SMALL, tmp_path_factory.mktemp("run"))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_text_survives_bytes_and_bpe(text):
    assert all(v.decode(v.encode(text)) == text for v in (BPE, Vocabulary("bytes")))


SPACED = "a  b   c \n\nd\n e\n\n\n f \t g's 12 ,  猫\n猫 \x85h"
SPACED_BPE = Vocabulary.fit(SMALL, Text.of([SPACED] * 3))


@given(st.lists(st.sampled_from([*SPACED, "  ", "the"])).map("".join))
def test_encoding_by_words_equals_encoding_the_whole(text):
    assert SPACED_BPE.encode(text).tolist() == SPACED_BPE._bpe.encode(text).ids


def test_forgetting_words_changes_nothing(monkeypatch):
    wanted = BPE.encode(SPACED).tolist()
    monkeypatch.setattr("gridlm.tokens.MOST_REMEMBERED", 0)
    assert BPE.encode(SPACED).tolist() == wanted and BPE.decode(BPE.encode("a")) == "a" and list(BPE._words) == ["a"]


def test_characters_outside_the_vocabulary():
    vocabulary = Vocabulary("chars", "猫狗")
    assert vocabulary.encode("狗鱼").tolist() == [1, vocabulary.unknown]
    with pytest.raises(UserError, match="'鱼' is not in"):
        vocabulary.encode_prompt("狗鱼")


def test_a_tokenizer_from_a_folder_ends_documents_with_its_own_token(tmp_path):
    tokenizer = Vocabulary("bpe", BPE.source)._bpe
    tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    vocabulary = Vocabulary.fit(replace(SMALL, tokenizer="gpt2", tokenizer_folder=str(tmp_path)), None)
    assert vocabulary.encode("a\0b")[1] == 300 and vocabulary.decode(vocabulary.encode("a\0b")) == "a<|endoftext|>b"


def test_rendering_shows_chinese_and_no_control_characters():
    vocabulary = Vocabulary("chars", "猫狗\n\x1b")
    assert render.as_text(np.array([[0, 2], [3, 1]]), vocabulary) == "猫¶\n\ufffd狗"
    cat, dog = (np.asarray(gridlm.Painter(vocabulary).picture(np.array([[token]]))) for token in (0, 1))
    assert (cat != dog).sum() > 20  # two boxes would be the same


def test_it_learns(trained):
    assert trained["val_loss"] < trained["unigram_loss"] - 0.2


def test_fine_tuning_starts_from_the_parent(trained, tmp_path):
    result = gridlm.train(replace(SMALL, init_from=trained["run"], dim=64, tokenizer="bytes", steps=1), tmp_path)
    assert result["parameters"] == trained["parameters"]
    assert result["val_loss"] == pytest.approx(trained["val_loss"], abs=0.01)


@pytest.mark.parametrize("model", ["patch", "walker"])
def test_resumed_twice_equals_uninterrupted(model, tmp_path, monkeypatch):
    s, real = replace(SMALL, model=model, steps=12, dropout=0.1), losses.backward
    gridlm.train(s, tmp_path / "whole")

    def backward(network, stream, step, team):
        if step in (3, 7):
            os.kill(os.getpid(), signal.SIGTERM)
        return real(network, stream, step, team)

    monkeypatch.setattr(losses, "backward", backward)
    for resume in (False, True):
        with pytest.raises(Interrupted):
            gridlm.train(s, tmp_path / "parts", resume)
    gridlm.train(s, tmp_path / "parts", resume=True)
    np.testing.assert_equal(*(Snapshot.load(tmp_path / name / CHECKPOINT).arrays for name in ("whole", "parts")))


TRAIN_AND_CHECK_THE_GROUP_IS_FREED = """
import weakref
import torch.distributed as dist
from gridlm import cli

def destroy(real=dist.destroy_process_group):
    groups.append(weakref.ref(dist.group.WORLD))
    real()

groups, dist.destroy_process_group = [], destroy
cli.train()
assert [group() for group in groups] == [None], "its threads live on, and can abort the exit"
"""


def test_two_processes_have_one_processs_gradient_and_leave_cleanly(trained, tmp_path):
    """After one step the optimiser's momentum is the gradient, scaled."""
    gridlm.train(replace(SMALL, init_from=trained["run"], steps=1), tmp_path / "one")
    script = tmp_path / "train.py"
    script.write_text(TRAIN_AND_CHECK_THE_GROUP_IS_FREED)
    launch = "torch.distributed.run --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1".split()
    flags = ["--config", tmp_path / "one/config.json", "--out", tmp_path / "two"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [sys.executable, "-m", *launch, "--nproc-per-node=2", script, *flags], check=True, env=os.environ | loopback
    )
    one, two = (Snapshot.load(tmp_path / name / CHECKPOINT).under("optimiser/") for name in ("one", "two"))
    assert np.abs(one["muon/qkv"]).max() > 1e-5
    for name in one:
        np.testing.assert_allclose(one[name], two[name], atol=1e-4 * np.abs(one[name]).max())


def test_healing_beats_a_unigram_fill(trained):
    result = gridlm.evaluate(trained["run"], gridlm.Evaluation(bombs=60, radii=(2,), grow=4), "cpu")
    (healing,) = result["healing"]
    assert healing["judge_loss"]["original"] < healing["judge_loss"]["healed"] < healing["judge_loss"]["unigram"]
    assert healing["left_blank"] == 0 and result["stability"]["variety"] > 0.3


def test_a_pretrained_judge_charges_for_the_span_alone(tmp_path):
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    from gridlm.judges import pretrained

    uniform = GPT2LMHeadModel(GPT2Config(vocab_size=300, n_layer=1, n_head=1, n_embd=8, bos_token_id=0, eos_token_id=0))
    torch.nn.init.zeros_(uniform.lm_head.weight)
    uniform.save_pretrained(tmp_path)
    PreTrainedTokenizerFast(tokenizer_object=BPE._bpe).save_pretrained(tmp_path)
    before, span = BPE.encode("The dog ran"), BPE.encode(" to the park.")
    judge, blanks = pretrained(str(tmp_path), BPE, torch.device("cpu")), np.full(3, BPE.blank)
    assert judge([(before, span)]) == pytest.approx(len(span) * np.log(300))
    assert judge([(blanks, blanks)]) >= 3 * np.log(300)
