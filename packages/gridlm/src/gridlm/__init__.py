"""Text that grows on a toroidal grid as a cellular automaton, and heals when bombed."""

from shared.lazy import exports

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
