"""CUDA graphs, played on a CPU by a stand-in that replays recorded operations on the very same memory."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gridlm
from gridlm.rules.graphs import Graphs
from gridlm.training import losses
from gridlm.training.distributed import Processes
from gridlm.training.optimiser import Optimiser

TINY = gridlm.Settings(layers=2, dim=16, heads=2, radius=2, width=8, batch=7, micro_batch=3)
STREAM = np.random.default_rng(0).integers(256, size=1000)


class Tape(TorchDispatchMode):
    """As a real graph, it writes nothing while it records, and cannot hand a number to Python."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags)
        assert not waits or (operation is torch.ops.aten.index.Tensor and args[1][-1].dtype == torch.int64), operation
        result = args[0] if operation._schema.is_mutable else operation(*args, **kwargs or {})
        if not operation.is_view:
            self.operations.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operation, args, kwargs, result in self.operations:
            for place, value in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                if place is not None:
                    place.data.copy_(value.clone())


@pytest.fixture
def graphs(monkeypatch):
    for name in ("Stream", "graph_pool_handle", "device", "current_stream", "set_stream"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: nullcontext())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Tape)
    monkeypatch.setattr(torch.cuda, "graph", lambda tape, *_, **__: tape)
    return Graphs(torch.device("cpu"))


def trained(network, graphs):
    network.graphs = graphs
    optimiser, seen = Optimiser(network.train()), []
    for step in range(3):
        seen.append(losses.backward(network, STREAM, step, Processes()))
        optimiser.step(0.01)
    return seen, network.state_dict()


@pytest.mark.parametrize("geometric", [False, True])
def test_replayed_steps_train_as_plain_ones_do(geometric, graphs, lively):
    settings = replace(TINY, geometric=geometric)
    torch.testing.assert_close(trained(lively(settings).network, graphs), trained(lively(settings).network, None))
    assert len(graphs.recordings) == 1


def test_replayed_events_grow_the_same_grid(graphs, lively):
    grids = []
    for stand_in in (graphs, None):
        model = lively(TINY)
        model.network.freeze()
        model.network.graphs = stand_in
        world = gridlm.Automaton(model)
        world.step(1)
        grids.append(world.grid.cells)
    np.testing.assert_array_equal(*grids)
    assert len(graphs.recordings) == 1


def test_training_goes_on_where_no_graph_can_be_recorded(graphs, lively, monkeypatch, capsys):
    def fail(*_, **__):
        raise RuntimeError("operation not permitted when stream is capturing\nand much more")

    monkeypatch.setattr(torch.cuda, "graph", fail)
    torch.testing.assert_close(trained(lively(TINY).network, graphs), trained(lively(TINY).network, None))
    (note,) = capsys.readouterr().err.splitlines()
    assert "not permitted" in note
