"""What a pupil has heard, kept so that a score can tell a new utterance from a repeated one."""

from collections.abc import Iterable

import numpy as np
import xxhash

MOST_PENDING = 100_000


def _fingerprints(utterances: Iterable[bytes]) -> np.ndarray:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, utterances), np.uint64)


class Heard:
    """A set of utterances that takes eight bytes for each."""

    def __init__(self, fingerprints: np.ndarray | None = None) -> None:
        self._sorted = np.zeros(0, np.uint64) if fingerprints is None else fingerprints
        self._pending: set[bytes] = set()

    def add(self, utterances: Iterable[bytes]) -> None:
        self._pending.update(utterances)
        if len(self._pending) > MOST_PENDING:
            self.fingerprints()

    def fingerprints(self) -> np.ndarray:
        """All of them, in order."""
        if self._pending:
            new = np.sort(_fingerprints(self._pending))
            new = new[~self._holds(new)]
            self._sorted = np.insert(self._sorted, np.searchsorted(self._sorted, new), new)
            self._pending.clear()
        return self._sorted

    def holds(self, utterances: Iterable[bytes]) -> np.ndarray:
        """For each utterance, whether a teacher has said it."""
        self.fingerprints()
        return self._holds(_fingerprints(utterances))

    def _holds(self, wanted: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._sorted, wanted, "right") > np.searchsorted(self._sorted, wanted, "left")
