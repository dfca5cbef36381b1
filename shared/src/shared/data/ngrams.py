"""Bits per character, and the n-gram models that every result is set beside."""

from dataclasses import dataclass

import numpy as np

from shared.data.symbols import numbered

ADDITIVE_CONSTANTS = np.geomspace(1e-4, 1, 13)


def bits_per_character(log_probs: np.ndarray, characters: int | None = None) -> float:
    """From each symbol's natural log-probability; `characters` differs where symbols are bytes."""
    return float(-log_probs.sum(dtype=np.float64) / np.log(2) / (characters or len(log_probs)))


@dataclass(frozen=True)
class _Order:
    """The distinct n-grams of one length. An n-gram's id is its place in `keys`."""

    keys: np.ndarray  # id of the first n-1 symbols × vocabulary + the last symbol, sorted
    counts: np.ndarray
    suffixes: np.ndarray  # id of the last n-1 symbols


class NGrams:
    """Counts of every n-gram up to `order` in a sequence of integer ids below `vocabulary`."""

    def __init__(self, ids: np.ndarray, vocabulary: int, order: int) -> None:
        self.vocabulary = vocabulary
        self.orders: list[_Order] = []
        shorter = np.zeros(len(ids) + 1, np.int64)  # id of the (n-1)-gram that starts at each place
        for n in range(1, order + 1):
            grams = shorter[:-1] * vocabulary
            grams += ids[n - 1 :]
            keys, places = numbered(grams)
            suffixes = np.zeros(len(keys), np.int64)
            suffixes[places] = shorter[1:]
            self.orders.append(_Order(keys, np.bincount(places), suffixes))
            shorter = places

    def _find(self, ids: np.ndarray, order: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each length, the ids of every symbol's context and n-gram; -1 if never seen."""
        found = []
        context = np.zeros(len(ids), np.int64)
        for table in self.orders[:order]:
            keys, places = numbered(context * self.vocabulary + ids)
            at = np.searchsorted(table.keys, keys)
            gram = np.where(np.append(table.keys, -1)[at] == keys, at, -1)[places]
            gram[context < 0] = -1
            found.append((context, gram))
            context = np.append(-1, gram[:-1])
        return found

    def _by_context(self, n: int, weights: np.ndarray, context: np.ndarray) -> np.ndarray:
        """Sum `weights` over the n-grams that continue each context."""
        contexts = len(self.orders[n - 2].keys) if n > 1 else 1
        return np.bincount(self.orders[n - 1].keys // self.vocabulary, weights, contexts + 1)[context]

    def additive(self, ids: np.ndarray, order: int, constant: float | np.ndarray) -> np.ndarray:
        """Log-probabilities under (count + constant) / (context's count + constant × vocabulary)."""
        context, gram = self._find(ids, order)[-1]
        counts = self.orders[order - 1].counts
        totals = self._by_context(order, counts, context)
        return np.log((np.append(counts, 0)[gram] + constant) / (totals + constant * self.vocabulary))

    def best_constant(self, ids: np.ndarray, order: int) -> float:
        return float(ADDITIVE_CONSTANTS[self.additive(ids, order, ADDITIVE_CONSTANTS[:, None]).sum(1).argmax()])

    def kneser_ney(self, ids: np.ndarray, discount: float = 0.85) -> np.ndarray:
        """Log-probabilities under interpolated Kneser-Ney of the full order.

        Below the top order an n-gram counts once for each symbol that has come before it.
        """
        probability = np.full(len(ids), 1 / self.vocabulary)
        for n, (context, gram) in enumerate(self._find(ids, len(self.orders)), 1):
            counts = self.orders[n - 1].counts
            if n < len(self.orders):
                counts = np.bincount(self.orders[n].suffixes, minlength=len(counts))
            totals, kinds = (self._by_context(n, weights, context) for weights in (counts, counts > 0))
            mass = np.maximum(np.append(counts, 0)[gram] - discount, 0) + discount * kinds * probability
            probability = np.where(totals > 0, mass / np.maximum(totals, 1), probability)
        return np.log(probability)
