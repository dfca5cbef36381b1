"""Training: what it learns, what it keeps, and how it stops."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gridlm
from gridlm.training import examples, losses
from gridlm.training.optimiser import Optimiser
from gridlm.training.trainer import fit
from gridlm.training.validation import Validations
from shared import corpus
from shared.errors import UserError
from shared.runs.folder import CHECKPOINT, read_log
from shared.runs.loop import Interrupted
from shared.runs.snapshot import Snapshot


def stories(path, start, stop):
    path.write_text(corpus.read("sample").head(stop).read()[start:], "utf-8")
    return str(path)


def loss_of_what_loads(run):
    model = gridlm.load(run, "cpu", "float32")
    val = model.vocabulary.stream(corpus.load(model.settings).val)
    return losses.mean_loss(model.network, examples.held_out(model.settings, model.vocabulary.blank, val))


def test_it_learns(trained):
    assert trained["val_loss"] < trained["unigram_loss"] - 0.2


def test_a_budget_of_seconds(small, tmp_path, monkeypatch):
    """On this clock, every step takes a quarter of a second."""
    rates, step = [], Optimiser.step
    monkeypatch.setattr(Optimiser, "step", lambda self, rate: (rates.append(rate), step(self, rate)))
    monkeypatch.setattr("shared.runs.loop.time", SimpleNamespace(monotonic=lambda: len(rates) / 4))
    result = fit(replace(small, steps=None, seconds=25, patience=0), tmp_path)
    assert (result["steps"], result["seconds"], result["patches_per_second"]) == (100, 25, 64)
    assert [row["step"] for row in read_log(tmp_path / "log.jsonl") if "val_loss" in row] == [20, 40, 60, 80, 100]
    assert max(rates) == rates[29] == small.learning_rate and rates[-1] == pytest.approx(small.learning_rate / 70)


def test_a_small_text_stops_early_and_keeps_its_best_weights(small, tmp_path):
    settings = replace(small, data=stories(tmp_path / "a.txt", 0, 2500), vocabulary=600, batch=64, steps=100_000)
    result = gridlm.train(settings, tmp_path / "run")
    assert result["overfitted"] and result["best_step"] < result["steps"] < 500
    assert result["val_loss"] == loss_of_what_loads(tmp_path / "run") <= result["unigram_loss"] + 1e-4
    report = (tmp_path / "run/report.html").read_text("utf-8")
    assert f"after {result['best_step']} steps" in report and (tmp_path / "run/loss.png").exists()
    assert fit(settings, tmp_path / "run", resume=True) == result


def test_only_a_falling_training_loss_makes_a_rise_overfitting():
    for training_losses, streak in (([3.9, 3.8, 3.7], 3), ([4.2, 4.1, 4.1], 0), ([3.9, 4.1, 3.9], 1)):
        validations = Validations()
        assert validations.record(1, 5.0, 4.0)
        assert not any(validations.record(step, 5.2, loss) for step, loss in zip(itertools.count(2), training_losses))
        assert validations.overfitting == streak


def test_an_extension_that_goes_wrong_loses_nothing(small, trained, tmp_path):
    run = shutil.copytree(trained["run"], tmp_path / "run")
    result = fit(replace(small, steps=320, learning_rate=10), run, resume=True)
    assert (result["steps"], result["best_step"]) == (320, trained["best_step"])
    assert result["val_loss"] == trained["val_loss"] == loss_of_what_loads(run)


def test_fine_tuning_starts_from_the_parent(small, trained, tmp_path):
    result = fit(replace(small, init_from=trained["run"], dim=64, radius=16, tokenizer="bytes", steps=1), tmp_path)
    assert result["parameters"] == trained["parameters"]
    assert result["val_loss"] == pytest.approx(trained["val_loss"], abs=0.01)


def test_fine_tuning_never_validates_on_the_parents_training_text(small, trained, tmp_path):
    seen = stories(tmp_path / "seen.txt", 10_000, 30_000)
    with pytest.raises(UserError, match="was trained on the held-out text"):
        fit(replace(small, init_from=trained["run"], data=seen), tmp_path / "run")


def test_fine_tuning_refuses_text_that_the_vocabulary_cannot_spell(small, tmp_path):
    parent = fit(replace(small, tokenizer="chars", steps=1), tmp_path / "parent")["run"]
    letters = np.random.default_rng(0).choice(list("жили были дед и баба"), 3000)
    (tmp_path / "russian.txt").write_text("".join(letters), "utf-8")
    with pytest.raises(UserError, match=r"cannot spell (79|80|81)% of russian"):
        fit(replace(small, init_from=parent, data=str(tmp_path / "russian.txt")), tmp_path / "child")
    assert not (tmp_path / "child").exists()


def test_a_weights_file_with_a_users_own_shape_loads_by_itself(small, tmp_path):
    result = fit(replace(small, offsets=((0, -2), (0, -1), (1, 1)), steps=3), tmp_path / "run")
    slots = [[0, -2], [0, -1], [0, 0], [1, 1]]
    assert json.loads((tmp_path / "run/config.json").read_text("utf-8"))["offsets"] == slots
    alone = Path(result["run"], "best.safetensors").rename(tmp_path / "shared.safetensors")
    shutil.rmtree(result["run"])
    assert gridlm.load(alone).rule.offsets.tolist() == slots
    assert loss_of_what_loads(alone) == result["val_loss"]
    assert fit(replace(small, init_from=str(alone), steps=1), tmp_path / "child")["parameters"] == result["parameters"]


@pytest.mark.parametrize("model", ["patch", "walker"])
def test_resumed_twice_equals_uninterrupted(model, small, tmp_path, monkeypatch):
    settings, real = replace(small, model=model, steps=12, dropout=0.1), losses.backward
    fit(settings, tmp_path / "whole")

    def backward(network, stream, step, processes):
        if step in (3, 7):
            os.kill(os.getpid(), signal.SIGTERM)
        return real(network, stream, step, processes)

    monkeypatch.setattr(losses, "backward", backward)
    for resume in (False, True):
        with pytest.raises(Interrupted):
            fit(settings, tmp_path / "parts", resume)
    fit(settings, tmp_path / "parts", resume=True)
    np.testing.assert_equal(*(Snapshot.load(tmp_path / name / CHECKPOINT).arrays for name in ("whole", "parts")))


TRAIN_AND_CHECK_THE_GROUP_IS_FREED = """
import weakref
import torch.distributed as dist
from gridlm import cli
from gridlm.training import report

def destroy(real=dist.destroy_process_group):
    groups.append(weakref.ref(dist.group.WORLD))
    real()

groups, dist.destroy_process_group = [], destroy
report.publish = lambda *_: None
cli.train()
assert [group() for group in groups] == [None], "its threads live on, and can abort the exit"
"""


def test_two_processes_have_one_processs_gradient_and_leave_cleanly(small, trained, tmp_path):
    """After one step the optimiser's momentum is the gradient, scaled."""
    fit(replace(small, init_from=trained["run"], steps=1), tmp_path / "one")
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
