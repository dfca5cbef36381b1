"""Runs stored by a released version still open, give the same answers, and go on."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import babbling_baby
import gridlm
import troupe
from shared import corpus
from shared.runs.config import stored_settings

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def stored(tmp_path):
    def copy(name, command, kind):
        run = shutil.copytree(FIXTURES / name, tmp_path / name)
        return (
            run,
            stored_settings(run / "config.json", command, kind),
            json.loads((run / "result.json").read_text("utf-8")),
        )

    return copy


@pytest.mark.parametrize("name", ["format-1/patch", "format-1/walker", "format-2/patch", "format-2/walker"])
def test_gridlm(name, stored):
    run, settings, before = stored(name, "gridlm-train", gridlm.Settings)
    assert gridlm.train(settings, run, resume=True)["val_loss"] == pytest.approx(before["val_loss"], abs=1e-3)
    assert gridlm.train(replace(settings, steps=settings.steps + 60), run, resume=True)["val_loss"] < before["val_loss"]


@pytest.mark.parametrize("name", ["format-1/troupe", "format-2/troupe", "format-2/layered"])
def test_troupe(name, stored):
    run, settings, before = stored(name, "troupe-sweep", troupe.Sweep)
    val = corpus.load(settings, run).val.head(settings.eval_chars).read()
    assert troupe.Troupe.load(run).bits_per_character(val) == pytest.approx(before["best"]["val_bpc"], abs=1e-4)
    assert troupe.sweep(replace(settings, betas=(0.7,)), run, resume=True)["cells"][:-1] == before["cells"]


@pytest.mark.parametrize("name", ["format-1/babble", "format-2/words"])
def test_babble(name, stored):
    run, settings, before = stored(name, "babble", babbling_baby.Settings)
    speaker = babbling_baby.load(run)
    assert speaker.score(speaker.emissions(5000))["percent_letters"] == pytest.approx(
        before["percent_letters"], abs=0.02
    )
    assert babbling_baby.train(replace(settings, steps=settings.steps + 60), run, resume=True)["loss"] < before["loss"]


def test_babble_sentences(stored):
    run, settings, before = stored("format-2/sentences", "babble", babbling_baby.Settings)
    assert settings.draft_every == 1 != babbling_baby.Settings(world="sentences").draft_every
    settings = replace(settings, grammar=str(FIXTURES / "format-2/small.cfg"), draft_every=16)  # it has no drafts
    again = babbling_baby.train(settings, run, resume=True)
    assert again["teacher_loss"] == pytest.approx(before["teacher_loss"], abs=1e-3)
    assert babbling_baby.train(replace(settings, steps=settings.steps + 30), run, resume=True)["loss"] < before["loss"]


@pytest.mark.parametrize(
    ("name", "score"), [("senses", "accuracy"), ("machine", "solved"), ("drafting", "percent_letters")]
)
def test_babble_senses_machine_and_drafts(name, score, stored):
    run, settings, before = stored(f"format-2/{name}", "babble", babbling_baby.Settings)
    settings = replace(settings, words=settings.words and str(FIXTURES / "format-2/small-list.txt"))
    assert len(babbling_baby.load(run).say(3)) == 3
    assert babbling_baby.train(settings, run, resume=True)[score] == pytest.approx(before[score], abs=0.05)
    assert babbling_baby.train(replace(settings, steps=settings.steps + 30), run, resume=True)["loss"] < before["loss"]
