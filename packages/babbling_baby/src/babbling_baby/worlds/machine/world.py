"""The machine as a world. In a turn the teacher shows a worked task, and the pupil is set another to try."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from babbling_baby.pupil.speaker import Manner, Seed, Speaker
from babbling_baby.settings import Settings
from babbling_baby.worlds.base import STORED_PROMPTS, Exam, Stage, Turn, Verdict, World
from babbling_baby.worlds.machine import console, tasks, telling
from babbling_baby.worlds.machine.console import ASK, END
from babbling_baby.worlds.machine.judge import examiner, verifier
from babbling_baby.worlds.machine.tasks import KINDS, Part, Task
from shared.errors import require

Item = TypeVar("Item")

LONGEST = 56
"""In bytes, with the end. The teacher's longest statement has 46."""


class Machine(World):
    name = "machine"
    levels = len(KINDS)
    end = END
    terms = telling.TERMS

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.longest = settings.longest or LONGEST
        self.worked = [tasks.shuffled("practice", level, settings.worked) for level in range(self.levels)]
        self.practice = tasks.patterns("practice")
        everything = tasks.by_goal().values()
        needed = max(len(task.goal) for task in everything) + len(ASK) + max(len(task.statement) for task in everything)
        require(needed < settings.positions, f"the machine's tasks need --positions {needed + len(END)} or more")

    # Playing.

    def manner(self) -> Manner:
        """Left to itself, a pupil is set validation tasks."""
        return Manner(
            END, END, self.longest, tuple(task.goal + ASK for task in _held_out("validation", STORED_PROMPTS))
        )

    def teach(self, level: int, rng: np.random.Generator) -> Turn:
        """A level's turns are of that level and of all below it alike, so that none is forgotten."""
        shown = _any(self.worked[rng.integers(level + 1)], rng)
        tried = _any(_any(self.practice[rng.integers(level + 1)], rng), rng)
        return Turn(shown.statement, prompt=shown.goal + ASK, task=tried, cue=tried.goal + ASK)

    def accepts(self, turn: Turn, emission: bytes) -> bool:
        return verifier().solves(turn.task, emission)

    def judge(self, turns: Sequence[Turn], emissions: Sequence[bytes | None], stage: Stage) -> list[Verdict]:
        verdicts = []
        for turn, emission in zip(turns, emissions, strict=True):
            solved = verifier().solves(turn.task, emission)
            success = solved if turn.task.level == stage.focus else None
            verdicts.append(Verdict(solved, float(solved), success, group=turn.task.level))
        return verdicts

    def words(self, emission: bytes) -> list[str]:
        return []

    # Scoring.

    def examine(self, pupil: Speaker, count: int, seed: Seed) -> Exam:
        chosen = _held_out("validation", count)
        answers = pupil.greedy().answers([task.goal + ASK for task in chosen], np.random.default_rng(seed))
        solved = list(map(examiner().solves, chosen, map(pupil.manner.content, answers)))
        scores = {"percent_validation": _over_levels(chosen, solved), "validation_right": sum(solved)}
        return Exam(scores, [task.goal + ASK + answer for task, answer in zip(chosen, answers, strict=True)], set())

    def standing(self, scores: Mapping[str, Any]) -> tuple[int, float]:
        return scores["validation_right"], scores["percent_validation"]

    def final_scores(self, pupil: Speaker, said: set[str]) -> dict[str, Any]:
        chosen = _held_out("test", self.settings.final_emissions)
        goals, rng = [task.goal + ASK for task in chosen], np.random.default_rng([self.settings.seed, 0, 7])
        likeliest = list(map(pupil.manner.content, pupil.greedy().answers(goals, rng)))
        sampled = map(pupil.manner.content, pupil.answers(goals, rng))
        solved_sampling = _over_levels(chosen, list(map(examiner().solves, chosen, sampled)))
        scores = self._scores(chosen, likeliest)
        return {"percent_solved": scores["percent_solved"], "percent_solved_sampling": solved_sampling} | scores

    def _scores(self, chosen: list[Task], statements: Sequence[bytes | None]) -> dict[str, Any]:
        shown = {tasks.form(task.statement) for level in self.worked for task in level}
        solved, new_form, other_way = [], [], []
        for task, statement in zip(chosen, statements, strict=True):
            solved.append(right := examiner().solves(task, statement))
            new_form.append(right and tasks.form(statement or b"") not in shown)
            other_way.append(right and tasks.plain(statement or b"") != tasks.plain(task.statement))
        return {
            "percent_solved": _over_levels(chosen, solved),
            "percent_valid": _over_levels(chosen, list(map(examiner().runs, statements))),
            "percent_new_form": _over_levels(chosen, new_form),
            "percent_other_way": _over_levels(chosen, other_way),
            "solved": _by_level(chosen, solved),
        }

    def baselines(self, pupil: Speaker, count: int) -> dict[str, dict[str, Any]]:
        from babbling_baby.worlds.machine import rivals  # scikit-learn is slow to import

        chosen, worked = _held_out("test", count), [task for level in self.worked for task in level]
        answers = {telling.COPY: rivals.copied(worked, chosen), telling.ADAPTED_COPY: rivals.adapted(worked, chosen)}
        return {name: self._scores(chosen, statements) for name, statements in answers.items()}

    def line(self, pupil: Speaker, emission: bytes) -> str:
        return console.with_outcome(emission, pupil.manner)

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        return telling.summary(result)

    # Storing.

    @property
    def subject(self) -> str:
        return f"{sum(map(len, self.worked)):,} worked tasks on an SQLite database"


def _any(items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def _held_out(part: Part, most: int) -> list[Task]:
    """Different tasks, with the levels taking turns for as long as each has any."""
    return tasks.in_turn([tasks.shuffled(part, level, -(-most // len(KINDS))) for level in range(len(KINDS))], most)


def _by_level(chosen: Sequence[Task], outcomes: Sequence[bool]) -> dict[str, float]:
    grouped: dict[str, list[bool]] = {}
    for task, outcome in zip(chosen, outcomes, strict=True):
        grouped.setdefault(KINDS[task.level], []).append(outcome)
    return {kind: fmean(group) for kind, group in grouped.items()}


def _over_levels(chosen: Sequence[Task], outcomes: Sequence[bool]) -> float:
    """A share in which each level counts alike, however many tasks it has."""
    return fmean(_by_level(chosen, outcomes).values())
