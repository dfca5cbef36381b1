from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gridlm
from gridlm import losses
from gridlm.grid import Grid, around
from gridlm.model import NETWORKS, build
from gridlm.neighbourhoods import NEIGHBOURHOODS
from gridlm.team import Team
from gridlm.tokens import Vocabulary
from gridlm.walker import Memory

TINY = gridlm.Settings(layers=2, dim=16, heads=2, radius=2, width=8, history=12, batch=6)
WALKER = replace(TINY, model="walker", neighbour_loss=True)
BYTES = Vocabulary("bytes")
STREAM = np.random.default_rng(0).integers(256, size=500).astype(np.uint16)


def lively(s):
    """A float64 network whose every weight matters."""
    network = build(s, BYTES.blank).double()
    network.dtype = torch.float64
    torch.manual_seed(0)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    return gridlm.Model(network, BYTES)


@pytest.mark.parametrize(
    ("preset", "tokens", "millions"), [("v3-zh", 4001, 29), ("v3-en", 50_257, 76), ("v3-fineweb", 50_257, 162)]
)
def test_presets_have_the_write_ups_sizes(preset, tokens, millions):
    with torch.device("meta"):
        network = NETWORKS["patch"](gridlm.PRESETS[preset], tokens)
    assert sum(weight.numel() for weight in network.parameters()) // 10**6 == millions


@given(
    st.sampled_from([TINY, replace(WALKER, history=200), replace(WALKER, history=200, neighbour_loss=False)]),
    st.integers(0, 999),
)
def test_no_target_is_in_the_input(s, seed):
    """Every token of the text is different, so one that is visible can only have come from its own cell."""
    batch = build(s, 5000).examples(np.arange(5000), 4, np.random.default_rng(seed))
    assert len(batch.rows)
    for row, target in zip(batch.rows, batch.targets, strict=True):
        example, output = divmod(row, batch.outputs)
        seen = batch.inputs[example]
        assert target not in (seen if s.model == "patch" else seen[: output * s.history // batch.outputs + 1, :4])


def test_a_walker_cannot_see_its_future():
    network = lively(WALKER).network
    inputs = torch.from_numpy(network.examples(STREAM, 1, np.random.default_rng(0)).inputs)
    changed, rows = inputs.clone(), torch.arange(12 * 5)
    changed[0, 7:, :4] = 1
    same = torch.isclose(network.hidden(inputs, rows), network.hidden(changed, rows)).all(1)
    assert same.tolist() == [True] * 35 + [False] * 25


def test_patches_are_cut_from_a_torus_and_masked_evenly():
    network = build(TINY, 10**5)
    batch = network.examples(np.arange(10**5), 4000, np.random.default_rng(0))
    masked = batch.inputs == network.blank
    assert masked[:, network.centre].all() and masked.sum() == 4000 * 7
    assert np.bincount(masked.sum(1))[1:] == pytest.approx([4000 / 13] * 13, rel=0.2)
    text = batch.inputs.copy()
    text[masked] = batch.targets
    assert set((text[:, network.centre + 1] - text[:, network.centre] + 8) % 10**5 - 8) == {1, -7}


@pytest.mark.parametrize("s", [TINY, WALKER])
def test_accumulation_gives_the_whole_batchs_gradient(s):
    gradients = []
    for size in (6, 4):
        network = lively(replace(s, micro_batch=size)).network
        losses.backward(network, STREAM, 0, Team())
        gradients.append([weight.grad for weight in network.parameters()])
    torch.testing.assert_close(*gradients)


@settings(max_examples=8)
@given(st.integers(5, 14), st.integers(5, 14), st.integers(0, 999), st.sampled_from(list(NEIGHBOURHOODS)))
@torch.no_grad()
def test_batched_events_equal_one_at_a_time(height, width, seed, neighbourhood):
    model, rng = lively(replace(TINY, neighbourhood=neighbourhood)), np.random.default_rng(seed)
    world, cells = gridlm.Automaton(model, Grid.empty(height, width, 256)), np.full(height * width, 256)
    sites, draws = rng.integers(cells.size, size=200), rng.random(200)
    assert sum(world.rule.at(sites, draws)) == 200
    for site, draw in zip(sites[:, None], draws[:, None], strict=True):
        cells[site] = world.choose(
            model.network.centre_logits(cells[around(site, model.network.offsets, height, width)]), draw
        )
    assert (world.grid.cells.ravel() == cells).all()


@pytest.mark.parametrize("geometric", [False, True])
def test_an_event_sees_what_training_does_at_the_centre(geometric):
    network = lively(replace(TINY, geometric=geometric)).network.eval()
    patches = network.examples(STREAM, 6, np.random.default_rng(0)).inputs
    centres = torch.arange(6) * patches.shape[1] + network.centre
    wanted = network.logits(network.hidden(torch.from_numpy(patches), centres))
    torch.testing.assert_close(network.centre_logits(patches), wanted)


@torch.no_grad()
def test_the_walkers_cache_equals_recomputing_past_its_length():
    network = lively(WALKER).network.eval()
    inputs = np.random.default_rng(0).integers(5, size=(3, 40, 5))
    memory = Memory(network, 3)
    cached = torch.stack([memory.logits(inputs[:, step]) for step in range(40)], 1)
    whole = network.logits(network.hidden(torch.from_numpy(inputs), torch.arange(3 * 40) * 5))
    torch.testing.assert_close(cached.flatten(0, 1), whole)


@pytest.mark.parametrize("s", [TINY, WALKER])
def test_events_fill_the_grid_but_spare_a_pinned_prompt(s):
    world = gridlm.Automaton(lively(s))
    world.plant("hello", 7, 6, pin=True)
    world.step(25)
    assert BYTES.decode(np.roll(world.grid.cells.ravel(), 2)[:5]) == "hello"
    assert (world.grid.cells < BYTES.blank).all() and world.time == 25


def test_sampling_follows_temperature_and_top_k():
    world = gridlm.Automaton(lively(TINY), sampler=gridlm.Sampler(temperature=0.5, top_k=2))
    tokens = world.choose(torch.tensor([[1.0, 2.0, 3.0]]).log().repeat(1300, 1), np.arange(1300) / 1300)
    assert np.bincount(tokens) == pytest.approx([0, 400, 900], abs=1)


@given(st.integers(-20, 20), st.integers(-20, 20))
def test_bombs_wrap(y, x):
    grid = Grid.empty(9, 11, 0)
    assert grid.disc(y, x, 4).sum() == 49 and grid.rectangle(y, x, 3, 4).sum() == 12
    assert (grid.disc(y, x, 2) == np.roll(grid.disc(4, 4, 2), (y - 4, x - 4), (0, 1))).all()
