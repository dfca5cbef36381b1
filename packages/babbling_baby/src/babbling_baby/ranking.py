"""Which member of a population is the best."""

from typing import Any


def standing(score: dict[str, Any]) -> tuple[float, float]:
    """What pupils are ranked by: their distinct words, and then their share of words."""
    return score["distinct_words"], score["percent_listed"]
