"""Events, sampling, bombs and healing."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gridlm
from gridlm import Grid
from gridlm.grid import around
from gridlm.rules import neighbourhoods
from gridlm.settings import Film
from gridlm.viewer import film
from gridlm.viewer.text import as_window

TINY = gridlm.Settings(layers=2, dim=16, heads=2, radius=2, width=8, history=12)
WALKER = replace(TINY, model="walker")


class Scramble(gridlm.Rule):
    """Writes a function of all that it reads, so that any stale read shows."""

    def __init__(self, offsets, helical=True):
        self.helical = helical
        self.offsets = np.array(offsets)

    def logits(self, patches):
        return 100.0 * torch.eye(256)[(patches @ np.arange(1, 2 * patches.shape[1], 2) + 1) % 251]


OFFSETS = st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=1, max_size=6)


@settings(max_examples=20)
@given(st.integers(6, 14), st.integers(6, 14), OFFSETS, st.booleans())
def test_batched_events_equal_one_at_a_time_for_any_shape(height, width, offsets, helical):
    rule, rng = Scramble(offsets, helical), np.random.default_rng(0)
    world = gridlm.Automaton(gridlm.Model(rule, gridlm.Bytes()), Grid.empty(height, width, 256))
    sites = rng.integers(height * width, size=300)
    assert sum(world.schedule.fire_at(sites, rng.random(300))) == 300

    cells = np.full((height, width), 256)
    for y, x in zip(*np.divmod(sites, width), strict=True):
        # On a helix, going off the side of a row leads into the next.
        patch = [cells[(y + dy + helical * ((x + dx) // width)) % height, (x + dx) % width] for dy, dx in offsets]
        cells[y, x] = rule.logits(np.array([patch])).argmax()
    assert (world.grid.cells == cells).all()


@pytest.mark.parametrize("shape", [TINY, WALKER])
def test_events_fill_the_grid_but_spare_a_pinned_prompt(shape, lively):
    world = gridlm.Automaton(lively(shape))
    world.plant("hi you", 7, 6, pin=True)
    world.step(24)
    assert world.model.vocabulary.decode(np.roll(world.grid.cells.ravel(), 2)[:6]) == "hi you"
    assert (world.grid.cells < 256).all()
    assert world.time == 24 and world.events == 24 * (64 - 6)


def test_sampling_follows_temperature_and_top_k(lively):
    world = gridlm.Automaton(lively(TINY), sampler=gridlm.Sampler(temperature=0.5, guidance=0, top_k=2))
    tokens = world.choose(torch.tensor([[1.0, 2.0, 3.0]]).log().repeat(1300, 1), np.arange(1300) / 1300)
    assert np.bincount(tokens) == pytest.approx([0, 400, 900], abs=1)


def test_guidance_favours_rarer_tokens_and_the_model_sets_the_defaults():
    rule = Scramble([(0, 1)])
    rule.prior = torch.tensor([0.8, 0.2]).log()
    world = gridlm.Automaton(gridlm.Model(rule, gridlm.Bytes(), replace(TINY, temperature=0.5, guidance=0.5)))
    logits = torch.tensor([[2.0, 1.0]]).log()
    assert world.probabilities(logits)[0].tolist() == pytest.approx([2 / 3, 1 / 3])  # 4 / √0.8 to 1 / √0.2
    world.sampler = gridlm.Sampler(temperature=0)
    assert world.probabilities(logits)[0].tolist() == [1, 0]


@given(OFFSETS, st.booleans(), st.integers(1, 6), st.integers(1, 6))
def test_a_patch_that_fits_reads_no_cell_twice(offsets, helical, height, width):
    patch = np.array(neighbourhoods.with_centre(offsets))
    if neighbourhoods.fits(offsets, helical, height, width):
        assert len(np.unique(around(np.array(0), patch, (height, width), helical))) == len(patch)
    assert neighbourhoods.smallest_side(offsets, helical) <= 5


def test_a_terminal_shows_the_crater_with_its_cells_in_columns():
    model = gridlm.load()
    grid = Grid.empty(64, 64, model.vocabulary.blank)
    grid.plant(np.random.default_rng(0).integers(300, model.vocabulary.blank, size=64 * 64), 0, 0)
    grid.bomb(crater := grid.disc(0, 40, 4))
    lines = as_window(grid.cells, model.vocabulary, 22, 80, crater).splitlines()
    assert len(lines) == 22 and {len(line) for line in lines} == {77} and "".join(lines).count("·") == crater.sum()


@given(st.integers(-20, 20), st.integers(-20, 20))
def test_bombs_wrap(y, x):
    grid = Grid.empty(9, 11, 0)
    assert grid.disc(y, x, 4).sum() == 49 and grid.rectangle(y, x, 3, 4).sum() == 12
    assert (grid.disc(y, x, 2) == np.roll(grid.disc(4, 4, 2), (y - 4, x - 4), (0, 1))).all()


def stills(model, **options):
    script = Film(**{"grow": 24, "heal": 24, "radius": 2, "temperature": 2} | options)
    return [list(stage)[-1] for stage in film.stages(gridlm.Automaton(model, sampler=script), script)]


@pytest.mark.parametrize("shape", [TINY, WALKER])
@pytest.mark.parametrize("hold", [True, False])
def test_a_crater_heals_and_only_hold_keeps_the_rest(shape, hold, lively):
    grown, bombed, healed = stills(lively(shape), hold=hold)
    crater = bombed.cells == 256
    assert crater.sum() == 13 and (healed.cells < 256).all()
    assert (healed.cells == grown.cells)[~crater].all() == hold
    assert (grown.time, healed.time) == (24, 48)


def test_thinning_blanks_its_share_all_over_the_grid():
    model = gridlm.Model(Scramble([(0, 1)]), gridlm.Bytes())
    _, bombed, healed = stills(model, bomb="thinning", thinning=0.3, temperature=1)
    crater = bombed.cells == 256
    assert crater.mean() == pytest.approx(0.3, abs=0.05) and crater.any(0).all() and crater.any(1).all()
    assert (healed.cells < 256).all()


def test_the_example_of_a_users_own_rule(capsys):
    example = Path(__file__).parents[3] / "examples" / "gridlm_own_rule.py"
    (healing,) = runpy.run_path(str(example))["result"]["healing"]
    assert healing["gap_closed"] > 0.3 and "·" not in capsys.readouterr().out
    assert len(example.read_text("utf-8").splitlines()) < 40
