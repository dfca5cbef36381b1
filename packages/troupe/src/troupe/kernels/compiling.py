"""Compiling with Numba, through a cache on disk that never serves stale code."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import extending

from shared.reports import display

PACKAGE = Path(__file__).parents[1]
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function. No kernel starts threads of its own, so no result depends on their number."""
    # Numba checks a cached function against its own file only, though code from other files is compiled into it.
    # It finds the cache by the function's name, so the name is made to depend on them all.
    function.__qualname__ += f"_{_digest_of_kernels()}"
    try:
        return numba.njit(function, cache=True, **OPTIONS)
    except RuntimeError:  # Numba found no folder that it can write to
        _say_uncached()
        return numba.njit(function, **OPTIONS)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. It needs no entry from Python and no cache of its own."""
    return extending.register_jitable(**OPTIONS)(function)


def template(function: Callable[..., Any]) -> Callable[..., Any]:
    """Write a function out in each kernel that calls it. Only so can it be given a kernel, and still be cached."""
    return numba.njit(function, inline="always")


@cache
def _digest_of_kernels() -> str:
    sources = [path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))]
    compiled = [source for source in sources if b"kernels.compiling import" in source]
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:8]


@cache
def _say_uncached() -> None:
    display.note("No cache folder is writable, so troupe compiles at every start. NUMBA_CACHE_DIR can name one.")
