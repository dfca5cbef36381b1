"""The layered troupe, its hashed readout, and the readout that goes on learning."""

import re
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from shared import corpus
from shared.errors import UserError
from shared.runs.snapshot import Snapshot
from troupe import LayeredActors, Troupe
from troupe.experiments import derrida
from troupe.experiments.crystal import states
from troupe.kernels import index, packing
from troupe.kernels.streams import Rows
from troupe.layered import EVERY_SYMBOL, NOBODY
from troupe.readouts import gated

TEXT = corpus.read("sample").head(60_000).read()
TRAIN, MORE, VAL = TEXT[:25_000], TEXT[25_000:50_000], TEXT[50_000:]
IDS = np.minimum(np.random.default_rng(0).geometric(0.3, 3000) - 1, 26).astype(np.uint8)


def small(**changes):
    return Troupe.preset("champion", **{"actors": 48} | changes)


def random_letters(length, seed):
    return "".join(np.random.default_rng(seed).choice(list("abcdefghijklmnop"), length))


def slow_step(actors, moods, symbol):
    """The rule for one stream, an actor at a time in Python's integers."""
    after, word = [], 2**32
    for actor, (neighbour,) in enumerate(actors.wiring):
        source = int(moods[actor])
        if actors.cues[actor] in (EVERY_SYMBOL, symbol, 0 if symbol == actors.line_end else symbol):
            source = 0 if neighbour == NOBODY else int(moods[neighbour])
        if not actors.deaf[actor]:
            first, second = map(int, actors.keys[actor])
            x = (source * 0x9E3779B1 + (symbol * 0x2C1B3C6D ^ first)) * 0x85EBCA6B % word
            x = (x ^ x >> 15 ^ second) * 0xC2B2AE35 % word
            x = (x ^ x >> 13) * 0x27D4EB2F % word
            x ^= x >> 16
            at_home = x * 0x9E3779B1 % word >> 1 < round(actors.beta * 2**31)
            source = 0 if at_home else 1 + x * (actors.moods - 1) // word
        after.append(source)
    return after


@given(st.integers(2, 30), st.sampled_from([2, 300, 2**32]), st.floats(0, 1), st.integers(1, 8), st.integers(-1, 3))
def test_lanes_equal_one_actor_at_a_time(size, moods, beta, layers, line_end):
    actors, ids = LayeredActors(size, moods, beta, layers, seed=size, line_end=line_end), IDS[:40]
    _, found = states(actors, ids, 512, 0, np.arange(len(ids)))
    state = actors.home()
    for symbol, row in zip([0, *ids.tolist()], found, strict=False):
        state = slow_step(actors, state, symbol)
        assert row.tolist() == state


def test_actors_differ_and_damage_heals_even_at_beta_0():
    actors = LayeredActors(100, layers=6)
    assert len(set(zip(actors.wiring[:, 0], actors.cues, actors.deaf, strict=True))) == 100
    assert (actors.wiring[:, 0] < np.arange(100)).all()
    damage = derrida.damage(LayeredActors(30, layers=4, cued=0.1), IDS, 48, 300, 2, np.random.default_rng(0))
    assert damage[0] > 0.5 > 10 * damage[-1]


def test_a_chain_holds_exactly_the_last_symbols():
    """The max-ent baseline rests on this."""
    _, moods = states(LayeredActors(5, layers=5, cued=0), IDS, 512, 48, np.arange(10, len(IDS)))
    for actor in range(5):
        suffixes = [IDS[at - actor - 1 : at].tobytes() for at in range(10, len(IDS))]
        assert len(set(suffixes)) == len(set(moods[:, actor])) == len(set(zip(suffixes, moods[:, actor], strict=True)))


@given(st.sets(st.integers(0, 2**32 - 1), max_size=60), st.integers(1, 100))
def test_the_index_is_a_dictionary(keys, room):
    table, plain = index.new_index(room), {}
    for row, key in enumerate(keys, 1):
        if index.insert(table, key, row):
            plain[key] = row
    assert len(plain) >= min(len(keys), index.SLOTS)
    assert all(index.find(table, key) == plain.get(key, 0) for key in keys | {0, 1, 2**32 - 1})
    assert list(zip(*index.entries(table), strict=True)) == sorted(plain.items())


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(0, 35))
def test_a_learner_forgets_its_least_used_and_oldest_rows_and_can_grow_again(heard, most):
    learner, count = gated.Learner(1, np.zeros(3), 0.3), len(heard)
    learner.reserve(400)
    rows = Rows(np.arange(count + 1), np.array(heard, np.uint32), None)
    learner.read(rows, np.arange(count) % 3, np.arange(count), gated.Rates(True, 0.2, 0.1, 1e9))

    def remembered():
        keys, numbers = index.entries(learner.memory.table)
        return dict(zip(keys, learner.memory.rows[numbers].tolist(), strict=True))

    before = remembered()
    newest_first = list(dict.fromkeys(heard))[::-1]
    kept = [index.key_of(feature) for feature in sorted(newest_first, key=heard.count, reverse=True)[:most]]
    learner.forget(most)
    assert learner.rows_used == len(kept) + 1 and not learner.memory.rows[learner.rows_used :].any()
    learner.reserve(1000)
    assert remembered() == {key: before[key] for key in kept}


@given(st.lists(st.integers(-(2**15), 2**15 - 1)), st.sampled_from([np.int16, np.uint16, np.uint32]))
def test_packing_loses_nothing(numbers, dtype):
    array = np.array(numbers, int).astype(dtype)
    with mock.patch.object(packing, "PIECE", 3):
        assert packing.unpack(packing.pack(array), dtype).tolist() == array.tolist()


