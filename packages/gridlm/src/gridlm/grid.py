"""The torus: its cells and bombs. A site is an index into the flattened cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridlm.settings import LONGEST_SIDE
from shared.errors import require


def around(sites: np.ndarray, offsets: np.ndarray, height: int, width: int) -> np.ndarray:
    """The sites [..., offsets] around each site, wrapping within its own grid of a stack."""
    rows, x = np.divmod(sites[..., None], width)
    y = rows % height
    return (rows - y + (y + offsets[:, 0]) % height) * width + (x + offsets[:, 1]) % width


@dataclass
class Grid:
    """`cells` is [height, width], or a stack [grids, height, width]. Events skip `pinned` cells."""

    cells: np.ndarray
    pinned: np.ndarray
    blank: int

    @classmethod
    def empty(cls, height: int, width: int, blank: int) -> Self:
        require(0 < min(height, width) <= max(height, width) <= LONGEST_SIDE, f"a grid's side is 1 to {LONGEST_SIDE}")
        return cls(np.full((height, width), blank, np.int64), np.zeros((height, width), bool), blank)

    @property
    def shape(self) -> tuple[int, int]:
        return self.cells.shape[-2], self.cells.shape[-1]

    def plant(self, tokens: np.ndarray, y: int, x: int, pin: bool = False) -> None:
        """Write tokens in reading order from (y, x)."""
        size, (height, width) = self.cells.size, self.shape
        require(len(tokens) <= size, f"the prompt has {len(tokens):,} tokens and the grid {size:,} cells")
        sites = (y % height * width + x % width + np.arange(len(tokens))) % size
        self.cells.flat[sites], self.pinned.flat[sites] = tokens, pin

    def write(self, sites: np.ndarray, tokens: np.ndarray) -> None:
        free = ~self.pinned.take(sites)
        self.cells.put(sites[free], tokens[free])

    def bomb(self, crater: np.ndarray) -> None:
        """Blank and unpin the cells of a mask, such as `disc`, `rectangle` or `thinning` gives."""
        self.cells[crater], self.pinned[crater] = self.blank, False

    def _from(self, y: int, x: int) -> tuple[np.ndarray, np.ndarray]:
        height, width = self.shape
        return (np.arange(height)[:, None] - y % height) % height, (np.arange(width) - x % width) % width

    def disc(self, y: int, x: int, radius: float) -> np.ndarray:
        (down, right), (height, width) = self._from(y, x), self.shape
        return np.hypot(np.minimum(down, height - down), np.minimum(right, width - right)) <= radius

    def rectangle(self, y: int, x: int, height: int, width: int) -> np.ndarray:
        """(y, x) is its top left corner."""
        down, right = self._from(y, x)
        return (down < height) & (right < width)

    def thinning(self, share: float, rng: np.random.Generator) -> np.ndarray:
        return rng.random(self.shape) < share
