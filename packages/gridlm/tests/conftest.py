import sys
from dataclasses import replace

import pytest
import torch

import gridlm
from gridlm import cli
from gridlm.training.trainer import fit
from gridlm.weights import build


@pytest.fixture(scope="session")
def small():
    """Settings that learn something in a few seconds."""
    shape = gridlm.Settings(layers=1, dim=32, heads=2, radius=2, width=12, history=32, vocabulary=300)
    return replace(shape, batch=16, steps=300, val_examples=128, train_chars=50_000, device="cpu", precision="float32")


@pytest.fixture(scope="session")
def trained(small, tmp_path_factory):
    return fit(small, tmp_path_factory.mktemp("run"))


@pytest.fixture
def command(line, tmp_path, monkeypatch, capfd):
    """Run a command in this process, which saves importing torch again. Returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(text, *more, code=0):
        program, *words = line(text)
        monkeypatch.setattr(sys, "argv", [program.name, *words, *map(str, more)])
        capfd.readouterr()
        name = program.name.removeprefix("gridlm-")
        exited = 0
        try:
            getattr(cli, "evaluate" if name == "eval" else name)()
        except SystemExit as stop:
            exited = stop.code
        printed = capfd.readouterr()
        assert exited == code, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def lively():
    """Make a float64 model of bytes whose every weight matters."""

    def make(settings):
        network = build(settings, 256).double()
        network.dtype = torch.float64
        torch.manual_seed(0)
        for weight in network.parameters():
            torch.nn.init.normal_(weight, std=0.4)
        return gridlm.Model.of(network, gridlm.Bytes())

    return make
