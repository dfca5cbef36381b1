"""The commands as users run them, and the keys and files that they promise."""

import json
import subprocess
import sys

import pytest
from PIL import Image

from gridlm import weights


def read(path):
    return path.read_text("utf-8")


def stages(folder):
    return [read(folder / f"{name}.txt") for name in ("grown", "bombed", "healed")]


def test_train_run_and_evaluate(command, sh, tmp_path):
    assert "gridlm-run r" in command("gridlm-train TINY --out r").out
    result = json.loads(read(tmp_path / "r/result.json"))
    assert {"val_loss", "unigram_loss", "parameters", "patches_per_second"} <= set(result)

    command("gridlm-run r --size 9 12 --grow 8 --radius 2 --prompt Once --prompt-at 0 0 --pin --out shown")
    assert [text.count("·") for text in stages(tmp_path / "shown")] == [0, 13, 0]
    assert read(tmp_path / "shown/healed.txt").startswith("Once")
    assert Image.open(tmp_path / "shown/healing.gif").n_frames > 20

    assert "gap closed" in command("gridlm-eval r r/best.safetensors --bombs 4 --radii 1 --grow 2 --out both").out
    first, second = json.loads(read(tmp_path / "both/result.json"))["runs"]
    assert first["growth"] == second["growth"] and "excess" in read(tmp_path / "both/report.html")

    assert "at least 5 cells" in command("gridlm-run r --size 4 4 --out small", code=2).err
    assert not (tmp_path / "small").exists()
    assert "a run of gridlm-train, not of babble" in sh("babble-say r", 2).stderr


def test_with_no_run_the_shipped_model_grows_stories(command, tmp_path):
    command("gridlm-run --size 11 16 --grow 12 --bomb none --no-gif --out shown")
    prose = read(tmp_path / "shown/grown.prose.txt")
    assert prose.replace("\n", "") == read(tmp_path / "shown/grown.txt").replace("\n", "").replace("¶", "")
    words = prose.lower().split()
    assert sum(word in "the and a to was he she it they".split() for word in words) > len(words) / 8


def test_the_shipped_weights_alone_have_the_settings_of_their_folder():
    assert weights.settings_of(weights.SHIPPED / weights.BEST) == weights.settings_of(weights.SHIPPED)


@pytest.mark.parametrize("name", ["train", "run", "eval", "fill", "play"])
def test_help_lists_every_flag_under_a_topic(name, command):
    shown = command(f"gridlm-{name} --help").out
    assert "--device" in shown and "─ other" not in shown


@pytest.mark.skipif(sys.platform != "linux", reason="torch uses GNU OpenMP only on Linux")
def test_a_commands_threads_spin_briefly(sh, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    assert "GOMP_SPINCOUNT = '3000'" in sh("gridlm-run nowhere", 2).stderr


LEAVES_THE_ENVIRONMENT_ALONE = """
import os
before = dict(os.environ)
import gridlm, gridlm.cli
assert os.environ == before
os.environ["OMP_WAIT_POLICY"] = "passive"
gridlm.tune_process()
assert "GOMP_SPINCOUNT" not in os.environ
"""


def test_an_import_changes_nothing_and_the_users_own_policy_stands(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    subprocess.run([sys.executable, "-c", LEAVES_THE_ENVIRONMENT_ALONE], check=True)
