"""From a world's verdicts to the rewards of REINFORCE."""

from collections.abc import Sequence

import numpy as np

from babbling_baby.settings import Settings
from babbling_baby.worlds.base import Verdict

FEW_HITS = 0.02
"""Under this share of a batch, hits no longer get the whole of --reward-weight between them."""


def rewards(verdicts: Sequence[Verdict], chances: np.ndarray, settings: Settings) -> np.ndarray:
    """Each emission's reward, given its verdict and the pupil's chance p of saying it.

    A hit earns pay × (1 + p / q)^−fade, where q is its usual chance. It earns less the more the pupil overuses it,
    so the pupil cannot live on a few easy emissions. Faded hits then share one sum, however many they are, unless
    there is a --baseline.
    """
    pay = np.array([verdict.pay for verdict in verdicts])
    usual = np.array([verdict.usual for verdict in verdicts])
    hits = np.maximum(pay, 0) * (1 + chances / usual) ** -settings.fade
    penalties = np.minimum(pay, 0)
    if settings.baseline:
        return settings.reward_weight * _advantages(hits + penalties, verdicts)
    if settings.fade and hits.any():
        count = np.count_nonzero(hits)
        hits *= len(hits) / hits.sum() * count / (count + FEW_HITS * len(hits))
    return settings.reward_weight * (hits + penalties)


def _advantages(earned: np.ndarray, verdicts: Sequence[Verdict]) -> np.ndarray:
    """h × (what each earned − the mean of its group), so that a miss is pushed down as a hit is pulled up.

    h is the share that are correct: while nearly all are misses, pushing them down is only noise beside imitation.
    A miss with a known fault has no group. Its penalty falls on that fault as it is.
    """
    whole = np.array([verdict.fault is None for verdict in verdicts])
    groups = np.array([verdict.group for verdict in verdicts])
    advantages = earned.copy()
    for group in np.unique(groups[whole]):
        alike = whole & (groups == group)
        advantages[alike] -= earned[alike].mean()
    return advantages * np.mean([verdict.correct for verdict in verdicts])
