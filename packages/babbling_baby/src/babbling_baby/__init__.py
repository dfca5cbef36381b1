"""A byte transformer with random weights that learns to speak from a teacher and a verifier."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
