"""The simple models that every troupe is set beside, scored on the same symbols."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shared.data.ngrams import NGrams, bits_per_character
from shared.errors import require_memory
from troupe.experiments.cells import Splits
from troupe.experiments.results import Scores

ADDITIVE_ORDERS = (3, 4, 5)
KNESER_NEY_ORDER = 7
BYTES_FOR_A_SYMBOL = 130
"""What counting n-grams takes at worst, when nearly all of them differ."""


def require_room(symbols: int) -> None:
    require_memory(BYTES_FOR_A_SYMBOL * symbols, "the baselines need a lower --train-chars")


def baselines(text: Splits) -> dict[str, Scores]:
    """Score additive n-grams, each with the constant that is best on validation, and Kneser-Ney."""
    counts = NGrams(text.train.ids, len(text.alphabet), KNESER_NEY_ORDER)
    found = {}
    for order in ADDITIVE_ORDERS:
        constant = counts.best_constant(text.val.ids, order)
        found[f"{order}-gram"] = _scores(partial(counts.additive, order=order, constant=constant), text)
    found["kneser-ney"] = _scores(counts.kneser_ney, text)
    return found


def _scores(log_probabilities: Callable[[np.ndarray], np.ndarray], text: Splits) -> Scores:
    return {
        "val_bpc": bits_per_character(log_probabilities(text.val.ids), text.val.characters),
        "test_bpc": bits_per_character(log_probabilities(text.test.ids), text.test.characters),
    }
