"""A digest of a contender that is the same in every process, and changes when the contender does.

A pickle would not do: it names an imported function without its code, and holds random ids.
"""

import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from automl.training.run_identity import digest

_PLAIN = str | bytes | int | float | np.generic | None


def identify(value: Any) -> str:
    named: list[type | FunctionType] = []
    described = _described(value, named, ())
    # Describing a definition may name more of them, which this loop then reaches too.
    definitions = [repr(_described(list(_definition(each)), named, ())) for each in named]
    return digest(described, sorted(definitions))


def _described(value: Any, named: list[Any], within: tuple[int, ...]) -> object:
    if isinstance(value, _PLAIN | ModuleType):
        return getattr(value, "__name__", value)
    if isinstance(value, type | FunctionType):
        named += [value] * (value not in named)
        return value.__qualname__, named.index(value) if "<" in value.__qualname__ else 0
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series):
        return joblib.hash(value)
    # SciPy's distributions hold NumPy's global generator, whose state is new in each process.
    if id(value) in within or value is check_random_state(None):
        return type(value).__name__
    parts = [_described(part, named, (*within, id(value))) for part in _parts(value)]
    return sorted(parts, key=repr) if isinstance(value, Mapping | set | frozenset) else parts


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        yield from value.items() if isinstance(value, Mapping) else value
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names)
    elif isinstance(value, staticmethod | classmethod | property):
        yield value.fget if isinstance(value, property) else value.__func__
    elif hasattr(value, "get_params"):
        yield from (type(value), value.get_params(deep=False))
    else:
        try:
            reduced = value.__reduce_ex__(2)
        except TypeError:  # such as a lock or an open file, which has no bearing on a result
            reduced = (type(value),)
        yield from [reduced] if isinstance(reduced, str) else reduced[:3]


def _definition(value: type | FunctionType) -> Iterator[Any]:
    """A library's code is known by its version, and the user's own by all that it refers to."""
    package = str(value.__module__).partition(".")[0]
    yield from (package, value.__qualname__)
    if _is_library(package):
        yield str(getattr(sys.modules.get(package), "__version__", ""))
    elif isinstance(value, type):
        yield value.__bases__
        yield {
            name: each
            for name, each in vars(value).items()
            if callable(each) or not (name.startswith("__") or name == "_abc_impl")
        }
    else:
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield [cell.cell_contents for cell in value.__closure__ or ()]
        names = sorted(set(_names_in(value.__code__)))
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        yield used
        modules = [each for each in used.values() if isinstance(each, ModuleType)]
        for module in modules:  # as in settings.ALPHA or helpers.text.clean(), so the list grows
            reached = {name: vars(module)[name] for name in names if name in vars(module)}
            if not _is_library(module.__name__.partition(".")[0]):
                yield reached
                inner = (each for each in reached.values() if isinstance(each, ModuleType))
                modules += [each for each in inner if each not in modules]


def _is_library(name: str) -> bool:
    package = sys.modules.get(name)
    place = str(getattr(package, "__path__", getattr(package, "__file__", "")))
    return "-packages" in place or name == "automl" or name in sys.stdlib_module_names


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()
