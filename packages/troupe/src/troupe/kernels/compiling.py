"""Compiling with Numba, through a cache on disk that never serves stale code."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

from shared.reports import display

PACKAGE = Path(__file__).parents[1]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function. No kernel starts threads of its own, so no result depends on their number."""
    # Numba checks a cached function against its own file only, though code from other files is compiled into it.
    # It finds the cache by the function's name, so the name is made to depend on them all.
    function.__qualname__ += f"_{_digest_of_kernels()}"
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # Numba found no folder that it can write to
        _say_uncached()
        return numba.njit(function, nogil=True, error_model="numpy")


@cache
def _digest_of_kernels() -> str:
    sources = [path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))]
    compiled = [source for source in sources if b"@kernel" in source]
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:8]


@cache
def _say_uncached() -> None:
    display.note("No cache folder is writable, so troupe compiles at every start. NUMBA_CACHE_DIR can name one.")
