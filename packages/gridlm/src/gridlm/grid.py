"""The torus: its cells, and the shapes of bombs. A site is an index into the flattened cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gridlm.settings import LONGEST_SIDE
from shared.errors import require


def around(sites: np.ndarray, offsets: np.ndarray, shape: tuple[int, int], helical: bool) -> np.ndarray:
    """The sites [..., offsets] at offsets (dy, dx) from each site, wrapping within its own grid of a stack.

    On a plain torus each row is a closed loop. On a `helical` one each row runs on into the next, and the last
    into the first, so that the whole grid is one ring of text.
    """
    height, width = shape
    area = height * width
    dy, dx = offsets.T
    grid, place = np.divmod(sites[..., None], area)
    if helical:
        return grid * area + (place + dy * width + dx) % area
    y, x = np.divmod(place, width)
    return grid * area + (y + dy) % height * width + (x + dx) % width


@dataclass
class Grid:
    """A torus of tokens.

    `cells` is [height, width], or a stack [grids, height, width]. Events skip the cells where `pinned` is true.
    """

    cells: np.ndarray
    pinned: np.ndarray
    blank: int

    @classmethod
    def empty(cls, height: int, width: int, blank: int) -> Self:
        """A grid of blank cells. `blank` is the vocabulary's token for one."""
        require(0 < min(height, width) <= max(height, width) <= LONGEST_SIDE, f"a grid's side is 1 to {LONGEST_SIDE}")
        return cls(np.full((height, width), blank, np.int64), np.zeros((height, width), bool), blank)

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of one grid."""
        return self.cells.shape[-2], self.cells.shape[-1]

    @property
    def area(self) -> int:
        """The cells of one grid."""
        return self.shape[0] * self.shape[1]

    def free_sites(self) -> list[np.ndarray]:
        """For each grid of a stack, the sites that are not pinned."""
        stack = self.pinned.reshape(-1, self.area)
        return [grid * self.area + np.flatnonzero(~pinned) for grid, pinned in enumerate(stack)]

    def plant(self, tokens: np.ndarray, y: int, x: int, pin: bool = False) -> None:
        """Write tokens in reading order from (y, x)."""
        height, width = self.shape
        require(len(tokens) <= self.area, f"the prompt has {len(tokens):,} tokens and the grid {self.area:,} cells")
        first = y % height * width + x % width
        sites = (first + np.arange(len(tokens))) % self.area
        self.cells.flat[sites] = tokens
        self.pinned.flat[sites] = pin

    def write(self, sites: np.ndarray, tokens: np.ndarray) -> None:
        """Write a token at each site that is not pinned."""
        free = ~self.pinned.take(sites)
        self.cells.put(sites[free], tokens[free])

    def bomb(self, crater: np.ndarray) -> None:
        """Blank and unpin the cells of a mask, such as `disc`, `rectangle` or `thinning` gives."""
        self.cells[crater] = self.blank
        self.pinned[crater] = False

    def disc(self, y: int, x: int, radius: float) -> np.ndarray:
        """The mask of the cells within `radius` of (y, x)."""
        height, width = self.shape
        down, right = self._steps_from(y, x)
        return np.hypot(np.minimum(down, height - down), np.minimum(right, width - right)) <= radius

    def rectangle(self, y: int, x: int, height: int, width: int) -> np.ndarray:
        """The mask of a rectangle whose top left corner is (y, x)."""
        down, right = self._steps_from(y, x)
        return (down < height) & (right < width)

    def thinning(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """A mask that holds each cell with probability `share`."""
        return rng.random(self.shape) < share

    def _steps_from(self, y: int, x: int) -> tuple[np.ndarray, np.ndarray]:
        """How far down each row [height, 1] is from y, and how far right each column [width] is from x."""
        height, width = self.shape
        return (np.arange(height)[:, None] - y % height) % height, (np.arange(width) - x % width) % width
