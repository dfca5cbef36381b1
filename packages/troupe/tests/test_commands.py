"""The commands as users run them, and the keys and files that they promise."""

import json
import subprocess


def result(folder):
    return json.loads((folder / "result.json").read_text("utf-8"))


def test_troupe(sh, line, tmp_path):
    sh("troupe-sweep TINY --out r")
    sh("troupe-sweep --config r/config.json --betas 0.9 --echo-units 20 --out again")
    cell = result(tmp_path / "r")["cells"][1]
    assert result(tmp_path / "again")["cells"] == [cell] and {"beta", "seed", "actors", "derrida"} <= set(cell)
    assert set(cell["ridge"]) == set(cell["logistic"]) == {"val_bpc", "test_bpc", "parameters"}
    assert (tmp_path / "r/report.html").read_text("utf-8").count("data:image/png") == 4
    assert sh("troupe-write r --prompt Once --length 9").stdout.startswith("Once")
    (tmp_path / "a.txt").write_text("Once upon a time there was a little dog.")
    assert 1 < float(sh("troupe-write r --score a.txt").stdout.split()[0]) < 4.5
    (tmp_path / "b.txt").write_text("Жила-была собака.", "utf-8")
    (complaint,) = sh("troupe-write r --score b.txt", 2).stderr.splitlines()
    assert "of b.txt is symbols that the training text never has" in complaint
    with subprocess.Popen(line("troupe-write r --length 1000000000"), cwd=tmp_path, stdout=subprocess.PIPE) as endless:
        assert len(endless.stdout.read(100)) == 100
        endless.stdout.close()
    assert endless.returncode == 141
    shown = sh("troupe-crystal --actors 40 --samples 500 --out crystal").stdout
    assert "No suffix of 12 symbols came twice" in shown and "nan" not in shown
    assert (tmp_path / "crystal/fig3.png").exists() and (tmp_path / "crystal/report.html").exists()
