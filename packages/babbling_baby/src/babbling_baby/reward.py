"""What an emission earns."""

import numpy as np

from babbling_baby.settings import Settings
from babbling_baby.verifier import Verifier
from babbling_baby.words import Lexicon

FEW_HITS = 0.02
"""Under this share of a batch, hits no longer get the whole of --reward-weight between them."""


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

    def pay(self, words: list[str], chances: np.ndarray, heard: list[str], shares: np.ndarray) -> np.ndarray:
        """Each word's reward, given its probability, the word in its context and the teacher's share of each level.

        With --fade, a hit earns less the likelier the pupil is to say it than the teacher is, so the pupil
        cannot live on a few easy words. The hits then share one sum, however many they are.
        """
        s, misses, hits = self.s, np.zeros(len(words)), np.zeros(len(words))
        active = [(level, share / len(level)) for level, share in zip(self.levels, shares, strict=True) if share]
        for turn, (word, chance, echo) in enumerate(zip(words, chances, heard, strict=True)):
            taught = sum(rate for level, rate in active if word in level)
            if not (self.verifier(word) if self.verifier else taught) or word.lower() in self.held_out:
                misses[turn] = self._penalty(word)
            elif word.lower() != echo:
                faded = (1 + chance / (taught or 1 / len(self.lexicon.words))) ** -s.fade
                hits[turn] = faded * len(word) ** s.length_power if s.fade else 1
        if s.fade and hits.any():
            count = np.count_nonzero(hits)
            hits *= len(words) / hits.sum() * count / (count + FEW_HITS * len(words))
        return s.reward_weight * (hits - misses)
