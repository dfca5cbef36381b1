"""Words as a world: the teacher says a word of a list, and an emission is right if it is a word."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np

from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.speaker import Manner, Scores, Seed, Speaker
from babbling_baby.settings import LEVELS, Settings
from babbling_baby.worlds.base import Exam, Stage, Term, Turn, Verdict, World, WriteUp
from babbling_baby.worlds.own import Teacher, Verifier, checked
from babbling_baby.worlds.words.lexicon import Lexicon
from babbling_baby.worlds.words.lists import JOINERS, LONGEST_WORD, read_list, words_used
from babbling_baby.worlds.words.rival import ngram_words
from babbling_baby.worlds.words.wordnet import in_wordnet, shipped
from shared import corpus
from shared.errors import require

FEWEST_WORDS = 10
FLAT_PENALTY = 0.1
WORD_SHAPES = range(3, 13)
"""The write-up's plausible lengths of a word."""
WRITE_UP_SCORES = {"percent_letters": 0.78, "percent_shape": 0.60, "percent_dict": 0.21, "words_so_far": 402}
WRITE_UP_TIMES = {1: "1.7 s", 2: "26.5 s", 3: "3 min 5 s", 4: "2 h 24 min", 5: "5 h 18 min"}
SURVEY_ROUND, SURVEY_ROUNDS = 1000, 50
"""To learn a user's teacher's words, it is asked for up to this many rounds of this many, at each level."""
RIVAL_ORDER = 5
TERMS = {
    "percent_printable": Term("printable bytes", "The share of the emitted bytes that belong to visible characters."),
    "percent_letters": Term("letters", "The share of the emitted bytes that belong to letters: %letters."),
    "percent_shape": Term("word-shaped runs", "The share of the runs of letters that are 3 to 12 long: %shape."),
    "percent_dict": Term("runs that are words", "The share of the runs of letters that the verifier accepts: %dict."),
    "percent_listed": Term("whole emissions in the list", "The share of the emissions that are a word and no more."),
    "distinct_words": Term("distinct words among them", "A pupil that says one word over and over has 1."),
    "mean_word_length": Term("their mean length", "In characters."),
    "held_out_found": Term("held-out words found", "Words that it said, though none was ever taught or paid for."),
}


def listed_words(settings: Settings, notes: list[str]) -> list[str]:
    """The words that the settings name. `notes` gains sentences on what was read."""
    if settings.words:
        words = read_list(settings, notes)
    elif settings.data:
        text = corpus.load(settings.corpus())
        notes += text.notes
        words = words_used(text.train.pieces("\n"))
    else:
        return shipped("strict") + (shipped("loose-extra") if settings.dictionary == "loose" else [])
    name = settings.words or settings.data
    needed = f"{FEWEST_WORDS} of at most {LONGEST_WORD} bytes are needed"
    require(len(words) >= FEWEST_WORDS, f"{name} has {len(words)} words, and {needed}")
    return words


def _survey(teacher: Teacher, level: int) -> list[str]:
    """The words that a teacher says at a level: it is asked until a round brings hardly any new one."""
    rng = np.random.default_rng(level)
    words: dict[str, None] = {}
    for _ in range(SURVEY_ROUNDS):
        before = len(words)
        words |= dict.fromkeys(teacher(level, rng) for _ in range(SURVEY_ROUND))
        if len(words) - before < SURVEY_ROUND / 100:
            break
    return list(words)


