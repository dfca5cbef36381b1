"""The Triton kernels against plain PyTorch: on the GPU if there is one, else in Triton's interpreter."""

import os

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gridlm.rules import ops

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPE, TOLERANCE = (torch.bfloat16, 0.03) if DEVICE == "cuda" else (torch.float32, 1e-4)
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
kernels = pytest.importorskip("gridlm.rules.kernels", reason="Triton is not installed")


def random(*shape):
    return torch.randn(*shape, device=DEVICE).to(DTYPE)


def assert_same(name, inputs, *others):
    results = []
    for module in (ops, kernels):
        leaves = [x.clone().requires_grad_() for x in inputs]
        out = getattr(module, name)(*leaves, *others)
        out = torch.stack(out) if isinstance(out, tuple) else out
        (out * torch.arange(1, out.numel() + 1, device=DEVICE).cos().view(out.shape)).sum().backward()
        results.append([out, *(leaf.grad for leaf in leaves)])
    for plain, fused in zip(*results, strict=True):
        assert (plain - fused).float().norm() <= TOLERANCE * plain.float().norm()


@settings(max_examples=6)
@given(st.sampled_from([5, 25, 61, 85]), st.integers(1, 3), st.sampled_from([16, 32]), st.booleans())
def test_attention(length, heads, size, biased):
    torch.manual_seed(0)
    bias = random(1, heads, length, length) if biased else None
    assert_same("attention", [random(2, length, 3 * heads * size)], heads, bias)


@settings(max_examples=6)
@given(st.integers(1, 70), st.sampled_from([24, 128, 768]))
def test_add_and_norm(rows, dim):
    torch.manual_seed(0)
    assert_same("add_and_norm", [random(rows, dim), random(rows, dim)])


@settings(max_examples=4)
@given(st.integers(1, 300), st.sampled_from([64, 128]))
def test_feed_forward(rows, dim):
    torch.manual_seed(0)
    assert_same("feed_forward", [random(rows, dim), random(4 * dim, dim) / 8, random(dim, 4 * dim) / 8])


@settings(max_examples=4)
@given(st.integers(1, 9), st.sampled_from([64, 320, 8256]))
def test_cross_entropy(rows, tokens):
    torch.manual_seed(0)
    targets, weights = torch.randint(tokens, (rows,), device=DEVICE), torch.rand(rows, device=DEVICE)
    assert_same("cross_entropy", [random(rows, 16), random(tokens, 16).float()], random(tokens), targets, weights)
