"""What result.json holds, and when one result is clearly worse than another."""

import math
from typing import Any, TypedDict

from babbling_baby.worlds.base import World

GUESSING_LOSS = math.log(256)
SHARE_KEPT_AT_A_LEVEL = 0.8
SHARE_KEPT_AFTER_PROMOTION = 0.25
"""A pupil that is newly at a harder level gets less right for a while, though it has not gone wrong."""
DEVIATIONS = 4


class MemberResult(TypedDict, total=False):
    """One pupil at the end of a run. Its scores are on fresh emissions, and shares are fractions of 1."""

    member: int
    learning_rate: float
    level: int
    success: float
    loss: float
    words_so_far: int
    sample: list[str]

    # In the world of words.
    percent_printable: float
    percent_letters: float
    percent_shape: float
    percent_dict: float
    percent_listed: float
    distinct_words: int
    mean_word_length: float
    held_out: int
    held_out_found: int

    # In the world of sentences. Those after `teacher_loss` are there only where they apply.
    percent_grammatical: float
    percent_novel: float
    distinct_sentences: int
    mean_words: float
    percent_long_grammatical: float
    percent_long_novel: float
    teacher_loss: dict[str, float]
    anticipation_loss: dict[str, float]
    percent_long_linked: float
    percent_blended: float
    percent_link_grammar: float
    percent_pairs: float
    pairs: dict[str, float]

    # In the worlds of senses and of the machine. Pupils are ranked by these, and the others are of the test.
    percent_validation: float
    validation_right: int

    # In the world of senses.
    accuracy: dict[str, float]
    percent_distinct_drawings: float
    percent_copies: float
    drawing_distance: float

    # In the world of the machine.
    percent_solved: float
    percent_solved_sampling: float
    percent_valid: float
    percent_new_form: float
    percent_other_way: float
    solved: dict[str, float]

    # In a user's own world, unless it has scores of its own.
    percent_correct: float
    correct: int
    distinct_correct: int


class Result(MemberResult, total=False):
    """A run: the keys of its best pupil, and these."""

    run: str
    world: str
    emissions: int
    """How many fresh emissions each pupil was scored on."""
    turns: int
    turns_per_second: float
    seconds: float
    seconds_verifying: float
    parameters: int
    members: list[MemberResult]
    baselines: dict[str, dict[str, Any]]
    """The scores of simple rivals, by name."""


def clearly_worse(new: Result, old: Result, world: World) -> bool:
    """Whether a pupil now predicts worse than guessing, or has lost far more good emissions than chance explains."""
    if new["loss"] > max(GUESSING_LOSS, old["loss"]):
        return True
    now = world.standing(new)[0]
    before = world.standing(old)[0]
    kept = SHARE_KEPT_AFTER_PROMOTION if new["level"] > old["level"] else SHARE_KEPT_AT_A_LEVEL
    return now < kept * before and before - now > DEVIATIONS * math.sqrt(before)
