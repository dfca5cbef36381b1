"""The pupil's fast kernels, each beside a slow and obvious twin."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from babbling_baby import Settings, Speaker
from babbling_baby.pupil import backend, likelihood, openblas, optimiser
from babbling_baby.pupil.backend import mx
from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.network import Network, initial_arrays
from babbling_baby.pupil.packing import Example, pack
from babbling_baby.pupil.sampling import emit
from babbling_baby.pupil.speaker import Manner
from shared.errors import UserError

SMALL = Settings(layers=2, dim=32, heads=2, threads=2, device="cpu", recency=True, prefixes=50, gate=True, table_rate=0)
ARRAYS = {
    name: np.random.default_rng(number).normal(0, 0.3, array.shape).astype(np.float32)
    for number, (name, array) in enumerate(initial_arrays(SMALL).items())
}
ARRAYS["gate"] *= 0.2
NETWORK = Network.of(ARRAYS, SMALL)
BOTH_PATHS = pytest.mark.parametrize("gpu", [False, True], ids=["cpu", "the gpu's path"])
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux's MLX is linked to OpenBLAS")


def on_path(network, gpu):
    """A GPU's code, run on the CPU."""
    return replace(network, backend=replace(network.backend, gpu=gpu))


def slow_prefix_row(said):
    """The row for the word that ends some bytes, with its space if it has one."""
    hashed = 0
    for byte in re.split(rb"[\0- ]", said[:-1])[-1] + said[-1:]:
        hashed = (hashed ^ byte) * 16_777_619 % 2**32
    return (hashed >> 8) % 50


def slow_log_probs(w, text):
    """One sequence through an ordinary causal transformer, from MLX's stock operations."""
    x = w["bytes"][0, mx.array(list(text))] + w["positions"][0, : len(text)]
    x = x + w["prefixes"][0, mx.array([slow_prefix_row(text[1:stop]) for stop in range(1, len(text) + 1)])]
    distances = np.arange(len(text))[:, None] - np.arange(len(text))
    mask = mx.array(np.where(distances >= 0, -np.array([0.4, 0.06])[:, None, None] * distances, -np.inf), mx.float32)
    for layer in range(2):
        seen = mx.fast.rms_norm(x, None, 1e-6)
        q, k, v = (
            (seen @ w[f"{layer}.{name}"]).reshape(1, -1, 2, 16).swapaxes(1, 2) for name in ("query", "key", "value")
        )
        mixed = mx.fast.scaled_dot_product_attention(q, k, v, scale=0.25, mask=mask)
        x = x + mixed.swapaxes(1, 2).reshape(-1, 32) @ w[f"{layer}.out"][0]
        x = x + mx.maximum(mx.fast.rms_norm(x, None, 1e-6) @ w[f"{layer}.up"][0], 0) ** 2 @ w[f"{layer}.down"][0]
    x = mx.fast.rms_norm(x, None, 1e-6)
    z = (x @ w["head"][0]) * 2 ** mx.tanh(x @ w["gate"][0])
    return z - mx.logsumexp(z, -1, keepdims=True)


def slow_log_probability(weights, example):
    places = mx.arange(example.given - 1, len(example.text) - 1)
    return slow_log_probs(weights, example.text)[places, mx.array(list(example.text[example.given :]))].sum()


@linux_only
def test_mlx_calls_openblas_for_its_products():
    assert openblas.jump_slot().value == openblas.tuned_product()
    a, b = np.random.default_rng(0).random((2, 70, 90), np.float32)
    np.testing.assert_allclose(mx.array(a) @ mx.array(b).T, a @ b.T, rtol=1e-5)


@linux_only
def test_an_mlx_that_cannot_be_linked_is_only_slower(monkeypatch, capsys):
    monkeypatch.setattr(openblas, "_mlx_mappings", list)
    openblas.link.__wrapped__()
    (line,) = capsys.readouterr().err.splitlines()
    assert "slower" in line and "libmlx.so is not loaded" in line


