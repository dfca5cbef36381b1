"""The one kind of error that a user can put right, and the checks that raise it."""

import math


class UserError(ValueError):
    """Bad input. Commands show the message as one line, with no traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def require_range(settings: object, names: str, low: float, high: float = math.inf) -> None:
    """Each setting in the space-separated `names`, or each of its items, is in [low, high] or unset."""
    wanted = f"at least {low}" if high == math.inf else f"between {low} and {high}"
    for name in names.split():
        value = getattr(settings, name)
        for item in value if isinstance(value, tuple | list) else [value]:
            fits = item is None or (low <= item <= high and item != math.inf)
            require(fits, f"{flag(name)} must be {wanted}, not {item}")


def require_positive(settings: object, names: str) -> None:
    for name in names.split():
        value = getattr(settings, name)
        require(value is None or 0 < value < math.inf, f"{flag(name)} must be above 0, not {value}")


def require_memory(needed: float, advice: str, total: float | None = None) -> None:
    """Refuse a job estimated at `needed` bytes if that is past `total`, by default the machine's."""
    import psutil

    total = total or psutil.virtual_memory().total
    require(needed <= total, f"this needs about {needed / 1e9:,.1f} GB and {total / 1e9:.1f} GB exist: {advice}")


def first_line(error: Exception) -> str:
    """Return as much of a library's error as suits a one-line message."""
    return str(error).strip().partition("\n")[0][:200]
