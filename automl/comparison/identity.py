"""A digest of a contender that is the same in every process, and changes when the contender does.

A pickle would not do: it names a script's function without its code, or holds random ids.
"""

import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd

from automl.training.run_identity import digest


def identify(value: Any) -> str:
    return digest(_described(value, ()))


def _described(value: Any, within: tuple[int, ...]) -> object:
    if isinstance(value, str | bytes | int | float | np.generic | ModuleType | None):
        return getattr(value, "__name__", value)
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series):
        return joblib.hash(value)
    if id(value) in within:
        return "itself"
    parts = [_described(part, (*within, id(value))) for part in _parts(value)]
    return sorted(parts, key=repr) if isinstance(value, Mapping | set | frozenset) else parts


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple | set | frozenset | Iterator):
        yield from value
    elif isinstance(value, type | FunctionType):
        yield from _definition(value)
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names)
    elif hasattr(value, "get_params"):
        yield from (type(value), value.get_params(deep=False))
    else:
        try:
            reduced = value.__reduce_ex__(2)
        except TypeError:  # such as a lock, which has no bearing on a result
            reduced = [type(value)]
        yield from [reduced] if isinstance(reduced, str) else reduced


def _definition(value: type | FunctionType) -> Iterator[Any]:
    """A library's code is known by its version, and the user's own by what it does."""
    package = str(value.__module__).partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", None)
    yield from (package, value.__qualname__, str(version))
    if package != "__main__" and (version or package in sys.stdlib_module_names):
        return
    if isinstance(value, type):
        yield value.__bases__
        yield {name: each for name, each in vars(value).items() if isinstance(each, FunctionType)}
    else:
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield [cell.cell_contents for cell in value.__closure__ or ()]
