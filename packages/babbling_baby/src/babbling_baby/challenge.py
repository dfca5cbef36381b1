"""Peer challenge, after asymmetric self-play: one pupil sets the start of an utterance, and the next must finish it.

The start is cut from a correct emission of the setter's, so the setter is known to be able to finish it. The setter
is paid if the solver cannot, and the solver if it can.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from babbling_baby.worlds.base import Turn, Verdict


class Problem(NamedTuple):
    turn: Turn
    """The turn in which the setter spoke."""
    start: bytes


def set_problems(
    turns: Sequence[Turn], contents: Sequence[bytes | None], verdicts: Sequence[Verdict], rng: np.random.Generator
) -> list[Problem]:
    """Cut each of a pupil's paid emissions at a random byte. `contents` are the emissions without their ends."""
    problems = []
    for turn, content, verdict in zip(turns, contents, verdicts, strict=False):
        if content and len(content) > 1 and verdict.correct and verdict.pay > 0:
            problems.append(Problem(turn, content[: rng.integers(1, len(content))]))
    return problems


def solvers_rewards(solved: Sequence[bool], weight: float) -> np.ndarray:
    """r = weight × (solved − the share solved). The game is zero-sum: the setter's reward for each start is −r."""
    outcomes = np.array(solved, float)
    return weight * (outcomes - outcomes.mean()) if len(outcomes) else outcomes