def test_speaking_leaves_the_process_as_it_was_and_needs_no_compiler():
    code = """
import os, mlx.core as mx
mx.set_cache_limit(12345)
before = dict(os.environ)
from babbling_baby.pupil import network, speaker
from babbling_baby import Settings
settings = Settings(layers=1, dim=8)
pupil = network.Network.of(network.initial_arrays(settings), settings)
assert len(speaker.Speaker(pupil, speaker.Manner(b" ", b" ", 4)).say(3)) == 3
assert dict(os.environ) == before and mx.set_cache_limit(0) == 12345
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PATH": ""})


@pytest.mark.skipif(mx.is_available(mx.gpu), reason="there is a GPU")
def test_a_missing_gpu_is_named():
    with pytest.raises(UserError, match="finds no GPU"):
        backend.choose("gpu")


@BOTH_PATHS
@settings(max_examples=6)
@example([("ab " * size, 1, 1) for size in (2, 25, 9, 12, 3, 20, 1)] + [("abb", 2, -0.1)])  # long rows
@given(
    st.lists(
        st.tuples(st.text("ab ", min_size=2, max_size=14), st.integers(1, 2), st.sampled_from([-0.1, 1, 2])),
        min_size=1,
        max_size=30,
    )
)
def test_packed_trees_give_the_probabilities_and_gradient_of_separate_words(gpu, words):
    examples = [Example(b" " + word.encode(), given, weight) for word, given, weight in words]
    network, packed = on_path(NETWORK, gpu), pack([examples])

    def loss(weights):
        return -sum(example.weight * slow_log_probability(weights, example) for example in examples)

    log_probs, found = likelihood.gradients(network, packed)
    value, wanted = mx.value_and_grad(loss)(NETWORK.weights)
    assert -log_probs @ packed.weights == pytest.approx(value.item(), rel=1e-3, abs=1e-3)
    for name, gradient in wanted.items():
        np.testing.assert_allclose(found[name], gradient, atol=1e-3 * float(mx.abs(gradient).max()) + 1e-5)
    slow = [slow_log_probability(NETWORK.weights, example).item() for example in examples]
    np.testing.assert_allclose(likelihood.log_probabilities(network, examples), slow, rtol=1e-3)


@BOTH_PATHS
def test_cached_sampling_equals_recomputing(gpu, monkeypatch):
    monkeypatch.setattr("babbling_baby.pupil.sampling.BYTES_BETWEEN_WAITS", 4)
    monkeypatch.setattr("babbling_baby.pupil.sampling.SMALLEST_PART", 1)  # so that both streams speak
    head = ARRAYS["head"] * np.where(np.arange(256) == ord(" "), -2, 0.3).astype(np.float32)
    network = on_path(Network.of(ARRAYS | {"head": head}, SMALL), gpu)
    prompts = [b" ", b" cat ", b" ca "] * 12
    ((found, chances),) = emit(network, [prompts], b" ", 6, [np.random.default_rng(0)])
    assert len({len(said) for said in found}) > 1
    all_draws = np.random.default_rng(0).random((36, 6))
    for prompt, draws, emission, chance in zip(prompts, all_draws, found, chances, strict=True):
        said, product = b"", 1.0
        while len(said) < 6 and not said.endswith(b" "):
            next_byte = np.exp(slow_log_probs(network.weights, prompt + said)[-1])
            said += bytes([np.searchsorted(next_byte.cumsum(), draws[len(said)])])
            product *= float(next_byte[said[-1]])
        assert emission == said and chance == pytest.approx(product, rel=1e-2)


@BOTH_PATHS
def test_a_prompt_and_its_answer_stay_within_the_positions(gpu):
    speaker = Speaker(on_path(NETWORK, gpu), Manner(b" ", b"", 20))
    assert [len(said) for said in speaker.answers([b"", b"a" * 127], np.random.default_rng(0))] == [20, 1]
    with pytest.raises(UserError, match="at most 127 bytes"):
        speaker.say(1, prompt="a" * 128)


def test_a_seed_gives_the_same_emissions_however_many_are_said_at_once(monkeypatch):
    speaker = Speaker(NETWORK, Manner(b" ", b" ", 6))
    together = speaker.emissions(20, prompt=b"ca")
    monkeypatch.setattr("babbling_baby.pupil.speaker.CACHED_NUMBERS", 0)
    monkeypatch.setattr("babbling_baby.pupil.speaker.FEWEST_AT_ONCE", 7)
    assert speaker.emissions(20, prompt=b"ca") == together and len(set(together)) > 10


def test_a_chained_pupils_emissions_do_not_depend_on_the_room_for_its_cache(monkeypatch):
    monkeypatch.setattr("babbling_baby.pupil.speaker.FEWEST_AT_ONCE", 7)
    speaker = Speaker(NETWORK, Manner(b" ", b" ", 6, chained=True))
    with_room = speaker.emissions(20)
    monkeypatch.setattr("babbling_baby.pupil.speaker.CACHED_NUMBERS", 0)
    assert speaker.emissions(20) == with_room


def test_any_thread_may_speak():
    speaker = Speaker(NETWORK.member(0), Manner(b" ", b" ", 6))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(speaker.say, [40, 40])) == [speaker.say(40)] * 2


def steps_of(settings, gradients):
    network = Network.of(ARRAYS, settings)
    stepper = optimiser.Optimiser(network, settings)
    for number, gradient in enumerate(gradients):
        stepper.update({name: mx.array(part) for name, part in gradient.items()}, number, 0.5)
    return network.arrays()


GRADIENTS = [
    {name: rng.normal(0, 1, array.shape).astype(np.float32) for name, array in ARRAYS.items()}
    for rng in map(np.random.default_rng, range(100, 103))
]


def mlx_adamw(name, rate, memory, decay):
    from mlx.optimizers import AdamW

    stepper = AdamW(rate, [0.9, memory], weight_decay=decay, bias_correction=True)
    weights = {"w": mx.array(ARRAYS[name])}
    for gradient in GRADIENTS:
        weights = stepper.apply_gradients({"w": mx.array(gradient[name])}, weights)
    return weights["w"]


def test_adamw_is_mlxs():
    found = steps_of(replace(SMALL, optimiser="adamw", learning_rate=(0.02,), weight_decay=0.3), GRADIENTS)
    for name in ARRAYS:
        np.testing.assert_allclose(found[name], mlx_adamw(name, 0.01, 0.999, 0.3), atol=2e-5)


def test_muon_is_nesterov_momentum_with_a_quintic_on_the_singular_values():
    found = steps_of(replace(SMALL, learning_rate=(0.02,), weight_decay=0.3), GRADIENTS)
    for name, relative_rate in {"bytes": 3, "positions": 3, "prefixes": 6, "head": 0.3, "gate": 0.1}.items():
        np.testing.assert_allclose(found.pop(name), mlx_adamw(name, 0.01 * relative_rate, 0.99, 0), atol=5e-5)
    for name, after in found.items():
        weight, momentum = ARRAYS[name][0].astype(float), 0
        for gradient in GRADIENTS:
            momentum = 0.9 * momentum + gradient[name][0]
            left, values, right = np.linalg.svd(0.9 * momentum + gradient[name][0], full_matrices=False)
            values /= np.linalg.norm(values, 4)
            for _ in range(4):
                values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
            weight = weight * (1 - 0.01 * 0.3) - 0.01 * (left * values) @ right
        np.testing.assert_allclose(after[0], weight, atol=2e-5)


@given(st.lists(st.lists(st.binary(max_size=2))), st.lists(st.binary(max_size=2)))
def test_what_was_heard_is_a_set(lessons, asked):
    heard, plain = Heard(), set()
    for lesson in lessons:
        heard.add(lesson)
        plain.update(lesson)
        assert list(heard.holds(asked)) == [utterance in plain for utterance in asked]
    assert len(heard.fingerprints()) == len(plain)


def test_a_line_escapes_only_what_is_not_text():
    manner = Manner(b" ", b" ", 60)
    assert manner.line("é\n\x1b".encode() + b"\xff ") == "é\\n\\x1b\\xff"
    for text in ("می\u200cروم", "हिन्दी", "猫\t犬"):
        assert manner.line(text.encode() + b" ") == manner.text(text.encode() + b" ") == text


def test_a_narrowed_table_has_the_gradient_of_the_whole_and_only_its_rows_move():
    packed = pack([[Example(b" cat sat ", 1), Example(b" car ", 1, -0.5)]])
    whole = np.asarray(likelihood.gradients(NETWORK, packed)[1]["prefixes"])
    network = Network.of(ARRAYS, SMALL)
    narrow, rows = network.narrowed(packed.hashes)
    _, gradients = likelihood.gradients(narrow, packed)
    assert len(rows) < 12
    np.testing.assert_allclose(gradients["prefixes"], whole[:, rows], atol=1e-6)

    stepper = optimiser.Optimiser(network, replace(SMALL, learning_rate=(0.02,), table_rate=10))
    wanted, squares = ARRAYS["prefixes"], 0
    for number in range(2):
        stepper.update(gradients, number, 0.5, rows)
        squares = 0.999 * squares + (whole**2).mean(-1, keepdims=True)
        wanted = wanted - 0.1 * whole / np.sqrt(squares + 1e-16)
    np.testing.assert_allclose(network.weights["prefixes"], wanted, atol=1e-5)
