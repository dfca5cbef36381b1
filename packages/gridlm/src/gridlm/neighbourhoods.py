"""The shapes that a patch can have. A new one is a line in `NEIGHBOURHOODS`."""

from collections.abc import Callable

NEIGHBOURHOODS: dict[str, Callable[[int, int, int], bool]] = {
    "diamond": lambda dy, dx, radius: abs(dy) + abs(dx) <= radius,
    "square": lambda dy, dx, radius: True,
}
"""Whether a cell of the square round the centre belongs. A shape must hold the centre and be its own mirror
image through it, so that two events either read each other's cells or commute."""


def offsets(neighbourhood: str, radius: int) -> list[tuple[int, int]]:
    """A patch's slots as (dy, dx), in reading order. The middle one is the centre."""
    span = range(-radius, radius + 1)
    return [(dy, dx) for dy in span for dx in span if NEIGHBOURHOODS[neighbourhood](dy, dx, radius)]
