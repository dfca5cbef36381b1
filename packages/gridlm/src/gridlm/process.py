"""Settings of the whole process that make gridlm faster on a CPU. The commands apply them; an import never does."""

import os
import sys

from shared.runs.memory import keep_freed_memory


def tune_process() -> None:
    """Tune this process as the commands do. Call it before torch is imported."""
    _spin_briefly()
    keep_freed_memory()
    # glibc never keeps blocks of over 32 MB, so torch takes large ones in huge pages, which fault less often.
    if sys.platform == "linux":
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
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
