"""Text that grows on a toroidal grid as a cellular automaton, and heals when bombed.

Read `grid`, `rules.rule`, `automaton` and `training.examples` first: they are the idea.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
