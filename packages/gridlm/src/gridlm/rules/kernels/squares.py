"""The feed-forward, with the squared ReLU and its derivative applied inside the matrix products beside them."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from gridlm.rules import ops

HOPPER = not torch.cuda.is_available() or torch.cuda.get_device_capability()[0] == 9
"""The feed-forward kernel is tuned for an H100. Without a GPU it runs too, in Triton's interpreter."""
PRODUCT = {"BM": 128, "BN": 256, "BK": 64, "num_warps": 8, "num_stages": 3}
"""The tiles of a matrix product: BM rows by BN columns, summed BK at a time."""


@triton.jit
def _square_product(
    a: tl.tensor, b: tl.tensor, out: tl.tensor, squares: tl.tensor, M: tl.tensor,
    N: tl.constexpr, K: tl.constexpr, PROGRAMS: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
) -> None:  # fmt: skip
    """relu(a bᵀ)², or given those `squares`, a bᵀ times their derivative. Each program takes many tiles."""
    across: tl.constexpr = (N + BN - 1) // BN
    done = tl.program_id(0) - PROGRAMS  # a counter of its own lets a tile's stores overlap the next one's loads
    for tile in tl.range(tl.program_id(0), tl.cdiv(M, BM) * across, PROGRAMS, flatten=True):
        m, n = tile // across * BM, tile % across * BN
        total = tl.zeros((BM, BN), tl.float32)
        for k in range(0, (K + BK - 1) // BK):
            total = tl.dot(a.load([m, k * BK]), b.load([n, k * BK]).T, total)
        done += PROGRAMS
        m, n = done // across * BM, done % across * BN
        halves = tl.split(tl.permute(tl.reshape(total, (BM, 2, BN // 2)), (0, 2, 1)))
        for i in tl.static_range(2):
            if squares is None:
                half = tl.maximum(halves[i], 0.0)
                half *= half
            else:
                half = 2 * halves[i] * tl.sqrt(squares.load([m, n + i * (BN // 2)]).to(tl.float32))
            out.store([m, n + i * (BN // 2)], half.to(out.dtype))


def _product(a: Tensor, b: Tensor, squares: Tensor | None) -> Tensor:
    out = a.new_empty(len(a), len(b))
    bm, bn, bk = PRODUCT["BM"], PRODUCT["BN"], PRODUCT["BK"]
    programs = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 2
    tiles = [(a.contiguous(), [bm, bk]), (b.contiguous(), [bn, bk]), (out, [bm, bn // 2]), (squares, [bm, bn // 2])]
    described = [None if tensor is None else TensorDescriptor.from_tensor(tensor, tile) for tensor, tile in tiles]
    _square_product[(programs,)](*described, len(a), len(b), a.shape[1], programs, **PRODUCT)
    return out


class _FeedForward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, up: Tensor, down: Tensor) -> Tensor:
        squares = _product(x, up, None)
        ctx.save_for_backward(x, up, down, squares)
        return squares @ down.T

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, up, down, squares = ctx.saved_tensors
        d_hidden = _product(d_out, down.T.contiguous(), squares)
        return d_hidden @ up, d_hidden.T @ x, d_out.T @ squares


def feed_forward(x: Tensor, up: Tensor, down: Tensor) -> Tensor:
    """As `ops.feed_forward`. Only the squares are kept for the backward pass."""
    if not HOPPER or x.shape[-1] % 64:
        return ops.feed_forward(x, up, down)
    return _FeedForward.apply(x.flatten(0, -2), up.to(x.dtype), down.to(x.dtype)).view(x.shape)
