"""The simple models that every troupe is set beside, scored on the same symbols."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from shared.data.ngrams import NGrams, bits_per_character
from shared.errors import require_memory
from troupe.experiments.cells import Splits
from troupe.experiments.results import Scores
from troupe.layered import LayeredActors
from troupe.readouts import training
from troupe.settings import Sweep

ADDITIVE_ORDERS = (3, 4, 5)
KNESER_NEY_ORDER = 7
MAX_ENT_ORDER = 24
BYTES_FOR_A_SYMBOL = 50
BYTES_FOR_A_NOVELTY = 80
MOST_NOVELTIES = 20_000_000
"""Counting n-grams takes so much for every symbol, and so much more where all that end there are new. The limit is
generous for 90 million characters of English."""


def require_room(settings: Sweep, symbols: int) -> None:
    """Refuse a training text of `symbols` on which a baseline would not fit in memory."""
    counting = BYTES_FOR_A_SYMBOL * symbols + BYTES_FOR_A_NOVELTY * min(symbols, MOST_NOVELTIES)
    require_memory(counting, "the baselines need a lower --train-chars")
    training.require_room(_max_ent_settings(settings), 2, ["logistic"], symbols)


def baselines(text: Splits, settings: Sweep) -> dict[str, Scores]:
    return _counting(text) | {"max-ent": max_ent(text, settings)}


def max_ent(text: Splits, settings: Sweep, order: int = MAX_ENT_ORDER) -> Scores:
    """Score logistic regression on the hashed last 1, 2, ... `order` symbols.

    Those are the moods of a plain chain of actors. It gets the layered troupe's readout, rows and companies, so that
    the two differ in nothing but their features.
    """
    settings = _max_ent_settings(settings)
    chains = [LayeredActors(order, layers=order, cued=0, seed=number) for number in range(settings.companies)]
    fitted = training.fit(chains, ["logistic"], text.train, None, len(text.alphabet), settings, settings.seed)
    model = fitted["logistic"]
    return {"val_bpc": model.bits_per_character(text.val), "test_bpc": model.bits_per_character(text.test)}


def _max_ent_settings(settings: Sweep) -> Sweep:
    """Take the sweep's readout, but none of the settings that might suit only its own troupes."""
    companies = min(settings.companies, MAX_ENT_ORDER)
    plain = Sweep(actors=MAX_ENT_ORDER * companies, layers=MAX_ENT_ORDER, readouts=("logistic",))
    return replace(plain, companies=companies, rows=settings.rows, gigabytes=settings.gigabytes, seed=settings.seed)


def _counting(text: Splits) -> dict[str, Scores]:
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