@pytest.mark.parametrize("symbols", [5, 40])
def test_the_learner_follows_its_equations(symbols):
    """Beside a twin in floats and dictionaries, which opens every row and holds the gates still."""
    rng, gate = np.random.default_rng(0), 0.3
    features = (rng.integers(6, size=(300, 3)) + np.array([0, 10, 20])).astype(np.uint32)
    targets = (features[:, 0] + rng.integers(2, size=300)) % symbols
    rows, wanted = {}, []
    for sample, target in zip(features, targets, strict=True):
        wanted.append(sum(gate * rows[feature][0] for feature in sample if feature in rows) + np.zeros(symbols))
        error = special.softmax(wanted[-1]) - np.eye(symbols)[target]
        for feature in sample:
            weights, squares = rows.get(feature, (0, gated.EPSILON))
            squares += error @ error
            rows[feature] = weights - error / np.sqrt(squares), squares

    learner, found = gated.Learner(3, np.zeros(symbols), gate), np.zeros((300, symbols), np.float32)
    for part in np.split(np.arange(300), 3):
        learner.reserve(learner.rows_used + 30 + 4 * part[0])
        samples = Rows(np.arange(301) * 3, features.ravel(), None)
        learner.read(samples, targets, part, gated.Rates(True, gate, 0.0, 1e9), found)
    np.testing.assert_allclose(found, wanted, atol=0.02)


@pytest.fixture(scope="module")
def fitted():
    return small().fit(TRAIN)


def test_it_beats_the_papers_troupe_and_is_a_plain_sum_of_rows(fitted):
    assert fitted.score(VAL) > Troupe(actors=300, epochs=4).fit(TRAIN).score(VAL) + 0.3
    model, ids = fitted.fitted_.model, fitted.alphabet_.encode(VAL[:50]).ids
    logits = np.zeros((50, len(fitted.alphabet_)))
    for company, readout in zip(model.companies, model.readouts, strict=True):
        rows = dict(zip(*index.entries(readout.index), strict=True))
        for place, moods in enumerate(states(company, ids, 512, 48, np.arange(50))[1]):
            keys = (moods ^ company.keys[:, 0]) * np.uint32(index.GOLDEN)
            weights = readout.rows[[rows.get(key, 0) for key in keys], : readout.symbols]
            logits[place] += (readout.bias + weights.sum(0) / 16) / 2
    np.testing.assert_allclose(fitted.predict_proba(VAL[:50]), special.softmax(logits, axis=1), atol=1e-5)


def test_the_dynamics_do_not_depend_on_the_text(fitted):
    other = small().fit(random_letters(500, 0))
    for ours, theirs in zip(fitted.fitted_.model.companies, other.fitted_.model.companies, strict=True):
        np.testing.assert_equal(ours.arrays(), theirs.arrays())


def test_a_line_end_parts_words_as_a_space_does():
    train, val = (re.sub(r"(\w+ \w+ \w+) ", "\\1\n", text) for text in (TRAIN, VAL))
    assert small().fit(train).score(val) > small(line_end_cue=False).fit(train).score(val) + 0.03


def test_the_budget_of_rows_is_kept_and_used():
    (readout,) = small(companies=1, gigabytes=0.002).fit(TRAIN).fitted_.model.readouts
    assert 0.8 < len(index.entries(readout.index)[0]) * gated.bytes_for_a_row(readout.symbols) / 2e6 <= 1.001


def test_nothing_is_learned_from_random_text():
    """A symbol that was learned before it was scored would bring this far below its entropy of 4 bits."""
    troupe, test = small().fit(random_letters(30_000, 0)), random_letters(30_000, 1)
    for adapt in (False, True):
        assert 3.995 < troupe.bits_per_character(test, adapt=adapt) < 4.05
    assert troupe.bits_per_character(test[:3000] * 10, adapt=True) < 1


def test_no_prediction_depends_on_its_own_symbol_or_later_ones(fitted):
    def adaptive_logits(text):
        found = np.empty((len(text), len(fitted.alphabet_)))
        for places, logits in fitted.fitted_.model.adaptable(1).logits(fitted.alphabet_.encode(text), learn=True):
            found[places] = logits
        return found

    ours, theirs = adaptive_logits(MORE + VAL), adaptive_logits(MORE[:20_000] + "z" + TRAIN)
    assert (ours[:20_001] == theirs[:20_001]).all() and (ours[20_001] != theirs[20_001]).any()


@pytest.mark.parametrize("troupe", [small(), small(gigabytes=0.05), Troupe(actors=100, epochs=2)])
def test_partial_fit_learns_and_is_saved(troupe, tmp_path):
    before = troupe.partial_fit(TRAIN).bits_per_character(VAL)
    assert troupe.bits_per_character(VAL, adapt=True) < before == troupe.bits_per_character(VAL)
    for start in range(0, len(MORE), 5000):
        troupe.partial_fit(MORE[start : start + 5000])
    assert troupe.bits_per_character(VAL) < before - 0.02
    troupe.save(tmp_path / "t")
    loaded = Troupe.load(tmp_path / "t")
    assert loaded.score(VAL) == troupe.score(VAL) and loaded.write("Once", 40) == troupe.write("Once", 40)


@pytest.mark.parametrize("name", ["0/wiring", "0/symbols", "0/weights"])
def test_a_damaged_file_is_refused(name, fitted, tmp_path):
    saved = fitted.fitted_.snapshot()
    Snapshot(saved.arrays | {name: saved.arrays[name] + 100}, saved.state).save(tmp_path / "t")
    with pytest.raises(UserError, match="is damaged"):
        Troupe.load(tmp_path / "t")
