"""AdamW, or Muon for the blocks with AdamW for the rest, with each member's state and rate its own.

MLX's optimisers would not do: its Muon flattens a stacked weight and so mixes the members.

Both keep decayed sums, not averages: m ← β₁ m + g, and for AdamW v ← β₂ v + g². A step is
w ← w (1 − rate × decay) − rate × direction, where the direction is m̂ / √v̂ for AdamW, and for Muon the orthogonal
matrix nearest to β₁ m + g.

With a --table-rate, the table of prefixes has neither. An update uses few of its rows, and only those move, by
w ← w − rate × g / √v, with one v for a whole row. A row's steps so shrink as it is used, as in Adagrad.
"""

import numpy as np

from babbling_baby.pupil.backend import mx
from babbling_baby.pupil.network import OUTSIDE_BLOCKS, Network, Weights
from babbling_baby.settings import Settings

MOMENTUM = 0.9
"""β₁."""
SQUARE_MEMORY = {"adamw": 0.999, "muon": 0.99}
"""β₂, for AdamW alone and for AdamW beside Muon."""
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
"""The coefficients of Keller Jordan's quintic."""
NEWTON_SCHULZ_STEPS = 4
RATES_BESIDE_MUON = {"bytes": 3.0, "positions": 3.0, "prefixes": 6.0, "head": 0.3, "gate": 0.1, "hint": 0.3}
"""AdamW's rates, relative to Muon's. These weights do not decay."""
ROW_MEMORY = 0.999
"""β₂ for the rows of a table."""


def orthogonalise(x: mx.array) -> mx.array:
    """Push the singular values of each member's matrix towards 1, by X ← a X + b (X Xᵀ) X + c (X Xᵀ)² X."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.swapaxes(1, 2)).swapaxes(1, 2)
    a, b, c = NEWTON_SCHULZ
    for step in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.swapaxes(1, 2)
        if step == 0:  # the Gram matrix bounds the largest singular value more tightly than x's own norm
            scale = mx.rsqrt((gram * gram).sum((1, 2), keepdims=True) + 1e-36)
            x = x * mx.sqrt(scale)
            gram = gram * scale
        polynomial = mx.addmm(gram, gram, gram, alpha=c, beta=b)
        x = mx.addmm(x, polynomial, x, alpha=1.0, beta=a)
    return x


class Optimiser:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network = network
        self.settings = settings
        self.moments: Weights = {}
        for name, weight in network.weights.items():
            if name == "prefixes" and settings.table_rate:
                self.moments["rows/prefixes"] = mx.zeros((*weight.shape[:2], 1))
                continue
            self.moments[f"mean/{name}"] = mx.zeros_like(weight)
            if settings.optimiser == "adamw" or name in OUTSIDE_BLOCKS:
                self.moments[f"square/{name}"] = mx.zeros_like(weight)

    @property
    def moves_rows(self) -> bool:
        """Whether it wants the gradient of a narrowed network."""
        return "rows/prefixes" in self.moments

    def update(
        self, gradients: Weights, updates_before: int, rate_factor: float, rows: np.ndarray | None = None
    ) -> None:
        """Take a step on the network's weights, in place.

        `rate_factor` scales the learning rates. `rows` are those of the table to which the network was narrowed.
        """
        rates = np.array(self.settings.learning_rate, np.float32)[:, None, None] * np.float32(rate_factor)

        def move(name: str) -> None:
            if name == "prefixes" and rows is not None:
                self._move_rows(mx.array(rows), gradients[name], rates * self.settings.table_rate)
            else:
                self._move(name, gradients[name], rates, updates_before + 1)

        backend = self.network.backend
        backend.map(move, list(gradients))
        backend.evaluate(self.network.weights, self.moments)

    def _move_rows(self, rows: mx.array, gradient: mx.array, rates: np.ndarray) -> None:
        weights, moments = self.network.weights, self.moments
        new_squares = (gradient * gradient).mean(-1, keepdims=True)
        squares = moments["rows/prefixes"] = (ROW_MEMORY * moments["rows/prefixes"]).at[:, rows].add(new_squares)
        steps = gradient * (mx.array(-rates) * mx.rsqrt(squares[:, rows] + 1e-16))
        weights["prefixes"] = weights["prefixes"].at[:, rows].add(steps)

    def _move(self, name: str, gradient: mx.array, rates: np.ndarray, count: int) -> None:
        weights, moments = self.network.weights, self.moments
        kept = 1 - rates * self.settings.weight_decay
        mean = moments[f"mean/{name}"] = MOMENTUM * moments[f"mean/{name}"] + gradient
        if f"square/{name}" in moments:
            memory = SQUARE_MEMORY[self.settings.optimiser]
            square = moments[f"square/{name}"] = memory * moments[f"square/{name}"] + gradient * gradient
            direction = mean * mx.rsqrt(square + 1e-16)
            # This turns both sums into unbiased averages.
            rates = rates * ((1 - MOMENTUM) / (1 - MOMENTUM**count) * ((1 - memory**count) / (1 - memory)) ** 0.5)
            if self.settings.optimiser == "muon":
                rates = rates * RATES_BESIDE_MUON[name]
                kept = np.ones_like(kept)
        else:
            direction = orthogonalise(MOMENTUM * mean + gradient)
        weights[name] = weights[name] * mx.array(kept) - direction * mx.array(rates)
