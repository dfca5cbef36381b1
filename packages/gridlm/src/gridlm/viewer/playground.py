"""A grid that is played with while it runs: the messages that a page may send, and what each does."""

import math
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta, Struct

from gridlm.automaton import Automaton
from gridlm.grid import Grid, around
from gridlm.model import Model
from gridlm.settings import Sampler
from gridlm.viewer.text import as_text, cell_labels, visible

LARGEST = 128
SLICE = 0.02
"""Seconds of events between two chances for a message."""
Place = Annotated[int, Meta(ge=0, lt=LARGEST)]


class Message(Struct, tag=str.lower, forbid_unknown_fields=True):
    def apply(self, playground: "Playground") -> dict[str, Any]:
        """Act, and return what to tell the page beside the grid."""
        return {}


class Frame(Message):
    pass


class Bomb(Message):
    y: Place
    x: Place
    radius: Annotated[float, Meta(ge=0, le=LARGEST)]

    def apply(self, playground: "Playground") -> dict[str, Any]:
        grid = playground.automaton.grid
        grid.bomb(grid.disc(self.y, self.x, self.radius))
        return {}


class Plant(Message):
    y: Place
    x: Place
    text: Annotated[str, Meta(max_length=1000)]
    pin: bool

    def apply(self, playground: "Playground") -> dict[str, Any]:
        playground.automaton.plant(self.text, self.y, self.x, self.pin)
        return {}


class Tune(Message):
    paused: bool
    speed: Annotated[float, Meta(gt=0, le=1000)]
    temperature: Annotated[float, Meta(ge=0, le=10)]

    def apply(self, playground: "Playground") -> dict[str, Any]:
        playground.paused, playground.speed, playground.due = self.paused, self.speed, 0.0
        playground.automaton.sampler = replace(playground.automaton.sampler, temperature=self.temperature)
        return {}


class Step(Message):
    def apply(self, playground: "Playground") -> dict[str, Any]:
        playground.automaton.fire(min(playground.automaton.grid.area // 8, 128))
        return {}


class Reset(Message):
    size: Annotated[int, Meta(ge=1, le=LARGEST)]
    seed: int

    def apply(self, playground: "Playground") -> dict[str, Any]:
        playground.reset(self.size, replace(playground.automaton.sampler, seed=self.seed))
        return {}


class Look(Message):
    y: Place
    x: Place

    @torch.no_grad()
    def apply(self, playground: "Playground") -> dict[str, Any]:
        automaton, side = playground.automaton, playground.automaton.grid.shape[0]
        rule, pieces = automaton.model.rule, automaton.model.vocabulary.pieces
        reads = around(
            np.array([self.y % side * side + self.x % side]), rule.offsets, automaton.grid.shape, rule.helical
        )
        logits = rule.logits(automaton.grid.cells.take(reads))
        chances, tokens = automaton.probabilities(logits)[0].topk(min(6, logits.shape[1]))
        labels = [visible(pieces[token].decode(errors="backslashreplace")) for token in tokens.tolist()]
        return {"look": {"reads": reads[0], "labels": labels, "chances": chances.tolist()}}


class Text(Message):
    def apply(self, playground: "Playground") -> dict[str, Any]:
        return {"text": as_text(playground.automaton.grid.cells, playground.automaton.model.vocabulary)}


AnyMessage = Frame | Bomb | Plant | Tune | Step | Reset | Look | Text


class Playground:
    """`speed` is the most events per site in a second."""

    def __init__(self, model: Model) -> None:
        self.model, self.paused, self.speed, self.due = model, False, 1000.0, 0.0
        self.reset(min(model.settings.width, LARGEST), Sampler())

    def reset(self, size: int, sampler: Sampler) -> None:
        self.automaton = Automaton(self.model, Grid.empty(size, size, self.model.vocabulary.blank), sampler)
        self.batches: Iterator[int] = iter(())
        self.readings = deque([(time.monotonic(), 0)], 50)

    def advance(self) -> float:
        """Fire events for a slice of time. Returns how long to rest before the next."""
        start, automaton = time.monotonic(), self.automaton
        while not self.paused and self.due <= (now := time.monotonic()) < start + SLICE:
            if not (fired := next(self.batches, 0)):
                self.batches = automaton.batches(min(2 * automaton.grid.area, 4096))
                fired = next(self.batches, automaton.grid.area)  # none at all if every cell is pinned
            self.due = max(self.due, now - SLICE) + fired / automaton.grid.area / self.speed
        self.readings.append((time.monotonic(), automaton.events))
        return SLICE if self.paused else min(SLICE, max(0, self.due - time.monotonic()))

    def answer(self, message: Message) -> dict[str, Any]:
        extra, automaton = message.apply(self), self.automaton
        (then, before), (now, after) = self.readings[0], self.readings[-1]
        return extra | {
            "size": math.isqrt(automaton.grid.area),
            "cells": automaton.grid.cells.ravel().tolist(),
            "labels": cell_labels(automaton.grid.cells, automaton.model.vocabulary),
            "pinned": automaton.grid.pinned.ravel().nonzero()[0],
            "walkers": automaton.schedule.walkers.tolist(),
            "time": automaton.time,
            "rate": (after - before) / (now - then or 1),
            "paused": self.paused,
            "speed": self.speed,
            "temperature": automaton.temperature,
        }
