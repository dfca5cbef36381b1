"""Grow a grid, bomb it and heal it: live in the terminal, and as text, pictures and a film."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.live import Live
from rich.text import Text

from gridlm.automaton import Automaton
from gridlm.grid import Grid
from gridlm.model import Model
from gridlm.settings import Film
from gridlm.tokens import Vocabulary
from gridlm.viewer import pictures
from gridlm.viewer.text import as_prose, as_text, as_window
from shared.errors import require_memory
from shared.reports import display
from shared.runs.files import atomic

FRAMES = 24
"""Of growing, and again of healing."""
GLIMPSED_FRAME = 8
STILLS = ("grown", "bombed", "healed")
"""The stages that are saved as text and as a picture."""
FRAME_MS, STILL_MS = 140, 1500
FILLED_HEAT, REWRITTEN_HEAT, HEALED_HEAT = 1, 0.3, 0.45
FADE = 0.5
"""The share of its heat that a cell keeps from one frame to the next."""


@dataclass(frozen=True)
class Frame:
    stage: str  # "growing", "healing" or one of STILLS
    time: float
    cells: np.ndarray
    heat: np.ndarray
    crater: np.ndarray

    @property
    def caption(self) -> str:
        return f"{self.stage}: {self.time:.1f} events per site"


def record(model: Model, settings: Film, out: Path, glimpse: bool = False) -> Iterator[tuple[str, str]]:
    """Save the grown, bombed and healed grids, yielding each stage and its text as it comes, and then healing.gif.

    With `glimpse`, an early row goes to standard error where there is no terminal to show the grid live.
    """
    vocabulary, painter = model.vocabulary, pictures.Painter(model.vocabulary)
    height, width = settings.size or (model.settings.width, model.settings.width)
    automaton = Automaton(model, Grid.empty(height, width, vocabulary.blank), settings)
    picture_bytes = height * width * painter.cell_width * pictures.CELL_HEIGHT
    require_memory(picture_bytes * (2 * FRAMES if settings.gif else 4), "pass --no-gif or a smaller --size")
    automaton.plant(settings.prompt, *settings.prompt_at, settings.pin)

    film = []
    for stage in stages(automaton, settings):
        with _watching(vocabulary) as watch:
            for done, frame in enumerate(stage, 1):
                film.append(frame)
                watch(frame, done / (FRAMES + 1))
                if glimpse and len(film) == GLIMPSED_FRAME and not display.out.is_terminal:
                    display.note(f"{frame.caption}:{as_text(frame.cells[:1], vocabulary)}")
        text = as_text(frame.cells, vocabulary)
        for suffix, contents in ((".txt", text), (".prose.txt", as_prose(frame.cells, vocabulary))):
            with atomic(out / f"{frame.stage}{suffix}") as file:
                file.write(contents.encode() + b"\n")
        pictures.save_png(painter.picture(frame.cells, frame.heat, frame.caption), out / f"{frame.stage}.png")
        yield frame.stage, text
    if settings.gif:
        painted = (painter.picture(frame.cells, frame.heat, frame.caption) for frame in film)
        durations = [STILL_MS if frame.stage in STILLS else FRAME_MS for frame in film]
        pictures.save_gif(painted, durations, out / "healing.gif")


def stages(automaton: Automaton, settings: Film) -> Iterator[Iterable[Frame]]:
    """The frames of growing, of the bomb and of healing. Each ends in a still, and is run before the next."""
    grid = automaton.grid
    no_crater = np.zeros(grid.shape, bool)
    yield _evolve(automaton, settings.grow, "growing", "grown", no_crater)
    if settings.bomb == "none":
        return

    crater = _crater(grid, settings, automaton.rng)
    grid.bomb(crater)
    yield [Frame("bombed", automaton.time, grid.cells.copy(), np.zeros(grid.shape), crater)]

    if settings.hold:
        grid.pinned |= ~crater
    yield _evolve(automaton, settings.heal, "healing", "healed", crater)


def _evolve(
    automaton: Automaton, events_per_site: float, during: str, after: str, crater: np.ndarray
) -> Iterator[Frame]:
    """Fire events over FRAMES frames. Most changes come early, so the first frames take the fewest events."""
    grid = automaton.grid
    heat = np.zeros(grid.shape)
    events = round(events_per_site * np.count_nonzero(~grid.pinned))
    fired_by_frame = np.rint(events * np.linspace(0, 1, FRAMES + 1) ** 2).astype(int)
    for count in np.diff(fired_by_frame).tolist():
        before = grid.cells.copy()
        automaton.fire(count)
        fresh = (grid.cells != before) * np.where(before == grid.blank, FILLED_HEAT, REWRITTEN_HEAT)
        heat = np.maximum(heat * FADE, fresh)
        yield Frame(during, automaton.time, grid.cells.copy(), heat, crater)
    yield Frame(after, automaton.time, grid.cells.copy(), HEALED_HEAT * crater, crater)


def _crater(grid: Grid, settings: Film, rng: np.random.Generator) -> np.ndarray:
    y, x = settings.bomb_at or (grid.shape[0] // 2, grid.shape[1] // 2)
    radius = settings.radius
    if settings.bomb == "disc":
        return grid.disc(y, x, radius)
    if settings.bomb == "rectangle":
        return grid.rectangle(y - radius, x - radius, 2 * radius + 1, 2 * radius + 1)
    return grid.thinning(settings.thinning, rng)


@contextmanager
def _watching(vocabulary: Vocabulary) -> Iterator[Callable[[Frame, float], None]]:
    """A function to call with each frame and the share done. A terminal gets the grid, and anything else progress."""
    terminal = display.out
    if not terminal.is_terminal:
        with display.Progress("gridlm-run") as bar:
            yield lambda frame, done: bar.update(done, frame.caption)
        return

    def draw(frame: Frame, done: float) -> None:
        window = as_window(frame.cells, vocabulary, terminal.height - 2, terminal.width, frame.crater)
        live.update(Text(display.printable(f"{frame.caption}\n{window}"), no_wrap=True, overflow="crop"), refresh=True)

    with Live(console=terminal, transient=True) as live:
        yield draw
