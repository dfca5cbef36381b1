"""How the report of the machine names its scores, and its verdict."""

from collections.abc import Mapping
from typing import Any

from babbling_baby.worlds.base import Term

COPY, ADAPTED_COPY = "nearest copy", "adapted copy"
TERMS = {
    "percent_validation": Term("validation", "The share solved of other held-out tasks. It chooses among pupils."),
    "percent_solved": Term(
        "solved",
        "The share of the test's tasks on which the pupil's likeliest statement does just what the teacher's would, "
        "on six databases that training never used. Each level counts alike. The nearest copy repeats the worked task "
        "with the most similar goal, and the adapted copy also puts in the task's own numbers and names.",
    ),
    "percent_solved_sampling": Term("solved when sampling", "The same, with one statement drawn at temperature 1."),
    "percent_valid": Term("valid", "The share of its statements that SQLite carries out, rightly or not."),
    "percent_new_form": Term(
        "solved in a new form",
        "The share of the tasks solved by a statement that differs from every one that the teacher showed in more "
        "than its numbers and names.",
    ),
    "percent_other_way": Term(
        "solved another way", "The share of the tasks solved by a statement that the teacher would not have written."
    ),
    "solved": Term("level", "The share solved at each level.", share=True),
}


def summary(result: Mapping[str, Any]) -> list[str]:
    solved = result["percent_solved"]
    copy, adapted = (result["baselines"][name]["percent_solved"] for name in (COPY, ADAPTED_COPY))
    sentences = [
        f"It solves {solved:.1%} of the held-out tasks. Copying the nearest worked task solves {copy:.1%}, "
        f"and {adapted:.1%} if the numbers and names are put right."
    ]
    if solved < max(copy, adapted):
        sentences.append("So a look-up is still ahead of it.")
    return sentences
