"""The controls that need no training run: an untrained pupil, and character n-grams counted on the word list.

uv run packages/babbling_baby/benchmarks/controls.py
"""

from babbling_baby import Settings, Speaker
from babbling_baby.pupil.network import Network, initial_arrays
from babbling_baby.worlds.words.rival import ngram_words
from babbling_baby.worlds.words.world import Words
from shared.reports.display import Table

KEYS = ["percent_dict", "percent_listed", "distinct_words", "mean_word_length"]


def main() -> None:
    settings = Settings()
    world = Words(settings)
    untrained = Speaker(Network.of(initial_arrays(settings), settings), world.manner(), scorer=world.score)
    said = {"untrained": untrained.emissions(settings.final_emissions)}
    for order in (3, 5, 6, 7, 9):
        words = ngram_words(world.lexicon.words, order, settings.final_emissions)
        said[f"{order}-gram"] = [word.encode() + world.end for word in words]
    rows = [(name, *map(untrained.score(emissions).get, KEYS)) for name, emissions in said.items()]
    Table(f"{settings.final_emissions:,} emissions", ["", *KEYS], rows).show()


if __name__ == "__main__":
    main()
