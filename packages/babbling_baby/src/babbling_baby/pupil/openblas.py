"""Fast matrix products for MLX on Linux, whose wheel calls a reference BLAS thirty times slower than a tuned one.

The OpenBLAS that installs from a wheel has prefixed names, so it cannot simply be loaded first. Instead MLX's one
jump slot for `cblas_sgemm` is pointed at it, which is what the dynamic linker would have done.
"""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from shared.reports import display


class _Mapping(NamedTuple):
    """A stretch of this process's memory that holds part of a file."""

    start: int
    stop: int
    writable: bool
    path: str


def _mlx_mappings() -> list[_Mapping]:
    mappings = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        if line.endswith("/libmlx.so"):
            addresses, rights, *_, path = line.split(maxsplit=5)
            start, stop = addresses.split("-")
            mappings.append(_Mapping(int(start, 16), int(stop, 16), "w" in rights, path))
    return mappings


def jump_slot() -> ctypes.c_void_p:
    """The pointer through which the loaded MLX calls `cblas_sgemm`."""
    from elftools.elf.elffile import ELFFile

    mappings = _mlx_mappings()
    if not mappings:
        raise LookupError("libmlx.so is not loaded")
    with Path(mappings[0].path).open("rb") as file:
        library: Any = ELFFile(file)
        symbols = library.get_section_by_name(".dynsym")
        slots = library.get_section_by_name(".rela.plt")
        for slot in slots.iter_relocations() if slots else []:
            if symbols.get_symbol(slot["r_info_sym"]).name == "cblas_sgemm":
                address = mappings[0].start + slot["r_offset"]
                if any(mapping.writable and mapping.start <= address < mapping.stop for mapping in mappings):
                    return ctypes.c_void_p.from_address(address)
    raise LookupError("it has no writable slot for cblas_sgemm")


def tuned_product() -> int | None:
    """The address of OpenBLAS's `cblas_sgemm`, held to one thread, since each of MLX's streams calls it."""
    import scipy_openblas32

    for path in Path(scipy_openblas32.get_lib_dir()).glob("libscipy_openblas*.so"):
        blas = ctypes.CDLL(str(path))
        blas.scipy_openblas_set_num_threads(1)
        return ctypes.cast(blas.scipy_cblas_sgemm, ctypes.c_void_p).value
    raise LookupError("scipy-openblas32 holds no library")


@cache
def link() -> None:
    """Send MLX's float32 products to OpenBLAS. If that cannot be done, say why and leave MLX as it is."""
    try:
        jump_slot().value = tuned_product()
    except (LookupError, ImportError, OSError, AttributeError) as error:
        display.note(f"MLX keeps its own, much slower matrix products: it cannot be linked to OpenBLAS ({error})")
