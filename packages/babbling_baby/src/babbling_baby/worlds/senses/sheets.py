"""Small pictures side by side: in one image, and in a terminal."""

from collections.abc import Iterator

import numpy as np

CELL = 64
"""Each picture is enlarged to about this many pixels a side."""
GAP = 3
GAP_COLOUR = 200
SHADES = "█▓▒░ "
COLUMNS = 80


def sheet(pictures: np.ndarray, across: int) -> np.ndarray:
    """Pictures [count, side, side, 3] as one, enlarged and in rows."""
    scale = CELL // pictures.shape[1]
    large = pictures.repeat(scale, 1).repeat(scale, 2)
    cells = np.pad(large, [(0, -len(large) % across), (GAP, GAP), (GAP, GAP), (0, 0)], constant_values=GAP_COLOUR)
    return np.vstack([np.hstack(list(cells[start : start + across])) for start in range(0, len(cells), across)])


def as_text(pictures: np.ndarray) -> Iterator[str]:
    """Lines that show the pictures in rows, with two shaded blocks for each pixel. The darkest are the fullest."""
    shades = (pictures.mean(3) * len(SHADES) // 256).astype(int)
    across = max(1, COLUMNS // (2 * pictures.shape[2] + 2))
    for start in range(0, len(shades), across):
        if start:
            yield ""
        for rows in shades[start : start + across].swapaxes(0, 1):
            yield "  ".join("".join(2 * SHADES[shade] for shade in row) for row in rows)
