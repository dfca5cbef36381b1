"""Networks, their examples and their optimiser, each beside a slow and obvious twin."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gridlm
from gridlm.rules import ops
from gridlm.rules.patch import PatchNetwork
from gridlm.training import examples, losses
from gridlm.training.distributed import Processes
from gridlm.training.optimiser import ADAM_RATES, Optimiser, orthogonalise
from gridlm.weights import build

TINY = gridlm.Settings(layers=2, dim=16, heads=2, neighbourhood="diamond", radius=2, width=8, history=12, batch=6)
WALKER = replace(TINY, model="walker", neighbour_loss=True)
STREAM = np.random.default_rng(0).integers(256, size=500).astype(np.uint16)


@pytest.mark.parametrize(
    ("preset", "tokens", "millions"), [("v3-zh", 4001, 29), ("v3-en", 50_257, 76), ("v3-fineweb", 50_257, 162)]
)
def test_presets_have_the_write_ups_sizes(preset, tokens, millions):
    with torch.device("meta"):
        network = PatchNetwork(gridlm.PRESETS[preset], tokens)
    assert sum(weight.numel() for weight in network.parameters()) // 10**6 == millions
    assert len(network.settings.patch) == 61 and not network.settings.helical and not network.settings.guidance


@given(
    st.sampled_from(
        [TINY, replace(WALKER, history=200), replace(WALKER, history=200, neighbour_loss=False, helical=False)]
    ),
    st.integers(0, 999),
)
def test_no_target_is_in_the_input(settings, step):
    """Every token of the text is different, so one that is visible can only have come from its own cell."""
    batch = examples.for_step(settings, 5000, np.arange(5000), step)
    assert len(batch.rows)
    for row, target in zip(batch.rows, batch.targets, strict=True):
        example, output = divmod(row, batch.outputs)
        seen = batch.inputs[example]
        assert target not in (seen if settings.model == "patch" else seen[: output // settings.predictions + 1, :4])


def test_a_walker_cannot_see_its_future(lively):
    network = lively(WALKER).network
    inputs = torch.from_numpy(examples.for_step(WALKER, 256, STREAM, 0).inputs[:1])
    changed, rows = inputs.clone(), torch.arange(12 * 5)
    changed[0, 7:, :4] = 1
    same = torch.isclose(network.hidden(inputs, rows), network.hidden(changed, rows)).all(1)
    assert same.tolist() == [True] * 35 + [False] * 25


@pytest.mark.parametrize(("helical", "steps_right"), [(False, {1, -7}), (True, {1})])
def test_patches_are_cut_from_a_torus_and_masked_evenly(helical, steps_right):
    batch = examples.for_step(replace(TINY, batch=4000, helical=helical), 10**5, np.arange(10**5), 0)
    masked, centre = batch.inputs == 10**5, TINY.centre
    assert masked[:, centre].all() and masked.sum() == 4000 * 7
    assert np.bincount(masked.sum(1))[1:] == pytest.approx([4000 / 13] * 13, rel=0.2)
    text = batch.inputs.copy()
    text[masked] = batch.targets
    assert set((text[:, centre + 1] - text[:, centre] + 8) % 10**5 - 8) == steps_right


@pytest.mark.parametrize("settings", [TINY, WALKER])
def test_accumulation_gives_the_whole_batchs_gradient(settings, lively):
    gradients = []
    for size in (6, 4):
        network = lively(replace(settings, micro_batch=size)).network
        losses.backward(network, STREAM, 0, Processes())
        gradients.append([weight.grad for weight in network.parameters()])
    torch.testing.assert_close(*gradients)


@given(st.integers(1, 12), st.integers(1, 7), st.integers(0, 99))
def test_passes_padded_for_a_graph_have_one_shape_and_the_same_gradient(lively, batch, micro_batch, step):
    shapes, gradients = set(), []

    def graphs(function, *inputs):
        shapes.add(tuple(tensor.shape for tensor in inputs))
        return function(*inputs)

    for stand_in in (None, graphs):
        network = lively(replace(TINY, batch=batch, micro_batch=micro_batch)).network
        network.graphs = stand_in
        losses.backward(network, STREAM, step, Processes())
        losses.backward(network, STREAM, step + 1, Processes())
        gradients.append([weight.grad for weight in network.parameters()])
    torch.testing.assert_close(*gradients)
    assert len(shapes) == 1


@pytest.mark.parametrize("geometric", [False, True])
def test_an_event_sees_what_training_does_at_the_centre(geometric, lively):
    model = lively(replace(TINY, geometric=geometric))
    patches = examples.for_step(TINY, 256, STREAM, 0).inputs
    centres = torch.arange(6) * patches.shape[1] + TINY.centre
    wanted = model.network.logits(model.network.hidden(torch.from_numpy(patches), centres))
    patches[:, TINY.centre] = 7  # whatever is there now
    torch.testing.assert_close(model.rule.logits(patches), wanted)


@torch.no_grad()
def test_the_walkers_cache_equals_recomputing_past_its_length(lively):
    model = lively(WALKER)
    inputs = np.random.default_rng(0).integers(5, size=(3, 40, 5))
    take_step = model.rule.start_walks(3)
    cached = torch.stack([take_step(inputs[:, step, :4], inputs[:, step, 4]) for step in range(40)], 1)
    whole = model.network.logits(model.network.hidden(torch.from_numpy(inputs), torch.arange(3 * 40) * 5))
    torch.testing.assert_close(cached.flatten(0, 1), whole)


@given(st.integers(1, 31), st.booleans())
def test_short_attention_equals_the_usual_one(length, biased):
    torch.manual_seed(0)
    qkv, bias = torch.randn(3, length, 48).bfloat16(), torch.randn(1, 2, length, length).bfloat16()
    wanted = ops.attention(qkv.float(), 2, bias.float() if biased else None)
    torch.testing.assert_close(ops.attention(qkv, 2, bias if biased else None).float(), wanted, atol=0.05, rtol=0)


def plain_orthogonalise(matrix):
    """Newton-Schulz acts on each singular value alone."""
    left, values, right = torch.linalg.svd(matrix / matrix.norm(), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return left * values @ right


@given(st.integers(1, 12), st.integers(1, 12))
def test_orthogonalising_a_stack(rows, columns):
    torch.manual_seed(0)
    stack = torch.randn(3, rows, columns, dtype=torch.float64)
    torch.testing.assert_close(orthogonalise(stack), torch.stack([plain_orthogonalise(matrix) for matrix in stack]))


@pytest.mark.parametrize("settings", [TINY, WALKER])
def test_the_optimiser_is_muon_and_adamw(settings):
    network = build(replace(settings, weight_decay=0.5), 20).double()
    network.dtype = torch.float64
    optimiser, weights = Optimiser(network), dict(network.named_parameters())
    wanted = {name: weight.detach().clone() for name, weight in weights.items()}
    mean, square = dict.fromkeys(weights, 0), dict.fromkeys(weights, 0)
    torch.manual_seed(0)
    for step, rate in enumerate([0.01, 0.03, 0.02], 1):
        for name, weight in weights.items():
            gradient = torch.randn_like(weight)
            weight.grad = gradient.clone()
            if name.startswith("blocks"):
                mean[name] = 0.95 * mean[name] + 0.05 * gradient
                update = plain_orthogonalise(0.95 * mean[name] + 0.05 * gradient)
                update *= max(1, weight.shape[0] / weight.shape[1]) ** 0.5
            else:
                mean[name] = 0.9 * mean[name] + 0.1 * gradient
                square[name] = 0.99 * square[name] + 0.01 * gradient**2
                update = mean[name] / (1 - 0.9**step) / ((square[name] / (1 - 0.99**step)).sqrt() + 1e-10)
                update *= ADAM_RATES[name] * (128 / 16 if name == "head" else 1)
            decay = 0.5 if name.startswith(("blocks", "head")) else 0
            wanted[name] = wanted[name] * (1 - rate * decay) - rate * update
        optimiser.step(rate)
    torch.testing.assert_close({name: weight.detach() for name, weight in weights.items()}, wanted)
