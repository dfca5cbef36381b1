"""The linear readout of a layered troupe, which has a row of weights only for some of the moods:

    logits = bias + Σ over actors of row[actor, mood]

It is fitted by `gated.Learner`. Then each row's gate is multiplied into it, so that a plain sum is left.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from troupe.kernels.compiling import kernel
from troupe.kernels.index import SLOTS, ask_for, entries, find, insert_all, key_of
from troupe.kernels.packing import pack, unpack
from troupe.kernels.simd import convert, load, prefetch, store, zeros
from troupe.kernels.streams import Rows, Stream
from troupe.readouts import gated
from troupe.readouts.gated import CHANGES, GATES, TRUST, UNIT, USE_CLASS, USES, Learner, Memory, Rates
from troupe.readouts.linear import BLOCK, log_frequencies
from troupe.settings import FitSettings

GRID = 1 / 16
"""A fitted weight is a whole multiple of this. Most are then zero, and a file stores only the others."""
GATE_RATE = 0.012
FIRST_GATE = 1.2
"""The gates learn at GATE_RATE × √actors and start at FIRST_GATE / actors^0.62, as was best on validation."""
AMPLE = 2_000_000
"""With fewer samples than this, the gates learn faster, to get as far."""
FIRST_EAGERNESS = 50.0
AHEAD = 256
"""Buckets are asked for this many features early, and then rows."""


@dataclass
class Hashed:
    index: np.ndarray
    rows: np.ndarray  # [rows, width], in units of GRID; row 0 is zeros
    bias: np.ndarray  # [symbols]
    parameters: int
    """The number of weights that are not zero."""

    @property
    def symbols(self) -> int:
        return len(self.bias)

    def logits(self, rows: Rows) -> np.ndarray:
        """Return the logits [samples, symbols]."""
        return self.bias + GRID * _sums(self.index, self.rows, rows.starts, rows.features)[:, : self.symbols]

    def arrays(self) -> dict[str, np.ndarray]:
        """Return what is stored in a file: each row that is not all zeros, as its key and its other weights."""
        keys, rows = entries(self.index)
        lengths, symbols, weights = _without_zeros(self.rows, rows, self.symbols, self.parameters)
        keys = keys[lengths > 0]
        keys[1:] -= keys[:-1].copy()
        sparse = {"key_gaps": keys, "lengths": lengths[lengths > 0], "symbols": symbols, "weights": weights}
        return {name: pack(array) for name, array in sparse.items()} | {
            "bias": self.bias,
            "buckets": np.array([len(self.index)]),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], symbols: int) -> Self:
        keys = unpack(arrays["key_gaps"], np.uint32).cumsum(dtype=np.uint32)
        lengths, columns = unpack(arrays["lengths"], np.uint16), unpack(arrays["symbols"], np.uint16)
        weights = unpack(arrays["weights"], np.int16)
        agree = len(keys) == len(lengths) and lengths.sum() == len(columns) == len(weights)
        if not agree or columns.max(initial=0) >= symbols or arrays["buckets"][0] < 1:
            raise ValueError("its rows do not fit together")  # and the kernels check no index
        index = zeros((int(arrays["buckets"][0]), 2 * SLOTS), np.uint32)
        insert_all(index, keys, np.arange(1, len(keys) + 1, dtype=np.uint32))
        rows = zeros((len(keys) + 1, gated.row_width(symbols)), np.int16)
        _fill(rows, lengths, columns, weights)
        return cls(index, rows, arrays["bias"].reshape(symbols), len(weights))


def most_rows(settings: FitSettings, samples: int, symbols: int) -> int:
    """Return the number of rows that each company may open."""
    in_memory = settings.gigabytes * 1e9 / gated.bytes_for_a_row(symbols)
    return int(min(settings.rows * samples, in_memory) / settings.companies) + 2


def fit(
    stream: Stream, symbols: int, settings: FitSettings, rng: np.random.Generator, report: Callable[[float], None]
) -> Hashed:
    """Fit a readout in one pass. `report` is told each further share of the work that is done."""
    ids, actors = stream.symbols.ids, stream.dynamics.size
    first_gate = settings.learning_rate * FIRST_GATE / actors**0.62
    gate_rate = GATE_RATE * actors**0.5 * np.clip(AMPLE / len(ids), 1, 50) ** (1 / 3)
    learner = Learner(actors, log_frequencies(ids, symbols), first_gate)
    budget = most_rows(settings, len(ids), symbols)
    learner.reserve(budget)
    left, eagerness = len(ids), FIRST_EAGERNESS
    for rows, places in stream.chunks(rng):
        before = learner.rows_used
        rates = Rates(True, first_gate, gate_rate * left / len(ids), eagerness)
        learner.read(rows, ids[places], rng.permutation(len(places)), rates)
        eagerness = gated.paced(eagerness, learner.rows_used - before, (budget - before) * len(places) / left)
        left -= len(places)
        report(len(places) / len(ids))
    memory = learner.memory
    parameters = _fold_gates(memory, learner.rows_used, symbols, 1 / (UNIT * GRID))
    return Hashed(memory.table, memory.rows, memory.bias[:symbols].copy(), parameters)


@kernel
def _fold_gates(memory: Memory, rows_used: int, symbols: int, to_grid: float) -> int:
    """Multiply each row by its gate and round it to the grid, in place. Return how many weights are not zero."""
    rows = memory.rows
    nonzero = 0
    for row in range(1, rows_used):
        uses, changes = rows[row, USES] // CHANGES, rows[row, USES] % CHANGES
        gate = memory.gates[memory.owners[row] * GATES + USE_CLASS[uses] * CHANGES + changes, TRUST]
        factor = gate * np.float32(to_grid)
        for symbol in range(symbols):
            weight = np.rint(min(max(rows[row, symbol] * factor, np.float32(-32767)), np.float32(32767)))
            rows[row, symbol] = weight
            nonzero += weight != 0
    return nonzero


@kernel
def _sums(index: np.ndarray, rows: np.ndarray, starts: np.ndarray, features: np.ndarray) -> np.ndarray:
    found = np.zeros(len(features) + AHEAD, np.uint32)
    for k in range(len(features)):
        ask_for(index, key_of(features[min(k + AHEAD, len(features) - 1)]))
        found[k] = find(index, key_of(features[k]))
    width = rows.shape[1]
    sums = np.zeros((len(starts) - 1, width), np.float32)
    for i in range(len(sums)):
        for at in range(0, width, BLOCK):
            total = load(sums, i * width + at, BLOCK)
            for k in range(starts[i], starts[i + 1]):
                prefetch(rows, found[k + AHEAD] * width + at)
                total = total + convert(load(rows, found[k] * width + at, BLOCK), np.float32)
            store(sums, i * width + at, total)
    return sums


@kernel
def _without_zeros(rows: np.ndarray, order: np.ndarray, symbols: int, nonzero: int) -> tuple[np.ndarray, ...]:
    """Return, for the rows in `order`, how many weights are not zero, and those weights' symbols and values."""
    lengths = np.zeros(len(order), np.uint16)
    columns, weights = np.empty(nonzero + 1, np.uint16), np.empty(nonzero + 1, np.int16)
    count = 0
    for i in range(len(order)):
        prefetch(rows, order[min(i + 32, len(order) - 1)] * rows.shape[1])
        first = count
        for symbol in range(symbols):
            columns[count], weights[count] = symbol, rows[order[i], symbol]
            count += weights[count] != 0
        lengths[i] = count - first
    return lengths, columns[:count], weights[:count]


@kernel
def _fill(rows: np.ndarray, lengths: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
    first = 0
    for i in range(len(lengths)):
        for k in range(first, first + lengths[i]):
            rows[i + 1, columns[k]] = weights[k]
        first += lengths[i]
