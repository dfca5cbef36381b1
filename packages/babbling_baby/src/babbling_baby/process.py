"""What the commands change for their whole process. The Python API leaves a host program as it is."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Tell glibc to reuse what MLX frees. Shapes change at every step, so MLX's own cache seldom has a buffer."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in {M_MMAP_THRESHOLD: 32 << 20, M_TRIM_THRESHOLD: 512 << 20}.items():
            ctypes.CDLL(None).mallopt(option, size)
