"""What the machine and the senses owe to the game: a population of rivals that stops and resumes exactly."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

from babbling_baby import Settings, train
from babbling_baby.worlds.senses.world import Senses
from shared.errors import UserError
from shared.runs.folder import CHECKPOINT
from shared.runs.loop import Interrupted
from shared.runs.snapshot import Snapshot


@pytest.mark.parametrize("world", ["senses", "machine"])
def test_a_population_resumes_exactly(world, quick, before_step, monkeypatch):
    monkeypatch.setattr(Senses, "illustrate", lambda *_: {})
    monkeypatch.setattr("babbling_baby.training.sitting.TRACE_EMISSIONS", 12)
    small = {"layers": 1, "dim": 16, "batch": 8, "speaking": 1, "reward_weight": 1, "final_emissions": 12}
    settings = Settings(world=world, population=2, challenge=1, steps=4, longest=20, **small)
    whole = train(settings, "whole")
    before_step(lambda step: step == 1 and os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(Interrupted):
        train(settings, "parts")
    assert train(settings, "parts", resume=True)["members"] == whole["members"]
    first, second = (Snapshot.load(Path(run, CHECKPOINT)).arrays for run in ("whole", "parts"))
    assert first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("world", ["senses", "machine"])
def test_a_teacher_of_words_is_refused(world, quick):
    with pytest.raises(UserError, match="takes no teacher"):
        train(Settings(world=world), teacher=lambda level, rng: "word")
