"""The shapes that a patch can have, as offsets (dy, dx) from its centre."""

from collections.abc import Callable, Iterable

Offset = tuple[int, int]

NEIGHBOURHOODS: dict[str, Callable[[int, int, int], bool]] = {
    "diamond": lambda dy, dx, radius: abs(dy) + abs(dx) <= radius,
    "square": lambda dy, dx, radius: True,
}
"""For each shape, whether the cell at (dy, dx) belongs to it, among those at most `radius` away each way."""


def named(neighbourhood: str, radius: int) -> list[Offset]:
    """A named shape's offsets, in reading order."""
    belongs = NEIGHBOURHOODS[neighbourhood]
    steps = range(-radius, radius + 1)
    return [(dy, dx) for dy in steps for dx in steps if belongs(dy, dx, radius)]


def with_centre(offsets: Iterable[Offset]) -> list[Offset]:
    """Any offsets as a patch: in reading order, each once, and with the centre among them."""
    return sorted({(0, 0), *((dy, dx) for dy, dx in offsets)})


def smallest_side(offsets: Iterable[Offset]) -> int:
    """The side of the smallest grid on which a patch does not wrap round onto itself."""
    return max(max(axis) - min(axis) + 1 for axis in zip(*with_centre(offsets), strict=True))
