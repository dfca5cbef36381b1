"""The commands as users run them, and the keys and files that they promise."""

import json
import sys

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
