"""Attention within a patch. A patch fits one tile, so each head is one program that reads and writes the packed qkv."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from gridlm.rules import ops

TILE = 64
"""The most slots that the kernel takes."""


@triton.jit
def _attend(
    qkv: tl.tensor, bias: tl.tensor, attended: tl.tensor, d_qkv: tl.tensor,
    LENGTH: tl.constexpr, HEADS: tl.constexpr, SIZE: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """One head of one patch. Forward it writes `attended`; backward it reads that gradient and writes `d_qkv`."""
    patch, head = (tl.program_id(0) // HEADS).to(tl.int64), tl.program_id(0) % HEADS
    slots, lanes = tl.arange(0, TILE), head * SIZE + tl.arange(0, SIZE)
    dim, scale, real = HEADS * SIZE, SIZE**-0.5, slots[:, None] < LENGTH
    rows = patch * LENGTH + slots[:, None]
    packed, plain = rows * 3 * dim + lanes[None, :], rows * dim + lanes[None, :]
    q = tl.load(qkv + packed, real, 0.0)
    k = tl.load(qkv + packed + dim, real, 0.0)
    v = tl.load(qkv + packed + 2 * dim, real, 0.0)
    scores = tl.dot(q, tl.trans(k)) * scale
    if bias is not None:
        pairs = (head * LENGTH + slots[:, None]) * LENGTH + slots[None, :]
        scores += tl.load(bias + pairs, real & (slots[None, :] < LENGTH), 0.0)
    scores = tl.where(slots[None, :] < LENGTH, scores, -float("inf"))
    p = tl.exp(scores - tl.max(scores, 1)[:, None])
    p *= 1 / tl.sum(p, 1)[:, None]
    if d_qkv is None:
        tl.store(attended + plain, tl.dot(p.to(v.dtype), v), real)
    else:
        d_attended = tl.load(attended + plain, real, 0.0)
        tl.store(d_qkv + packed + 2 * dim, tl.dot(tl.trans(p.to(v.dtype)), d_attended), real)
        d_p = tl.dot(d_attended, tl.trans(v))
        d_scores = (p * (d_p - tl.sum(p * d_p, 1)[:, None]) * scale).to(q.dtype)
        tl.store(d_qkv + packed, tl.dot(d_scores, k), real)
        tl.store(d_qkv + packed + dim, tl.dot(tl.trans(d_scores), q), real)


def _launch(qkv: Tensor, heads: int, bias: Tensor | None, attended: Tensor, d_qkv: Tensor | None) -> None:
    count, length, wide = qkv.shape
    _attend[(count * heads,)](qkv, bias, attended, d_qkv, length, heads, wide // 3 // heads, TILE, num_warps=4)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, heads: int, bias: Tensor | None) -> Tensor:
        ctx.heads = heads
        ctx.save_for_backward(qkv, bias)
        attended = qkv.new_empty(*qkv.shape[:2], qkv.shape[2] // 3)
        _launch(qkv, heads, bias, attended, None)
        return attended

    @staticmethod
    def backward(ctx: Any, d_attended: Tensor) -> tuple[Tensor, None, None]:
        qkv, bias = ctx.saved_tensors
        d_qkv = torch.empty_like(qkv)
        _launch(qkv, ctx.heads, bias, d_attended.contiguous(), d_qkv)
        return d_qkv, None, None


def attention(qkv: Tensor, heads: int, bias: Tensor | None) -> Tensor:
    """As `ops.attention`. The backward pass recomputes the attention weights."""
    suits = qkv.shape[1] <= TILE and qkv.shape[2] // 3 // heads in (16, 32, 64, 128)
    return _Attention.apply(qkv.contiguous(), heads, bias) if suits else ops.attention(qkv, heads, bias)
