"""The seam between the game and what it is about. A world deals in bytes.

A new world needs only `teach` and `accepts`. Every other method has a default that is built on those two.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.speaker import Manner, Scores, Seed, Speaker

STORED_PROMPTS = 64


class Turn(NamedTuple):
    """What the teacher does in one turn."""

    utterance: bytes
    """What it says, without the end byte. The pupil learns to imitate it."""
    prompt: bytes = b""
    """What comes before the utterance, such as a question. It is read, and not learned."""
    task: Any = None
    """Whatever the world needs to judge the pupil's answer. The pupil never sees it."""
    cue: bytes | None = None
    """What the pupil reads before its own emission, if that is not `prompt`."""
    level: int = 0
    """`World.lesson` fills this in."""


class Verdict(NamedTuple):
    """What a world makes of one emission."""

    correct: bool
    """Whether the verifier accepts it."""
    pay: float
    """What it earns before fading: above 0 for a hit, and 0 or a penalty for a miss."""
    success: bool | None
    """Whether it shows mastery of the focus level, or None if it says nothing about that level."""
    usual: float = math.inf
    """The chance that a well-taught pupil would say it. Its pay fades as this pupil's chance passes that."""
    group: int = 0
    """With --baseline, an emission is paid for doing better than the others of its group."""
    fault: slice | None = None
    """Where a miss went wrong, if the verifier can tell. Only these bytes are then charged for it."""


class Stage(NamedTuple):
    """Where a pupil is in the curriculum."""

    focus: int
    shares: np.ndarray
    """The share of its turns at each level."""


class Exam(NamedTuple):
    """How a pupil did on fresh emissions."""

    scores: Scores
    emissions: list[bytes]
    """Each with its prompt and its end byte."""
    words: set[str]
    """The words of those that were correct."""


class WriteUp(NamedTuple):
    """The write-up's figures, for a run that can be compared with them."""

    scores: Mapping[str, float] = {}
    times_to_levels: Mapping[int, str] = {}


class Term(NamedTuple):
    label: str
    meaning: str
    share: bool = False
    """Whether it is shown as a percentage, as is any score whose key starts with `percent_`."""


class World(ABC):
    levels: int = 1
    """How many levels of difficulty there are. The pupil starts at level 0."""
    end: bytes = b"\n"
    """The byte that closes an utterance. It must not occur inside one."""
    longest: int = 64
    """The most bytes in an emission, with its end."""
    notes: Sequence[str] = ()
    """Sentences for the user on what was read."""
    terms: Mapping[str, Term] = {}
    """How a report names and explains the scores, by their keys."""
    write_up = WriteUp()

    @abstractmethod
    def teach(self, level: int, rng: np.random.Generator) -> Turn:
        """The teacher's turn at a level. All its randomness must come from `rng`, so that a run resumes exactly."""

    @abstractmethod
    def accepts(self, turn: Turn, emission: bytes) -> bool:
        """Whether the pupil's emission, without its end byte, is right in this turn. It may be any bytes."""

    # Playing.

    def manner(self) -> Manner:
        rng = np.random.default_rng(0)
        turns = self.lesson(rng.integers(self.levels, size=STORED_PROMPTS), rng, b"")
        return Manner(self.end or b"\n", self.end, self.longest, tuple(map(cue, turns)))

    def lesson(self, levels: np.ndarray, rng: np.random.Generator, previous: bytes) -> list[Turn]:
        """A turn at each of `levels`, in order. `previous` is the last utterance of the lesson before."""
        return [self.teach(level, rng)._replace(level=level) for level in levels.tolist()]

    def judge(self, turns: Sequence[Turn], emissions: Sequence[bytes | None], stage: Stage) -> list[Verdict]:
        """The verdict on each turn's emission. None stands for one that the pupil did not finish."""
        verdicts = []
        for turn, emission in zip(turns, emissions, strict=True):
            correct = emission is not None and bool(self.accepts(turn, emission))
            verdicts.append(
                Verdict(correct, pay=float(correct), success=correct if turn.level == stage.focus else None)
            )
        return verdicts

    def variety(self, level: int) -> int | None:
        """How many different emissions succeed at a level, if repeating a few must not be enough to pass it."""
        return None

    def attainable(self, level: int) -> float:
        """The success rate of a pupil as good as its teacher. The level's threshold is a share of this."""
        return 1.0

    def words(self, emission: bytes) -> list[str]:
        """The words of a correct emission, for the diary. A world that is not about words returns none."""
        return emission.decode(errors="backslashreplace").split()

    # Scoring.

    def examine(self, pupil: Speaker, count: int, seed: Seed) -> Exam:
        """Score `count` fresh emissions, for a row of the trace or for the result. By default, on all levels alike."""
        rng = np.random.default_rng(seed)
        turns = self.lesson(rng.integers(self.levels, size=count), rng, b"")
        answers = pupil.answers([cue(turn) for turn in turns], rng)
        contents = map(pupil.manner.content, answers)
        right = [
            said for turn, said in zip(turns, contents, strict=True) if said is not None and self.accepts(turn, said)
        ]
        scores = {"percent_correct": len(right) / count, "correct": len(right), "distinct_correct": len(set(right))}
        emissions = [cue(turn) + answer for turn, answer in zip(turns, answers, strict=True)]
        return Exam(scores, emissions, {word for said in right for word in self.words(said)})

    def final_scores(self, pupil: Speaker, said: set[str]) -> dict[str, Any]:
        """Scores that are taken once, at the end of a run. `said` has all the words that the pupil got right.

        Pupils are ranked by `standing`, so a test that must not choose among them belongs here and not in that.
        """
        return {}

    def baselines(self, pupil: Speaker, count: int) -> Mapping[str, Mapping[str, Any]]:
        """The scores of simple rivals, by name, to set beside those of a run's best pupil on `count` emissions."""
        return {}

    def line(self, pupil: Speaker, emission: bytes) -> str:
        """An emission of `examine` as one line for a person to read."""
        return pupil.line(emission)

    def illustrate(self, pupil: Speaker, run: Path) -> dict[str, str]:
        """Draw PNG files for the report into a run's folder, and return the caption of each by its file name."""
        return {}

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        """Plain sentences on how a run went, to open its report."""
        if "percent_correct" not in result:
            return []
        return [f"{result['percent_correct']:.1%} of its fresh emissions are correct."]

    def score(self, emissions: list[bytes], heard: Heard) -> Scores:
        """The scores that can be read from raw emissions alone, without their turns."""
        return {}

    def standing(self, scores: Mapping[str, Any]) -> tuple[int, float]:
        """What pupils are ranked by: a count of good emissions, and then a figure that breaks ties."""
        return scores["correct"], scores["distinct_correct"]

    # Storing.

    @property
    def name(self) -> str:
        """A run records this, and resumes only in a world of the same name."""
        return type(self).__name__

    @property
    def subject(self) -> str:
        """What is taught, in a few words."""
        return self.name

    @property
    def digest(self) -> str:
        """A hash of the files that the world has read. A run resumes only if it is unchanged."""
        return ""

    def keep_in(self, run: Path) -> None:  # noqa: B027
        """Write any files of the world's own into a run's folder."""

    def stored(self) -> dict[str, bytes]:
        """What a run keeps beside the weights, so that the world can be made again without its files."""
        return {}


def cue(turn: Turn) -> bytes:
    """What the pupil reads before its emission in a turn."""
    return turn.prompt if turn.cue is None else turn.cue
