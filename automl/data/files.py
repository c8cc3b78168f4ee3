"""Tables in files."""

import csv
import os
import re
from pathlib import Path
from typing import TextIO, TypeAlias

import numpy as np
import pandas as pd

from automl.data.cells import Cells, all_parsed, holds_numbers, parse_numbers
from automl.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

# Leading zeros, or more digits than a float holds: these are codes, not amounts.
_CODE = r"0\d+|\d{16,}"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def read_table(path: FilePath) -> pd.DataFrame:
    """Read a Parquet, CSV or TSV file. Columns of numbers or of true and false get those types."""
    cells = read_cells(path)
    if _is_parquet(Path(path)):
        return cells
    typed = pd.concat([_typed(column) for _, column in cells.items()], axis=1)
    return typed.set_axis(cells.columns, axis=1)


def read_cells(path: FilePath) -> pd.DataFrame:
    """Read a file without deciding any type: the cells of a text file stay text."""
    path = Path(path)
    try:
        if _is_parquet(path):
            return pd.read_parquet(path)
        separator = "\t" if ".tsv" in path.name.lower() else ","
        # The header is read as a row, so that pandas neither renames nor shifts a column.
        rows = pd.read_csv(
            path, sep=separator, header=None, dtype="string", keep_default_na=False, na_values=[""]
        )
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or Parquet.") from None
    except (OSError, ValueError, csv.Error) as cause:
        reason = getattr(cause, "strerror", None) or str(cause).strip()
        raise InputError(f"Cannot read {path}: {reason}") from None
    header = rows.iloc[0]
    if len(header) == 1 and re.search(r"[;\t|,]", str(header.iloc[0])):
        raise InputError(
            f"The columns of {path} are not separated by {separator!r}: "
            f"its header is {header.iloc[0]!r}."
        )
    if len(header) > 2 and header.isna().mean() > 0.5:
        raise InputError(f"Most columns of {path} have no name. Its first row must be the header.")
    names = [
        f"column_{position + 1}" if pd.isna(name) else name.strip()
        for position, name in enumerate(header)
    ]
    return rows.iloc[1:].set_axis(names, axis=1).reset_index(drop=True)


def write_csv(frame: pd.DataFrame, destination: Path | TextIO) -> None:
    """Write a CSV file that a spreadsheet opens with its text intact and runs none of."""
    safe = frame.rename(columns=_as_plain_text)
    for position, dtype in enumerate(frame.dtypes):
        if not holds_numbers(dtype):
            safe.isetitem(
                position, frame.iloc[:, position].astype(object).map(_as_plain_text).array
            )
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    safe.to_csv(destination, index=False, encoding="utf-8-sig")


def _as_plain_text(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _typed(text: Cells) -> Cells:
    numbers = parse_numbers(text)
    words = text.str.strip().str.lower()[~np.isnan(numbers)]
    if words.empty or not all_parsed(text, numbers) or words.str.fullmatch(_CODE).any():
        return text
    typed = pd.Series(numbers)
    is_complete = len(words) == len(text)
    if words.isin(["true", "false"]).all():
        return typed.astype(bool) if is_complete else typed.astype("boolean")
    if words.str.fullmatch(r"[+-]?\d{1,15}").all():
        return typed.astype(np.int64) if is_complete else typed.astype("Int64")
    return typed
