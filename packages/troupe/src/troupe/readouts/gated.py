"""A logistic readout that learns in one pass, with a row of weights for each mood that it has met.

    logits = bias + Σ over actors of gate[actor, record of the row] × row[actor, mood]

With error = softmax(logits) - the true symbol, each sample makes these steps:

    row  -= error / √(EPSILON + the sum of |error|² at this row so far)      Adagrad, with one sum for the row
    gate -= its own Adagrad step, along row · error

Design choices:
- A row's *record* is how often it has been used, and how often its next symbol differed from the time before. The
  gates learn how far to trust such a row. Each sample is predicted before it is learned, so they learn it honestly,
  and no penalty is needed.
- Most moods never come again. A new one gets a row only by chance: the more readily the larger the error, the more
  often its actor's new rows are used again, and the more they are trusted. So a fixed budget goes where it pays.
- A row is 16-bit integers, rounded at random so that small steps are not lost. With its record it fills one cache
  line for up to 28 symbols.
- A learner can stand on another model's logits and learn only their corrections. If it reads in order, the gates
  can also depend on a row's age, and the symbol that followed the row last gets a vote.
"""

from typing import Any, NamedTuple

import numpy as np

from troupe.kernels.compiling import inner, kernel
from troupe.kernels.index import (
    ROWS_IN_A_BUCKET,
    SLOTS,
    ask_for,
    copy_entries,
    find,
    insert,
    key_of,
    new_index,
    renumber,
)
from troupe.kernels.simd import convert, floor, load, prefetch, store, total, where_below, zeros
from troupe.kernels.streams import Rows
from troupe.readouts.linear import BLOCK, blocks_for, exponentiate

UNIT = 1024
"""The integer that stands for a weight of 1."""
EPSILON = 0.5
BIAS_RATE = 0.01
"""The bias learns at this times the gates' rate."""

# A row's record is its last four numbers.
USES, LAST_SYMBOL, ROOT, LAST_USE = -4, -3, -2, -1
RECORD = 4
CHANGES = 4
"""USES holds uses × CHANGES + the number of times that the next symbol changed, which stops at CHANGES - 1."""
MOST_USES = 8191
ROOT_UNIT = 64
"""ROOT holds the square root of Adagrad's sum, times this."""
TICK = 32
"""LAST_USE counts time in ticks of this many symbols."""
LONG_AGO = 512
"""When it only predicts, a learner takes every row to be this many ticks older, since the text is another one."""
USE_CLASSES = 16
USE_CLASS = np.searchsorted([1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100, 250, 1000, 4000], np.arange(MOST_USES + 1), "right")
AGE_CLASSES = 8
AGE_CLASS = np.searchsorted([2, 8, 32, 128, 512, 2048, 8192], np.arange(8193), "right")
RECORDS = USE_CLASSES * CHANGES
GATES = RECORDS + AGE_CLASSES * CHANGES * 3
"""An actor's gates. A row's gate is the sum of one for its record and one for its age."""
NEW_ROW_GATE = CHANGES
"""The gate of a row that has been used once."""

# The columns of `gates`: each value is followed by its Adagrad sum.
TRUST, VOTE = 0, 2
# The columns of `tally`.
OPENED, USED_AGAIN = 0, 1
# The items of `counters`.
ROWS_USED, CLOCK = 0, 1


def row_width(symbols: int) -> int:
    return blocks_for(symbols + RECORD) * BLOCK


def bytes_for_a_row(symbols: int) -> int:
    """Count its weights, its share of the index, and its actor's number."""
    return 2 * row_width(symbols) + 8 * SLOTS // ROWS_IN_A_BUCKET + 2


def paced(eagerness: float, opened: int, allowed: float) -> float:
    """Return the next eagerness, given how many rows the last one opened and how many the budget allowed."""
    return float(np.clip(eagerness * np.clip((allowed + 1) / (opened + 1), 0.5, 2) ** 0.5, 1e-3, 1e6))


class Memory(NamedTuple):
    """All that a learner has learned."""

    table: np.ndarray  # from features to rows
    rows: np.ndarray  # [rows, width]; row 0 is never used
    owners: np.ndarray  # [rows]: each row's actor
    bias: np.ndarray  # [width]
    gates: np.ndarray  # [actors × GATES, 4]
    tally: np.ndarray  # [actors, 2]
    counters: np.ndarray


