"""The model file: a zip archive of one JSON document and the arrays that it names."""

import json
import os
import secrets
import zipfile
import zlib
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from automl.arrays import AnyArray
from automl.data.files import FilePath
from automl.data.schema import Column, Schema
from automl.data.target import Target
from automl.ensemble.combiners import Average, Linear, Vote
from automl.ensemble.member import Member
from automl.ensemble.selection import Recipe
from automl.errors import InputError
from automl.features.binning import Binner
from automl.features.encoder import Encoder
from automl.features.target_statistics import TargetStatistics
from automl.learners.predictors import TreeMedian, TreeSum
from automl.learners.trees.nodes import Trees
from automl.search.finale import Results
from automl.search.history import Entry

FORMAT_VERSION = 1
_DOCUMENT = "model.json"


@dataclass(frozen=True, eq=False)
class Contents:
    schema: Schema
    target: Target
    encoder: Encoder
    results: Results
    metric: str
    greater_is_better: bool
    stop_reason: str


# Reading builds these and nothing else. Their names and fields are the file format.
_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Contents, Schema, Column, Target, Encoder, Binner, TargetStatistics),
        *(Results, Entry, Recipe, Average, Vote, Linear, Member, TreeSum, TreeMedian, Trees),
    )
}


def write(contents: Contents, path: FilePath) -> None:
    """Write the file whole or not at all."""
    path = Path(path)
    arrays: list[AnyArray] = []
    document = {"format_version": FORMAT_VERSION, "contents": _encode(contents, arrays)}
    partial = path.parent / f".{path.name}.{secrets.token_hex(4)}.partial"
    try:
        with partial.open("xb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(_DOCUMENT, json.dumps(document, allow_nan=False))
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as entry:
                        np.save(entry, array, allow_pickle=False)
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
            contents = _decode(document["contents"], archive) if version <= FORMAT_VERSION else None
    except OSError as cause:
        raise InputError(f"Cannot read {path}: {cause.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as cause:
        raise InputError(f"{path} is not a model file, or is damaged: {cause}") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, from a newer automl. Upgrade to open it.")
    if not isinstance(contents, Contents):
        raise InputError(f"{path} holds no model.")
    return contents


def _encode(value: Any, arrays: list[AnyArray]) -> Any:
    """JSON in which every object has one key that says what it is."""
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"strings": value.tolist()}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if (name := type(value).__name__) in _TYPES:
        keys = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return {name: {key: _encode(getattr(value, key), arrays) for key in keys}}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    [(kind, body)] = value.items()
    if kind == "array":
        with archive.open(f"{body}.npy") as entry:
            return np.lib.format.read_array(entry, allow_pickle=False)
    if kind == "strings":
        return np.array(body, dtype=object)
    if kind == "float":
        return float(body)
    items = {key: _decode(item, archive) for key, item in dict(body).items()}
    return items if kind == "dict" else _TYPES[kind](**items)