class Words(World):
    """A user's `teacher` brings its own levels, and its own list unless the settings name one. A user's `verifier`
    decides what is paid for and what every score counts as a word."""

    name = "words"
    levels = LEVELS
    terms = TERMS

    def __init__(
        self,
        settings: Settings,
        words: list[str] | None = None,
        teacher: Teacher | None = None,
        verifier: Verifier | None = None,
    ) -> None:
        self.settings = settings
        self.notes: list[str] = []
        self.given_words = words or listed_words(settings, self.notes)
        self.teacher = checked(teacher, LONGEST_WORD) if teacher else None
        self.own_verifier = verifier
        has_list = bool(settings.words or settings.data)

        if self.teacher:
            require(not settings.hold_out, "hold_out cannot keep words from a teacher of your own")
            self.level_words = [_survey(self.teacher, level) for level in range(LEVELS)]
            known = [word for level in self.level_words for word in level] + (self.given_words if has_list else [])
            self.lexicon = Lexicon(list(dict.fromkeys(known)), english=False)
            self.held_out: frozenset[str] = frozenset()
        else:
            self.lexicon = Lexicon(self.given_words, english=not has_list)
            self.held_out = self.lexicon.held_out(settings.hold_out)
            self.level_words = self.lexicon.levels(self.held_out)
        self.level_sets = [frozenset(level) for level in self.level_words]

        by_wordnet = self.lexicon.english and settings.dictionary == "strict"
        self.verifier = verifier or (in_wordnet if by_wordnet else self._is_in_list)
        self.start = b"\n" if b" " in self.lexicon.as_bytes else b" "  # `new york` cannot end at a space
        self.end = self.start if settings.delimiter else b""
        self.longest = settings.longest or self.lexicon.longest + 1

        if by_wordnet and not (verifier or settings.hold_out or settings.init_from):
            same_levels = settings.curriculum and tuple(settings.thresholds) == Settings.thresholds
            self.write_up = WriteUp(WRITE_UP_SCORES, WRITE_UP_TIMES if same_levels else {})

    def _is_in_list(self, word: str) -> bool:
        return word in self.lexicon.listed or word.lower() in self.lexicon.listed

    # Playing.

    def manner(self) -> Manner:
        return Manner(self.start, self.end, self.longest, chained=self.settings.context)

    def teach(self, level: int, rng: np.random.Generator) -> Turn:
        words = self.level_words[level]
        word = self.teacher(level, rng) if self.teacher else words[rng.integers(len(words))]
        return Turn(word.encode())

    def lesson(self, levels: np.ndarray, rng: np.random.Generator, previous: bytes) -> list[Turn]:
        """With --context the teacher's word follows its last one, and the pupil's follows the teacher's."""
        turns = super().lesson(levels, rng, previous)
        if not self.settings.context:
            return turns
        befores = [previous, *(turn.utterance for turn in turns)]
        return [
            turn._replace(prompt=before + self.end, cue=turn.utterance + self.end)
            for turn, before in zip(turns, befores, strict=False)
        ]

    def accepts(self, turn: Turn, emission: bytes) -> bool:
        return bool(self.verifier(emission.decode(errors="replace")))

    def judge(self, turns: Sequence[Turn], emissions: Sequence[bytes | None], stage: Stage) -> list[Verdict]:
        settings = self.settings
        by_verifier = self.own_verifier or settings.reward_by == "verifier"
        rates = [
            (words, share / len(words)) for words, share in zip(self.level_sets, stage.shares, strict=True) if share
        ]
        verdicts = []
        for turn, emission in zip(turns, emissions, strict=True):
            word = (emission or b"").decode(errors="replace")
            correct = bool(word and self.verifier(word))
            teachers_chance = sum(rate for words, rate in rates if word in words)
            if not (correct if by_verifier else teachers_chance) or word.lower() in self.held_out:
                pay = -self._penalty(word)
            elif settings.context and word.lower().encode() == turn.utterance:
                pay = 0  # an echo of the word in its prompt
            else:
                pay = len(word) ** settings.length_power if settings.fade else 1
            usual = teachers_chance or 1 / len(self.lexicon.words)
            verdicts.append(Verdict(correct, pay, self._succeeds(word, correct, stage.focus), usual))
        return verdicts

    def _penalty(self, word: str) -> float:
        if self.settings.penalty != "length":
            return FLAT_PENALTY if self.settings.penalty == "flat" else 0
        mean, deviation = self.lexicon.lengths
        return FLAT_PENALTY + (1 - FLAT_PENALTY) * min(1, abs(len(word) - mean) / (2 * deviation))

    def _succeeds(self, word: str, correct: bool, focus: int) -> bool:
        """A success is a word of the focus level. A user's own functions may pay for others, which then count too."""
        if word in self.level_sets[focus]:
            return True
        if self.teacher and any(word in harder for harder in self.level_sets[focus + 1 :]):
            return True
        return bool(self.own_verifier and correct)

    def variety(self, level: int) -> int | None:
        """The first two levels have too few words to ask for variety, and a user's verifier may accept only one."""
        return len(self.level_sets[level]) if level >= 2 and not self.own_verifier else None

    def words(self, emission: bytes) -> list[str]:
        return [emission.decode(errors="replace").lower()]

    # Scoring.

    def examine(self, pupil: Speaker, count: int, seed: Seed) -> Exam:
        emissions = pupil.emissions(count, seed)
        said = set(map(pupil.manner.text, emissions))
        words = {word.lower() for word in said if word and self.verifier(word)}
        return Exam(self.score(emissions, pupil.heard), emissions, words)

    def score(self, emissions: list[bytes], heard: Heard) -> Scores:
        """The write-up's four measures of the stream of bytes, and the stricter ones on whole emissions."""
        texts = [emission.decode(errors="surrogateescape") for emission in emissions]
        printable = [char for text in texts for char in text if char.isprintable() or char in JOINERS]
        ends = sum(emission.endswith(b"\n") for emission in emissions) if self.end == b"\n" else 0
        runs = [run for text in texts for run in self.lexicon.letter_run.findall(text)]
        is_listed = self.own_verifier or self.lexicon.listed.__contains__
        listed = [word for word in map(self.manner().text, emissions) if word and is_listed(word)]
        # Entries such as `new york` are more than one run of letters, so there the verifier gets whole emissions.
        chunks = [text.removesuffix("\n") for text in texts] if self.end == b"\n" else runs
        size = sum(map(len, emissions))
        return {
            "percent_printable": (len("".join(printable).encode()) + ends) / size,
            "percent_letters": len("".join(runs).encode()) / size,
            "percent_shape": sum(len(run) in WORD_SHAPES for run in runs) / max(len(runs), 1),
            "percent_dict": sum(bool(self.verifier(chunk)) for chunk in chunks) / max(len(chunks), 1),
            "percent_listed": len(listed) / len(emissions),
            "distinct_words": len(set(listed)),
            "mean_word_length": sum(map(len, listed)) / max(len(listed), 1),
        }

    def final_scores(self, pupil: Speaker, said: set[str]) -> dict[str, Any]:
        return {"held_out": len(self.held_out), "held_out_found": len(self.held_out & said)}

    def baselines(self, pupil: Speaker, count: int) -> dict[str, Scores]:
        words = self.lexicon.words
        taught = list(compress(words, pupil.heard.holds(word.encode() for word in words)))
        if not taught:
            return {}
        emissions = [word.encode() + self.end for word in ngram_words(taught, RIVAL_ORDER, count)]
        return {f"{RIVAL_ORDER}-gram": self.score(emissions, pupil.heard)}

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        def figures(scores: Mapping[str, Any]) -> str:
            return f"{scores['percent_listed']:.1%} words, {scores['distinct_words']:,} of them distinct"

        sentences = [f"Its fresh emissions are {figures(result)}."]
        for name, rival in result["baselines"].items():
            ours, theirs = self.standing(result), self.standing(rival)
            outcome = "is ahead of" if ours > theirs else "LOST to" if ours < theirs else "is level with"
            sentences.append(f"It {outcome} a character {name} of the words that it heard, which has {figures(rival)}.")
        return sentences

    def standing(self, scores: Mapping[str, Any]) -> tuple[int, float]:
        return scores["distinct_words"], scores["percent_listed"]

    # Storing.

    @property
    def subject(self) -> str:
        settings = self.settings
        source = "your teacher" if self.teacher else f"the {settings.dictionary} dictionary"
        return Path(settings.words or settings.data or source).name

    @property
    def digest(self) -> str:
        return hashlib.sha256("\n".join(self.given_words).encode()).hexdigest()

    def stored(self) -> dict[str, bytes]:
        stored = {"words": "\n".join(self.given_words).encode()}
        return stored | {"surveyed": self.lexicon.as_bytes} if self.teacher else stored

    @classmethod
    def from_stored(cls, settings: Settings, stored: Mapping[str, bytes]) -> Self:
        """The world of a saved pupil, for scoring what it says."""
        if "surveyed" in stored:
            settings = replace(settings, words="your teacher", data=None)
        return cls(replace(settings, hold_out=0), stored.get("surveyed", stored["words"]).decode().split("\n"))
