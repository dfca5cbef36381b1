"""Real processes killed at random moments lose nothing. `make kills` does it twenty times, to more kinds of run."""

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
RUNS = {
    "patch": f"gridlm-train TINY --steps {200 * KILLS}",
    "troupe": f"troupe-sweep TINY --seeds {4 * KILLS}",
    "words": f"babble TINY --steps {120 * KILLS}",
}
if "KILLS" in os.environ:  # these take longer to start, and go through the same loop and files
    RUNS["pretrained"] = f"gridlm-train TINY --init-from lm --steps {60 * KILLS}"
    RUNS["layered"] = f"troupe-sweep --preset champion --actors 32 --train-chars 20000 --adapt --seeds {3 * KILLS}"
    RUNS["sentences"] = f"babble TINY --world sentences --final-emissions 200 --steps {25 * KILLS}"


def untimed(path):
    return [{key: value for key, value in row.items() if key != "elapsed_s"} for row in read_log(path)]


@pytest.mark.parametrize("kind", RUNS)
def test_killed_runs_end_as_the_uninterrupted_one(kind, line, sh, tmp_path, request):
    if kind == "pretrained":
        request.getfixturevalue("masked_lm")("roberta")
    name, start = RUNS[kind].split()[0], f"{RUNS[kind]} --out"
    rng, run = random.Random(0), tmp_path / "killed"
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
