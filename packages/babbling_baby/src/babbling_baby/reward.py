"""What an emission earns."""

from collections import Counter

import numpy as np

from babbling_baby.settings import Settings
from babbling_baby.verifier import Verifier
from babbling_baby.words import Lexicon

REMEMBERED = 20_000
"""How many of a pupil's last hits count against saying them again."""
SLACK = 1.0


class Rewards:
    def __init__(
        self,
        s: Settings,
        lexicon: Lexicon,
        levels: list[list[str]],
        held_out: frozenset[str],
        verifier: Verifier | None,
    ) -> None:
        self.s, self.lexicon, self.held_out = s, lexicon, held_out
        self.levels = [frozenset(level) for level in levels]
        self.verifier = verifier or (lexicon.verifier if s.reward_by == "verifier" else None)

    def _penalty(self, word: str) -> float:
        mean, deviation = self.lexicon.lengths
        by_length = 0.1 + 0.9 * min(1, abs(len(word) - mean) / (2 * deviation))
        return {"none": 0, "flat": 0.1, "length": by_length}[self.s.penalty]

    def pay(self, words: list[str], heard: list[str], shares: np.ndarray, hits: list[str]) -> np.ndarray:
        """Each word's reward, given the word in its context and the teacher's share of each level.

        A hit fades as it outruns the teacher's own rate of saying it, so the pupil cannot live on a
        few easy words. `hits` is the pupil's memory of them, and is brought up to date.
        """
        active = [(level, share / len(level)) for level, share in zip(self.levels, shares, strict=True) if share]
        counts, rewards = Counter(hits if self.s.fade else ()), np.zeros(len(words))
        for turn, (word, echo) in enumerate(zip(words, heard, strict=True)):
            taught = sum(rate for level, rate in active if word in level)
            if not (self.verifier(word) if self.verifier else taught) or word.lower() in self.held_out:
                rewards[turn] = -self._penalty(word)
            elif word.lower() != echo:
                rewards[turn] = (1 + counts[word] / (SLACK + taught * len(hits))) ** -self.s.fade
                counts[word] += 1
                hits.append(word)
        del hits[: -REMEMBERED if self.s.fade else None]
        return rewards
