"""Settings of the whole process that make gridlm faster on a CPU. The commands apply them; an import never does."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def tune_process() -> None:
    """Tune this process as the commands do. Call it before torch is imported."""
    _spin_briefly()
    _keep_freed_memory()
    # A command has its own progress bar, and ends in one line on bad input.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


def _spin_briefly() -> None:
    """GNU OpenMP reads this as torch loads.

    By default a waiting thread spins a hundred times as long, on the core that the thread it waits for needs as
    soon as another program is busy.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def _keep_freed_memory() -> None:
    """Tell glibc to reuse what tensors free. Handing it back and faulting it in again takes a quarter of a step.

    It never keeps blocks of over 32 MB, so torch is told to take large ones in huge pages, which fault less often.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 512 << 20)
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
