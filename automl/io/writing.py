"""Writing files: whole or not at all, and as text that no spreadsheet runs."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from numbers import Real
from pathlib import Path
from typing import BinaryIO, TextIO

import pandas as pd

from automl._core.errors import InputError
from automl.io.csv_text import csv_lines

_CELL = str | Real | date | None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on the disk.

    A link stays one, and a pipe or a device is written to.
    """
    try:
        with path.open("wb") if _is_stream(path) else _partial_file(path.resolve()) as file:
            yield file
    except OSError as cause:
        raise InputError(f"Cannot write {path}: {cause.strerror or cause}") from cause


@contextmanager
def _partial_file(path: Path) -> Iterator[BinaryIO]:
    partial = path.parent / f".{path.name}.{secrets.token_hex(4)}.partial"
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()


def _is_stream(path: Path) -> bool:
    """/dev/stdout is one even where it leads to a file, which the shell holds open."""
    return path.exists() and (
        not path.is_file() or path.as_posix().startswith(("/dev/std", "/dev/fd/"))
    )


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after the work is done."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"Cannot write {path}: it is an input of this command.")
    if _is_stream(path):
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")


def write_page(html: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(html.encode(errors="replace"))


def write_csv(pieces: Iterable[pd.DataFrame], destination: Path | TextIO) -> None:
    """Write a CSV file that a spreadsheet opens with its text intact and runs none of."""
    if not isinstance(destination, Path):
        destination.writelines(str(each, "utf-8") for each in csv_lines(pieces, "\n"))
        return
    with replacing(destination) as file:
        file.write("".encode("utf-8-sig"))  # Excel takes a file for UTF-8 only by this mark
        file.writelines(csv_lines(pieces, "\r\n"))


def write_table(pieces: Iterable[pd.DataFrame], destination: Path | TextIO) -> None:
    """A workbook if the file is named so, and else CSV."""
    if isinstance(destination, Path) and destination.suffix.lower() == ".xlsx":
        _write_workbook(pieces, destination)
    else:
        write_csv(pieces, destination)


def _write_workbook(pieces: Iterable[pd.DataFrame], path: Path) -> None:
    """Each cell has a type, so text needs no guard against being run."""
    import xlsxwriter

    options = dict.fromkeys(["constant_memory", "remove_timezone", "nan_inf_to_errors"], True)
    settings = {"default_date_format": "yyyy-mm-dd hh:mm:ss", **options}
    with replacing(path) as file, xlsxwriter.Workbook(file, settings) as book:
        sheet, n_rows = book.add_worksheet(), 0
        sheet.add_write_handler(
            str, lambda sheet, *place_and_text: sheet.write_string(*place_and_text)
        )
        sheet.freeze_panes(1, 0)
        for piece in pieces:
            cells = piece.astype(object).where(piece.notna(), None).to_numpy().tolist()
            for row in cells if n_rows else [piece.columns.tolist(), *cells]:
                if sheet.write_row(
                    n_rows, 0, [each if isinstance(each, _CELL) else str(each) for each in row]
                ):
                    raise InputError(
                        f"Cannot write {path}: a sheet holds 1,048,576 rows and 32,767 characters "
                        "in a cell. Write a .csv file."
                    )
                n_rows += 1
