import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

from shared import corpus
from shared.errors import UserError
from shared.runs.config import stored_settings
from shared.runs.folder import Run
from shared.runs.loop import Interrupted
from troupe import PRESETS, Crystal, Sweep, Troupe, crystal, sweep
from troupe.experiments import cells, sweep_report

SMALL = Sweep(actors=60, train_chars=20_000, eval_chars=3000, epochs=2, betas=(0.8, 0.95), seeds=(2,))


def figures(result):
    return {key: value for key, value in result.items() if key != "run"}


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return sweep(SMALL, tmp_path_factory.mktemp("sweep"))


@pytest.fixture(autouse=True)
def _no_more_reports(serial, monkeypatch):
    """Drawing takes longer than these sweeps do."""
    monkeypatch.setattr(sweep_report, "publish", lambda *_: None)


def test_python_writes_the_report_too(serial):
    assert Path(serial["run"], "report.html").read_text("utf-8").count("data:image/png") == 4


def test_result(serial):
    assert serial["scored"] == {"val": 3000, "test": 3000}
    assert [(cell["beta"], cell["seed"]) for cell in serial["cells"]] == [(0.8, 0), (0.95, 0), (0.8, 1), (0.95, 1)]
    assert list(serial["baselines"]) == ["3-gram", "4-gram", "5-gram", "kneser-ney", "max-ent"]
    mean = sum(cell["ridge"]["val_bpc"] for cell in serial["cells"][::2]) / 2
    assert serial["means"][0]["ridge_val"]["mean"] == pytest.approx(mean) and mean < 4.2
    best = min(cell[readout]["val_bpc"] for cell in serial["cells"] for readout in SMALL.readouts)
    assert serial["best"]["val_bpc"] == best and Troupe.load(serial["run"]).beta == serial["best"]["beta"]


def test_interrupted_on_one_thread_gives_the_same(serial, tmp_path, monkeypatch):
    real, started = cells.TroupeCell.run, []

    def run(cell, *others):
        started.append(cell)
        if len(started) in (2, 4):
            os.kill(os.getpid(), signal.SIGINT)
        return real(cell, *others)

    monkeypatch.setattr(cells.TroupeCell, "run", run)
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    for resume in (False, True):
        with pytest.raises(Interrupted):
            sweep(SMALL, tmp_path, resume)
    assert figures(sweep(SMALL, tmp_path, resume=True)) == figures(serial) and len(started) == 6


def test_a_dask_cluster_gives_the_same_though_its_worker_is_killed(serial, tmp_path, monkeypatch):
    """There is only one worker, so all that the cluster holds dies with it. Its nanny starts another."""
    real, killed = Run.log, []

    def kill_then_log(run, row):
        if not killed:
            killed.append(cluster.workers[0].pid)
            psutil.Process(killed[0]).kill()
        real(run, row)

    monkeypatch.setattr(Run, "log", kill_then_log)
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert figures(sweep(replace(SMALL, scheduler=cluster.scheduler_address), tmp_path)) == figures(serial)
        assert cluster.workers[0].pid != killed[0]


def test_tokens_are_read_as_the_penn_treebank_is_distributed(tmp_path):
    rng, paths = np.random.default_rng(0), {}
    for name, lines in (("data", 300), ("val_data", 20), ("test_data", 30)):
        paths[name] = str(tmp_path / f"{name}.txt")
        words = rng.choice(["C4", "C5", "G4", "_"], (lines, 9))
        Path(paths[name]).write_text("".join(f" {' '.join(line)} \n" for line in words))
    result = sweep(replace(SMALL, alphabet="tokens", betas=(0.9,), seeds=(1,), **paths), tmp_path / "run")
    assert result["alphabet_size"] == 5 and result["scored"] == {"val": 200, "test": 300}
    assert 1.7 < result["cells"][0]["logistic"]["test_bpc"] < 2.4  # nine tokens in ten cost two bits


def test_the_champion_is_swept_beside_max_ent_and_adapts(tmp_path):
    settings = replace(PRESETS["champion"], train_chars=50_000, eval_chars=5000, adapt=True)
    result = sweep(settings, tmp_path)
    (cell,), rivals = result["cells"], result["baselines"]
    assert cell["adaptive"]["val_bpc"] < cell["logistic"]["val_bpc"] < rivals["max-ent"]["val_bpc"]
    assert rivals["max-ent"]["val_bpc"] < rivals["kneser-ney"]["val_bpc"] + 0.05
    val = corpus.load(settings).val.head(5000).read()
    assert Troupe.load(tmp_path).bits_per_character(val) == cell["logistic"]["val_bpc"]


def test_held_out_tokens_that_training_lacks_are_refused(tmp_path):
    (tmp_path / "a.txt").write_text(" ".join(map(str, range(5000))))
    with pytest.raises(UserError, match=r"of the validation text of a\.txt is symbols that the training text never"):
        sweep(replace(SMALL, alphabet="tokens", data=str(tmp_path / "a.txt")), tmp_path / "run")


def test_a_format_1_run_keeps_its_defaults():
    config = Path(__file__).parents[3] / "tests/fixtures/format-1/troupe/config.json"
    stored = stored_settings(config, "troupe-sweep", Sweep)
    assert (stored.alphabet, stored.logistic_penalty, stored.symbols_seen) == ("letters", 30, 8_000_000)


def test_too_large_is_refused_before_a_folder_exists(tmp_path):
    with pytest.raises(UserError, match="GB"):
        sweep(replace(SMALL, actors=500_000), tmp_path / "run")
    assert not any(tmp_path.iterdir())


def test_order_crystallises_and_chaos_does_not():
    chaos, order = crystal(Crystal(actors=200, betas=(0.3, 0.98), samples=5000))["cells"]
    assert chaos["distinct_states"] == 5000 and chaos["depths"][-1]["by_class"] == 0
    assert order["k_star"] and order["depths"][3]["by_class"] > order["depths"][3]["shifted"]
