from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from shared.errors import UserError
from troupe import Actors
from troupe.experiments import derrida
from troupe.experiments.crystal import determinism, states
from troupe.experiments.echo import Echo
from troupe.kernels import streams
from troupe.kernels.matrix import feature_matrix
from troupe.kernels.streams import LANES, Stream, Symbols

TEXT = np.random.default_rng(0).integers(27, size=3000).astype(np.uint8)


def slow_step(actors, beta, keep_own, moods, symbol):
    """The rule for one stream of moods [actors], in plain NumPy."""
    own = moods.astype(np.uint32)
    x = (np.uint32(int(symbol) * 0x2C1B3C6D % 2**32) ^ actors.keys[:, 0]) + own
    for neighbour in actors.wiring.T:
        x = x * np.uint32(0x9E3779B1) + own[neighbour]
    x = x * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 15) ^ actors.keys[:, 1]) * np.uint32(0xC2B2AE35)
    x = (x ^ (x >> 13)) * np.uint32(0x27D4EB2F)
    x ^= x >> 16
    favoured, other = own * keep_own, (x & 0xFFFF) * (actors.moods - 1) >> 16
    return np.where(x >> 1 < np.int64(round(beta * 2**31)), favoured, other + (other >= favoured))


@given(
    st.integers(5, 40),
    st.sampled_from([2, 8, 256]),
    st.integers(0, 4),
    st.floats(0, 1),
    st.booleans(),
    st.integers(1, 9),
)
def test_lanes_equal_one_stream_at_a_time(size, moods, neighbours, beta, keep_own, stretch):
    actors = Actors(size, moods, neighbours, beta, "keep-own" if keep_own else "typecast", seed=size)
    ids, washout = TEXT[:101], 3
    stream = Stream(actors, Symbols.of(ids), stretch, washout)
    prints, found = states(actors, ids, stretch, washout, np.arange(len(ids)))
    assert ((prints[:, None] == prints) == (found[:, None] == found).all(2)).all()
    one_hot = (found[..., None] == np.arange(1, moods)).reshape(len(ids), -1)
    assert (feature_matrix([stream, stream]).toarray() == np.tile(one_hot, 2)).all()
    for place in range(0, len(ids), 7):
        state = np.zeros(size, np.uint8)
        for at in range(place // stretch * stretch - washout, place + 1):
            state = slow_step(actors, beta, keep_own, state, ids[at - 1] if at > 0 else 0)
        assert found[place].tolist() == state.tolist()


def test_step_is_the_rule():
    actors = Actors(30, beta=0.5)
    moods = actors.home()
    for symbol in (3, 0, 300, 65_535):
        wanted = slow_step(actors, 0.5, False, moods, symbol)
        moods = actors.step(moods, symbol)
        assert moods.tolist() == wanted.tolist()
    for wrong in ((moods[1:], 0), (moods + 8, 0), (moods, -1)):
        with pytest.raises(UserError):
            actors.step(*wrong)


def test_chunk_size_changes_nothing(monkeypatch):
    actors = Actors(50, beta=0.3)
    places = np.arange(len(TEXT))
    whole = states(actors, TEXT, 40, 5, places)
    monkeypatch.setattr(streams, "CHUNK_SAMPLES", 3 * LANES)
    np.testing.assert_equal(states(actors, TEXT, 40, 5, places), whole)


@given(st.sampled_from([0.3, 0.85, 0.95]), st.lists(st.integers(0, 700), min_size=1, max_size=4), st.integers(0, 60))
def test_a_short_text_heard_in_pieces_has_the_same_states(beta, lengths, washout):
    """Pieces are tried even in chaos, where every guess is wrong."""
    actors, bounds = Actors(30, beta=beta), np.cumsum([0, *lengths])
    stream = Stream(actors, Symbols(TEXT[: bounds[-1]], bounds, bounds[-1]), 300, washout)
    actors.forgets_within = lambda _: False
    unbroken = feature_matrix([stream]).toarray()
    actors.forgets_within = lambda _: True
    assert (feature_matrix([stream]).toarray() == unbroken).all()


def test_an_ordered_troupe_hears_a_short_text_in_few_steps():
    actors = Actors()
    with mock.patch.object(actors, "hear", wraps=actors.hear) as hear:
        list(Stream(actors, Symbols.of(TEXT[:1000]), 512, 48).chunks())
    assert sum(len(call.args[1]) for call in hear.call_args_list) < (48 + 512) / 5


def test_tables_are_uniform_and_independent():
    """Entries that differ in one input, or in the actor, fill the 8 × 8 table of pairs as chance would."""
    actors, rng, beta = (Actors(4000, beta=0.3), np.random.default_rng(1), 0.3)
    start, symbols = (
        rng.integers(8, size=(2, 4000, LANES)).astype(np.uint8),
        rng.integers(27, size=(1, LANES)).astype(np.uint8),
    )

    def after(state, heard):
        actors.advance(state := state.copy(), heard)
        return state[0].ravel().astype(int)

    base, share = after(start, symbols), np.array([beta, *[(1 - beta) / 7] * 7])
    nudged = start.copy()
    nudged[0, ::2] ^= 1
    changed = np.repeat((np.arange(4000) % 2 == 0) | (actors.wiring % 2 == 0).any(1), LANES)
    pairs = [
        (base, after(start, symbols + 1)),
        (base[changed], after(nudged, symbols)[changed]),
        (base, np.roll(base, LANES)),
    ]
    for first, second in pairs:
        counts = np.bincount(first * 8 + second, minlength=64)
        assert stats.chisquare(counts, np.outer(share, share).ravel() * len(first)).pvalue > 0.001


@pytest.mark.parametrize(
    ("dial", "beta", "paper"),
    [("typecast", 0.3, 3.41), ("typecast", 0.9, 0.73), ("typecast", 0.95, 0.39), ("keep-own", 0.9, 1.54)],
)
def test_spread_is_the_papers(dial, beta, paper):
    actors = Actors(beta=beta, dial=dial)
    spread = derrida.spread(actors, TEXT, 48, np.random.default_rng(0))
    assert spread == pytest.approx(paper, abs=0.08) and spread == pytest.approx(actors.annealed_spread(), abs=0.05)


def test_echo_equals_its_equation():
    echo = Echo(70, 27, 0.9, 0.7, 2.0, np.random.default_rng(0))
    matrix = np.zeros((70, 70))
    np.add.at(matrix, (np.arange(70)[:, None], echo.sources), echo.links)
    assert np.abs(np.linalg.eigvals(matrix)).max() == pytest.approx(0.9, rel=0.02)
    chunks = Stream(echo, Symbols.of(TEXT[:200]), 200, 0).chunks()
    found = np.vstack([chunk.rows.values.reshape(-1, 70) for chunk in chunks])
    x = np.zeros(70)
    for symbol, state in zip([0, *TEXT], found, strict=False):
        x = 0.3 * x + 0.7 * np.tanh(matrix @ x + echo.inputs[:, symbol])
        assert state == pytest.approx(x, abs=1e-3)


def test_determinism_counts_classes_of_two_or_more():
    classes, state = np.array([0, 0, 0, 1, 1, 2, 2, 3]), np.array([5, 5, 5, 5, 5, 6, 7, 8])
    assert determinism(classes, state) == {"by_class": 2 / 3, "by_sample": 5 / 7, "shared_states": 1}
