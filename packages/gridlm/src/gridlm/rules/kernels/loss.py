"""The cross-entropy. The logits are overwritten by their own gradient, and never exist in float32."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from gridlm.rules import ops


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
