"""Every task of the machine: a goal in English, and the teacher's statement for it."""

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cache
from string import Formatter
from typing import Literal, NamedTuple

import xxhash

from babbling_baby.worlds.machine.database import COLUMNS, HIGHEST, NAMES, TABLES

Part = Literal["practice", "validation", "test"]

PATTERNS = {
    "arithmetic": {
        "{a} plus {b}": "select {a}+{b}",
        "{a} times {b}": "select {a}*{b}",
        "{a} minus {b}": "select {a}-{b}",
        "take {a} from {b}": "select {b}-{a}",
    },
    "look-ups": {
        "{column} of {pet} {name}": "select {column} from {pet}s where name='{name}'",
        "{pet} {name}'s {column} and {other}": "select {column},{other} from {pet}s where name='{name}'",
    },
    "filters": {
        "which {pet}s have {column} {test} {n}": "select name from {pet}s where {column}{test}{n}",
        "count {pet}s with {column} {test} {n}": "select count(*) from {pet}s where {column}{test}{n}",
    },
    "totals": {
        "total {other} of {pet}s with {column} {test} {n}": "select sum({other}) from {pet}s where {column}{test}{n}",
        "mean {other} of {pet}s with {column} {test} {n}": "select avg({other}) from {pet}s where {column}{test}{n}",
    },
    "changing a row": {
        "{pet} {name} now has {column} {n}": "update {pet}s set {column}={n} where name='{name}'",
        "new {pet} {name} has {column} {n}": "insert into {pet}s(name,{column})values('{name}',{n})",
    },
    "changing many": {
        "remove {pet}s with {column} {test} {n}": "delete from {pet}s where {column}{test}{n}",
        "{pet}s with {column} {test} {n} gain {few} {other}": (
            "update {pet}s set {other}={other}+{few} where {column}{test}{n}"
        ),
    },
}
"""For each level, its patterns of goal and statement."""
KINDS = list(PATTERNS)
SLOTS: dict[str, Sequence[object]] = {
    "a": range(2, 50),
    "b": range(2, 50),
    "n": range(2, HIGHEST),
    "few": range(1, 10),
    "pet": [table.removesuffix("s") for table in TABLES],
    "name": NAMES,
    "column": COLUMNS,
    "other": COLUMNS,
    "test": ["over", "under", "of"],
}
SIGNS = {"over": ">", "under": "<", "of": "="}
VALUE = re.compile(rf"\b(?:\d+|{'|'.join(NAMES)})\b".encode())
"""A number or a name."""
HELD_OUT: dict[int, Part] = {0: "test", 1: "validation"}
"""By the last digit of a task's hash. Those of the other eight digits are for practice."""


class Task(NamedTuple):
    goal: bytes
    statement: bytes
    """The teacher's way to reach it."""
    level: int


def plain(statement: bytes) -> bytes:
    """A statement in lower case and evenly spaced, so that neither makes it seem new."""
    return b" ".join(re.findall(rb"\w+|[^\s;]", statement.lower()))


def form(statement: bytes) -> bytes:
    """A statement without its numbers and names."""
    return VALUE.sub(b"?", plain(statement))


@cache
def patterns(part: Part) -> list[list[list[Task]]]:
    """The tasks of one part, by level and then by pattern.

    A hash of the statement chooses its part, so no held-out task is a taught one in other words.
    """
    return [[[task for task in tasks if _part(task) == part] for tasks in level] for level in _all()]


@cache
def by_goal() -> dict[bytes, Task]:
    return {task.goal: task for level in _all() for tasks in level for task in tasks}


def shuffled(part: Part, level: int, count: int) -> list[Task]:
    """Up to `count` different tasks of a level, always the same ones, with its patterns taking turns."""
    queues = [sorted(tasks, key=lambda task: xxhash.xxh3_64_intdigest(task.goal)) for tasks in patterns(part)[level]]
    return in_turn(queues, count)


def in_turn(queues: list[list[Task]], most: int) -> list[Task]:
    """The first of each queue, then the second of each, and so on."""
    return [task for tasks in itertools.zip_longest(*queues) for task in tasks if task][:most]


def _part(task: Task) -> Part:
    return HELD_OUT.get(xxhash.xxh3_64_intdigest(task.statement) % 10, "practice")


@cache
def _all() -> list[list[list[Task]]]:
    return [[list(_filled(*pair, level)) for pair in PATTERNS[kind].items()] for level, kind in enumerate(KINDS)]


def _filled(goal: str, statement: str, level: int) -> Iterator[Task]:
    slots = [slot for _, slot, _, _ in Formatter().parse(goal) if slot]
    for values in itertools.product(*(SLOTS[slot] for slot in slots)):
        words = dict(zip(slots, values, strict=True))
        if "other" in words and words["other"] == words["column"]:
            continue
        signs = words | {"test": SIGNS.get(str(words.get("test")))}
        yield Task(goal.format_map(words).encode(), statement.format_map(signs).encode(), level)
