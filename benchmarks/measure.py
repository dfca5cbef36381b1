"""What the cases of wide.py share: timing, the machine's limits, and inputs that are made once."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shared import corpus
from shared.data.text import Text

Work = Callable[[], object]
LONG_CALL = 4.0
"""A first call of this many seconds is not repeated, since loading and compiling are a small part of it."""
_numbers = itertools.count()


class Job(NamedTuple):
    """Our work, and what it is set beside: a name, and a function that gives that one's seconds."""

    ours: Work
    against: str
    theirs: Callable[[], float]


class Case(NamedTuple):
    make: Callable[[int], Job]
    sizes: tuple[int, ...]
    unit: str


CASES: dict[str, Case] = {}
CHILD_PEAKS: list[int] = []
"""The peak memory, in kilobytes, of each command that a case has run."""


def case(name: str, small: int, large: int, unit: str) -> Callable[[Any], Any]:
    return lambda make: CASES.setdefault(name, Case(make, tuple(dict.fromkeys((small, large))), unit)).make


def seconds(work: Work, enough: float = 1.0) -> float:
    """The best of up to five calls, or as many as fit in `enough` seconds.

    A first call also loads or compiles kernels, so it is never the only one unless it is long.
    """
    times: list[float] = []
    while len(times) < 5 and sum(times) < (LONG_CALL if len(times) == 1 else enough):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peer(work: Work, times: float = 1) -> Callable[[], float]:
    """A slow peer does a part of the job, and `times` scales it to the whole."""
    return lambda: seconds(work) * times


def products(operations: float, matrix: Any, finish: Callable[[Any], object] = id) -> Callable[[], float]:
    """The time of this many floating-point operations, at the rate of a large square matrix times itself."""
    return peer(lambda: finish(matrix @ matrix), operations / (2 * matrix.shape[-1] ** 3))


def copying(size: float) -> Callable[[], float]:
    """The time to copy this many bytes in memory."""

    def limit() -> float:
        source, target = np.ones((2, 1 << 27), np.uint8)
        return seconds(lambda: np.copyto(target, source)) * size / len(source)

    return limit


def place(name: str) -> Path:
    return Path(os.environ["BENCH_FOLDER"], name)


def new_place() -> Path:
    return place(f"{os.getpid()}-{next(_numbers)}")


@cache
def _source() -> list[str]:
    whole = corpus.read(os.environ["BENCH_DATA"]).documents()
    return [text[start : start + 2000] for text in whole for start in range(0, len(text), 2000)]


def documents(chars: int) -> Iterator[str]:
    """The benchmark's text in documents of about 2,000 characters at most, repeated as need be.

    A repeat has its number written into it every 200 characters, since the reader would drop a plain copy.
    """
    for number, document in enumerate(itertools.cycle(_source())):
        if repeat := number // len(_source()):
            document = f" {repeat} ".join(document[at : at + 200] for at in range(0, len(document), 200))
        yield document
        if (chars := chars - len(document) - 1) <= 0:
            return


def text(chars: int) -> Text:
    return Text.of(documents(chars))


def text_file(chars: int) -> Path:
    if not (path := place(f"{chars}.txt")).exists():
        path.write_text("\n".join(documents(chars)), "utf-8")
    return path


def with_gaps(gaps: int) -> str:
    """The benchmark's text with every twentieth word hidden, for gridlm to fill."""
    words = " ".join(documents(200 * gaps)).split()[: 20 * gaps]
    words[10::20] = ["___"] * gaps
    return " ".join(words)
