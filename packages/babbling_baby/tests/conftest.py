import pytest

from babbling_baby.game import Game
from babbling_baby.training import report


@pytest.fixture
def quick(monkeypatch, tmp_path):
    """Runs in a scratch folder that draw no figures."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in vars(report.figures) if name.startswith("plot_")]:
        monkeypatch.setattr(report.figures, name, lambda path, *_: path.write_bytes(b""))


@pytest.fixture
def before_step(monkeypatch):
    """Call a function with the number of each step, before it is taken."""
    real = Game.step

    def call(function):
        monkeypatch.setattr(Game, "step", lambda game, step, factor: (function(step), real(game, step, factor))[1])

    return call
