"""Grow a grid, bomb it and heal it: live in the terminal, and as text, pictures and a film."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.live import Live
from rich.text import Text

from gridlm import render
from gridlm.automaton import Automaton
from gridlm.grid import Grid
from gridlm.model import Model
from gridlm.settings import Show
from shared.errors import require_memory
from shared.reports import display
from shared.runs.files import atomic

FRAMES = 24
"""In each of growing and healing."""
FADE = 0.5


@dataclass(frozen=True)
class Frame:
    stage: str  # "growing", "grown", "bombed", "healing" or "healed"
    time: float
    cells: np.ndarray
    heat: np.ndarray

    @property
    def caption(self) -> str:
        return f"{self.stage}: {self.time:.1f} events per site"


def crater(grid: Grid, s: Show, rng: np.random.Generator) -> np.ndarray:
    y, x = s.bomb_at or (grid.shape[0] // 2, grid.shape[1] // 2)
    if s.bomb == "rectangle":
        return grid.rectangle(y - s.radius, x - s.radius, 2 * s.radius + 1, 2 * s.radius + 1)
    return grid.disc(y, x, s.radius) if s.bomb == "disc" else grid.thinning(s.thinning, rng)


def frames(world: Automaton, s: Show) -> Iterator[Frame]:
    grid, heat = world.grid, np.zeros(world.grid.shape, np.float16)

    def evolve(events: int, during: str, after: str) -> Iterator[Frame]:
        nonlocal heat
        marks = np.rint(events * np.linspace(0, 1, FRAMES + 1) ** 2)  # most changes come early
        for count in np.diff(marks).astype(int).tolist():
            before = grid.cells.copy()
            world.fire(count)
            heat = np.maximum(heat * FADE, (grid.cells != before) * np.where(before == grid.blank, 1, 0.3))
            yield Frame(during, world.time, grid.cells.copy(), heat)
        yield Frame(after, world.time, grid.cells.copy(), 0.45 * hole)

    hole = np.zeros(grid.shape, bool)
    yield from evolve(round(s.grow * world.area), "growing", "grown")
    if s.bomb != "none":
        hole, heat = crater(grid, s, world.rng), heat * 0
        grid.bomb(hole)
        yield Frame("bombed", world.time, grid.cells.copy(), heat)
        if s.hold:
            grid.pinned |= ~hole
        yield from evolve(round(s.heal * (~grid.pinned).sum()), "healing", "healed")


def show(model: Model, s: Show, out: Path) -> dict[str, str]:
    """Write grown, bombed and healed grids as .txt and .png, and healing.gif. Returns the texts."""
    vocabulary, painter = model.vocabulary, render.Painter(model.vocabulary)
    height, width = s.size or (model.settings.width,) * 2
    world = Automaton(model, Grid.empty(height, width, vocabulary.blank), s)
    require_memory(
        world.area * painter.width * render.ROW * (2 * FRAMES if s.gif else 4), "pass --no-gif or a smaller --size"
    )
    world.plant(s.prompt, *s.prompt_at, s.pin)

    film, texts = [], {}
    with ExitStack() as stack:
        live = stack.enter_context(Live(console=display.out, transient=True)) if display.out.is_terminal else None
        bar = None if live else stack.enter_context(display.Progress("gridlm-run"))
        for frame in frames(world, s):
            film.append(frame)
            if live:
                corner = render.as_text(frame.cells[: display.out.height, : display.out.width], vocabulary)
                live.update(Text(f"{frame.caption}\n{corner}", no_wrap=True, overflow="crop"), refresh=True)
            if bar:
                bar.update(len(film) / (FRAMES + 1) / (1 + (s.bomb != "none")), frame.caption)
            if not frame.stage.endswith("ing"):
                texts[frame.stage] = render.as_text(frame.cells, vocabulary)
                with atomic(out / f"{frame.stage}.txt") as file:
                    file.write(texts[frame.stage].encode() + b"\n")
                render.save_png(painter.picture(frame.cells, frame.heat, frame.caption), out / f"{frame.stage}.png")
    if s.gif:
        pictures = (painter.picture(frame.cells, frame.heat, frame.caption) for frame in film)
        render.save_gif(pictures, [140 if frame.stage.endswith("ing") else 1500 for frame in film], out / "healing.gif")
    return texts
