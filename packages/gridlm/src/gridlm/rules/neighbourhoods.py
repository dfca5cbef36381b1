"""The shapes that a patch can have, as offsets (dy, dx) from its centre."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count, pairwise

Offset = tuple[int, int]

NEIGHBOURHOODS: dict[str, Callable[[int, int, int], bool]] = {
    "diamond": lambda dy, dx, radius: abs(dy) + abs(dx) <= radius,
    "square": lambda dy, dx, radius: True,
    "cross": lambda dy, dx, radius: dy == 0 or (abs(dy) == 1 and dx == 0),
    "lens": lambda dy, dx, radius: dy == 0 or (abs(dy) == 1 and abs(dx) <= 1),
}
"""For each shape, whether the cell at (dy, dx) belongs to it, among those at most `radius` away each way."""
USUAL_RADII = {"cross": 6, "lens": 8, "diamond": 5, "square": 5}
CLEARANCE = 2
"""Cells. With fewer between them along a helix, two rows of a patch would read as one."""


def named(neighbourhood: str, radius: int | None) -> list[Offset]:
    """A named shape's offsets, in reading order."""
    belongs = NEIGHBOURHOODS[neighbourhood]
    radius = radius or USUAL_RADII[neighbourhood]
    steps = range(-radius, radius + 1)
    return [(dy, dx) for dy in steps for dx in steps if belongs(dy, dx, radius)]


def with_centre(offsets: Iterable[Offset]) -> list[Offset]:
    """Any offsets as a patch: in reading order, each once, and with the centre among them."""
    return sorted({(0, 0), *((dy, dx) for dy, dx in offsets)})


def fits(offsets: Iterable[Offset], helical: bool, height: int, width: int) -> bool:
    """Whether a patch lies on a grid without wrapping round onto itself."""
    patch = with_centre(offsets)
    rows, columns = (max(axis) - min(axis) + 1 for axis in zip(*patch, strict=True))
    if rows > height or columns <= width or not helical:
        return rows <= height and columns <= width

    # A helix lays its rows end to end, so a wider patch fits if each of its rows stops short of the next.
    places = [dy * width + dx for dy, dx in patch]
    row_ends = [slot for slot, (this, following) in enumerate(pairwise(patch)) if this[0] != following[0]]
    rows_apart = all(places[slot + 1] - places[slot] > CLEARANCE for slot in row_ends)
    return rows_apart and places[-1] - places[0] < height * width


def smallest_side(offsets: Sequence[Offset], helical: bool) -> int:
    """The side of the smallest square grid that a patch fits."""
    return next(side for side in count(1) if fits(offsets, helical, side, side))
