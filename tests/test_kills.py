"""Real processes killed at random moments lose nothing. `make kills` does it twenty times for each."""

import os
import random
import signal
import subprocess
import time

import numpy as np
import pytest

from shared.runs.folder import CHECKPOINT, read_log
from shared.runs.snapshot import Snapshot

KILLS = int(os.environ.get("KILLS", "2"))
BUDGETS = {
    "gridlm-train": f"--steps {200 * KILLS}",
    "troupe-sweep": f"--seeds {4 * KILLS}",
    "babble": f"--steps {120 * KILLS}",
}


def untimed(path):
    return [{key: value for key, value in row.items() if key != "elapsed_s"} for row in read_log(path)]


@pytest.mark.parametrize("name", BUDGETS)
def test_killed_runs_end_as_the_uninterrupted_one(name, line, sh, tmp_path):
    start, rng, run = f"{name} TINY {BUDGETS[name]} --out", random.Random(0), tmp_path / "killed"
    sh(f"{start} whole")

    def steps_saved():
        return Snapshot.load(run / CHECKPOINT).state["loop"][0] if (run / CHECKPOINT).exists() else 0

    for kill in range(KILLS):
        before, command = steps_saved(), line(f"{name} --resume killed" if kill else f"{start} killed")
        with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"ODDLM_CHECKPOINT_SECONDS": "0"}) as process:
            while steps_saved() == before and process.poll() is None:
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.05))
            process.kill()
        assert process.returncode == -signal.SIGKILL and not (run / "result.json").exists(), "the kill came too late"
        assert steps_saved() > before
    sh(f"{name} --resume killed")

    np.testing.assert_equal(*(Snapshot.load(folder / CHECKPOINT).arrays for folder in (tmp_path / "whole", run)))
    log = "levels.jsonl" if name == "babble" else "log.jsonl"
    assert untimed(run / log) == untimed(tmp_path / "whole" / log)
    assert not list(run.glob(".*.partial"))
