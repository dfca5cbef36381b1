"""Bomb real text, heal each crater with the rest held still, and judge what was written there."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from gridlm.evaluation import judges
from gridlm.evaluation.trial import ROW, Trial, distinct_tokens
from gridlm.grid import Grid

AFTER, CONTEXT = 5, 24
"""The judge scores each healed span and AFTER cells more, having read the CONTEXT cells before it."""
GRIDS_AT_ONCE = 50


class Healing(TypedDict):
    """The craters of one radius. `judge_loss` and `distinct_tokens` are by fill: original, healed and unigram."""

    radius: int
    excess: float
    """The judge's bits per character on the healed text, minus those on the original."""
    excess_by_seed: list[float]
    judge_loss: dict[str, float]
    """In nats per cell."""
    gap_closed: float
    """How far the healed text's loss is along the way from the unigram fill's to the original's."""
    distinct_tokens: dict[str, float]
    variety: float
    """A healed crater's distinct tokens, as a share of the original's."""
    variety_pooled: float
    """The same over all the craters together."""
    left_blank: float


def measure(trial: Trial, radius: int, unigram: np.ndarray) -> Healing:
    """Heal `bombs` craters for each seed. `unigram` gives the random fill that healing is set beside."""
    width, vocabulary = trial.model.settings.width, trial.model.vocabulary
    crater = Grid.empty(width, width, vocabulary.blank).disc(width // 2, width // 2, radius)
    by_seed = [_fills(trial, crater, unigram, np.random.default_rng([seed, radius])) for seed in trial.seeds]

    ratings, loss, contents = {}, {}, {}
    for name in by_seed[0]:
        trial.progress(1, f"judging radius {radius}")
        ratings[name] = [judges.rate(trial.judge, vocabulary, _spans(fills[name], crater)) for fills in by_seed]
        loss[name] = float(np.mean([rating.nats_per_cell for rating in ratings[name]]))
        contents[name] = np.concatenate([fills[name][:, crater] for fills in by_seed])

    pairs = zip(ratings["healed"], ratings["original"], strict=True)
    excess = [healed.bits_per_character - original.bits_per_character for healed, original in pairs]
    distinct = {name: distinct_tokens(cells) for name, cells in contents.items()}
    return Healing(
        radius=radius,
        excess=float(np.mean(excess)),
        excess_by_seed=excess,
        judge_loss=loss,
        gap_closed=(loss["unigram"] - loss["healed"]) / ((loss["unigram"] - loss["original"]) or np.nan),
        distinct_tokens=distinct,
        variety=distinct["healed"] / distinct["original"],
        variety_pooled=len(np.unique(contents["healed"])) / len(np.unique(contents["original"])),
        left_blank=float((contents["healed"] == vocabulary.blank).mean()),
    )


def _fills(trial: Trial, crater: np.ndarray, unigram: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Grids of real text [bombs, width, width], with the crater as it was, healed, and filled at random."""
    bombs = trial.settings.bombs
    original = trial.passages(bombs, crater.size, rng).reshape(bombs, *crater.shape)
    at_random = original.copy()
    at_random[:, crater] = rng.choice(len(unigram), (bombs, crater.sum()), p=unigram)

    healed = np.where(crater, trial.model.vocabulary.blank, original)
    for start in range(0, bombs, GRIDS_AT_ONCE):
        trial.progress(start / bombs, f"healing craters of {crater.sum()} cells")
        stack = healed[start : start + GRIDS_AT_ONCE]
        trial.automaton(stack, np.broadcast_to(~crater, stack.shape).copy(), rng).step(trial.settings.heal)
    return {"original": original, "healed": healed, "unigram": at_random}


def _spans(grids: np.ndarray, crater: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each stretch of the crater in reading order, its context and the cells that the judge scores."""
    scored = np.convolve(crater.ravel(), np.ones(AFTER + 1))[: crater.size] > 0
    stretches = np.flatnonzero(np.diff(scored, prepend=False, append=False)).reshape(-1, 2)
    for cells in grids.reshape(len(grids), -1):
        for first, stop in stretches:
            for start in range(first, stop, ROW):
                yield cells[max(0, start - CONTEXT) : start], cells[start : min(start + ROW, stop)]
