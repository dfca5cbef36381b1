"""The game. In a turn the teacher says a word, the pupil says one, and the verifier pays for it.

One step plays a batch of turns and descends, a minibatch at a time, on both losses at once: imitation, which
is the cross-entropy of the teacher's bytes, and REINFORCE, which is that of the pupil's own times its reward.
"""

from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from babbling_baby import optimiser, pupil
from babbling_baby.backend import mx
from babbling_baby.packing import Example, pack
from babbling_baby.reward import Rewards
from babbling_baby.sampling import emit, word
from babbling_baby.settings import LEVELS, Settings
from babbling_baby.speaker import Speaker, prompt
from babbling_baby.teacher import Curriculum, Teacher, dictionary_teacher
from babbling_baby.verifier import Verifier
from babbling_baby.words import Lexicon
from shared.runs.snapshot import Snapshot

LOSS_MEMORY = 1000
"""The loss is averaged over about this many turns."""


@dataclass
class Member:
    """All of one pupil's state but its arrays."""

    curriculum: Curriculum
    last_word: str = ""
    loss: float | None = None
    found: set[str] = field(default_factory=set)


class Game:
    def __init__(
        self, s: Settings, lexicon: Lexicon, weights: pupil.Weights, teacher: Teacher | None, verifier: Verifier | None
    ) -> None:
        self.s, self.weights, self.moments = s, weights, optimiser.initial(weights, s)
        self.held_out = lexicon.held_out(s.hold_out)
        levels = lexicon.levels(self.held_out)
        self.teacher = teacher or dictionary_teacher(levels)
        self.rewards = Rewards(s, lexicon, levels, self.held_out, verifier)
        self.speaker = Speaker(weights, s, lexicon, verifier or lexicon.verifier)
        self.members = [Member(Curriculum(0 if s.curriculum else LEVELS - 1)) for _ in range(s.population)]

    def step(self, step: int, rate_factor: float) -> list[int]:
        """Play a batch of turns. Returns the members that were promoted."""
        s, end = self.s, b" " if self.s.delimiter else b""
        rngs = [np.random.default_rng([s.seed + number, step, 1]) for number in range(s.population)]
        shares = [member.curriculum.shares(s) for member in self.members]
        taught = [
            [self.teacher(int(level), rng) for level in rng.choice(LEVELS, s.batch, p=share)]
            for rng, share in zip(rngs, shares, strict=True)
        ]
        prompts = [[prompt(s, heard.encode()) for heard in words] for words in taught]
        emissions = emit(self.weights, s, prompts, self.speaker.longest, rngs)

        turns, promoted = [], []
        for number, (member, (spoken, chances)) in enumerate(zip(self.members, emissions, strict=True)):
            words, before = taught[number], [prompt(s, member.last_word.encode()), *prompts[number]]
            said = [word(emission) if emission.endswith(end) else "" for emission in spoken]
            rewards = self.rewards.pay(said, chances, words if s.context else [""] * s.batch, shares[number])
            imitation = [Example(p + w.encode() + end, len(p), 1, True) for p, w in zip(before, words, strict=False)]
            own = [Example(p + e, len(p), r) for p, e, r in zip(prompts[number], spoken, rewards, strict=True)]
            turns.append((imitation, own))
            member.last_word = words[-1]
            member.found.update(w.lower() for w in set(said) if self.speaker.verifier(w))
            if member.curriculum.record(said, self.rewards.levels[member.curriculum.focus], s):
                promoted.append(number)

        updates = -(-s.batch // s.minibatch)
        for part in range(updates):
            examples = [[e for side in both for e in side[part::updates] if e.weight] for both in turns]
            self._learn(examples, step * updates + part, rate_factor, min(1, s.batch / updates / LOSS_MEMORY))
        return promoted

    def _learn(self, examples: list[list[Example]], update: int, rate_factor: float, share_of_loss: float) -> None:
        packed = pack(examples)
        log_probs, gradients = pupil.gradients(self.weights, self.s, packed)
        optimiser.update(self.weights, self.moments, gradients, self.s, update, rate_factor)
        for number, member in enumerate(self.members):
            loss = -float(log_probs[packed.taught & (packed.scored[0] == number)].mean())
            member.loss = loss if member.loss is None else member.loss + (loss - member.loss) * share_of_loss

    def snapshot(self) -> Snapshot:
        arrays = {f"weights/{name}": np.asarray(array) for name, array in self.weights.items()}
        arrays |= {f"optimiser/{name}": np.asarray(array) for name, array in self.moments.items()}
        members: Any = msgspec.to_builtins(self.members, order="deterministic")
        return Snapshot(
            arrays | {"words": np.frombuffer(self.speaker.lexicon.as_bytes, np.uint8)}, {"members": members}
        )

    def restore(self, saved: Snapshot) -> None:
        for arrays, prefix in ((self.weights, "weights/"), (self.moments, "optimiser/")):
            arrays.update({name: mx.array(saved.arrays[prefix + name]) for name in arrays})
        self.members = msgspec.convert(saved.state["members"], list[Member])
