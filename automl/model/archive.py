"""Data in a file: a zip archive of one JSON document and the arrays that it names.

Reading builds only the classes that have a `stored` tag, and runs no code from the file.
"""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, BinaryIO, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

from automl._core.arrays import AnyArray
from automl._core.errors import InputError
from automl._core.machine import available_bytes
from automl._core.stored import TAGS, require
from automl.io.writing import replacing
from automl.model.migrations import FORMAT_VERSION, OLDEST_FORMAT, migrate

_DOCUMENT = "model.json"
_LARGEST_DOCUMENT = 2**28
_BEST_COMPRESSION = 2**15  # of Zstandard: four bytes for a block of 128 KB

Packed: TypeAlias = tuple[bytes, list[Any]]
_hints_of = cache(get_type_hints)


class Record:
    """A stored object as its tag and fields, without its class."""

    tag: str
    fields: dict[str, Any]


def write(value: Any, path: Path) -> None:
    """Write the file whole or not at all."""
    with replacing(path) as file:
        _write(value, file, FORMAT_VERSION, None)


def pack(value: Any, version: int = FORMAT_VERSION) -> Packed:
    """For a pickle: the bytes of a file, and the external estimators that no file can hold."""
    _write(value, file := io.BytesIO(), version, externals := list[Any]())
    return file.getvalue(), externals


def unpack(packed: Packed) -> Any:
    return read(io.BytesIO(packed[0]), packed[1])


def _write(value: Any, file: BinaryIO, version: int, externals: list[Any] | None) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        contents = _Writer(archive, externals).encode(value)
        document = json.dumps({"format_version": version, "contents": contents}, allow_nan=False)
        # A bare ZipInfo has a fixed date, so equal models have equal bytes and hashes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document, zipfile.ZIP_DEFLATED)
        archive.comment = hashlib.sha256(document.encode()).hexdigest().encode()


def read(path: Path | BinaryIO, externals: Sequence[Any] = ()) -> Any:
    """Raises `InputError` for a file of another format, and anything at all for a damaged one."""
    with zipfile.ZipFile(path) as archive:
        require(
            archive.getinfo(_DOCUMENT).file_size <= _LARGEST_DOCUMENT, "its document is too large"
        )
        with archive.open(_DOCUMENT) as file:
            text = file.read(_LARGEST_DOCUMENT)
        document = json.loads(text)
        if (version := document["format_version"]) > FORMAT_VERSION:
            name = path if isinstance(path, Path) else "The model"
            raise InputError(f"{name} has format {version}, from a newer automl. Upgrade it.")
        require(version >= OLDEST_FORMAT, "its format is unknown")
        require(
            archive.comment == hashlib.sha256(text).hexdigest().encode(), "its checksum is wrong"
        )
        return _Reader(archive, externals).decode(migrate(document["contents"], version))


class _Writer:
    """Makes JSON in which every object has one key that says what it is."""

    def __init__(self, archive: zipfile.ZipFile, externals: list[Any] | None) -> None:
        self._archive, self._externals = archive, externals
        self._numbers: dict[int, int] = {}  # of the objects written so far, by identity

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"strings": value.tolist()} if value.dtype == object else self._array(value)
        if type(value) in TAGS or isinstance(value, Record):
            if id(value) in self._numbers:
                return {"same_as": self._numbers[id(value)]}
            tag, items = _parts_of(value)
            encoded = {tag: {key: self.encode(item) for key, item in items.items()}}
            self._numbers[id(value)] = len(self._numbers)
            return encoded
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            return {"pairs": self.encode(tuple(value.items()))}
        if isinstance(value, dict):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if self._externals is not None and not isinstance(
            value, str | int | float | np.generic | None
        ):
            self._externals.append(value)
            return {"external": len(self._externals) - 1}
        return value.item() if isinstance(value, np.generic) else value

    def _array(self, array: AnyArray) -> Any:
        # Zstandard unpacks several times faster than zip's own method, which a large forest needs.
        packed = pa.compress(
            np.ascontiguousarray(array).reshape(-1).view(np.uint8), "zstd", asbytes=True
        )
        self._archive.writestr(
            zipfile.ZipInfo(entry := f"{len(self._archive.filelist)}.zst"), packed
        )
        dtype = np.lib.format.dtype_to_descr(array.dtype)
        described = {"entry": entry, "dtype": dtype, "shape": array.shape}
        return {"array": described | {"crc32": zlib.crc32(packed)}}


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, externals: Sequence[Any]) -> None:
        self._archive, self._externals = archive, externals
        self._types = {tag: kind for kind, tag in TAGS.items()}
        self._objects: list[Any] = []
        self._bytes_left = available_bytes()

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        [(kind, body)] = value.items()
        if kind == "array":
            return self._array(**body)
        if kind == "strings":
            return np.array(body, dtype=object)
        if kind == "float":
            return float(body)
        if kind == "pairs":
            return dict(self.decode(body))
        if kind == "external":
            return self._externals[body]
        if kind == "same_as":
            return self._objects[body]
        items = {key: self.decode(item) for key, item in body.items()}
        if kind == "dict":
            return items
        hints = _hints_of(self._types[kind])
        for key, item in items.items():
            require(_fits(item, hints[key]), f"the {key} of a {kind} has the wrong type")
        self._objects.append(self._types[kind](**items))
        return self._objects[-1]

    def _array(self, entry: str, dtype: Any, shape: list[int], crc32: int) -> AnyArray:
        info, kind = self._archive.getinfo(entry), np.lib.format.descr_to_dtype(dtype)
        require(crc32 == info.CRC, "an array was replaced")
        require(info.compress_type == zipfile.ZIP_STORED, "an array was packed again")
        is_plain = not kind.hasobject and kind.isnative and kind.itemsize
        require(is_plain, "an array has an unsupported type")
        require(
            all(type(size) is int and 0 <= size < 2**32 for size in shape), "a shape is impossible"
        )
        n_bytes = math.prod(shape) * kind.itemsize
        require(
            n_bytes <= _BEST_COMPRESSION * info.compress_size, "an array is smaller than it says"
        )
        self._bytes_left -= n_bytes + info.compress_size
        require(self._bytes_left > 0, "it declares more than the memory that is free")
        array = np.empty(shape, kind)
        with pa.input_stream(pa.py_buffer(self._archive.read(entry)), "zstd") as stream:
            n_read = stream.readinto(array.reshape(-1).view(np.uint8)) if n_bytes else 0
            require(
                n_read == n_bytes and not stream.read(1), "an array is not the size that it says"
            )
        return array


def _parts_of(value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, Record):
        return value.tag, value.fields
    keys = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
    return TAGS[type(value)], {key: getattr(value, key) for key in keys}


def _fits(value: Any, hint: Any) -> bool:
    """Whether a value is of the type that its field is annotated with."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if kind is Literal:
        return isinstance(value, str) and value in parts
    if kind is tuple:
        return type(value) is tuple and all(_fits(item, parts[0]) for item in value)
    if kind is dict:
        return type(value) is dict and all(_fits(item, parts[1]) for item in value.values())
    if kind is Any or getattr(kind, "_is_protocol", False):
        return True
    if not isinstance(kind, type):  # one of NumPy's aliases
        kind = np.ndarray
    return isinstance(value, int | float if kind is float else kind)
