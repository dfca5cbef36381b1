"""The game and its curriculum, and worlds of a user's own."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import babbling_baby
from babbling_baby import PRESETS, Settings, train
from babbling_baby.curriculum import MISS, Curriculum
from babbling_baby.game import Game
from babbling_baby.pupil.network import Network, initial_arrays
from babbling_baby.worlds.words.world import Words
from shared.errors import UserError

SHAPE = {
    "layers": 1,
    "dim": 32,
    "heads": 2,
    "threads": 1,
    "prefixes": 256,
    "cool_share": 0.6,
    "table_rate": 0,
    "feed_forward": None,
}
SMALL = Settings(**SHAPE, batch=64, steps=60, final_emissions=1000, window=100, learning_rate=(0.05,))
RUNS = [f"run{number}" for number in range(1, 9)]
EXAMPLE = Path(__file__).parents[3] / "examples" / "babble_world.py"


def played(settings, steps):
    game = Game(settings, Words(settings), Network.of(initial_arrays(settings), settings))
    for step in range(steps):
        game.step(step, 1.0)
    return game


def test_a_member_learns_as_it_would_alone():
    both = replace(SMALL, minibatch=32, population=2, learning_rate=(0.02, 0.005))
    together = played(both, 2)
    alone = played(replace(both, population=1, seed=1, learning_rate=(0.005,)), 2)
    for name, weight in alone.network.weights.items():
        np.testing.assert_allclose(together.network.weights[name][1], weight[0], atol=2e-3)
    assert together.members[1].curriculum == alone.members[0].curriculum


def test_a_shy_pupil_speaks_more_as_its_rate_falls(monkeypatch):
    settings = replace(SMALL, batch=400, minibatch=400, speaking=0.5, shyness=2)
    game = Game(settings, Words(settings), Network.of(initial_arrays(settings), settings))
    judge, counts = game.world.judge, []
    monkeypatch.setattr(game.world, "judge", lambda turns, *rest: counts.append(len(turns)) or judge(turns, *rest))
    for step, rate_factor in enumerate([1, 0.5, 0]):
        game.step(step, rate_factor)
    assert counts == [32, 50, 200]


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_lowers_its_loss(name):
    assert played(replace(PRESETS[name], **SHAPE), 6).members[0].loss < np.log(256)


def test_the_write_ups_runs_have_its_network():
    shapes = {(run.layers, run.dim, run.heads, run.recency, run.prefixes) for run in map(PRESETS.get, RUNS)}
    assert shapes == {(4, 256, 4, False, 0)}


def test_promotion_needs_a_full_window_of_varied_hits():
    settings = Settings()
    world = Words(settings)
    words = world.level_words[2]
    assert not Curriculum(2).record(["cat"] * 1000, world, settings)
    assert not Curriculum(2).record(words, world, settings)
    curriculum = Curriculum(2)
    assert curriculum.record(words[:450] + [MISS] * 550, world, settings)
    assert curriculum == Curriculum(3)
    np.testing.assert_allclose(curriculum.stage(world, settings).shares, [0, 0, 0.2, 0.7, 0.1, 0])


def syllables(level, rng):
    return "".join(rng.choice(["ba", "da", "ma"], 1 + level))


def test_a_users_teacher_brings_its_own_levels_and_list(quick):
    result = train(SMALL, "run", teacher=syllables)
    assert result["level"] >= 3 and result["percent_listed"] > 0.8
    pupil = babbling_baby.load("run")
    assert pupil.score([b"bada ", b"cat "])["percent_dict"] == 0.5
    assert "write-up" not in Path("run/report.html").read_text("utf-8")


def test_a_users_verifier_decides_pay_and_scores(quick):
    result = train(SMALL, "run", teacher=syllables, verifier=lambda word: word.endswith("ma"))
    pupil = babbling_baby.load("run")
    said = pupil.say(500)
    assert result["level"] >= 3 and pupil.score([b"ma "]) == {}
    assert 0.6 < result["percent_listed"] == pytest.approx(np.mean([word.endswith("ma") for word in said]), abs=0.08)


def test_a_teacher_may_return_numpys_strings_and_nothing_stranger(quick):
    result = train(replace(SMALL, steps=2), "run", teacher=lambda level, rng: rng.choice(["New York", "Rome"]))
    assert result["turns"] == 128 and babbling_baby.load("run").manner.end == b"\n"
    for said in (None, "", "a\nb", "a" * 61):
        with pytest.raises(UserError, match="a teacher must return one line"):
            train(SMALL, "refused", teacher=lambda level, rng, said=said: said)


@pytest.mark.parametrize(("part", "code"), [("teacher", syllables), ("verifier", str.isalpha)])
def test_a_run_resumes_only_with_the_users_code_that_it_had(part, code, quick):
    train(replace(SMALL, steps=1), "own", **{part: code})
    train(replace(SMALL, steps=1), "plain")
    longer = replace(SMALL, steps=2)
    with pytest.raises(UserError, match=f"pass {part}= to train"):
        train(longer, "own", resume=True)
    with pytest.raises(UserError, match=f"had no {part}"):
        train(longer, "plain", resume=True, **{part: code})
    assert train(longer, "own", resume=True, **{part: code})["turns"] == 128


def test_the_example_world_is_learned_and_recorded(quick):
    assert len(EXAMPLE.read_text("utf-8").splitlines()) < 40
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    result, settings = example["result"], example["settings"]
    assert (result["world"], result["level"]) == ("Backwards", 1) and result["percent_correct"] > 0.8
    assert "fed>def" in example["pupil"].say(5, prompt="fed>")

    class Another(example["Backwards"]):
        pass

    longer = replace(settings, steps=settings.steps + 1)
    with pytest.raises(UserError, match="pass world= to train"):
        train(longer, result["run"], resume=True)
    with pytest.raises(UserError, match="the run has Backwards"):
        train(longer, result["run"], resume=True, world=Another())
    assert train(longer, result["run"], resume=True, world=example["Backwards"]())["world"] == "Backwards"
