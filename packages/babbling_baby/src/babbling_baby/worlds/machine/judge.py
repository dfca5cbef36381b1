"""Whether a statement solves a task. The verdict is on what it returns and changes, and never on its text."""

from functools import cache, lru_cache

from babbling_baby.worlds.machine.database import Database
from babbling_baby.worlds.machine.tasks import Task

VERDICTS_KEPT = 1 << 15


class Judge:
    """A statement must do just what the teacher's does on each of several databases, so that a lucky guess fails."""

    def __init__(self, seeds: range) -> None:
        self.databases = [Database(seed) for seed in seeds]
        self.solves = lru_cache(VERDICTS_KEPT)(self._solves)

    def _solves(self, task: Task, statement: bytes | None) -> bool:
        if statement is None:
            return False
        return all(database.run(statement) == database.run(task.statement) for database in self.databases)

    def runs(self, statement: bytes | None) -> bool:
        """Whether SQLite carries a statement out, to whatever effect."""
        return statement is not None and bool(statement.strip()) and not self.databases[0].run(statement).error


@cache
def verifier() -> Judge:
    """The judge that pays the pupil."""
    return Judge(range(3))


@cache
def examiner() -> Judge:
    """The judge of every score. Training never uses its databases."""
    return Judge(range(3, 9))
