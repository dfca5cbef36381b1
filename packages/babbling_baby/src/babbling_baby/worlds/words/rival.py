"""The simple rival of a pupil: a character n-gram model, counted on words and sampled as the pupil is."""

import random
from collections import defaultdict
from collections.abc import Iterable

EDGE = "\n"


def ngram_words(words: Iterable[str], order: int, count: int, seed: int = 0) -> list[str]:
    """Samples at temperature 1 from the unsmoothed model, in which a character depends on `order` − 1 before it."""
    start = EDGE * (order - 1)
    followers = defaultdict(list)
    for word in words:
        text = start + word + EDGE
        for at in range(len(word) + 1):
            followers[text[at : at + order - 1]].append(text[at + order - 1])
    rng = random.Random(seed)
    samples = []
    for _ in range(count):
        text = start + rng.choice(followers[start])
        while text[-1] != EDGE:
            text += rng.choice(followers[text[1 - order :]])
        samples.append(text.strip(EDGE))
    return samples
