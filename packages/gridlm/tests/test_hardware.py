"""Machines that are not at hand, played by stand-ins for what torch and Triton report on them."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

import gridlm
from gridlm.rules import hardware, ops
from gridlm.training import memory
from gridlm.weights import build
from shared.errors import UserError


@pytest.fixture(autouse=True)
def _forget_the_machine():
    cached = (hardware._best_device, hardware._cuda_fault, hardware._kernels)
    for function in cached:
        function.cache_clear()
    yield
    for function in cached:
        function.cache_clear()


@pytest.mark.parametrize("cause", ["CUDA error: no kernel image is available", "The NVIDIA driver is too old"])
def test_a_gpu_that_cannot_run_a_kernel(cause, monkeypatch, capsys):
    def fail(*_, **__):
        raise RuntimeError(f"{cause}\nand much more")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)
    assert hardware.choose_device("auto").type == hardware.choose_device("auto").type == "cpu"
    (note,) = capsys.readouterr().err.splitlines()
    assert cause in note
    with pytest.raises(UserError, match=cause):
        hardware.choose_device("cuda")


def test_an_apple_gpu_is_used_where_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match="no Apple GPU"):
        hardware.choose_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    device = hardware.choose_device("auto")
    assert device.type == "mps" and hardware.choose_dtype("auto", device) == torch.float32


def test_training_goes_on_uncompiled_without_pythons_headers(small, monkeypatch, capsys):
    def fail():
        raise subprocess.CalledProcessError(1, "gcc")

    driver = SimpleNamespace(active=SimpleNamespace(get_current_target=fail))
    monkeypatch.setitem(sys.modules, "triton.runtime", SimpleNamespace(driver=driver))
    monkeypatch.setitem(sys.modules, "gridlm.rules.kernels", SimpleNamespace())
    network = build(small, 10)
    network.dtype = torch.bfloat16
    monkeypatch.setattr(type(network), "device", torch.device("cuda"))
    hardware.accelerate(network)
    assert network.operations is ops and "without compilation" in capsys.readouterr().err
    hardware.accelerate(network)
    assert not capsys.readouterr().err


def test_a_card_without_bfloat16_needs_more_memory(monkeypatch):
    card, preset = torch.device("cuda"), gridlm.PRESETS["v3-en"]
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=16e9))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 9))
    memory.require_room(preset, card)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))  # a T4
    with pytest.raises(UserError, match=r"about 3\d\.\d GB.*--micro-batch"):
        memory.require_room(preset, card)
    memory.require_room(replace(preset, micro_batch=256), card)
