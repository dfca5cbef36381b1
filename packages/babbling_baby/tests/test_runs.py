"""Run folders: resuming, extending, and opening a pupil again."""

import itertools
import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from babbling_baby import Settings, load, train
from babbling_baby.training.results import clearly_worse
from babbling_baby.worlds.words.world import Words
from shared.errors import UserError
from shared.runs import loop
from shared.runs.config import stored_settings
from shared.runs.folder import CHECKPOINT, read_log
from shared.runs.snapshot import Snapshot

SMALL = Settings(
    cool_share=0.6,
    layers=1,
    dim=32,
    prefixes=256,
    threads=1,
    batch=64,
    steps=50,
    final_emissions=1000,
    window=200,
    learning_rate=(0.05,),
)
FORMAT_1 = Path(__file__).parents[3] / "tests" / "fixtures" / "format-1" / "babble"

pytestmark = pytest.mark.usefixtures("quick")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return train(SMALL, folder)


@pytest.fixture
def run(trained):
    return shutil.copytree(trained["run"], Path("run"))


def interrupt_at(*steps):
    return lambda step: step in steps and os.kill(os.getpid(), signal.SIGINT)


def stored_result(run):
    return json.loads((run / "result.json").read_text("utf-8"))


def test_it_learns_and_python_writes_the_report(trained, run):
    assert trained["level"] >= 2 and trained["percent_letters"] > 0.6 and trained["turns"] == 50 * 64
    assert (run / "trace.png").read_bytes().startswith(b"\x89PNG")
    page = (run / "report.html").read_text("utf-8")
    assert "the write-up, 8 hours" in page and "a character 5-gram of the words that it heard" in page


def test_the_whole_run_has_at_least_the_words_of_any_sample(trained, run):
    trace = read_log(run / "trace.jsonl")
    assert all(row["words_so_far"] >= row["distinct_words"] for row in [*trace, trained])
    young = train(replace(SMALL, steps=1, batch=1, init_from=str(run), learning_rate=(1e-6,)), "child")
    assert young["words_so_far"] >= young["distinct_words"] > 10
    assert young["percent_listed"] == pytest.approx(trained["percent_listed"], abs=0.05)


def test_resumed_twice_equals_uninterrupted(run, before_step):
    before_step(interrupt_at(9, 30))
    for resume in (False, True):
        with pytest.raises(loop.Interrupted):
            train(SMALL, "parts", resume)
    train(SMALL, "parts", resume=True)
    whole, parts = (Snapshot.load(folder / CHECKPOINT) for folder in (run, Path("parts")))
    np.testing.assert_equal(whole.arrays, parts.arrays)
    assert whole.state["members"] == parts.state["members"]


def test_a_budget_of_seconds_is_spent_traced_and_saved_early(monkeypatch, before_step, capsys):
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 30)

    def a_second_passes(step):
        now.seconds += 1
        if step == 2:
            with pytest.raises(UserError, match="only its untrained pupil"):
                load("run")
        if step == 7:
            load("run")
            assert "has not finished: this is its pupil as last saved, after 320 turns" in capsys.readouterr().err

    before_step(a_second_passes)
    result = train(replace(SMALL, steps=None, seconds=10, log_interval=4), "run")
    assert (result["seconds"], result["turns"]) == (10, 10 * 64)
    assert [row["elapsed_s"] for row in read_log(Path("run/trace.jsonl"))] == [0, 4, 8, 10]


def test_an_extension_that_ends_worse_is_set_aside(run, capsys):
    said, result = load(run).say(50), stored_result(run)
    returned = train(replace(SMALL, steps=60, learning_rate=(10,)), run, resume=True)
    assert "clearly worse" in capsys.readouterr().err
    assert load(run).say(50) == load(run / "pupil.npz").say(50) == said and stored_result(run) == result
    assert returned["turns"] == result["turns"] and stored_settings(run / "config.json", "babble", Settings) == SMALL
    assert stored_result(run / "worse-1")["turns"] == 60 * 64 and load(run / "worse-1").say(50) != said
    assert train(replace(SMALL, steps=70), run, resume=True)["turns"] == stored_result(run)["turns"] == 70 * 64


def test_noise_and_a_harder_level_are_not_clearly_worse():
    world = Words(SMALL)

    def worse(before, now, level=2, loss=2.5):
        old = {"distinct_words": before, "percent_listed": 0, "level": 2, "loss": 2.0}
        return clearly_worse(old | {"distinct_words": now, "level": level, "loss": loss}, old, world)

    assert not worse(12, 3) and not worse(1000, 850) and not worse(1000, 500, level=3)
    assert worse(1000, 700) and worse(1000, 100, level=3) and worse(0, 0, loss=9)


def test_an_unfinished_extension_speaks_with_the_finished_pupil(run, before_step, capsys):
    said = load(run).say(50)
    before_step(interrupt_at(52))
    with pytest.raises(loop.Interrupted):
        train(replace(SMALL, steps=60, learning_rate=(10,)), run, resume=True)
    assert load(run).say(50) == said and "the pupil from before it" in capsys.readouterr().err
    assert load(run / CHECKPOINT).say(50) != said and not (run / "result.json").exists()


def test_a_resumed_population_remembers_its_best(before_step):
    settings = replace(SMALL, steps=25, population=2, learning_rate=(1e-9, 0.05), log_interval=1000, curriculum=False)
    assert train(settings, "run")["member"] == 1
    before_step(interrupt_at(26))
    with pytest.raises(loop.Interrupted):
        train(replace(settings, steps=30), "run", resume=True)
    assert load(f"run/{CHECKPOINT}").say() == load(f"run/{CHECKPOINT}", member=1).say()


def test_a_weights_file_stands_alone(run):
    pupil = load(run)
    alone = Path(shutil.move(run / "pupil.npz", "shared.npz"))
    shutil.rmtree(run)
    emissions = load(alone).emissions(50)
    assert emissions == pupil.emissions(50) and load(alone).score(emissions) == pupil.score(emissions)
    assert (
        train(Settings(init_from=str(alone), steps=1, batch=4, final_emissions=10), "child")["parameters"]
        == pupil.network.parameters
    )
    alone.write_bytes(alone.read_bytes()[:5000])
    with pytest.raises(UserError, match="not a run folder or a pupil"):
        load(alone)


def test_any_thread_may_train():
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(train, replace(SMALL, steps=2), "there").result()
    assert result["loss"] == train(replace(SMALL, steps=2), "here")["loss"]


def test_a_format_1_run_keeps_its_list_and_does_not_lose_a_users_teacher():
    run = shutil.copytree(FORMAT_1, Path("old"))
    settings = stored_settings(run / "config.json", "babble", Settings)
    assert (settings.recency, settings.prefixes) == (False, 0) and load(run / "pupil.npz").say() == load(run).say()
    saved = Snapshot.load(run / CHECKPOINT)
    saved.state["members"][0]["last_word"] = "badama"
    saved.save(run / CHECKPOINT)
    with pytest.raises(UserError, match="had a teacher of your own"):
        train(replace(settings, steps=31), run, resume=True)
    words = itertools.cycle(["ba", "da"])
    assert train(replace(settings, steps=31), run, resume=True, teacher=lambda *_: next(words))["turns"] == 31 * 16
