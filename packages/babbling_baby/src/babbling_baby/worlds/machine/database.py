"""A small SQLite database on which any bytes at all can be run.

Each statement gets a copy of its own, in memory, which is then thrown away. `confine` closes the ways out:

- Files: only reading and changing rows is authorised, so nothing can attach, vacuum, load code or set a pragma.
- Time: a statement is stopped after so many steps, and is too short to take long to compile.
- Memory: values, results and the database all have a greatest size.
"""

import sqlite3
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

TABLES = ("cats", "dogs")
COLUMNS = ("age", "size", "toys")
"""Each table has these columns of whole numbers, after `name`."""
NAMES = (
    "ace bea bob cy dot eve fay gus hal ida jo kit leo liz max meg ned ola pip rex roy sam sky tia tom uma val wes "
    "yan zed"
).split()
"""Each table has a row for each of these."""
HIGHEST = 20
"""Each column holds every number from 1 to this, so that a comparison that is off by one gives another result."""

LONGEST_STATEMENT = 128
"""In bytes. Compiling takes no steps, and nested subqueries grow exponentially in it, so only this bounds it."""
MOST_STEPS = 20_000
"""Of SQLite's virtual machine. The teacher's statements take under 1,000."""
MOST_ROWS = 100
LONGEST_VALUE = 1000
MOST_PAGES = 32
FUNCTIONS = {"abs", "avg", "count", "length", "like", "lower", "max", "min", "round", "sum", "total", "upper"}
"""None of these depends on chance or the clock, so a verdict can be repeated."""
ROW_ACTIONS = {sqlite3.SQLITE_READ, sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}

Row = tuple[Any, ...]


class Outcome(NamedTuple):
    """What a statement did. Rows are counted and not listed, since their order is no part of it."""

    returned: Counter[Row]
    added: Counter[Row]
    """The rows that are new, each after the name of its table. A changed row is one removed and one added."""
    removed: Counter[Row]
    error: str = ""
    """Why it was refused or stopped, if it was."""


def confine(connection: sqlite3.Connection) -> None:
    """From now on the connection can only read and change the rows of TABLES, briefly and in little memory."""
    connection.execute("pragma temp_store = memory")
    connection.execute(f"pragma max_page_count = {MOST_PAGES}")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, LONGEST_STATEMENT)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
    connection.set_progress_handler(lambda: True, MOST_STEPS)
    connection.set_authorizer(_authorise)


def _authorise(action: int, table: str | None, function: str | None, *_: object) -> int:
    allowed = (
        action == sqlite3.SQLITE_SELECT
        or (action in ROW_ACTIONS and (table or "").lower() in TABLES)
        or (action == sqlite3.SQLITE_FUNCTION and function in FUNCTIONS)
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def fill(connection: sqlite3.Connection, seed: int) -> None:
    """Make the tables, with numbers that come from the seed."""
    rng = np.random.default_rng([seed, 9])
    for table in TABLES:
        connection.execute(f"create table {table}(name, {', '.join(COLUMNS)})")
        columns = []
        for _ in COLUMNS:
            extra = rng.integers(1, HIGHEST + 1, len(NAMES) - HIGHEST)
            columns.append(rng.permutation([*range(1, HIGHEST + 1), *extra]).tolist())
        connection.executemany(f"insert into {table} values(?, ?, ?, ?)", zip(NAMES, *columns, strict=True))


def rows_in(connection: sqlite3.Connection) -> Counter[Row]:
    """Every row of the database, after the name of its table."""
    rows: Counter[Row] = Counter()
    for table in TABLES:
        rows.update(connection.execute(f"select '{table}', * from {table}"))
    return rows


def execute(connection: sqlite3.Connection, statement: bytes, before: Mapping[Row, int]) -> Outcome:
    """Run one statement on a confined connection, whose rows were `before`."""
    try:
        returned = connection.execute(statement.decode()).fetchmany(MOST_ROWS + 1)
        if len(returned) > MOST_ROWS:
            raise sqlite3.DataError(f"over {MOST_ROWS} rows")
        if not connection.total_changes:
            return Outcome(Counter(returned), Counter(), Counter())
        after = rows_in(connection)
    except (sqlite3.Error, ValueError) as error:  # a ValueError is for bytes that are not text
        return Outcome(Counter(), Counter(), Counter(), str(error))
    return Outcome(Counter(returned), after - Counter(before), Counter(before) - after)


class Database:
    """One filling of the tables. It never changes."""

    def __init__(self, seed: int = 0) -> None:
        with closing(_in_memory()) as connection:
            fill(connection, seed)
            self.rows = rows_in(connection)
            self._image = connection.serialize()

    def run(self, statement: bytes) -> Outcome:
        """What a statement does to a fresh copy."""
        with closing(_in_memory()) as connection:
            connection.deserialize(self._image)
            confine(connection)
            return execute(connection, statement, self.rows)


def _in_memory() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", isolation_level=None)
