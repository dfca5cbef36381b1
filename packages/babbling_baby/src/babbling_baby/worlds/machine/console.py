"""A pupil of the machine away from its teacher: it is given a goal, and its statement is run."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.speaker import Manner, Scores, Seed, Speaker
from babbling_baby.worlds.machine import tasks
from babbling_baby.worlds.machine.database import Database, Outcome, Row
from babbling_baby.worlds.machine.judge import examiner
from shared.data.account import counted

ASK = b": "
"""It stands between a goal and the statement."""
END = b"\n"
ROWS_SHOWN = 4


@dataclass(frozen=True)
class Operator(Speaker):
    def emissions(self, count: int, seed: Seed = 0, prompt: bytes = b"") -> list[bytes]:
        """A `prompt` is a goal, or a goal with a colon and the start of a statement."""
        if prompt and ASK not in prompt:
            prompt = prompt.rstrip(b": ") + ASK
        return super().emissions(count, seed, prompt)

    def line(self, emission: bytes) -> str:
        return with_outcome(emission, self.manner)


def with_outcome(emission: bytes, manner: Manner) -> str:
    """A goal and its statement, with what that does to the first database as a comment."""
    statement = emission.partition(ASK)[2]
    outcome = _told(_first_database().run(statement.removesuffix(END))) if statement.endswith(END) else "unfinished"
    return manner.line(emission.removesuffix(END) + f"  -- {outcome}".encode(errors="backslashreplace"))


def score(emissions: list[bytes], heard: Heard) -> Scores:
    """The share solved, among the emissions whose goals are the machine's own."""
    solved = []
    for emission in emissions:
        goal, _, statement = emission.partition(ASK)
        if task := tasks.by_goal().get(goal):
            solved.append(statement.endswith(END) and examiner().solves(task, statement.removesuffix(END)))
    return {"percent_solved_sampling": sum(solved) / len(solved)} if solved else {}


@cache
def _first_database() -> Database:
    return Database(0)


def _told(outcome: Outcome) -> str:
    if outcome.error:
        return f"error: {outcome.error}"
    added, removed = outcome.added.total(), outcome.removed.total()
    if added and removed:
        return f"changed {counted(added, 'row')}"
    if added or removed:
        return f"added {counted(added, 'row')}" if added else f"removed {counted(removed, 'row')}"
    return _listed(outcome.returned) or "nothing"


def _listed(returned: Counter[Row]) -> str:
    rows = list(returned.elements())
    shown = [" ".join(f"{value:.4g}" if isinstance(value, float) else str(value) for value in row) for row in rows]
    return ", ".join(shown[:ROWS_SHOWN]) + (f" and {len(rows) - ROWS_SHOWN} more" if len(rows) > ROWS_SHOWN else "")
