"""One pupil away from its teacher: what it says, and how likely it finds an utterance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Self

import numpy as np

from babbling_baby.pupil import likelihood
from babbling_baby.pupil.backend import bounded_cache
from babbling_baby.pupil.memory import Heard
from babbling_baby.pupil.network import Network
from babbling_baby.pupil.packing import Example
from babbling_baby.pupil.sampling import emit
from shared.errors import require
from shared.reports.display import printable

FEWEST_AT_ONCE = 1024
CACHED_NUMBERS = 1 << 25
"""More emissions are said at once if their keys and values are sure to fit in this many numbers."""
SHARPNESS = 2.0**14
"""Logits times this leave no chance to any byte but the likeliest."""
LINE_ENDS = {ord(char): ascii(char)[1:-1] for char in "\n\u2028\u2029"}
Seed = int | list[int]
Scores = dict[str, float]
Scorer = Callable[[list[bytes], Heard], Scores]


@dataclass(frozen=True)
class Manner:
    """How a world's utterances open and close: all that a pupil needs, beside its weights, to speak."""

    start: bytes
    """The byte that the pupil reads before anything else."""
    end: bytes
    """The byte that closes an emission. Where there is none, every emission has `longest` bytes."""
    longest: int
    """The most bytes in an emission, with its end."""
    prompts: tuple[bytes, ...] = (b"",)
    """Prompts such as the world gives, for a pupil that is asked to speak and is given none."""
    chained: bool = False
    """Whether the pupil always heard an utterance before it spoke. Alone, it gets one of its own."""

    def content(self, emission: bytes) -> bytes | None:
        """An emission without its end, or None if the pupil did not finish it."""
        return emission.removesuffix(self.end) if emission.endswith(self.end) else None

    def text(self, emission: bytes) -> str:
        """An emission without its end. Bytes that are not UTF-8 become U+FFFD."""
        return emission.removesuffix(self.end).decode(errors="replace")

    def line(self, emission: bytes) -> str:
        """An emission as one line for a terminal, with escapes for line ends, control codes and stray bytes."""
        return printable(emission.removesuffix(self.end).decode(errors="backslashreplace").translate(LINE_ENDS))


@dataclass(frozen=True)
class Speaker:
    network: Network
    manner: Manner
    heard: Heard = field(default_factory=Heard)
    scorer: Scorer | None = None

    def say(self, count: int = 20, seed: int = 0, prompt: str = "") -> list[str]:
        """Fresh emissions as text. With a `prompt`, each starts with it and the pupil says the rest."""
        return [self.manner.text(emission) for emission in self.emissions(count, seed, prompt.encode())]

    def log_probability(self, utterance: str, prompt: str = "") -> float:
        """The natural logarithm of the chance that the pupil, having read `prompt`, says just this and ends."""
        before = prompt.encode() or (self.manner.end if self.manner.chained else b"")
        return float(self.log_probabilities([utterance.encode()], [before])[0])

    def probability(self, utterance: str, prompt: str = "") -> float:
        """The chance that the pupil, having read `prompt`, says just this and ends."""
        return math.exp(self.log_probability(utterance, prompt))

    def emissions(self, count: int, seed: Seed = 0, prompt: bytes = b"") -> list[bytes]:
        """Raw bytes at temperature 1, each with its prompt, and with its end byte if the pupil said one."""
        manner, rng = self.manner, np.random.default_rng(seed)
        prompts = cycle([prompt] if prompt else manner.prompts)
        # `answers` splits a crowd by itself. A chained pupil draws twice for each group, so its groups have a fixed
        # size: another would change what a seed gives.
        group = FEWEST_AT_ONCE if manner.chained else count
        emissions: list[bytes] = []
        while len(emissions) < count:
            openings = list(islice(prompts, min(group, count - len(emissions))))
            before = [b""] * len(openings)
            if manner.chained:
                first = self.answers([manner.end] * len(openings), rng)
                before = [own.removesuffix(manner.start) + manner.end for own in first]
            answers = self.answers([a + b for a, b in zip(before, openings, strict=True)], rng)
            emissions += [opening + answer for opening, answer in zip(openings, answers, strict=True)]
        return emissions

    def answers(self, prompts: Sequence[bytes], rng: np.random.Generator) -> list[bytes]:
        """The raw emission that follows each prompt."""
        manner = self.manner
        whole = [manner.start + prompt for prompt in prompts]
        longest_prompt = max(map(len, whole), default=0)
        self._require_room(longest_prompt)
        at_once = self._at_once(longest_prompt)
        answers = []
        with bounded_cache():
            for first in range(0, len(whole), at_once):
                (said,) = emit(self.network, [whole[first : first + at_once]], manner.end, manner.longest, [rng])
                answers += said.emissions
        return answers

    def log_probabilities(self, utterances: Sequence[bytes], prompts: Sequence[bytes] | None = None) -> np.ndarray:
        """`log_probability` for many utterances at once, in bytes."""
        examples = []
        for utterance, prompt in zip(utterances, prompts or [b""] * len(utterances), strict=True):
            before = self.manner.start + prompt
            examples.append(Example(before + utterance + self.manner.end, len(before)))
        require(all(len(text) > given for text, given, *_ in examples), "an utterance is empty")
        self._require_room(max((len(example.text) - 1 for example in examples), default=0))
        with bounded_cache():
            return likelihood.log_probabilities(self.network, examples)

    def greedy(self) -> Self:
        """The same pupil, always saying its likeliest next byte. It is for a task that has one right answer."""
        weights = self.network.weights | {"head": self.network.weights["head"] * SHARPNESS}
        self.network.backend.evaluate(weights)
        return replace(self, network=replace(self.network, weights=weights))

    def line(self, emission: bytes) -> str:
        """A raw emission as one line for a terminal."""
        return self.manner.line(emission)

    def score(self, emissions: list[bytes]) -> Scores:
        """The world's scores for raw emissions. There are none where the world or verifier was a user's own code."""
        return self.scorer(emissions, self.heard) if self.scorer else {}

    def _at_once(self, prompt_bytes: int) -> int:
        """How many emissions are said together: as many as have room for their keys and values.

        More is faster, since emissions that start alike share that work, and each group waits for its longest.
        """
        numbers_for_each = 2 * self.network.layers * self.network.dim * (prompt_bytes + self.manner.longest)
        return max(FEWEST_AT_ONCE, CACHED_NUMBERS // numbers_for_each)

    def _require_room(self, size: int) -> None:
        room = self.network.positions
        require(size <= room, f"the pupil reads at most {room - 1} bytes, and was given {size - 1:,}")
