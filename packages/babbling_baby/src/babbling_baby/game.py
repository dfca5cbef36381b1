"""The game. In a turn the teacher says something, the pupil says something, and the world's verdict pays for it.

With t the teacher's utterance, e the pupil's emission and r its reward, the pupil descends on

    loss = − Σ log p(t)  −  Σ r × log p(e)
             imitation       REINFORCE

where p is its own probability of those bytes after their prompt. The game knows no world by name.
"""

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from babbling_baby import challenge
from babbling_baby.curriculum import MISS, Curriculum
from babbling_baby.pupil import drafting, likelihood
from babbling_baby.pupil.backend import mx
from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.network import Network
from babbling_baby.pupil.optimiser import Optimiser
from babbling_baby.pupil.packing import Example, pack
from babbling_baby.pupil.sampling import Said, emit
from babbling_baby.pupil.speaker import Speaker
from babbling_baby.reward import rewards
from babbling_baby.settings import Settings
from babbling_baby.worlds.base import Turn, Verdict, World, cue
from shared.errors import require
from shared.runs.snapshot import Snapshot

LOSS_MEMORY = 1000
"""The reported loss is averaged over about this many turns."""
FEWEST_SPOKEN = 32
"""The shyest pupil speaks this often in a step, so that the curriculum can tell how it is doing."""


@dataclass
class Member:
    """All of one pupil's state but its arrays."""

    curriculum: Curriculum
    last_word: str = ""
    """The teacher's last utterance."""
    loss: float | None = None
    """The recent imitation loss, in nats a byte."""
    found: set[str] = field(default_factory=set)
    """The words of all its correct emissions."""


class Play(NamedTuple):
    """One member's turns in a step, with what it said in each and the verdict on that."""

    turns: list[Turn]
    said: Said
    """Its emissions in the first of those turns, which is all of them unless --speaking is under 1."""
    verdicts: list[Verdict]


class News(NamedTuple):
    """What came of a step for one member."""

    promoted: bool
    new_words: list[str]


