"""Two rivals that learn nothing: each looks up the worked task whose goal is nearest to the one that it is set."""

from collections.abc import Callable, Sequence

from sklearn.feature_extraction.text import TfidfVectorizer

from babbling_baby.worlds.machine.tasks import VALUE, Task

GOALS_AT_ONCE = 256


def copied(worked: Sequence[Task], tasks: Sequence[Task]) -> list[bytes]:
    """The nearest worked task's statement, as it is."""
    return [near.statement for near in _nearest(worked, tasks, lambda goal: goal)]


def adapted(worked: Sequence[Task], tasks: Sequence[Task]) -> list[bytes]:
    """The same, with the task's own numbers and names put in. It is told what those are, as the pupil is not."""
    nearest = _nearest(worked, tasks, lambda goal: VALUE.sub(b"?", goal))
    return [_with_values(near, task.goal) for near, task in zip(nearest, tasks, strict=True)]


def _with_values(near: Task, goal: bytes) -> bytes:
    own = dict(zip(VALUE.findall(near.goal), VALUE.findall(goal), strict=False))
    return VALUE.sub(lambda found: own.get(found[0], found[0]), near.statement)


def _nearest(worked: Sequence[Task], tasks: Sequence[Task], seen_as: Callable[[bytes], bytes]) -> list[Task]:
    """Nearness is the cosine between goals' weighted counts of runs of one to three words."""
    # In a tie, one whose values all differ is the better model: it shows which goes where.
    worked = sorted(worked, key=lambda task: -len(set(VALUE.findall(task.goal))))
    counter = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 3))
    known = counter.fit_transform([seen_as(task.goal) for task in worked])
    asked = counter.transform([seen_as(task.goal) for task in tasks])
    nearest = []
    for start in range(0, len(tasks), GOALS_AT_ONCE):
        nearness = (asked[start : start + GOALS_AT_ONCE] @ known.T).toarray()
        nearest += [worked[place] for place in nearness.argmax(1)]
    return nearest
