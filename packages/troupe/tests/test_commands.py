"""The commands as users run them, and the keys and files that they promise."""

import json


def result(folder):
    return json.loads((folder / "result.json").read_text("utf-8"))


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