class Game:
    def __init__(self, settings: Settings, world: World, network: Network) -> None:
        needed = world.levels - 1
        require(len(settings.thresholds) >= needed, f"--thresholds needs {needed} values for {world.levels} levels")
        self.settings = settings
        self.world = world
        self.manner = world.manner()
        self.network = network
        self.optimiser = Optimiser(network, settings)
        first_level = 0 if settings.curriculum else world.levels - 1
        self.members = [Member(Curriculum(first_level)) for _ in range(settings.population)]
        self.heard = [Heard() for _ in self.members]
        self.seconds_judging = 0.0

    def step(self, step: int, rate_factor: float) -> list[News]:
        """Every member plays a batch of turns, and learns from them. `rate_factor` scales the learning rate."""
        numbers = range(len(self.members))
        rngs = [np.random.default_rng([self.settings.seed + number, step, 1]) for number in numbers]

        lessons = [self._teach(number, rngs[number]) for number in numbers]
        spoken = self._spoken(rate_factor)
        answers = self._speak([[cue(turn) for turn in turns[:spoken]] for turns in lessons], rngs)
        plays = [self._judge(number, lessons[number], answers[number]) for number in numbers]
        terms = [[self._imitation(play), self._reinforcement(play)] for play in plays]
        if self.settings.challenge:
            for own, more in zip(terms, self._challenge(plays, rngs), strict=True):
                own.append(more)
        self._learn(terms, step, rate_factor)
        return [self._take_stock(number, plays[number]) for number in numbers]

    def _teach(self, number: int, rng: np.random.Generator) -> list[Turn]:
        """The teacher draws each turn's level from around the member's focus, and says something of that level."""
        member = self.members[number]
        stage = member.curriculum.stage(self.world, self.settings)
        levels = rng.choice(self.world.levels, self.settings.batch, p=stage.shares)
        turns = self.world.lesson(levels, rng, member.last_word.encode())
        size = max(len(max(turn.prompt, cue(turn), key=len) + turn.utterance + self.manner.end) for turn in turns)
        require(size <= self.network.positions, f"the teacher's turn has {size} bytes: raise --positions")
        return turns

    def _spoken(self, rate_factor: float) -> int:
        """In how many of a step's turns the pupil speaks. Reward is worth most late, when little else is left wrong."""
        settings = self.settings
        most = math.ceil(settings.batch * settings.speaking)
        fallen = 1 - rate_factor if settings.cool_share else 1
        return min(most, max(FEWEST_SPOKEN, math.ceil(most * fallen**settings.shyness)))

    def _speak(self, prompts: list[list[bytes]], rngs: list[np.random.Generator]) -> list[Said]:
        """Each member samples an emission after each of its prompts, all in one batch."""
        started = [[self.manner.start + prompt for prompt in row] for row in prompts]
        return emit(self.network, started, self.manner.end, self.manner.longest, rngs)

    def _judge(self, number: int, turns: list[Turn], said: Said) -> Play:
        return Play(turns, said, self._verdicts(number, turns[: len(said.emissions)], said.emissions))

    def _verdicts(self, number: int, turns: list[Turn], emissions: list[bytes]) -> list[Verdict]:
        started = time.perf_counter()
        stage = self.members[number].curriculum.stage(self.world, self.settings)
        verdicts = self.world.judge(turns, [self.manner.content(emission) for emission in emissions], stage)
        self.seconds_judging += time.perf_counter() - started
        return verdicts

    def _imitation(self, play: Play) -> list[Example]:
        """The first term of the loss: the teacher's utterances, each with a weight of 1."""
        end = self.manner.end
        return [self._example(turn.prompt, turn.utterance + end, 1, taught=True) for turn in play.turns]

    def _reinforcement(self, play: Play) -> list[Example]:
        """The second term: the pupil's own emissions, each with its reward as its weight."""
        earned = rewards(play.verdicts, play.said.chances, self.settings)
        examples = []
        for turn, emission, verdict, reward in zip(
            play.turns, play.said.emissions, play.verdicts, earned, strict=False
        ):
            part = verdict.fault or slice(0, None)
            examples.append(self._example(cue(turn) + emission[: part.start], emission[part], reward))
        return examples

    def _challenge(self, plays: list[Play], rngs: list[np.random.Generator]) -> list[list[Example]]:
        """A third term: each member tries the problems of the one before it, and both are paid by how that goes."""
        set_by = []
        for play, rng in zip(plays, rngs, strict=True):
            contents = [self.manner.content(emission) for emission in play.said.emissions]
            set_by.append(challenge.set_problems(play.turns, contents, play.verdicts, rng))
        examples: list[list[Example]] = [[] for _ in plays]
        if not (most := max(map(len, set_by))):
            return examples

        set_for = set_by[-1:] + set_by[:-1]
        prompts = [[cue(turn) + start for turn, start in problems] for problems in set_for]
        answers = self._speak([row + [b""] * (most - len(row)) for row in prompts], rngs)  # a batch has even rows
        for solver, problems in enumerate(set_for):
            endings = answers[solver].emissions[: len(problems)]
            wholes = [problem.start + ending for problem, ending in zip(problems, endings, strict=True)]
            verdicts = self._verdicts(solver, [problem.turn for problem in problems], wholes)
            earned = challenge.solvers_rewards([verdict.correct for verdict in verdicts], self.settings.challenge)
            for (turn, start), ending, reward in zip(problems, endings, earned, strict=True):
                examples[solver].append(self._example(cue(turn) + start, ending, reward))
                examples[solver - 1].append(self._example(cue(turn), start, -reward))
        return examples

    def _example(self, prompt: bytes, said: bytes, weight: float, taught: bool = False) -> Example:
        before = self.manner.start + prompt
        return Example(before + said, len(before), weight, taught)

    def _learn(self, terms_of_members: list[list[list[Example]]], step: int, rate_factor: float) -> None:
        """Descend on the loss a minibatch at a time. Each minibatch takes an equal share of every term."""
        updates = -(-self.settings.batch // self.settings.minibatch)
        newness = min(1, self.settings.batch / updates / LOSS_MEMORY)
        for update in range(updates):
            minibatches = []
            for terms in terms_of_members:
                minibatches.append([example for term in terms for example in term[update::updates] if example.weight])
            packed = pack(minibatches)
            updates_before = step * updates + update
            if self.network.draft and updates_before % self.settings.draft_every == 0:
                packed = drafting.with_masks(packed, self.network.draft)
            network, rows = self.network.narrowed(packed.hashes) if self.optimiser.moves_rows else (self.network, None)
            log_probabilities, gradients = likelihood.gradients(network, packed)
            self.optimiser.update(gradients, updates_before, rate_factor, rows)

            for number, member in enumerate(self.members):
                loss = -float(log_probabilities[packed.taught & (packed.scored[0] == number)].mean())
                member.loss = loss if member.loss is None else member.loss + (loss - member.loss) * newness

    def _take_stock(self, number: int, play: Play) -> News:
        """Note what the member heard and said, and promote it if it has mastered its focus level."""
        member = self.members[number]
        member.last_word = play.turns[-1].utterance.decode(errors="replace")
        for turn in play.turns:
            self.heard[number].add(turn.utterance.split(self.manner.end) if self.manner.end else [turn.utterance])

        words, outcomes = set(), []
        for emission, verdict in zip(play.said.emissions, play.verdicts, strict=True):
            if verdict.correct:
                words.update(self.world.words(emission.removesuffix(self.manner.end)))
            if verdict.success is not None:
                outcomes.append(self.manner.text(emission) if verdict.success else MISS)
        new_words = sorted(words - member.found)
        member.found.update(new_words)
        return News(member.curriculum.record(outcomes, self.world, self.settings), new_words)

    def speaker(self, number: int) -> Speaker:
        """One member as it is now."""
        return Speaker(self.network.member(number), self.manner, self.heard[number], self.world.score)

    def snapshot(self) -> Snapshot:
        arrays = {f"weights/{name}": array for name, array in self.network.arrays().items()}
        arrays |= {f"optimiser/{name}": np.asarray(array) for name, array in self.optimiser.moments.items()}
        arrays |= {f"heard/{number}": heard.fingerprints() for number, heard in enumerate(self.heard)}
        members = msgspec.to_builtins(self.members, order="deterministic")
        return Snapshot(arrays, {"members": members, "seconds_judging": self.seconds_judging})

    def restore(self, saved: Snapshot) -> None:
        for arrays, prefix in ((self.network.weights, "weights/"), (self.optimiser.moments, "optimiser/")):
            arrays.update({name: mx.array(saved.arrays[prefix + name]) for name in arrays})
        self.members = msgspec.convert(saved.state["members"], list[Member])
        self.seconds_judging = saved.state.get("seconds_judging", 0.0)
        self.heard = [Heard(saved.arrays.get(f"heard/{number}")) for number in range(len(self.members))]
