"""What a rule gains from the second dimension: the cells of its patch that lie in other rows."""

from typing import TypedDict

import numpy as np
import torch
import torch.nn.functional as F

from gridlm.evaluation.trial import Trial
from gridlm.rules.rule import Rule
from gridlm.training.examples import HELD_OUT_SEED


class OtherRows(TypedDict):
    """An event's loss in nats on a full patch of real text."""

    loss: float
    loss_when_swapped: float
    """With the other rows taken from an unrelated place."""
    gain: float


def measure(trial: Trial) -> OtherRows:
    model, text = trial.model, trial.held_out
    offsets = model.rule.offsets
    rng = np.random.default_rng(HELD_OUT_SEED)
    sites, elsewhere = rng.integers(len(text), size=(2, model.settings.val_size, 1))
    along_the_text = offsets @ (model.settings.width, 1)

    def loss(starts: np.ndarray) -> float:
        patches = text[(starts + along_the_text) % len(text)].astype(np.int64)
        patches[:, ~offsets.any(axis=1)] = model.vocabulary.blank  # a rule that reads its own site must not cheat
        return _mean_loss(model.rule, patches, text[sites[:, 0]].astype(np.int64))

    whole = loss(sites)
    swapped = loss(np.where(offsets[:, 0] == 0, sites, elsewhere))
    return OtherRows(loss=whole, loss_when_swapped=swapped, gain=swapped - whole)


@torch.no_grad()
def _mean_loss(rule: Rule, patches: np.ndarray, targets: np.ndarray) -> float:
    total = 0.0
    for start in range(0, len(patches), rule.events_at_once):
        part = slice(start, start + rule.events_at_once)
        logits = rule.logits(patches[part])
        total += float(F.cross_entropy(logits, torch.from_numpy(targets[part]).to(logits.device), reduction="sum"))
    return total / len(patches)
