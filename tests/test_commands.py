"""The commands as users run them, and the keys and files that they promise."""

import json
import sys

import numpy as np
import pytest
from PIL import Image


def result(folder):
    return json.loads((folder / "result.json").read_text("utf-8"))


def test_gridlm(sh, tmp_path):
    assert "gridlm-run r" in sh("gridlm-train TINY --out r").stdout
    assert {"val_loss", "unigram_loss", "parameters", "patches_per_second"} <= set(result(tmp_path / "r"))
    sh("gridlm-run r --size 9 12 --grow 8 --radius 2 --prompt Once --prompt-at 0 0 --pin --out shown")
    grown, bombed, healed = (
        (tmp_path / f"shown/{name}.txt").read_text("utf-8") for name in ("grown", "bombed", "healed")
    )
    assert [text.count("·") for text in (grown, bombed, healed)] == [0, 13, 0] and healed.startswith("Once")
    assert Image.open(tmp_path / "shown/healing.gif").n_frames > 20
    assert "gap closed" in sh("gridlm-eval r --bombs 4 --radii 1 --grow 2").stdout
    assert (
        "at least 5 cells" in sh("gridlm-run r --size 4 4 --out small", 2).stderr and not (tmp_path / "small").exists()
    )
    assert "a run of gridlm-train, not of babble" in sh("babble-say r", 2).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="torch uses GNU OpenMP only on Linux")
@pytest.mark.parametrize(("policy", "spins"), [(None, 3000), ("passive", 0)])
def test_gridlms_threads_spin_briefly_unless_told_otherwise(policy, spins, sh, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    if policy:
        monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    assert f"GOMP_SPINCOUNT = '{spins}'" in sh("gridlm-run nowhere", 2).stderr


def test_troupe(sh, tmp_path):
    sh("troupe-sweep TINY --out r")
    sh("troupe-sweep --config r/config.json --betas 0.9 --echo-units 20 --out again")
    cell = result(tmp_path / "r")["cells"][1]
    assert result(tmp_path / "again")["cells"] == [cell] and {"beta", "seed", "actors", "derrida"} <= set(cell)
    assert set(cell["ridge"]) == set(cell["logistic"]) == {"val_bpc", "test_bpc", "parameters"}
    assert (tmp_path / "r/report.html").read_text("utf-8").count("data:image/png") == 4
    assert sh("troupe-write r --prompt Once --length 9").stdout.startswith("once")
    (tmp_path / "a.txt").write_text("Once upon a time there was a little dog.")
    assert 1 < float(sh("troupe-write r --score a.txt").stdout.split()[0]) < 4.5
    sh("troupe-crystal --actors 40 --samples 500 --out crystal")
    assert (tmp_path / "crystal/fig3.png").exists()


def test_babble(sh, tmp_path):
    sh("babble 5 1 TINY --population 2 --hold-out 0.1 --out r")
    promised = "level turns percent_dict percent_letters percent_shape percent_listed distinct_words mean_word_length"
    assert set(promised.split()) <= set(result(tmp_path / "r")) and "head" in np.load(tmp_path / "r/pupil.npz")
    assert all(
        (tmp_path / "r" / name).exists() for name in ("trace.jsonl", "levels.jsonl", "trace.png", "population.png")
    )
    said = sh("babble-say r --count 50")
    assert (
        said.stdout.count("\n") == 50 and said.stdout.replace("\n", "").isprintable() and "percent_dict" in said.stderr
    )
    sh("babble --resume r --steps 40")
    assert result(tmp_path / "r")["turns"] == 40 * 16
    sh("babble-journey r r --out journey")
    assert (tmp_path / "journey/journey.png").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("gridlm-train --seconds nan", "--seconds must be above 0"),
        ("gridlm-train --width 8", "smaller than the patch"),
        ("gridlm-train --steps many", "--steps"),
        ("gridlm-train --dim 1000000", "GB"),
        ("gridlm-train --preset v9", "not one of"),
        ("troupe-sweep --data missing.txt", "missing.txt: no such file"),
        ("troupe-sweep --betas 1.5", "--betas must be between 0 and 1"),
        ("troupe-write nowhere", "not a run folder"),
        ("troupe-sweep --dial up", "--dial must be one of typecast"),
        ("gridlm-train --neighbourhood ring", "must be one of diamond"),
        ("babble 0", "must be above 0"),
        ("babble --resume nowhere", "not a run folder"),
        ("babble --colour", "--colour"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(command, cause, sh, tmp_path):
    (complaint,) = sh(command, 2).stderr.splitlines()
    assert cause in complaint and not any(tmp_path.iterdir())
