"""Sentences as a world: any mixture of teachers says them, and an emission is right if a parser accepts it."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean, median_low
from typing import Any, NamedTuple

import msgspec
import numpy as np

from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.speaker import Manner, Scores, Seed, Speaker
from babbling_baby.settings import LEVELS, Settings
from babbling_baby.worlds import own
from babbling_baby.worlds.base import Exam, Stage, Turn, Verdict, World
from babbling_baby.worlds.sentences import held_out, link_grammar, pairs, staff, telling, verifier
from babbling_baby.worlds.sentences.splitting import words_of
from babbling_baby.worlds.sentences.verifier import END, LONG, OwnParser, Parsers
from shared.errors import require

LONGEST_SENTENCE = 96
"""In bytes, with its end. It is the default of --longest."""
USUAL_CHANCE = 1e-4
"""The pay for a sentence fades once the pupil says it more often than this."""
SURVEYED = 200
"""The teachers are asked for this many utterances at each level, to see what a level is like."""
LEAST_ACCEPTED = 0.05
HELD_OUT = 2000
"""The most utterances of each teacher on which the pupil's loss is taken."""
SECOND_OPINIONS = 1000


class Level(NamedTuple):
    words: int
    """An emission succeeds at this level if it is a sentence of at least this many words."""
    attainable: float
    """The share of the teachers' own utterances at this level that would."""
    variety: int
    accepted: float


