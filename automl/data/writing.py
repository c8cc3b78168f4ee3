"""Writing files: whole or not at all, and as text that no spreadsheet runs."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

import pandas as pd

from automl.data.cells import holds_numbers
from automl.errors import InputError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on the disk."""
    partial = path.parent / f".{path.name}.{secrets.token_hex(4)}.partial"
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as cause:
        raise InputError(f"Cannot write {path}: {cause.strerror or cause}") from cause
    finally:
        if partial.exists():
            partial.unlink()


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after the work is done."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"Cannot write {path}: it is an input of this command.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")


def write_csv(pieces: Iterable[pd.DataFrame], destination: Path | TextIO) -> None:
    """Write a CSV file that a spreadsheet opens with its text intact and runs none of."""
    texts = (
        _without_formulas(piece).to_csv(index=False, header=not number, lineterminator="\r\n")
        for number, piece in enumerate(pieces)
    )
    if not isinstance(destination, Path):
        destination.writelines(text.replace("\r\n", "\n") for text in texts)
        return
    with replacing(destination) as file:
        file.write("".encode("utf-8-sig"))  # Excel takes a file for UTF-8 only by this mark
        file.writelines(text.encode() for text in texts)


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.rename(columns=_as_plain_text)
    for position, dtype in enumerate(frame.dtypes):
        if not holds_numbers(dtype):
            cells = frame.iloc[:, position].astype(object)
            safe.isetitem(position, pd.array([_as_plain_text(cell) for cell in cells], object))
    return safe


def _as_plain_text(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
