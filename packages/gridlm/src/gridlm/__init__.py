"""Text that grows on a toroidal grid as a cellular automaton, and heals when bombed."""

import os

from shared.lazy import exports

# GNU OpenMP reads this as torch loads. By default a waiting thread spins a hundred times as long, on the core
# that the thread it waits for needs as soon as another program is busy.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

__getattr__, __all__ = exports(
    __name__,
    settings="PRESETS Settings Sampler Evaluation",
    training="train",
    model="Model load",
    grid="Grid",
    automaton="Automaton",
    evaluation="evaluate",
    render="Painter as_text",
)
