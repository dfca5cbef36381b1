"""TiDAR: its second loss, and that its samples have the autoregressive distribution."""

from collections import Counter
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from babbling_baby import Settings, Speaker, load, train
from babbling_baby.pupil import drafting, likelihood
from babbling_baby.pupil.network import Network, initial_arrays
from babbling_baby.pupil.packing import Example, pack
from babbling_baby.pupil.sampling import emit
from babbling_baby.pupil.speaker import Manner

SMALL = Settings(layers=2, dim=16, threads=1, device="cpu", prefixes=50, positions=16, draft=3)


def speaker_of_three_bytes():
    """A random pupil that says only `a`, `b` and a space, so that its drafts often stand and often fall."""
    rng = np.random.default_rng(0)
    arrays = {name: rng.normal(0, 0.3, array.shape).astype(np.float32) for name, array in initial_arrays(SMALL).items()}
    arrays["bytes"][..., 0] = 5
    arrays["hint"] *= 0.2
    arrays["head"][:, 0] = np.where(np.isin(np.arange(256), list(b"ab ")), 0, -20)
    return Speaker(Network.of(arrays, SMALL), Manner(b" ", b" ", 9))


SPEAKER = speaker_of_three_bytes()
NETWORK = SPEAKER.network


@settings(max_examples=15)
@given(st.text("ab ", max_size=15), st.sampled_from([b" ", b""]), st.integers(1, 20), st.integers(0, 99))
def test_drafts_change_no_byte_and_no_chance(prompt, end, longest, seed):
    start = b" " + prompt.encode()
    (plain,) = emit(NETWORK, [[start] * 3], end, longest, [np.random.default_rng(seed)])  # too many to draft
    (drafted,) = emit(NETWORK, [[start] * 2], end, longest, [np.random.default_rng(seed)])
    assert drafted.emissions == plain.emissions[:2]
    np.testing.assert_allclose(drafted.chances, plain.chances[:2], rtol=1e-3)


def test_drafted_samples_come_as_often_as_their_autoregressive_probabilities():
    drafted = [drafting.speak(NETWORK, b" ", b"", draws) for draws in np.random.default_rng(0).random((300, 3))]
    assert len({each.passes for each in drafted}) > 1
    emissions, counts = zip(*Counter(each.emission for each in drafted).items(), strict=True)
    chances = np.exp(likelihood.log_probabilities(NETWORK, [Example(b" " + said, 1) for said in emissions]))
    assert chances.sum() > 0.95
    assert (abs(np.array(counts) - 300 * chances) < 4 * np.sqrt(300 * chances) + 1).all()


@settings(max_examples=10)
@given(st.lists(st.text("ab ", min_size=1, max_size=15), min_size=2, max_size=9))
def test_masks_in_training_are_those_of_speaking_and_hidden_from_the_bytes(texts):
    examples = [Example(b" " + text.encode(), 1, taught=number != 1) for number, text in enumerate(texts)]
    packed = pack([examples])
    masked = drafting.with_masks(packed, 3)
    plain, both = (likelihood.gradients(NETWORK, each)[0] for each in (packed, masked))
    np.testing.assert_allclose(both[: len(plain)], plain, atol=1e-4)

    wanted = []
    for number, (text, _, _, taught) in enumerate(examples):
        for depth in range(len(text) - 1):
            if taught and (depth + number) % 6 == 0:
                block = drafting._Reader(NETWORK).read(text[: depth + 1], b"xxx")[4:7]
                for place, logits in zip(range(depth + 1, len(text) - 1), block, strict=False):
                    alone = pack([[Example(text, 1)]])
                    embedding = NETWORK.embed(alone.tokens[:, 0], alone.hashes[:, 0])[0, place]
                    odds = np.exp(logits + np.asarray(embedding @ NETWORK.weights["hint"][0]))
                    wanted.append(odds[text[place + 1]] / odds.sum())
    np.testing.assert_allclose(np.sort(np.exp(both[len(plain) :])), np.sort(wanted), rtol=1e-3)


def test_masks_are_practised_in_one_update_of_so_many_across_steps(quick):
    run = replace(SMALL, layers=1, positions=32, batch=8, minibatch=4, steps=5, final_emissions=10, draft_every=3)
    with mock.patch.object(drafting, "with_masks", wraps=drafting.with_masks) as with_masks:
        train(run, "run")
    assert with_masks.call_count == len(range(0, 10, 3))


def test_a_population_learns_to_draft_and_its_pupil_says_the_same_alone_as_in_a_crowd(quick):
    def teacher(level, rng):
        return str(rng.choice(["elephant", "crocodile", "butterfly"]))

    run = replace(SMALL, layers=1, dim=32, population=2, batch=16, steps=40, final_emissions=50, learning_rate=(0.05,))
    pupil = load(train(run, "run", teacher=teacher)["run"])
    assert pupil.say(1, seed=3) == pupil.say(5, seed=3)[:1]
    drafted = drafting.speak(pupil.network, b" c", b" ", np.full(12, 0.5))
    assert drafted.emission == b"rocodile " and drafted.passes == 3
    assert drafted.chance == pytest.approx(pupil.probability("rocodile", prompt="c"), rel=1e-3)
