"""The transformer's operations in plain PyTorch; `kernels` has the four costly ones in Triton.

Weights stay float32 and are cast to the activations' type where they are used.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

VECTOR = 32
"""A CPU takes this many bfloat16 numbers at a time. Its softmax over fewer is four times slower."""
EPSILON = 1e-6
"""Added to the mean square in a norm."""


def linear(x: Tensor, weight: Tensor) -> Tensor:
    return F.linear(x, weight.to(x.dtype))


def norm(x: Tensor) -> Tensor:
    """RMS norm, with no gain."""
    return F.rms_norm(x, x.shape[-1:], eps=EPSILON)


def add_and_norm(x: Tensor, term: Tensor) -> tuple[Tensor, Tensor]:
    """The stream with a term added, and its norm."""
    x = x + term
    return x, norm(x)


def split_heads(qkv: Tensor, heads: int) -> tuple[Tensor, ...]:
    """[batch, length, 3 × dim] to queries, keys and values [batch, heads, length, dim / heads]."""
    return tuple(part.transpose(1, 2) for part in qkv.unflatten(2, (3, heads, -1)).unbind(2))


def attention(qkv: Tensor, heads: int, bias: Tensor | None) -> Tensor:
    """[batch, length, 3 × dim] to [batch, length, dim]; `bias` is [1, heads, length, length]."""
    query, key, value = split_heads(qkv, heads)
    if qkv.is_cpu and qkv.requires_grad:  # the fused kernel's backward pass is three times slower there
        scores = (query * query.shape[-1] ** -0.5) @ key.mT
        attended = (scores if bias is None else scores + bias).softmax(-1) @ value
    elif qkv.is_cpu and qkv.dtype == torch.bfloat16 and qkv.shape[1] < VECTOR:
        attended = _short_attention(query, key, value, bias)
    else:
        attended = F.scaled_dot_product_attention(query, key, value, bias)
    return attended.transpose(1, 2).flatten(2)


def _short_attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """Attention over a few slots, without gradients. The keys go first, so that the softmax runs on long vectors."""
    count, heads, length, size = query.shape
    scores = (query.contiguous() @ key.contiguous().mT).mul_(size**-0.5)
    if bias is not None:
        scores += bias
    weights = scores.view(-1, length).T.contiguous().softmax(0).T.contiguous()
    return weights.view(count, heads, length, length) @ value.contiguous()


def feed_forward(x: Tensor, up: Tensor, down: Tensor) -> Tensor:
    """down · relu(up · x)²."""
    hidden = linear(x, up).relu_()
    squared = hidden * hidden if hidden.requires_grad else hidden.mul_(hidden)
    return linear(squared, down)


def logits(hidden: Tensor, head: Tensor, prior: Tensor) -> Tensor:
    """head · hidden + prior."""
    return F.linear(hidden, head.to(hidden.dtype), prior.to(hidden.dtype))


def cross_entropy(hidden: Tensor, head: Tensor, prior: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum of the losses of rows [n, dim]."""
    return F.cross_entropy(logits(hidden, head, prior).to(weights.dtype), targets, reduction="none") @ weights
