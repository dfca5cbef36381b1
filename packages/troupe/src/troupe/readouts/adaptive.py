"""A readout that goes on learning as it reads.

The fitted readout stays as it is. A `gated.Learner` on the first company's moods learns corrections to its logits,
from each symbol only after that symbol has been scored. In a layered troupe its gates depend on how lately a mood
was met, so this readout is not linear.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from troupe.kernels.index import entries, insert_all
from troupe.kernels.packing import pack, unpack
from troupe.kernels.streams import Chunk, Rows
from troupe.readouts import gated
from troupe.readouts.gated import Learner, Rates

LEARNING = Rates(learn=True, row=0.2, gate=0.07, eagerness=1e9)
LASTING = 0.5
"""Without ages, gates cannot tell what is true of the last few pages from what holds for other text. About this
share of their corrections does, on validation."""
SHARE_OF_MEMORY = 0.3
"""An adapter may take this share of --gigabytes, beside the fitted readout."""


class Adapter:
    """Corrects the logits of a model whose first company has `actors` features in each sample, or 1 if that varies."""

    def __init__(self, actors: int, symbols: int, gigabytes: float) -> None:
        self.learner = Learner(actors, np.zeros(symbols), first_gate=0.0)
        # The paper's few moods all come again within moments, so their age says nothing.
        self.rates = LEARNING._replace(by_age=actors > 1)
        self.most_rows = int(SHARE_OF_MEMORY * gigabytes * 1e9 / gated.bytes_for_a_row(symbols)) + 2

    def correct(self, rows: Rows, logits: np.ndarray) -> np.ndarray:
        """Return corrected logits [samples, symbols], and learn nothing."""
        corrected = np.array(logits, np.float32, order="C")
        self.learner.read(
            rows, np.zeros(len(logits)), np.arange(len(logits)), self.rates._replace(learn=False), corrected
        )
        return corrected if self.rates.by_age else logits + LASTING * (corrected - logits)

    def read(
        self, predictions: Iterable[tuple[Chunk, np.ndarray]], ids: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Learn from a model's chunks and logits. Yield places, and their logits from just before each was learned."""
        for rows, places, logits in _unbroken(predictions):
            self._make_room(int(rows.starts[-1]))
            self.learner.read(rows, ids[places], np.argsort(places), self.rates, logits)
            yield places, logits

    def _make_room(self, features: int) -> None:
        learner = self.learner
        wanted = learner.rows_used + min(features, self.most_rows // 4)
        if wanted > self.most_rows:
            learner.forget(self.most_rows // 2)
        elif wanted > len(learner.memory.rows):
            learner.reserve(min(4 * wanted, self.most_rows))

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what is stored in a file."""
        memory = self.learner.memory
        keys, rows = entries(memory.table)
        small = {name: getattr(memory, name) for name in ("bias", "gates", "tally", "counters")}
        return small | {"keys": keys, "rows": pack(memory.rows[rows]), "room": np.array([len(memory.rows)])}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Undo `arrays`."""
        learner = self.learner
        learner.reserve(int(arrays["room"][0]))
        memory, used = learner.memory, len(arrays["keys"]) + 1
        memory.rows[1:used] = unpack(arrays["rows"], np.int16).reshape(used - 1, memory.rows.shape[1])
        record = memory.rows[:used, -gated.RECORD :].view(np.uint16)
        if record[:, gated.LAST_SYMBOL].max() >= learner.symbols or record[:, gated.USES].max() >= 1 << 15:
            raise ValueError("a row's record is impossible")  # and the kernels check no index
        insert_all(memory.table, arrays["keys"], np.arange(1, used, dtype=np.uint32))
        for name in ("bias", "gates", "tally", "counters"):
            getattr(memory, name)[:] = arrays[name]
        memory.counters[gated.ROWS_USED] = used


def _unbroken(predictions: Iterable[tuple[Chunk, np.ndarray]]) -> Iterator[tuple[Rows, np.ndarray, np.ndarray]]:
    """Join chunks, whose samples come from many stretches, until they cover the next part of the text with no gap."""
    waiting: list[tuple[Chunk, np.ndarray]] = []
    covered, last_place = 0, -1
    for chunk, logits in predictions:
        waiting.append((chunk, logits))
        covered += len(chunk.places)
        last_place = max(last_place, chunk.places.max())
        if covered == last_place + 1:
            chunks, all_logits = zip(*waiting, strict=True)
            lengths = np.concatenate([np.diff(chunk.rows.starts) for chunk in chunks])
            features = np.concatenate([chunk.rows.features for chunk in chunks])
            places = np.concatenate([chunk.places for chunk in chunks])
            yield Rows(np.append(0, lengths.cumsum()), features, None), places, np.concatenate(all_logits)
            waiting = []
