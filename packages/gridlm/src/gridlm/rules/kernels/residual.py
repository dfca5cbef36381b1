"""Adding a term to the stream and taking its RMS norm, in one trip to memory.

With s = x + term, r = 1 / √(mean(s²) + ε) and y = r s, the gradient that reaches both x and the term is

    ds + r (dy - y mean(dy y))

It needs only y, which the next product keeps anyway, and r. So the stream itself is never kept.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from gridlm.rules import ops

NUMBERS = 4096
"""A program takes as many whole rows as make about this many numbers."""


@triton.jit
def _tile(count: tl.tensor, DIM: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr) -> tuple[tl.tensor, ...]:
    """This program's rows, the places of their numbers, and which of those places exist."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    lanes = tl.arange(0, LANES)[None, :]
    return rows, rows * DIM + lanes, (rows < count) & (lanes < DIM)


@triton.jit
def _forward(
    x: tl.tensor, term: tl.tensor, sums: tl.tensor, normed: tl.tensor, scales: tl.tensor, count: tl.tensor,
    EPSILON: tl.constexpr, DIM: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    rows, places, real = _tile(count, DIM, ROWS, LANES)
    s = tl.load(x + places, real, 0.0).to(tl.float32) + tl.load(term + places, real, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(s * s, 1, keep_dims=True) / DIM + EPSILON)
    tl.store(sums + places, s, real)
    tl.store(normed + places, s * scale, real)
    tl.store(scales + rows, scale, rows < count)


@triton.jit
def _backward(
    d_sums: tl.tensor, d_normed: tl.tensor, normed: tl.tensor, scales: tl.tensor, d_x: tl.tensor, count: tl.tensor,
    DIM: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    rows, places, real = _tile(count, DIM, ROWS, LANES)
    ds = tl.load(d_sums + places, real, 0.0).to(tl.float32)
    dy = tl.load(d_normed + places, real, 0.0).to(tl.float32)
    y = tl.load(normed + places, real, 0.0).to(tl.float32)
    scale = tl.load(scales + rows, rows < count, 0.0)
    tl.store(d_x + places, ds + scale * (dy - y * tl.sum(dy * y, 1, keep_dims=True) / DIM), real)


def _launch(kernel: Any, *tensors: Tensor, **constants: float) -> None:
    dim = tensors[0].shape[-1]
    count, lanes = tensors[0].numel() // dim, triton.next_power_of_2(dim)
    rows = max(1, NUMBERS // lanes)
    kernel[(triton.cdiv(count, rows),)](*tensors, count, **constants, DIM=dim, ROWS=rows, LANES=lanes, num_warps=4)


class _AddAndNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, term: Tensor) -> tuple[Tensor, Tensor]:
        sums, normed = torch.empty_like(x), torch.empty_like(x)
        scales = x.new_empty(x.shape[:-1], dtype=torch.float32)
        _launch(_forward, x, term, sums, normed, scales, EPSILON=ops.EPSILON)
        ctx.save_for_backward(normed, scales)
        return sums, normed

    @staticmethod
    def backward(ctx: Any, d_sums: Tensor, d_normed: Tensor) -> tuple[Tensor, Tensor]:
        normed, scales = ctx.saved_tensors
        d_x = torch.empty_like(normed)
        _launch(_backward, d_sums.contiguous(), d_normed.contiguous(), normed, scales, d_x)
        return d_x, d_x


def add_and_norm(x: Tensor, term: Tensor) -> tuple[Tensor, Tensor]:
    """As `ops.add_and_norm`."""
    return _AddAndNorm.apply(x.contiguous(), term.contiguous())
