"""Triton versions of the four costly operations in `ops`, for a patch model on CUDA.

Each saves trips to memory that PyTorch makes. A shape or card that a kernel does not suit goes to the plain operation.
Without a GPU they run in Triton's interpreter, which is how the tests hold them equal to `ops`.
"""

from gridlm.rules.kernels.attending import attention
from gridlm.rules.kernels.loss import cross_entropy
from gridlm.rules.kernels.residual import add_and_norm
from gridlm.rules.kernels.squares import feed_forward

__all__ = ["add_and_norm", "attention", "cross_entropy", "feed_forward"]
