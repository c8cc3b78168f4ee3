"""Names that a package imports on first use.

scikit-learn takes over a second to import, and neither the search nor a loaded model needs it.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def from_module(module: str, names: list[str]) -> Callable[[str], Any]:
    """A module-level `__getattr__` that finds these names in another module."""

    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"automl has no {name!r} here")
        return getattr(import_module(module), name)

    return find
