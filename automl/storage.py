"""The model file: a zip archive of one JSON document and the arrays that it names."""

import io
import json
import os
import secrets
import zipfile
import zlib
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from automl.arrays import AnyArray
from automl.data.files import FilePath
from automl.data.schema import Column, Schema
from automl.data.target import Target
from automl.ensemble.combiners import Average, Linear, Vote
from automl.ensemble.member import Member
from automl.ensemble.selection import Recipe
from automl.errors import InputError, listed
from automl.features.binning import Binner
from automl.features.dense import Filler, Projection, Scaler, Selection
from automl.features.neighbours import Points
from automl.features.preparation import Preparation
from automl.features.target_statistics import TargetStatistics
from automl.learners.bagging import Bag, Ballot
from automl.learners.foreign import ForeignModel
from automl.learners.knn import Neighbourhood
from automl.learners.linear import LinearModel
from automl.learners.mlp import Perceptron
from automl.learners.pipeline import Pipeline
from automl.learners.predictors import TreeMedian, TreeSum
from automl.learners.svm import FourierModel
from automl.learners.trees.nodes import Trees
from automl.search.finale import Results
from automl.search.history import Entry

FORMAT_VERSION = 1
_DOCUMENT = "model.json"


@dataclass(frozen=True, eq=False)
class Contents:
    schema: Schema
    target: Target
    binner: Binner
    results: Results
    metric: str
    greater_is_better: bool
    stop_reason: str


# Reading builds these and nothing else. Their names and fields are the file format.
_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Contents, Schema, Column, Target, Results, Entry, Recipe, Average, Vote, Linear, Member),
        *(Pipeline, Preparation, TargetStatistics, Binner, Filler, Scaler, Selection, Projection),
        *(
            TreeSum,
            TreeMedian,
            Trees,
            LinearModel,
            FourierModel,
            Perceptron,
            Neighbourhood,
            Points,
            Bag,
            Ballot,
        ),
    )
}


def write(contents: Contents, path: FilePath) -> None:
    """Write the file whole or not at all."""
    path = Path(path)
    writer = _Writer()
    storable = replace(contents, results=_without_foreign_models(contents.results))
    document = {"format_version": FORMAT_VERSION, "contents": writer.encode(storable)}
    partial = path.parent / f".{path.name}.{secrets.token_hex(4)}.partial"
    try:
        with partial.open("xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(
                    _DOCUMENT, json.dumps(document, allow_nan=False), zipfile.ZIP_DEFLATED
                )
                for number, array in enumerate(writer.arrays):
                    archive.writestr(f"{number}.npy.zst", _packed(array))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as cause:
        raise InputError(f"Cannot write {path}: {cause.strerror}") from None
    finally:
        if partial.exists():
            partial.unlink()


def read(path: FilePath) -> Contents:
    try:
        with zipfile.ZipFile(path) as archive:
            document = json.loads(archive.read(_DOCUMENT))
            version = document["format_version"]
            contents = (
                _Reader(archive).decode(document["contents"]) if version <= FORMAT_VERSION else None
            )
    except OSError as cause:
        raise InputError(f"Cannot read {path}: {cause.strerror or cause}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as cause:
        raise InputError(f"{path} is not a model file, or is damaged: {cause}") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, from a newer automl. Upgrade to open it.")
    if not isinstance(contents, Contents):
        raise InputError(f"{path} holds no model.")
    return contents


def _packed(array: AnyArray) -> bytes:
    """Zstandard unpacks several times faster than zip's own method, which a large forest needs."""
    plain = io.BytesIO()
    np.save(plain, array, allow_pickle=False)
    return bytes(pa.compress(plain.getbuffer(), "zstd", asbytes=True))


def _without_foreign_models(results: Results) -> Results:
    """Registered learners stay on the leaderboard, but their models are code and are left out."""
    foreign = {
        name
        for name, member in results.members.items()
        if isinstance(member.pipelines[0].predictor, ForeignModel)
    }
    recipes = {
        name: recipe
        for name, recipe in results.recipes.items()
        if foreign.isdisjoint(recipe.members)
    }
    if results.selected not in recipes:
        needed = foreign.intersection(results.recipes[results.selected].members)
        raise InputError(
            f"A model file holds only our own learners, and {results.selected} uses "
            f"{listed(sorted(needed))}. Pickle the model, or select another and save that."
        )
    members = {name: member for name, member in results.members.items() if name not in foreign}
    return replace(results, members=members, recipes=recipes)


class _Writer:
    """Makes JSON in which every object has one key that says what it is."""

    def __init__(self) -> None:
        self.arrays: list[AnyArray] = []
        self._numbers: dict[int, int] = {}  # of the objects written so far, by identity

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype == object:
                return {"strings": value.tolist()}
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if (name := type(value).__name__) in _TYPES:
            if id(value) in self._numbers:
                return {"same_as": self._numbers[id(value)]}
            keys = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
            encoded = {name: {key: self.encode(getattr(value, key)) for key in keys}}
            self._numbers[id(value)] = len(self._numbers)
            return encoded
        if isinstance(value, dict):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, float) and not np.isfinite(value):
            return {"float": str(value)}
        return value.item() if isinstance(value, np.generic) else value


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._objects: list[Any] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        [(kind, body)] = value.items()
        if kind == "array":
            packed = pa.py_buffer(self._archive.read(f"{body}.npy.zst"))
            return np.lib.format.read_array(pa.input_stream(packed, "zstd"), allow_pickle=False)
        if kind == "strings":
            return np.array(body, dtype=object)
        if kind == "float":
            return float(body)
        if kind == "same_as":
            return self._objects[body]
        items = {key: self.decode(item) for key, item in dict(body).items()}
        if kind == "dict":
            return items
        self._objects.append(_TYPES[kind](**items))
        return self._objects[-1]
