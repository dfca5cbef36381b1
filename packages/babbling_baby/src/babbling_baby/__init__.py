"""A random byte transformer that learns words from a dictionary teacher and a WordNet verifier."""

from shared.lazy import exports

__getattr__, __all__ = exports(
    __name__, settings="PRESETS Settings", training="train", speaker="Speaker load", verifier="in_wordnet"
)
