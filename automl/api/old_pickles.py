"""Converting the pickles of release 0.1.0, which named its internal classes."""

import copy
import pickle
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import cloudpickle
import joblib

from automl._core.errors import InputError
from automl.api.model import Model
from automl.io.files import FilePath
from automl.io.writing import check_writable, replacing
from automl.model.archive import Record, pack, unpack

_PUBLIC = ("automl", "automl.learners", "automl.ensemble", "automl.features")
_OF_TREES = ("nodes", "values", "node_starts", "leaf_starts", "is_symmetric")
_CACHED_BY_A_SCHEMA = ("used", "numbers", "dates", "categories")


class _Format2(Record):
    """A deep copy of one is today's object. In format 2, a class's name was its tag."""

    def __new__(cls, *items: Any) -> Self:
        record = super().__new__(cls)
        record.fields = dict(zip(_OF_TREES, items, strict=False))  # the only stored named tuple
        return record

    def __setstate__(self, state: dict[str, Any]) -> None:
        cached = _CACHED_BY_A_SCHEMA if self.tag == "Schema" else ()
        self.fields = {key: state[key] for key in state if key[0] != "_" and key not in cached}

    def __deepcopy__(self, _: object) -> Any:
        return unpack(pack(self, version=2))


def _find_class(unpickler: Any, module: str, name: str) -> Any:
    if module.partition(".")[0] != "automl":
        return pickle._Unpickler.find_class(unpickler, module, name)
    if (module, name) == ("automl.model", "Model"):
        return lambda contents: Model(copy.deepcopy(contents))
    for package in map(import_module, _PUBLIC):
        if name in package.__all__:
            return getattr(package, name)
    return type(name, (_Format2,), {"tag": name})


def convert_pickle(old: FilePath, new: FilePath) -> None:
    """Rewrite a pickle or joblib file of automl 0.1.0, whatever else it holds, as a pickle.

    Like any pickle, the old one can run code. Convert only files that you trust.
    """
    from unittest.mock import patch  # a slow import

    check_writable(Path(new), [Path(old)])
    try:
        with patch.object(joblib.numpy_pickle.NumpyUnpickler, "find_class", _find_class):
            converted = copy.deepcopy(joblib.load(old))
    except Exception as cause:
        raise InputError(f"Cannot convert {old}: {cause!r}") from cause
    with replacing(Path(new)) as file:
        cloudpickle.dump(converted, file)
