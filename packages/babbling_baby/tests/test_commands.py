"""The commands as users run them, and the keys and files that they promise."""

import json

import numpy as np

from babbling_baby import Settings, train
from shared.reports.display import CONTROLS


def result(folder):
    return json.loads((folder / "result.json").read_text("utf-8"))


def test_babble(sh, tmp_path):
    sh("babble 5 1 TINY --population 2 --hold-out 0.1 --final-emissions 500 --out r")
    promised = "level turns percent_dict percent_letters percent_shape percent_listed distinct_words mean_word_length"
    assert set(promised.split()) <= set(result(tmp_path / "r")) and "head" in np.load(tmp_path / "r/pupil.npz")
    assert all(
        (tmp_path / "r" / name).exists() for name in ("trace.jsonl", "levels.jsonl", "trace.png", "population.png")
    )
    said = sh("babble-say r --count 50")
    assert len(said.stdout.splitlines()) == 50 and not CONTROLS.search(said.stdout) and "percent_dict" in said.stderr
    sh("babble --resume r --steps 40")
    assert result(tmp_path / "r")["turns"] == 40 * 16
    sh("babble-journey r r --out journey")
    assert (tmp_path / "journey/journey.png").exists()


def test_sentences_resume_and_are_heard_from_the_weights_file(sh, tmp_path, quick):
    (tmp_path / "a.cfg").write_text("S -> '猫' V | 'कुत्ता' V\nV -> '睡' | 'می\u200cرود'", "utf-8")
    small = {"layers": 1, "dim": 16, "prefixes": 64, "batch": 16, "speaking": 0.5, "learning_rate": (0.1,)}
    train(Settings(world="sentences", grammar="a.cfg", steps=30, longest=32, final_emissions=500, **small), "r")
    done = sh("babble --resume r --steps 50")
    assert {"percent_grammatical", "percent_novel", "distinct_sentences", "mean_words"} <= set(result(tmp_path / "r"))
    assert (tmp_path / "r/diary.png").exists() and "Glyph" not in done.stderr
    said = sh("babble-say r/pupil.npz --prompt 猫")
    assert "猫 می\u200cرود" in said.stdout.splitlines() and "percent_grammatical" in said.stderr
