import pytest

from babbling_baby.game import Game
from babbling_baby.training import report, sitting


@pytest.fixture
def quick(monkeypatch, tmp_path):
    """Runs in a scratch folder that end with a small final sample, and draw no figures."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sitting, "FINAL_EMISSIONS", 1000)
    for name in [name for name in vars(report.figures) if name.startswith("plot_")]:
        monkeypatch.setattr(report.figures, name, lambda path, *_: path.write_bytes(b""))


@pytest.fixture
def before_step(monkeypatch):
    """Call a function with the number of each step, before it is taken."""
    real = Game.step

    def call(function):
        monkeypatch.setattr(Game, "step", lambda game, step, factor: (function(step), real(game, step, factor))[1])

    return call
