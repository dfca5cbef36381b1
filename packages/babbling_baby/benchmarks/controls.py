"""The controls that need no training run: an untrained pupil, and character n-grams counted on the word list.

uv run packages/babbling_baby/benchmarks/controls.py
"""

import random
from collections import defaultdict

from babbling_baby import Settings, Speaker, pupil
from babbling_baby.training import FINAL_EMISSIONS
from babbling_baby.words import Lexicon
from shared.reports.display import Table


def ngram_emissions(words: list[str], order: int) -> list[bytes]:
    """Samples at temperature 1 from the unsmoothed model."""
    start, followers = " " * (order - 1), defaultdict(list)
    for word in words:
        text = f"{start}{word} "
        for at in range(len(word) + 1):
            followers[text[at : at + order - 1]].append(text[at + order - 1])
    rng, emissions = random.Random(0), []
    for _ in range(FINAL_EMISSIONS):
        text = start
        while text == start or text[-1] != " ":
            text += rng.choice(followers[text[1 - order :]])
        emissions.append(text.lstrip().encode())
    return emissions


def main() -> None:
    s = Settings()
    lexicon = Lexicon.of(s)
    speaker = Speaker(pupil.initial(s), s, lexicon, lexicon.verifier)
    said = {"untrained": speaker.emissions(FINAL_EMISSIONS)}
    said |= {f"{order}-gram": ngram_emissions(lexicon.words, order) for order in (3, 5, 6, 7, 9)}
    keys = ["percent_dict", "percent_listed", "distinct_words", "mean_word_length"]
    rows = [(name, *map(speaker.score(emissions).get, keys)) for name, emissions in said.items()]
    Table(f"{FINAL_EMISSIONS:,} emissions", ["", *keys], rows).show()


if __name__ == "__main__":
    main()
