"""Grow grids from blank, and judge their text beside real text that is packed the same way."""

from typing import TypedDict

import numpy as np

from gridlm.evaluation import judges, wording
from gridlm.evaluation.trial import ROW, Trial, distinct_tokens
from shared.data.text import Text

REAL_ROWS, REAL_GRIDS = 256, 32
"""For each seed, the judge rates this many rows of real text, and variety is counted in this many grids of it."""
READINGS = 8
"""The first grid is judged this many times as it grows."""


class Growth(TypedDict):
    """Grown grids. Variety is as a share of a real grid's."""

    excess: float
    """The judge's bits per character on grown rows, minus those on real rows."""
    excess_by_seed: list[float]
    real_bits_per_character: float
    word_variety: float
    triple_variety: float
    copied: float | None
    """The share of its runs of eight words that are in the training text, if that is at hand."""
    real_copied: float | None
    """The same for held-out text."""
    sample: str


class Stability(TypedDict):
    """The first grid over time, beside real text: `judge_loss` in nats per cell, and `distinct_tokens`."""

    course: list[dict[str, float]]
    real: dict[str, float]
    variety: float


def measure(trial: Trial, training_text: Text | None) -> tuple[Growth, Stability]:
    """Grow `grids` grids for each seed."""
    vocabulary, width = trial.model.vocabulary, trial.model.settings.width
    course: list[dict[str, float]] = []
    grown: list[np.ndarray] = []
    real: list[np.ndarray] = []
    excess, real_ratings = [], []
    for seed in trial.seeds:
        rng = np.random.default_rng(seed)
        real.extend(trial.passages(REAL_GRIDS, width * width, rng))
        real_ratings.append(_rate_rows(trial, trial.passages(REAL_ROWS, min(width, ROW), rng)))
        grids = _grow(trial, rng, course if seed == trial.settings.seed else None)
        grown.extend(grids.reshape(len(grids), -1))
        excess.append(
            _rate_rows(trial, grids.reshape(-1, width)).bits_per_character - real_ratings[-1].bits_per_character
        )

    grown_words = [wording.words(vocabulary.decode(cells)) for cells in grown]
    real_words = [wording.words(vocabulary.decode(cells)) for cells in real]
    copied, real_copied = wording.copied([grown_words, real_words], training_text) if training_text else (None, None)
    growth = Growth(
        excess=float(np.mean(excess)),
        excess_by_seed=excess,
        real_bits_per_character=float(np.mean([rating.bits_per_character for rating in real_ratings])),
        word_variety=wording.variety(grown_words, real_words, 1),
        triple_variety=wording.variety(grown_words, real_words, 3),
        copied=copied,
        real_copied=real_copied,
        sample=vocabulary.decode(grown[0]),
    )
    reference = {"judge_loss": real_ratings[0].nats_per_cell, "distinct_tokens": distinct_tokens(np.array(real))}
    variety = course[-1]["distinct_tokens"] / reference["distinct_tokens"]
    return growth, Stability(course=course, real=reference, variety=variety)


def _grow(trial: Trial, rng: np.random.Generator, course: list[dict[str, float]] | None) -> np.ndarray:
    """Grids [grids, width, width] grown from blank. Readings of the first are added to `course`, if there is one."""
    width = trial.model.settings.width
    grids = np.full((trial.settings.grids, width, width), trial.model.vocabulary.blank)
    automaton = trial.automaton(grids, np.zeros(grids.shape, bool), rng)
    for reading in range(READINGS):
        trial.progress(reading / READINGS, f"growing: {automaton.time:.0f} events per site")
        automaton.step(trial.settings.grow / READINGS)
        if course is not None:
            loss = _rate_rows(trial, grids[0]).nats_per_cell
            distinct = distinct_tokens(grids[0].reshape(1, -1))
            course.append({"events_per_site": automaton.time, "judge_loss": loss, "distinct_tokens": distinct})
    return grids


def _rate_rows(trial: Trial, rows: np.ndarray) -> judges.Rating:
    """Judge rows with no context. One that is longer than ROW is judged in parts of that length."""
    length = min(rows.shape[1], ROW)
    parts = rows[:, : rows.shape[1] // length * length].reshape(-1, length)
    return judges.rate(trial.judge, trial.model.vocabulary, [(part[:0], part) for part in parts])
