"""What a page may ask of a playground, and the answer that it gets: always the whole state of the grid."""

import itertools
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta, Struct

from gridlm.grid import around
from gridlm.tokens import END_OF_TEXT
from gridlm.viewer.playground import LARGEST, Playground
from gridlm.viewer.text import BLANK, cell_labels, cell_texts, visible
from shared.errors import UserError

LONGEST_TEXT = 100_000
CANDIDATES = 6
Place = Annotated[int, Meta(ge=0, lt=LARGEST)]
Line = Annotated[str, Meta(max_length=1000)]
Radius = Annotated[float, Meta(ge=0, le=LARGEST)]
Extra = dict[str, Any] | None


class Message(Struct, tag=str.lower, forbid_unknown_fields=True):
    def apply(self, playground: Playground) -> Extra:
        """Act, and return anything to tell the page beside the grid."""
        return None


class Frame(Message):
    """Only asks for the state."""


class Aim(Message):
    """Asks which cells a bomb would clear."""

    y: Place
    x: Place
    radius: Radius

    def apply(self, playground: Playground) -> Extra:
        crater = playground.crater((self.y, self.x), (self.y, self.x), self.radius)
        return {"preview": {"sites": np.flatnonzero(crater)}}


class Bomb(Message):
    """Clears round a cell, and all the way to it from `start` if the bomb was dragged."""

    y: Place
    x: Place
    radius: Radius
    start: tuple[Place, Place] | None = None

    def apply(self, playground: Playground) -> None:
        playground.bomb(playground.crater(self.start or (self.y, self.x), (self.y, self.x), self.radius))


class Draft(Message):
    """Asks how a text would lie on the grid."""

    y: Place
    x: Place
    text: Line

    def apply(self, playground: Playground) -> Extra:
        try:
            sites, tokens = playground.layout(self.text, self.y, self.x)
        except UserError:  # the user is told why on planting it
            return {"preview": {"sites": []}}
        return {"preview": {"sites": sites, "labels": cell_labels(tokens, playground.model.vocabulary)}}


class Plant(Message):
    y: Place
    x: Place
    text: Line
    pin: bool

    def apply(self, playground: Playground) -> None:
        playground.write(self.text, self.y, self.x, self.pin)


class Unpin(Message):
    def apply(self, playground: Playground) -> None:
        playground.remove_pins()


class Look(Message):
    """Asks which cells an event here would read, and what it would be likeliest to write."""

    y: Place
    x: Place

    @torch.no_grad()
    def apply(self, playground: Playground) -> Extra:
        grid, rule = playground.grid, playground.model.rule
        height, width = grid.shape
        site = self.y % height * width + self.x % width
        reads = around(np.array([site]), rule.offsets, grid.shape, rule.helical)
        probabilities = playground.automaton.probabilities(rule.logits(grid.cells.take(reads)))[0]
        chances, tokens = probabilities.topk(min(CANDIDATES, len(probabilities)))
        pieces = playground.model.vocabulary.pieces
        labels = [visible(pieces[token].decode(errors="backslashreplace")) for token in tokens.tolist()]
        return {"preview": {"sites": reads[0]}, "likely": list(zip(labels, chances.tolist(), strict=True))}


class Tune(Message):
    """Sets only the controls that it names, so that one tab never puts back what another has changed."""

    paused: bool | None = None
    hold: bool | None = None
    speed: Annotated[float, Meta(gt=0, le=1000)] | None = None
    temperature: Annotated[float, Meta(ge=0, le=10)] | None = None

    def apply(self, playground: Playground) -> None:
        if self.paused is not None:
            playground.paused = self.paused
        if self.hold is not None:
            playground.set_hold(self.hold)
        if self.speed is not None:
            playground.set_speed(self.speed)
        if self.temperature is not None:
            playground.automaton.sampler = replace(playground.automaton.sampler, temperature=self.temperature)


class Step(Message):
    def apply(self, playground: Playground) -> None:
        playground.paused = True
        playground.step()


class Reset(Message):
    size: Annotated[int, Meta(ge=1, le=LARGEST)]
    seed: int

    def apply(self, playground: Playground) -> None:
        playground.reset(self.size, self.seed)


class Open(Message):
    text: Annotated[str, Meta(max_length=LONGEST_TEXT)]

    def apply(self, playground: Playground) -> None:
        playground.open_text(self.text)


AnyMessage = Frame | Aim | Bomb | Draft | Plant | Unpin | Look | Tune | Step | Reset | Open


def answer(playground: Playground, message: Message) -> dict[str, Any]:
    """Act on a message, and return the state that follows."""
    extra = message.apply(playground) or {}
    grid, automaton = playground.grid, playground.automaton
    kinds = _kinds(playground)
    return extra | {
        "rows": grid.shape[0],
        "columns": grid.shape[1],
        "labels": cell_labels(grid.cells, playground.model.vocabulary),
        "kinds": kinds,
        "prose": _prose(playground, kinds),
        "walkers": automaton.schedule.walkers,
        "time": automaton.time,
        "rate": playground.rate,
        "doing": _doing(playground),
        "controls": {
            "paused": playground.paused,
            "hold": playground.hold,
            "speed": playground.speed,
            "temperature": automaton.temperature,
            "seed": automaton.sampler.seed,
            "size": grid.shape[1],
        },
    }


def _kinds(playground: Playground) -> str:
    """A letter for each cell: b for blank, p for pinned, h for healed, and t for any other text."""
    masks = [playground.grid.cells == playground.grid.blank, playground.pins, playground.craters]
    return np.select(masks, list(b"bph"), ord("t")).astype(np.uint8).tobytes().decode()


def _prose(playground: Playground, kinds: str) -> list[tuple[str, str]]:
    """The grid as running text, in stretches of one kind. The empty cells after a user's text are left out."""
    unused = (playground.grid.cells == playground.grid.blank) & playground.held
    texts = cell_texts(playground.grid.cells, playground.model.vocabulary)
    cells = itertools.compress(zip(kinds, texts, strict=True), (~unused).ravel().tolist())
    blank = f" {BLANK}" if playground.model.vocabulary.holds_words else BLANK
    return [
        (kind, "".join(blank if kind == "b" else text for _, text in stretch).replace(END_OF_TEXT, "\n\n"))
        for kind, stretch in itertools.groupby(cells, key=lambda cell: cell[0])
    ]


def _doing(playground: Playground) -> str:
    if playground.paused:
        return "paused"
    if not playground.free:
        return "healed" if playground.craters.any() else "held"
    return "growing" if playground.healing_since is None else "healing"
