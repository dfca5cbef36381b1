"""One look for every figure, drawn without pyplot so that no window or global state is involved."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from shared.reports.fonts import unifont
from shared.runs.files import atomic

COLOURS = ["#0b6e99", "#d9730d", "#0f7b6c", "#ad1a72", "#6940a5", "#b59a00", "#64473a", "#787774"]


@contextmanager
def figure(path: Path, rows: int = 1, columns: int = 1, size: tuple[float, float] = (7.5, 4.6)) -> Iterator[Any]:
    """Yield the axes of a new figure, and save it as a PNG at the end."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler

    style: Any = {
        "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.titlelocation": "left",
        "grid.alpha": 0.25,
        "font.family": ["DejaVu Sans", _fallback_font()],
        "legend.frameon": False,
        "text.parse_math": False,  # a user's file name with a $ in it stays text
        "axes.formatter.use_mathtext": False,
    }
    with matplotlib.rc_context(style):
        drawn = Figure(figsize=size, layout="constrained")
        yield drawn.subplots(rows, columns)
        with atomic(path) as file:
            drawn.savefig(file, format="png", dpi=120)


@cache
def _fallback_font() -> str:
    """Give matplotlib a font for the scripts that its own lacks, and return its name."""
    from matplotlib import font_manager

    font_manager.fontManager.addfont(unifont())
    return font_manager.FontProperties(fname=unifont()).get_name()


def log_scale(axis: Any) -> None:
    """Make an axis logarithmic, with its ticks written as plain numbers."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter("")
