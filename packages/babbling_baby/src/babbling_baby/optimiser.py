"""AdamW, or Muon for the blocks with AdamW for the rest, with each member's state and rate its own.

MLX's optimisers would not do: its Muon flattens a stacked weight and so mixes the members.
"""

import numpy as np

from babbling_baby.backend import mx, spread
from babbling_baby.pupil import OUTSIDE_BLOCKS, Weights
from babbling_baby.settings import Settings

MOMENTUM = 0.9
NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)] * 4  # Keller Jordan's quintic
BESIDE_MUON = {"bytes": 3.0, "positions": 3.0, "head": 0.3}
"""AdamW's rates, relative to Muon's."""


def orthogonalise(x: mx.array) -> mx.array:
    """Push the singular values of each member's matrix towards 1."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.swapaxes(1, 2)).swapaxes(1, 2)
    for turn, (a, b, c) in enumerate(NEWTON_SCHULZ):
        gram = x @ x.swapaxes(1, 2)
        if turn == 0:  # the Gram matrix bounds the largest singular value more tightly than x's own norm
            scale = mx.rsqrt((gram * gram).sum((1, 2), keepdims=True) + 1e-36)
            x, gram = x * mx.sqrt(scale), gram * scale
        x = mx.addmm(x, mx.addmm(gram, gram, gram, c, b), x, 1.0, a)
    return x


def initial(weights: Weights, s: Settings) -> Weights:
    squares = [name for name in weights if s.optimiser == "adamw" or name in OUTSIDE_BLOCKS]
    means = {f"mean/{name}": mx.zeros_like(weight) for name, weight in weights.items()}
    return means | {f"square/{name}": mx.zeros_like(weights[name]) for name in squares}


def update(weights: Weights, state: Weights, gradients: Weights, s: Settings, step: int, factor: float) -> None:
    """Take a step, in place. `factor` scales the learning rates."""
    rates = np.array(s.learning_rate, np.float32)[:, None, None] * np.float32(factor)
    memory = 0.999 if s.optimiser == "adamw" else 0.99

    def change(name: str) -> None:
        gradient, rate, decay = gradients[name], rates, s.weight_decay
        mean = state[f"mean/{name}"] = MOMENTUM * state[f"mean/{name}"] + gradient
        if f"square/{name}" in state:
            square = state[f"square/{name}"] = memory * state[f"square/{name}"] + gradient * gradient
            unbiased = (
                (1 - MOMENTUM) / (1 - MOMENTUM ** (step + 1)) * ((1 - memory ** (step + 1)) / (1 - memory)) ** 0.5
            )
            direction, rate = mean * mx.rsqrt(square + 1e-16), rate * unbiased
            if s.optimiser == "muon":
                rate, decay = rate * BESIDE_MUON[name], 0
        else:
            direction = orthogonalise(MOMENTUM * mean + gradient)
        weights[name] = weights[name] * mx.array(1 - rates * decay) - direction * mx.array(rate)

    spread(change, list(weights))
    mx.eval(weights, state)
