"""A language model made of random look-up tables, with only its readout trained."""

from shared.lazy import exports

__getattr__, __all__ = exports(
    __name__, settings="PRESETS Sweep Crystal", model="Troupe", sweeping="sweep", determinism="crystal"
)
