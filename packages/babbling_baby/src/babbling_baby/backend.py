"""MLX, made ready for this machine. Every other module takes `mx` from here.

On Apple silicon MLX is left as it is. Its Linux CPU wheel needs three things:

- It calls the reference BLAS, thirty times slower than a tuned one. The OpenBLAS that installs from
  a wheel has prefixed names, so it cannot simply be loaded first. Instead MLX's one jump slot for
  `cblas_sgemm` is pointed at it, which is what the dynamic linker would have done.
- It does all else on one thread a stream. Work is therefore cut into a part for each of `STREAMS`,
  and OpenBLAS is kept to one thread. MLX is told to queue a graph level by level however wide it is,
  or it would queue one stream's part after the other's and they would hardly overlap.
- It compiles fused kernels with g++ at run time, which users may lack. That is turned off.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from shared.errors import UserError

try:
    import mlx.core as mx
except ImportError as error:
    raise UserError(f"babble needs MLX, which runs on Apple silicon and on Linux ({error})") from None

A = TypeVar("A")
B = TypeVar("B")
MOST_STREAMS = 8


def _use_openblas() -> None:
    import scipy_openblas32
    from elftools.elf.elffile import ELFFile

    blas = ctypes.CDLL(str(next(Path(scipy_openblas32.get_lib_dir()).glob("libscipy_openblas*.so"))))
    blas.scipy_openblas_set_num_threads(1)
    mapped = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]
    spans = [
        ([int(end, 16) for end in row[0].split("-")], row[1], row[5])
        for row in mapped
        if row[-1].endswith("/libmlx.so")
    ]
    (base, _), _, path = spans[0]
    with Path(path).open("rb") as file:
        library: Any = ELFFile(file)
        symbols, slots = library.get_section_by_name(".dynsym"), library.get_section_by_name(".rela.plt")
        names = ((symbols.get_symbol(slot["r_info_sym"]).name, slot["r_offset"]) for slot in slots.iter_relocations())
        address = next((base + offset for name, offset in names if name == "cblas_sgemm"), 0)
    if not any(start <= address < stop and "w" in rights for (start, stop), rights, _ in spans):
        raise UserError("this MLX cannot be linked to OpenBLAS: install the version that oddlm pins")
    ctypes.c_void_p.from_address(address).value = ctypes.cast(blas.scipy_cblas_sgemm, ctypes.c_void_p).value


if sys.platform == "linux" and mx.default_device() == mx.cpu:
    _use_openblas()
    mx.disable_compile()
    os.environ.setdefault("MLX_BFS_MAX_WIDTH", "100000")
    STREAMS = [mx.new_stream(mx.cpu) for _ in range(min(MOST_STREAMS, len(os.sched_getaffinity(0))))]
    DEVICE = f"cpu, {len(STREAMS)} threads"
else:
    STREAMS = [mx.default_stream(mx.default_device())]
    DEVICE = "gpu" if mx.default_device() == mx.gpu else "cpu"
mx.set_cache_limit(512 << 20)  # shapes change every step, so freed buffers would otherwise pile up


def spread(work: Callable[[A], B], parts: Sequence[A]) -> list[B]:
    """Lay out the work on each part on the streams in turn, to run side by side when it is evaluated."""
    results = []
    for number, part in enumerate(parts):
        with mx.stream(STREAMS[number % len(STREAMS)]):
            results.append(work(part))
    return results
