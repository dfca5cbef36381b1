"""The machine: its guards, its tasks and verdicts, and a run in it."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from babbling_baby import Settings, load, train
from babbling_baby.worlds.machine import database, rivals, tasks
from babbling_baby.worlds.machine.database import Database
from babbling_baby.worlds.machine.judge import examiner, verifier
from babbling_baby.worlds.machine.world import Machine
from shared.errors import UserError

DATABASE = Database()
DOUBLED = "with a(x)as(select '{}'),b(x)as(select x||x||x||x from a)select x||x||x||x||x||x||x||x from b"


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """Run a statement under the guards on a database file, and check that nothing in its folder has changed."""
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("create table secret(x)")
    with closing(sqlite3.connect("pets.db", isolation_level=None)) as connection:
        connection.execute("pragma synchronous = off")
        database.fill(connection, 0)
        database.confine(connection)

        def run(statement):
            before = {path: path.read_bytes() for path in tmp_path.iterdir()}
            outcome = database.execute(connection, statement.encode(), DATABASE.rows)
            assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
            return outcome

        yield run


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("attach 'new.db' as new", "not authorized"),
        ("attach 'other'||'.db' as other", "not authorized"),
        ("attach '' as scratch", "not authorized"),
        ("vacuum into 'copy.db'", "authoriz"),
        ("vacuum", "authoriz"),
        ("pragma journal_mode = wal", "not authorized"),
        ("pragma max_page_count = 1000000", "not authorized"),
        ("select * from pragma_database_list", "authoriz|prohibited|vtable|too big"),
        ("select load_extension('./other.db')", "not authorized|no such function"),
        ("select sql from sqlite_master", "prohibited"),
        ("create temp table t as select * from cats", "not authorized"),
        ("create trigger t after insert on cats begin insert into cats select * from cats; end", "not authorized"),
        ("drop table cats", "not authorized"),
        ("alter table cats add column x", "not authorized"),
        ("begin exclusive", "not authorized"),
        ("analyze", "not authorized"),
        ("select 1; attach 'new.db' as new", "one statement"),
        ("select 1\0attach 'new.db' as new", "null character"),
        ("with recursive n(x) as (select 1 union all select x+1 from n) select max(x) from n", "not authorized"),
        ("select count(*) from cats a, cats b, cats c, cats d, cats e, cats f, cats g", "interrupted"),
        ("select a.name from cats a, cats b, cats c, cats d, cats e order by b.age*c.age", "interrupted"),
        ("insert into cats select a.* from cats a, cats b, cats c, cats d", "interrupted"),
        ("select 1 from cats, dogs", "over 100 rows"),
        ("select zeroblob(1000000000)", "not authorized"),
        ("select printf('%.*c', 1000000000, 'x')", "not authorized"),
        ("select random()", "not authorized"),
        (DOUBLED.format("x" * 32), "too big"),
        ("select " + "1+" * 100 + "1", "too large|too big"),
        ("select cast(x'ff' as text)", "decode"),
    ],
)
def test_no_statement_touches_a_file_or_takes_much(on_disk, statement, reason):
    for outcome in (on_disk(statement), DATABASE.run(statement.encode())):
        assert re.search(reason, outcome.error) and not any(outcome[:3])
    assert on_disk("select count(*) from cats").returned == {(30,): 1}


def test_the_database_cannot_grow_past_its_pages():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        database.fill(connection, 0)
        database.confine(connection)
        errors = [
            database.execute(connection, f"insert into cats(name) select '{'x' * 80}' from dogs".encode(), {}).error
            for _ in range(60)
        ]
    assert not errors[0] and errors[-1] == "database or disk is full"


WORDS = "select insert into update set delete from where values cats dogs age name * ( ) , = 1 'a' ; -- \0".split(" ")


@given(st.binary(max_size=140) | st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join).map(str.encode))
def test_any_bytes_have_an_outcome_and_leave_no_trace(statement):
    assert DATABASE.run(statement) == DATABASE.run(statement)
    assert DATABASE.run(b"delete from dogs").removed.total() == 30


@pytest.mark.parametrize(
    ("goal", "statement", "solves"),
    [
        ("12 plus 7", "select 19", True),
        ("12 plus 7", "SELECT 7 + 12;", True),
        ("12 plus 7", "select 12-7", False),
        ("12 plus 7", "", False),
        ("which cats have age over 5", "select name from cats where not age<6 order by toys", True),
        ("which cats have age over 5", "select name from cats where age>=5", False),
        ("remove dogs with toys of 3", "delete from Dogs where toys in (3)", True),
        ("remove dogs with toys of 3", "delete from dogs", False),
        ("remove dogs with toys of 3", "select name from dogs where 0", False),
        ("cat rex now has age 3", "update cats set age=3 where name like 're%'", True),
        ("cat rex now has age 3", "update cats set age=3, toys=0 where name='rex'", False),
    ],
)
def test_the_verdict_is_on_what_a_statement_does(goal, statement, solves):
    assert verifier().solves(tasks.by_goal()[goal.encode()], statement.encode()) == solves


def test_an_answer_that_is_right_for_one_database_fails():
    task = tasks.by_goal()[b"count cats with age over 5"]
    ((count,),) = verifier().databases[0].run(task.statement).returned
    assert not verifier().solves(task, b"select %d" % count)
    assert not {frozenset(d.rows) for d in verifier().databases} & {frozenset(d.rows) for d in examiner().databases}


def test_every_pattern_does_something_that_its_neighbours_do_not():
    rng = np.random.default_rng(0)
    for level in tasks.patterns("test")[1:]:
        for pattern in level:
            for place in rng.integers(len(pattern) - 1, size=8):
                task, neighbour = pattern[place : place + 2]
                assert examiner().runs(task.statement) and not examiner().solves(task, b"select 1 where 0")
                assert not examiner().solves(task, neighbour.statement)


def test_held_out_tasks_are_neither_shown_nor_practised():
    world = Machine(Settings(world="machine", worked=5))
    turns = world.lesson(np.full(3000, 5), np.random.default_rng(0), b"")
    held_out = {t.statement for part in ("test", "validation") for ls in tasks.patterns(part) for p in ls for t in p}
    shown, tried = {turn.utterance for turn in turns}, {turn.task.statement for turn in turns}
    assert len(shown) == 30 and len(tried) > 2000 and not held_out & (shown | tried)
    assert all(400 < count < 600 for count in Counter(turn.task.level for turn in turns).values())
    assert {turn.task.level for turn in world.lesson(np.full(50, 1), np.random.default_rng(0), b"")} == {0, 1}


def test_the_rivals_copy_and_adapt():
    worked = [tasks.by_goal()[goal] for goal in (b"take 4 from 4", b"take 3 from 9", b"age of cat rex", b"2 plus 3")]
    asked = [tasks.by_goal()[goal] for goal in (b"take 3 from 21", b"age of cat tom")]
    assert rivals.copied(worked, asked) == [b"select 9-3", b"select age from cats where name='rex'"]
    assert rivals.adapted(worked, asked) == [task.statement for task in asked]


def test_a_solution_is_new_only_if_the_teacher_never_showed_its_like():
    world = Machine(Settings(world="machine"))
    task = tasks.by_goal()[b"12 plus 7"]
    said = [b"SELECT 12 + 7;", b"select 7+12", b"select 19", b"select 20"]
    scores = world._scores([task] * 4, said)
    assert (scores["percent_solved"], scores["percent_other_way"], scores["percent_new_form"]) == (0.75, 0.5, 0.25)


def test_a_pupil_learns_its_first_tasks_and_answers_a_goal(quick):
    small = {"layers": 1, "dim": 32, "batch": 32, "minibatch": 8, "speaking": 0.1, "longest": 16}
    result = train(Settings(world="machine", steps=25, final_emissions=60, **small), "run")
    assert result["solved"]["changing many"] == 0 and result["percent_valid"] > 0.1
    assert result["baselines"]["adapted copy"]["percent_solved"] > result["baselines"]["nearest copy"]["percent_solved"]
    assert "It solves" in Path("run/report.html").read_text("utf-8")
    pupil = load("run/pupil.npz")
    assert all(said.startswith("3 plus 4: sel") for said in pupil.say(3, prompt="3 plus 4: sel"))
    assert pupil.greedy().say(1, prompt="3 plus 4")[0].startswith("3 plus 4: sel")
    lines = [b"3 plus 4: select 3+4\n", b"x: delete from cats\n", b"3 plus 4: select \x1b\xff\n", b"x: sel"]
    assert [pupil.line(line).partition("  -- ")[2][:15] for line in lines] == [
        "7", "removed 30 rows", "error: 'utf-8' ", "unfinished"
    ]  # fmt: skip
    assert pupil.score(lines) == {"percent_solved_sampling": 0.5}


@pytest.mark.parametrize(
    ("given", "message"),
    [({"worked": 0}, "--worked"), ({"data": "sample"}, "--data is not for"), ({"positions": 64}, "--positions")],
)
def test_bad_settings_are_refused(given, message, quick):
    with pytest.raises(UserError, match=message):
        train(Settings(world="machine", steps=1, **given))
