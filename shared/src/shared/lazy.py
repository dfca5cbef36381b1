"""A package's public names, imported on first use so that --help need not wait for a framework."""

import importlib
from collections.abc import Callable
from typing import Any


def exports(package: str, **modules: str) -> tuple[Callable[[str], Any], list[str]]:
    """Return `__getattr__` and `__all__` for a package, given each module's space-separated names."""
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return find, sorted(homes)
