import os
import signal
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import babbling_baby
from babbling_baby import PRESETS, Settings, pupil, train
from babbling_baby.backend import mx
from babbling_baby.game import Game
from babbling_baby.packing import Example, pack
from babbling_baby.ranking import standing
from babbling_baby.sampling import emit, one_line
from babbling_baby.words import Lexicon
from shared.runs.folder import CHECKPOINT
from shared.runs.loop import Interrupted
from shared.runs.snapshot import Snapshot

SHAPE = {"layers": 2, "dim": 32, "heads": 2}
SMALL = Settings(**SHAPE, batch=64, steps=90, window=200, learning_rate=(0.05,))
ENGLISH = Lexicon.of(SMALL)
WEIGHTS = {
    name: mx.array(np.random.default_rng(i).normal(0, 0.3, array.shape).astype(np.float32))
    for i, (name, array) in enumerate(pupil.initial(SMALL).items())
}


def slow_log_probs(w, text):
    """One sequence through an ordinary causal transformer, from MLX's stock operations."""
    x = w["bytes"][0, mx.array(list(text))] + w["positions"][0, : len(text)]
    for layer in range(2):
        seen = mx.fast.rms_norm(x, None, 1e-6)
        q, k, v = (
            (seen @ w[f"{layer}.{name}"]).reshape(1, -1, 2, 16).swapaxes(1, 2) for name in ("query", "key", "value")
        )
        mixed = mx.fast.scaled_dot_product_attention(q, k, v, scale=0.25, mask="causal")
        x = x + mixed.swapaxes(1, 2).reshape(-1, 32) @ w[f"{layer}.out"][0]
        x = x + mx.maximum(mx.fast.rms_norm(x, None, 1e-6) @ w[f"{layer}.up"][0], 0) ** 2 @ w[f"{layer}.down"][0]
    z = mx.fast.rms_norm(x, None, 1e-6) @ w["head"][0]
    return z - mx.logsumexp(z, -1, keepdims=True)


def test_matrix_products_are_right_after_linking_openblas():
    a, b = np.random.default_rng(0).random((2, 70, 90), np.float32)
    np.testing.assert_allclose(mx.array(a) @ mx.array(b).T, a @ b.T, rtol=1e-5)


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.text("ab", min_size=2, max_size=14), st.integers(1, 2), st.sampled_from([-0.1, 1, 2])),
        min_size=1,
        max_size=30,
    )
)
def test_packed_trees_give_the_gradient_of_separate_words(words):
    examples = [Example(b" " + word.encode(), given, weight) for word, given, weight in words]

    def loss(w):
        parts = [
            slow_log_probs(w, e.text)[mx.arange(e.given - 1, len(e.text) - 1), mx.array(list(e.text[e.given :]))]
            for e in examples
        ]
        return -sum(e.weight * part.sum() for e, part in zip(examples, parts, strict=True))

    packed = pack([examples])
    (log_probs, found), (value, wanted) = (pupil.gradients(WEIGHTS, SMALL, packed), mx.value_and_grad(loss)(WEIGHTS))
    assert -log_probs @ packed.weights == pytest.approx(value.item(), rel=1e-3, abs=1e-3)
    for name, gradient in wanted.items():
        np.testing.assert_allclose(found[name], gradient, atol=1e-3 * float(mx.abs(gradient).max()) + 1e-5)


def test_cached_sampling_equals_recomputing():
    weights = WEIGHTS | {"head": WEIGHTS["head"] * mx.where(mx.arange(256) == ord(" "), -2, 0.3)}
    prompts = [b" ", b" cat ", b" ca "] * 12
    ((found, chances),) = emit(weights, SMALL, [prompts], 6, [np.random.default_rng(0)])
    assert len({len(said) for said in found}) > 1
    all_draws = np.random.default_rng(0).random((36, 6))
    for prompt, draws, emission, chance in zip(prompts, all_draws, found, chances, strict=True):
        said, product = b"", 1.0
        while len(said) < 6 and not said.endswith(b" "):
            next_byte = np.exp(slow_log_probs(weights, prompt + said)[-1])
            said += bytes([np.searchsorted(next_byte.cumsum(), draws[len(said)])])
            product *= float(next_byte[said[-1]])
        assert emission == said and chance == pytest.approx(product, rel=1e-2)


def test_a_member_learns_as_it_would_alone():
    together = replace(SMALL, minibatch=32, population=2, learning_rate=(0.02, 0.005))
    games = [
        Game(s, ENGLISH, pupil.initial(s), None, None)
        for s in (together, replace(together, population=1, seed=1, learning_rate=(0.005,)))
    ]
    for game in games:
        for step in range(2):
            game.step(step, 1.0)
    for name, alone in games[1].weights.items():
        np.testing.assert_allclose(games[0].weights[name][1], alone[0], atol=2e-3)
    assert games[0].members[1].curriculum == games[1].members[0].curriculum


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_lowers_its_loss(name):
    s = replace(PRESETS[name], **SHAPE)
    game = Game(s, Lexicon.of(s), pupil.initial(s), None, None)
    for step in range(8):
        game.step(step, 1.0)
    assert game.members[0].loss < np.log(256)


def test_it_learns_and_resumed_twice_equals_uninterrupted(tmp_path, monkeypatch):
    result, real = train(SMALL, tmp_path / "whole"), Game.step
    assert result["level"] >= 2 and result["percent_letters"] > 0.6 and result["turns"] == 90 * 64

    def step(game, number, factor):
        if number in (9, 40):
            os.kill(os.getpid(), signal.SIGINT)
        return real(game, number, factor)

    monkeypatch.setattr(Game, "step", step)
    for resume in (False, True):
        with pytest.raises(Interrupted):
            train(SMALL, tmp_path / "parts", resume)
    train(SMALL, tmp_path / "parts", resume=True)
    np.testing.assert_equal(*(Snapshot.load(tmp_path / name / CHECKPOINT).arrays for name in ("whole", "parts")))
    child = train(Settings(init_from=str(tmp_path / "whole"), steps=1, learning_rate=(1e-6,)), tmp_path / "child")
    assert child["percent_listed"] == pytest.approx(result["percent_listed"], abs=0.02)


def test_a_users_own_teacher_and_verifier(tmp_path):
    train(SMALL, tmp_path, teacher=lambda level, rng: "ba" * rng.integers(1, 4), verifier=lambda word: word == "baba")
    said = babbling_baby.load(tmp_path).say(200)
    assert max(set(said), key=said.count) == "baba"


def test_scores_and_lines():
    speaker = babbling_baby.Speaker(WEIGHTS, SMALL, ENGLISH, babbling_baby.in_wordnet)
    score = speaker.score([b"cat ", b"cat ", b"sss ", b"x\xffhorse "])
    assert (score["percent_dict"], score["percent_listed"], score["distinct_words"]) == (4 / 5, 1 / 2, 1)
    assert (score["percent_letters"], score["percent_printable"], score["percent_shape"]) == (15 / 20, 19 / 20, 4 / 5)
    assert one_line("é\n\x1b".encode() + b"\xff ") == "é\\n\\x1b\\xff"


def test_a_tie_in_distinct_words_goes_to_the_pupil_that_says_more_words():
    speaker = babbling_baby.Speaker(WEIGHTS, SMALL, ENGLISH, babbling_baby.in_wordnet)
    rare, steady, varied = map(speaker.score, ([b"cat ", b"xq "], [b"cat ", b"cat "], [b"cat ", b"dog ", b"xq "]))
    assert standing(rare) < standing(steady) < standing(varied)
