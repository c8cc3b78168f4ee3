"""Names that a package imports on first use, so that a program pays only for what it calls."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module


def attributes(
    package: str, homes: Mapping[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Its `__getattr__` and `__dir__`. `homes` has each name's module, which may be that name."""
    own = vars(sys.modules[package])

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(homes[name])
        own[name] = module if homes[name] == f"{package}.{name}" else getattr(module, name)
        return own[name]

    return find, lambda: sorted({*own, *homes})
