import json
import os
import signal
import sys
import time
from dataclasses import dataclass, replace

import numpy as np
import pytest

from shared import cli
from shared.errors import UserError
from shared.reports import display, plots, report
from shared.runs.files import atomic, cache_folder
from shared.runs.folder import CHECKPOINT, Run
from shared.runs.loop import Interrupted, Loop
from shared.runs.snapshot import Snapshot


@dataclass(frozen=True)
class Settings:
    steps: int | None = 6
    seed: int = 0
    seconds: float = 90
    tensorboard: bool = False


def count(folder, settings=None, resume=False, during=lambda loop: None, corpus_hash="a"):
    settings, facts = settings or Settings(), {"corpus": "<b>text", "corpus_hash": corpus_hash}
    with Run.start("count", settings, facts, folder, resume=resume, may_change=["steps", "seconds"]) as run:
        total = run.checkpoint.arrays["total"].copy() if run.checkpoint else np.zeros(1)
        with Loop(run, lambda: Snapshot({"total": total}), run.checkpoint, steps=settings.steps) as loop:
            for step in loop:
                total += step
                run.log({"step": step, "total": total[0]})
                during(loop)
        run.finish({"total": total[0]})
        return total[0], [row["step"] for row in run.rows()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_resuming_cuts_the_log(number, tmp_path):
    with pytest.raises(Interrupted, match="count --resume"):
        count(tmp_path, during=lambda loop: loop.step == 2 and os.kill(os.getpid(), number))
    with (tmp_path / "log.jsonl").open("a") as log:
        log.write('{"step": 3}\n{"ste')
    assert count(tmp_path, resume=True) == (15, list(range(6)))
    assert count(tmp_path, Settings(steps=8), resume=True) == (28, list(range(8)))


def test_a_bad_loss_keeps_the_last_checkpoint(tmp_path):
    count(tmp_path)
    with pytest.raises(UserError, match="loss is nan"):
        count(tmp_path, Settings(steps=9), True, lambda loop: loop.require_finite(np.nan))
    assert Snapshot.load(tmp_path / CHECKPOINT).arrays["total"] == 15


def test_a_run_is_never_overwritten_shared_or_changed(tmp_path):
    def intrude(_):
        with pytest.raises(UserError, match="in use"):
            count(tmp_path, resume=True)

    count(tmp_path, during=intrude)
    with pytest.raises(UserError, match="not empty"):
        count(tmp_path)
    with pytest.raises(UserError, match="--seed cannot change"):
        count(tmp_path, Settings(seed=1), resume=True)
    with pytest.raises(UserError, match="has changed"):
        count(tmp_path, resume=True, corpus_hash="b")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", json.dumps({"format_version": 99, "command": "count"}), "newer format"),
        ("config.json", json.dumps({"format_version": 1, "command": "other"}), "a run of other"),
        ("config.json", "{", "damaged"),
        (CHECKPOINT, "junk", "damaged"),
    ],
)
def test_foreign_or_damaged_runs(name, content, message, tmp_path):
    count(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        count(tmp_path, resume=True)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "a") as file:
        file.write(b"new")
        raise OSError("the disk is full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_text_stays_text(tmp_path, capsys):
    count(tmp_path)
    report.publish(tmp_path, [display.Table("t", ["h"], [["[red]<i>"]])], {}, {"sample": "<script>\x1b[2J"})
    page, shown = (tmp_path / "report.html").read_text(), capsys.readouterr().out
    assert not any(tag in page for tag in ("<script>", "<i>", "<b>")) and "&lt;script&gt;" in page
    assert "[red]<i>" in shown and "\\x1b[2J" in shown and "\x1b" not in shown


def test_time_suspended_spends_no_budget(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    with Loop(None, Snapshot, None, seconds=5) as loop:
        for step in loop:
            clock[0] += 1000 if step == 2 else 1
            if step == 2:
                os.kill(os.getpid(), signal.SIGCONT)
    assert (loop.step, loop.elapsed) == (5, 5)


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def test_an_extension_that_fails_at_once_leaves_the_run_as_it_was(tmp_path):
    count(tmp_path)
    before = stored(tmp_path)
    with pytest.raises(UserError, match="is as it was"):
        count(tmp_path, Settings(steps=9), True, lambda loop: loop.require_finite(np.nan))
    assert stored(tmp_path) == before


def test_an_extension_keeps_the_finished_run_and_no_stale_result(tmp_path):
    count(tmp_path)
    before = stored(tmp_path)
    with pytest.raises(Interrupted):
        count(tmp_path, Settings(steps=9), True, lambda _: os.kill(os.getpid(), signal.SIGTERM))
    assert not (tmp_path / "result.json").exists() and "has not finished" in (tmp_path / "report.html").read_text()
    assert count(tmp_path, Settings(steps=9), True)[0] == 36
    assert stored(tmp_path / "finished-6") == before
    assert count(tmp_path / "finished-6", Settings(steps=7), True) == (21, list(range(7)))
    assert json.loads((tmp_path / "result.json").read_text()) == {"total": 36}


def test_settings_that_did_no_work_are_not_stored(tmp_path):
    count(tmp_path)
    config = (tmp_path / "config.json").read_bytes()
    with pytest.raises(UserError, match="already taken 6 steps"):
        count(tmp_path, Settings(steps=5), True)
    with pytest.raises(UserError, match="already trained"):
        count(tmp_path, Settings(steps=None, seconds=1e-12), True)
    count(tmp_path, Settings(seconds=7), True)
    assert (tmp_path / "config.json").read_bytes() == config


@pytest.mark.parametrize(
    ("flags", "changes"),
    [("", {}), ("--seconds 90", {"steps": None}), ("--seconds 90 --steps 6", {}), ("--steps 7", {"steps": 7})],
)
def test_the_budget_that_is_named_is_the_one_meant(flags, changes, tmp_path, monkeypatch):
    count(tmp_path)
    monkeypatch.setattr(sys, "argv", ["count", "--resume", str(tmp_path), *flags.split()])
    assert cli.launch("count", {"default": Settings()}, None).settings == replace(Settings(), **changes)


def test_only_what_drives_a_terminal_is_escaped(capsys):
    valid = "a\tb می\u200cروم क्\u200dष 中\u3000文 👩\u200d🔬"
    display.say(valid + "\r\x07\x9b\u202e")
    assert capsys.readouterr().out == valid + "\\r\\x07\\x9b\\u202e\n"


@pytest.mark.filterwarnings("error")
def test_figures_have_glyphs_for_any_script(tmp_path):
    for name, title in (("a.png", "中文 हिन्दी"), ("b.png", "汉字 मराठी")):
        with plots.figure(tmp_path / name) as axes:
            axes.set_title(title)
    assert (tmp_path / "a.png").read_bytes() != (tmp_path / "b.png").read_bytes()


def test_tensorboard_has_each_step_once_after_a_crash(tmp_path):
    from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

    def crash(loop):
        if loop.step == 2:
            loop.save()
        if loop.step == 4:
            raise RuntimeError

    with pytest.raises(RuntimeError):
        count(tmp_path, Settings(tensorboard=True), during=crash)
    (tmp_path / CHECKPOINT).unlink()  # as if it had come before the first checkpoint
    count(tmp_path, Settings(tensorboard=True), True)
    count(tmp_path, Settings(steps=8, tensorboard=True), True)
    events = [event for path in tmp_path.rglob("events.*") for event in EventFileLoader(str(path)).Load()]
    points = [(event.step, value.tensor.float_val[0]) for event in events for value in event.summary.value]
    assert points == [(step, sum(range(step + 1))) for step in range(8)]


def test_a_report_is_true_of_the_whole_run_and_explains_itself(tmp_path):
    count(tmp_path)
    count(tmp_path, Settings(steps=8), True)
    tables = [display.Table("First", ["loss"], [[1]]), display.Table("Second", ["loss", "gain"], [[1, 2]])]
    report.publish(tmp_path, tables, {}, verdict=["It lost."], terms={"gain": "More is good.", "loss": "Less is good."})
    page = " ".join((tmp_path / "report.html").read_text().split())
    in_order = ["It lost.", "First", "Less is good.", "Second", "More is good.", "after 6 steps, the run had steps 6."]
    assert sorted(in_order, key=page.index) == in_order and page.count("Less is good.") == 1


def test_a_home_that_cannot_be_written_gets_a_temporary_cache(tmp_path, monkeypatch):
    (tmp_path / "home").touch()  # a file, under which not even root can write
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: str(tmp_path / "home" / name))
    monkeypatch.delenv("ODDLM_CACHE")
    (cache_folder("tokens") / "a").write_text("kept")
    assert (cache_folder("tokens") / "a").read_text() == "kept"