class Sentences(World):
    name = "sentences"
    levels = LEVELS
    end = END
    terms = telling.TERMS

    def __init__(
        self,
        settings: Settings,
        teacher: own.Teacher | None = None,
        own_verifier: own.Verifier | None = None,
        resumed: Path | None = None,
        pool: bytes = b"",
    ) -> None:
        self.settings = settings
        self.longest = settings.longest or min(LONGEST_SENTENCE, settings.positions)
        self.names = staff.names_of_teachers(settings, bool(teacher))
        shares = settings.teacher_shares or (1,) * len(self.names)
        require(len(shares) == len(self.names), f"--teacher-shares takes a value for each of {', '.join(self.names)}")
        self._share_edges = np.cumsum(shares)[:-1] / sum(shares)
        in_order = {"corpus", "model"} & set(self.names)
        require(in_order or not settings.anticipate, "--anticipate needs a teacher who speaks in order: give --data")

        # What can be refused at once comes before the teachers, of which one may take minutes.
        if self.names != ["grammar"] and not own_verifier:
            link_grammar.english()
        suite = pairs.read(Path(settings.pairs)) if settings.pairs else {}
        self.staff = staff.engage(settings, self.names, self.longest - 1, teacher, resumed, pool)
        self.teachers = list(self.staff.teachers.values())
        self.parsers = (
            Parsers([OwnParser(own_verifier)]) if own_verifier else staff.parsers(self.names, self.staff.stored)
        )
        self.notes = self.staff.notes
        self.suite = self._restyled(suite) if suite else {}

        self.graded = [self._survey(level) for level in range(LEVELS)]
        accepted = max(level.accepted for level in self.graded)
        require(
            accepted >= LEAST_ACCEPTED,
            f"the verifier accepts at most {accepted:.0%} of what {self.subject} says at any level, so it could pay "
            "for nothing. Link Grammar knows English: for other text, pass a verifier to train() in Python",
        )

    def _survey(self, level: int) -> Level:
        rng = np.random.default_rng([level, 0, 6])
        said = [self.teach(level, rng).utterance.split(END)[0] for _ in range(SURVEYED)]
        sentences = list(filter(None, map(self.parsers.sentence, said)))
        lengths = [len(words_of(sentence)) for sentence in sentences]
        typical = median_low(lengths or [1])
        passing = [sentence for sentence, length in zip(sentences, lengths, strict=True) if length >= typical]
        return Level(typical, len(passing) / SURVEYED, max(len(set(passing)), 1), len(sentences) / SURVEYED)

    @cached_property
    def _repertoire(self) -> list[str]:
        return [utterance for teacher in self.teachers for utterance in teacher.repertoire]

    def _restyled(self, suite: pairs.Suite) -> pairs.Suite:
        speakers = [teacher for name, teacher in self.staff.teachers.items() if name != "dictionary"] or self.teachers
        fitting = pairs.as_written_by(pairs.Style(speakers[0].repertoire), suite, self.settings.positions - 1)
        given, kept = (sum(map(len, each.values())) for each in (suite, fitting))
        self.staff.notes.append(f"Read {given:,} minimal pairs in {len(suite)} files; {given - kept:,} are too long.")
        return fitting

    # Playing.

    def manner(self) -> Manner:
        return Manner(END, END, self.longest)

    def teach(self, level: int, rng: np.random.Generator) -> Turn:
        """With --anticipate the teacher goes on, so that the pupil predicts each utterance from those before it."""
        teacher = self.teachers[self._share_edges.searchsorted(rng.random(), "right")]
        passage = [utterance.encode() for utterance in teacher.say(level, rng, self.settings.anticipate)]
        while len(END.join(passage)) >= self.settings.positions:
            passage.pop()
        return Turn(END.join(passage))

    def accepts(self, turn: Turn, emission: bytes) -> bool:
        return bool(self.parsers.sentence(emission))

    def judge(self, turns: Sequence[Turn], emissions: Sequence[bytes | None], stage: Stage) -> list[Verdict]:
        """An emission competes only with those of as many words. Short ones are safer, and would soon be all.

        One with an unknown word is charged for that word alone, and not for the rest, which may be right.
        """
        verdicts = []
        for emission in emissions:
            correct = bool(self.parsers.sentence(emission))
            if not correct and emission and (fault := self.parsers.first_unknown_word(emission)):
                verdicts.append(
                    Verdict(correct=False, pay=-1 if self.settings.baseline else 0, success=False, fault=fault)
                )
                continue
            words = len(words_of((emission or b"").decode(errors="replace")))
            success = correct and words >= self.graded[stage.focus].words
            verdicts.append(Verdict(correct, float(correct), success, USUAL_CHANCE, group=words))
        return verdicts

    def variety(self, level: int) -> int | None:
        return self.graded[level].variety

    def attainable(self, level: int) -> float:
        return self.graded[level].attainable

    def words(self, emission: bytes) -> list[str]:
        return words_of(emission.decode().lower())

    # Scoring.

    def examine(self, pupil: Speaker, count: int, seed: Seed) -> Exam:
        emissions = pupil.emissions(count, seed)
        sentences = self.parsers.sentences(emissions)
        scores = self.score(emissions, pupil.heard, sentences)
        if len(self.teachers) > 1:
            scores["percent_blended"] = len(self.blended(sentences)) / count
        return Exam(scores, emissions, {word for sentence in sentences for word in words_of(sentence.lower())})

    def score(self, emissions: list[bytes], heard: Heard, sentences: list[str] | None = None) -> Scores:
        sentences = self.parsers.sentences(emissions) if sentences is None else sentences
        scores = verifier.scores(emissions, sentences, heard)
        for parser in self.parsers.parsers:
            if "corpus" in self.names and isinstance(parser, link_grammar.LinkGrammar):
                scores["percent_long_linked"] = self._share_linked(emissions, set(sentences), parser)
        return scores

    def _share_linked(self, emissions: list[bytes], sentences: set[str], parser: link_grammar.LinkGrammar) -> float:
        """The share of the long emissions that parse, if the teachers' own words count as known, such as `Mommy`.

        It is never paid for: the parser lets a word that it does not know be any part of speech.
        """
        taught = set().union(*self._vocabularies)

        def linked(text: str) -> bool:
            real = all(word.lower() in taught or parser.knows(word) for word in words_of(text))
            return text in sentences or (real and parser.links(text))

        long = [text for emission in emissions if len(words_of(text := emission.decode(errors="replace"))) >= LONG]
        return fmean([text.endswith("\n") and linked(text[:-1]) for text in long] or [0])

    def blended(self, sentences: Sequence[str]) -> list[str]:
        """The sentences that no one teacher could have taught: each lacks one of their words, and none is invented."""
        known = set().union(*self._vocabularies)
        chosen = []
        for sentence in sentences:
            words = set(words_of(sentence.lower()))
            if words <= known and not any(words <= vocabulary for vocabulary in self._vocabularies):
                chosen.append(sentence)
        return chosen

    @cached_property
    def _vocabularies(self) -> list[set[str]]:
        return [set(words_of(" ".join(teacher.repertoire).lower())) for teacher in self.teachers]

    def final_scores(self, pupil: Speaker, said: set[str]) -> dict[str, Any]:
        scores: dict[str, Any] = {"teacher_loss": {}}
        for name, teacher in self.staff.teachers.items():
            passages = teacher.held_out(HELD_OUT)
            if utterances := [utterance for passage in passages for utterance in passage]:
                scores["teacher_loss"][name] = held_out.loss(pupil, utterances)
            if losses := held_out.anticipation(pupil, passages):
                scores.setdefault("anticipation_loss", losses)
        if self.names == ["grammar"] and not self.settings.grammar and link_grammar.library_path():
            outsider = Parsers([link_grammar.english()])
            accepted = outsider.sentences(pupil.emissions(SECOND_OPINIONS, [self.settings.seed, 0, 7]))
            scores["percent_link_grammar"] = len(accepted) / SECOND_OPINIONS
        return scores | self._on_pairs(pupil.log_probabilities)

    def _on_pairs(self, scorer: pairs.Scorer) -> dict[str, Any]:
        by_file = pairs.accuracies(self.suite, scorer)
        return {"percent_pairs": fmean(by_file.values()), "pairs": by_file} if by_file else {}

    def baselines(self, pupil: Speaker, count: int) -> dict[str, Scores]:
        """The teachers themselves, scored as the pupil is, and for --pairs a Kneser-Ney model of all they can say."""
        rng = np.random.default_rng([0, 0, 8])
        said = [self.teach(LEVELS - 1, rng).utterance.split(END)[0] + END for _ in range(count)]
        rivals = {"its teachers": self.score(said, pupil.heard)}
        if self.suite:
            rivals["kneser-ney"] = self._on_pairs(pairs.kneser_ney(self._repertoire))
        return rivals

    def standing(self, scores: Mapping[str, Any]) -> tuple[int, float]:
        return scores["distinct_sentences"], scores["percent_grammatical"]

    def summary(self, result: Mapping[str, Any]) -> list[str]:
        return telling.summary(result)

    # Storing.

    @property
    def subject(self) -> str:
        return " and ".join(self.staff.sources)

    @property
    def digest(self) -> str:
        return hashlib.sha256("".join(self.staff.digests).encode()).hexdigest()

    def stored(self) -> dict[str, bytes]:
        return self.staff.stored | {"teachers": msgspec.json.encode(self.names)}

    def keep_in(self, run: Path) -> None:
        if self.staff.text:
            self.staff.text.keep_in(run)
