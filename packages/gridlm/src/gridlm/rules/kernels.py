"""Triton versions of `ops.attention`, `ops.feed_forward` and `ops.cross_entropy`, for training on CUDA.

Each saves trips to memory that compiled PyTorch still makes:

- A patch fits one tile, so its attention is one program that reads and writes the packed qkv.
- The squared ReLU and its derivative are applied inside the matrix products beside them.
- The logits are overwritten by their own gradient, and never exist in float32.

A shape or card that a kernel does not suit goes to the plain operation.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from gridlm.rules import ops

TILE = 64
"""The most slots that the attention kernel takes."""
HOPPER = not torch.cuda.is_available() or torch.cuda.get_device_capability()[0] == 9
"""The feed-forward kernel is tuned for an H100. Without a GPU it runs too, in Triton's interpreter."""
PRODUCT = {"BM": 128, "BN": 256, "BK": 64, "num_warps": 8, "num_stages": 3}
"""The tiles of a matrix product: BM rows by BN columns, summed BK at a time."""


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


def _launch_attend(qkv: Tensor, heads: int, bias: Tensor | None, attended: Tensor, d_qkv: Tensor | None) -> None:
    count, length, wide = qkv.shape
    _attend[(count * heads,)](qkv, bias, attended, d_qkv, length, heads, wide // 3 // heads, TILE, num_warps=4)


@torch.library.custom_op("gridlm::attention", mutates_args=())
def _attention(qkv: Tensor, heads: int, bias: Tensor | None) -> Tensor:
    attended = _attention_shape(qkv, heads, bias)
    _launch_attend(qkv.contiguous(), heads, bias, attended, None)
    return attended


@torch.library.custom_op("gridlm::attention_backward", mutates_args=())
def _attention_backward(qkv: Tensor, heads: int, bias: Tensor | None, d_attended: Tensor) -> Tensor:
    d_qkv = qkv.new_empty(qkv.shape)
    _launch_attend(qkv.contiguous(), heads, bias, d_attended.contiguous(), d_qkv)
    return d_qkv


def _attention_shape(qkv: Tensor, *_: Any) -> Tensor:
    return qkv.new_empty(*qkv.shape[:2], qkv.shape[2] // 3)


_attention.register_fake(_attention_shape)
_attention_backward.register_fake(lambda qkv, *_: qkv.new_empty(qkv.shape))


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, heads: int, bias: Tensor | None) -> Tensor:
        ctx.heads = heads
        ctx.save_for_backward(qkv, bias)
        return _attention(qkv, heads, bias)

    @staticmethod
    def backward(ctx: Any, d_attended: Tensor) -> tuple[Tensor, None, None]:
        qkv, bias = ctx.saved_tensors
        return _attention_backward(qkv, ctx.heads, bias, d_attended), None, None


def attention(qkv: Tensor, heads: int, bias: Tensor | None) -> Tensor:
    """As `ops.attention`. The backward pass recomputes the attention weights."""
    suits = qkv.shape[1] <= TILE and qkv.shape[2] // 3 // heads in (16, 32, 64, 128)
    return _Attention.apply(qkv, heads, bias) if suits else ops.attention(qkv, heads, bias)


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


@torch.library.custom_op("gridlm::square_product", mutates_args=())
def _product(a: Tensor, b: Tensor, squares: Tensor | None) -> Tensor:
    out = a.new_empty(len(a), len(b))
    bm, bn, bk = PRODUCT["BM"], PRODUCT["BN"], PRODUCT["BK"]
    programs = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 2
    tiles = [(a.contiguous(), [bm, bk]), (b.contiguous(), [bn, bk]), (out, [bm, bn // 2]), (squares, [bm, bn // 2])]
    described = [None if tensor is None else TensorDescriptor.from_tensor(tensor, tile) for tensor, tile in tiles]
    _square_product[(programs,)](*described, len(a), len(b), a.shape[1], programs, **PRODUCT)
    return out


_product.register_fake(lambda a, b, _: a.new_empty(len(a), len(b)))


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


@triton.jit
def _loss_and_gradient(
    logits: tl.tensor, targets: tl.tensor, weights: tl.tensor, losses: tl.tensor,
    TOKENS: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """One row: a pass for its log-sum-exp, and a second, from the cache, that writes its gradient."""
    row = tl.program_id(0)
    logits += row.to(tl.int64) * TOKENS
    target, weight = tl.load(targets + row), tl.load(weights + row)
    right = tl.load(logits + target).to(tl.float32)
    top, total = -float("inf"), 0.0
    for start in range(0, TOKENS, BLOCK):
        tokens = start + tl.arange(0, BLOCK)
        x = tl.load(logits + tokens, tokens < TOKENS, -float("inf"), eviction_policy="evict_last").to(tl.float32)
        higher = tl.maximum(top, tl.max(x))
        total = total * tl.exp(top - higher) + tl.sum(tl.exp(x - higher))
        top = higher
    log_total = top + tl.log(total)
    tl.store(losses + row, (log_total - right) * weight)
    tl.debug_barrier()
    for start in range(0, TOKENS, BLOCK):
        tokens = start + tl.arange(0, BLOCK)
        x = tl.load(logits + tokens, tokens < TOKENS, eviction_policy="evict_first").to(tl.float32)
        tl.store(logits + tokens, (tl.exp(x - log_total) - (tokens == target)) * weight, tokens < TOKENS)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, head: Tensor, prior: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        logits, losses = ops.logits(hidden, head, prior), torch.empty_like(weights)
        block = min(8192, triton.next_power_of_2(len(head)))
        _loss_and_gradient[(len(hidden),)](
            logits, targets, weights, losses, len(head), block, num_warps=max(1, block // 512)
        )
        ctx.save_for_backward(hidden, head, logits)
        return losses.sum()

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        hidden, head, d_logits = ctx.saved_tensors
        scaled = hidden * d_loss  # first, since cuBLAS warns if it is the first to use CUDA on autograd's thread
        return d_logits @ head * d_loss, d_logits.T @ scaled, None, None, None


def cross_entropy(hidden: Tensor, head: Tensor, prior: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """As `ops.cross_entropy`."""
    return _CrossEntropy.apply(hidden, head.to(hidden.dtype), prior, targets, weights)