class Rates(NamedTuple):
    """How one call learns. With `learn` false it only predicts."""

    learn: bool
    row: float
    gate: float
    eagerness: float
    """Multiplies every chance of opening a row."""
    by_age: bool = False
    """Whether the gates depend on a row's age, and its last symbol votes."""


class Learner:
    """Learns from samples that have one feature for each of `actors`, or any features if `actors` is 1."""

    def __init__(self, actors: int, bias: np.ndarray, first_gate: float) -> None:
        self.symbols = len(bias)
        width = row_width(self.symbols)
        gates = np.zeros((actors, GATES, 4), np.float32)
        gates[:, :RECORDS, TRUST] = first_gate
        self.memory = Memory(
            table=new_index(1),
            rows=zeros((1, width), np.int16),
            owners=np.zeros(1, np.uint16),
            bias=np.pad(bias, (0, width - self.symbols)).astype(np.float32),
            gates=gates.reshape(-1, 4),
            tally=np.full((actors, 2), 100.0, np.float32),
            counters=np.array([1, 0]),
        )

    @property
    def rows_used(self) -> int:
        return int(self.memory.counters[ROWS_USED])

    def reserve(self, rows: int) -> None:
        """Make room for at least this many rows in all."""
        old = self.memory
        if rows <= len(old.rows):
            return
        buckets = len(old.table)
        if self.rows_used > 1:  # a whole multiple splits each bucket, so that no key is crowded out
            rows = -(-rows // (buckets * ROWS_IN_A_BUCKET)) * buckets * ROWS_IN_A_BUCKET - 1
        new = old._replace(
            table=new_index(rows), rows=zeros((rows, old.rows.shape[1]), np.int16), owners=np.zeros(rows, np.uint16)
        )
        copy_entries(old.table, new.table)
        new.rows[: self.rows_used] = old.rows[: self.rows_used]
        new.owners[: self.rows_used] = old.owners[: self.rows_used]
        self.memory = new

    def forget(self, most: int) -> None:
        """Keep at most `most` rows: the most used, and of those used equally often the newest."""
        renumber(self.memory.table, _keep_most_used(self.memory, most))

    def read(
        self, rows: Rows, targets: np.ndarray, order: np.ndarray, rates: Rates, base: np.ndarray | None = None
    ) -> None:
        """Take the samples in `order`, predicting each and then learning from it.

        `base` [samples, symbols] are the logits to be corrected, and the corrected ones take their place.
        """
        _read(self.memory, self.symbols, rows.starts, rows.features, targets.astype(np.uint16), order, rates, base)


@kernel
def _keep_most_used(memory: Memory, most: int) -> np.ndarray:
    """Move the rows to be kept to the front, in their order. Return each row's new number, which is 0 if it is gone."""
    rows, used = memory.rows, memory.counters[ROWS_USED]
    with_uses = np.zeros(MOST_USES + 1, np.int64)
    for row in range(1, used):
        with_uses[rows[row, USES] // CHANGES] += 1
    # All with under `fewest` uses go, and the oldest `surplus` of those with just that many.
    fewest, surplus = 0, used - 1 - most
    while surplus > with_uses[fewest]:
        surplus -= with_uses[fewest]
        fewest += 1

    new_numbers = np.zeros(used, np.uint32)
    place, width = 1, rows.shape[1]
    for row in range(1, used):
        uses = rows[row, USES] // CHANGES
        if uses == fewest and surplus > 0:
            surplus -= 1
        elif uses >= fewest:
            for at in range(0, width, BLOCK):
                store(rows, place * width + at, load(rows, row * width + at, BLOCK))
            memory.owners[place] = memory.owners[row]
            new_numbers[row] = place
            place += 1
    rows[place:used] = 0
    memory.counters[ROWS_USED] = place
    return new_numbers


@kernel
def _read(
    memory: Memory, symbols: int, starts: np.ndarray, features: np.ndarray, targets: np.ndarray,
    order: np.ndarray, rates: Rates, base: Any,
) -> None:  # fmt: skip
    most = 0
    for i in range(len(starts) - 1):
        most = max(most, starts[i + 1] - starts[i])
    known = np.zeros((4, most + 1), np.int64)  # of each feature with a row: the row, its two gates, its place
    unknown = np.zeros(most + 1, np.int64)  # the places of the others
    error = np.zeros(len(memory.bias), np.float32)
    for n, i in enumerate(order):
        _fetch_ahead(memory, starts, features, order, n)
        sample = features[starts[i] : starts[i + 1]]
        count = _look_up(memory, sample, known, unknown, rates.by_age, 0 if rates.learn else LONG_AGO)
        _predict(memory, known, count, error)
        if rates.by_age:
            _add_votes(memory, known, count, error)
        if base is not None:
            for symbol in range(symbols):
                error[symbol] += base[i, symbol]
                base[i, symbol] = error[symbol]
        if rates.learn:
            squared_error = _to_error(error, symbols, targets[i])
            _learn_gates(memory, known, count, error, rates)
            count = _open_rows(memory, sample, unknown, known, count, rates.eagerness * np.sqrt(squared_error))
            _learn_rows(memory, known, count, error, squared_error, targets[i])
            memory.counters[CLOCK] += 1


@inner
def _fetch_ahead(memory: Memory, starts: np.ndarray, features: np.ndarray, order: np.ndarray, n: int) -> None:
    """Ask for what the next three samples need: their rows, their buckets and their features."""
    if n + 3 >= len(order):
        return
    index, rows = memory.table, memory.rows
    width = rows.shape[1]
    for k in range(starts[order[n + 3]], starts[order[n + 3] + 1], 16):
        prefetch(features, k)
    for k in range(starts[order[n + 2]], starts[order[n + 2] + 1]):
        ask_for(index, key_of(features[k]))
    for k in range(starts[order[n + 1]], starts[order[n + 1] + 1]):
        first = find(index, key_of(features[k])) * width
        for at in range(first, first + width, BLOCK):
            prefetch(rows, at)


@inner
def _look_up(
    memory: Memory, sample: np.ndarray, known: np.ndarray, unknown: np.ndarray, by_age: bool, delay: int
) -> int:
    """Sort a sample's features into those with rows and those without, and return how many have rows."""
    index, rows = memory.table, memory.rows
    count = 0
    for place in range(len(sample)):
        row = find(index, key_of(sample[place]))
        known[0, count], known[3, count] = row, place
        unknown[place - count] = place
        count += row > 0
    now = memory.counters[CLOCK] // TICK + delay
    for j in range(count):
        row = known[0, j]
        uses, changes = rows[row, USES] // CHANGES, rows[row, USES] % CHANGES
        first_gate = min(known[3, j], len(memory.tally) - 1) * GATES
        known[1, j] = first_gate + USE_CLASS[uses] * CHANGES + changes
        known[2, j] = first_gate + RECORDS
        if by_age:
            age = AGE_CLASS[min((now - rows[row, LAST_USE]) & 0xFFFF, len(AGE_CLASS) - 1)]
            known[2, j] += (age * CHANGES + changes) * 3 + (uses > 1) + (uses > 4)
    return count


@inner
def _weights(rows: np.ndarray, row: int, at: int) -> Any:
    return convert(load(rows, row * rows.shape[1] + at, BLOCK), np.float32)


@inner
def _predict(memory: Memory, known: np.ndarray, count: int, logits: np.ndarray) -> None:
    rows, gates = memory.rows, memory.gates
    for at in range(0, len(logits), BLOCK):
        weighted = load(memory.bias, at, BLOCK) * 0
        for j in range(count):
            weighted = weighted + _weights(rows, known[0, j], at) * (
                gates[known[1, j], TRUST] + gates[known[2, j], TRUST]
            )
        store(logits, at, load(memory.bias, at, BLOCK) + weighted * (1 / UNIT))


@inner
def _add_votes(memory: Memory, known: np.ndarray, count: int, logits: np.ndarray) -> None:
    rows, gates = memory.rows, memory.gates
    for j in range(count):
        logits[np.uint16(rows[known[0, j], LAST_SYMBOL])] += gates[known[1, j], VOTE] + gates[known[2, j], VOTE]


@inner
def _to_error(logits: np.ndarray, symbols: int, target: int) -> float:
    """Replace logits by softmax - target, with zeros beyond the alphabet. Return its squared length."""
    logits[symbols:] = -np.inf
    logits *= np.float32(1) / exponentiate(logits)
    logits[symbols:] = 0
    logits[target] -= 1
    squared = np.float32(0)
    for at in range(0, len(logits), BLOCK):
        squared += total(load(logits, at, BLOCK) * load(logits, at, BLOCK))
    return squared  # type: ignore[return-value]


@inner
def _learn_gates(memory: Memory, known: np.ndarray, count: int, error: np.ndarray, rates: Rates) -> None:
    rows, gates = memory.rows, memory.gates
    rate, floor_rate = np.float32(rates.gate), np.float32(rates.gate * rates.row)
    for j in range(count):
        products = _weights(rows, known[0, j], 0) * load(error, 0, BLOCK)
        for at in range(BLOCK, len(error), BLOCK):
            products = products + _weights(rows, known[0, j], at) * load(error, at, BLOCK)
        slope = total(products) * np.float32(1 / UNIT)
        # A larger gate takes larger steps, since the useful actors' gates must grow many times over.
        _adagrad(gates, known[1, j], TRUST, slope, floor_rate + rate * abs(gates[known[1, j], TRUST]))
        if rates.by_age:
            _adagrad(gates, known[2, j], TRUST, slope, floor_rate)
            slope = error[np.uint16(rows[known[0, j], LAST_SYMBOL])]
            _adagrad(gates, known[1, j], VOTE, slope, floor_rate)
            _adagrad(gates, known[2, j], VOTE, slope, floor_rate)
    for at in range(0, len(error), BLOCK):
        store(memory.bias, at, load(memory.bias, at, BLOCK) - load(error, at, BLOCK) * (rate * BIAS_RATE))


@inner
def _adagrad(gates: np.ndarray, gate: int, column: int, slope: float, rate: float) -> None:
    squares = gates[gate, column + 1] + slope * slope
    gates[gate, column + 1] = squares
    gates[gate, column] -= rate * slope / np.sqrt(squares + np.float32(1))


@inner
def _chance(number: int) -> float:
    """Return a number in (0, 1) that is fixed by an integer and looks random."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (np.float32(bits >> np.uint64(48)) + np.float32(0.5)) * np.float32(2.0**-16)  # type: ignore[return-value]


@inner
def _open_rows(
    memory: Memory, sample: np.ndarray, unknown: np.ndarray, known: np.ndarray, count: int, eagerness: float
) -> int:
    """Give rows to some of the features that have none, add them to `known`, and return its new length."""
    index, gates, tally, counters = memory.table, memory.gates, memory.tally, memory.counters
    for place in unknown[: len(sample) - count]:
        actor = min(place, len(tally) - 1)
        trust = max(gates[actor * GATES + NEW_ROW_GATE, TRUST], np.float32(0.01))
        worth = eagerness * trust * trust * tally[actor, USED_AGAIN]
        if _chance(counters[CLOCK] << 20 | place) * tally[actor, OPENED] < worth:
            row, key = counters[ROWS_USED], key_of(sample[place])
            if row < len(memory.rows) and not find(index, key) and insert(index, key, row):
                counters[ROWS_USED] += 1
                memory.owners[row] = actor
                tally[actor, OPENED] += 1
                known[0, count], known[3, count] = row, place
                count += 1
    return count


@inner
def _learn_rows(
    memory: Memory, known: np.ndarray, count: int, error: np.ndarray, squared_error: float, target: int
) -> None:
    rows, tally = memory.rows, memory.tally
    width = rows.shape[1]
    clock = memory.counters[CLOCK]
    dither = (np.floor(_chance(~clock) * np.float32(128)) + np.float32(0.5)) / np.float32(128)
    added = squared_error * np.float32(ROOT_UNIT**2)
    for j in range(count):
        row = known[0, j]
        uses, changes = rows[row, USES] // CHANGES, rows[row, USES] % CHANGES
        changed = (uses > 0) & (np.uint16(rows[row, LAST_SYMBOL]) != target)
        root = np.float32(rows[row, ROOT])
        root = np.sqrt(max(root * root, np.float32(EPSILON * ROOT_UNIT**2)) + added)
        step = np.float32(UNIT * ROOT_UNIT) / root
        for at in range(0, width, BLOCK):
            moved = floor(_weights(rows, row, at) - load(error, at, BLOCK) * step + dither)
            moved = where_below(moved, -32768, -32768, where_below(moved, 32767, moved, 32767))
            store(rows, row * width + at, convert(moved, np.int16))
        rows[row, USES] = min(uses + 1, MOST_USES) * CHANGES + min(changes + changed, CHANGES - 1)
        rows[row, LAST_SYMBOL] = target
        rows[row, ROOT] = min(int(root + dither), 32767)
        rows[row, LAST_USE] = clock // TICK
        tally[min(known[3, j], len(tally) - 1), USED_AGAIN] += uses == 1
