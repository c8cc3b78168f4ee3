"""Tables in files: CSV and TSV, also gzipped, Excel and Parquet."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from pyarrow import ArrowException
from python_calamine import CalamineError

from automl.data.cells import TRUTH_VALUES, Cells, as_text, case_variants, count_keys
from automl.data.delimited import DelimitedFile
from automl.data.layout import find_table
from automl.data.reading import Reader, Reading
from automl.data.spelling import UNKNOWN, Origin
from automl.data.workbooks import read_sheet
from automl.errors import InputError
from automl.settings import one_of, whole

FilePath: TypeAlias = str | os.PathLike[str]

_PARQUET, _WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ALL = 10**12
_UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    zlib.error,
    CalamineError,
    ArrowException,
)


@dataclass(frozen=True)
class TableFile:
    """A file with the options of `read_table`. It can stand wherever a path can."""

    path: FilePath
    sheet: str | int | None = None
    header_row: int | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def read(self) -> pd.DataFrame:
        """The cells, with no type decided. Their index is the row in the file, from 0."""
        [cells] = self.chunks(_ALL)
        return cells

    def chunks(self, n_cells: int) -> Iterator[pd.DataFrame]:
        """The same in pieces of about this size; at least one, which may have no rows."""
        whole(0).or_else(one_of(None)).check("header_row", self.header_row)
        path, origin = Path(self.path), Origin(True, self.decimal or "", self.date_order or "")
        with _explaining(path):
            if path.suffix.lower() in _PARQUET:
                yield from map(replace(origin, is_untyped=False).mark, _parquet(path, n_cells))
                return
            if path.suffix.lower() in _WORKBOOKS:
                pieces = iter([read_sheet(path, self.sheet)])
            else:
                file = DelimitedFile.sniff(path, self.encoding)
                pieces = file.pieces(n_cells)
                origin = replace(origin, may_group_by_points=file.delimiter == ";")
            yield from find_table(pieces, self.header_row, origin, path)


def read_table(
    path: FilePath,
    sheet: str | int | None = None,
    header_row: int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file as people save it, with numbers and dates typed.

    Args:
        path: The file. A text file may be gzipped.
        sheet: The name of a workbook's sheet, or its number from 1.
        header_row: The number of the row with the names, from 1; 0 if there is none.
        encoding: Of a text file, if it is not detected right.
        decimal: "." or ",", where the cells leave it open, as 1,234 does.
        date_order: "dmy", "mdy" or "ymd", where the cells leave it open, as 03/04/2024 does.
    """
    cells = TableFile(path, sheet, header_row, encoding, decimal, date_order).read()
    reader = Reader(cells)
    if not reader.origin.is_untyped:
        cells.attrs.clear()
        return cells
    typed, readings = zip(
        *(typed_column(column, reader) for _, column in cells.items()), strict=True
    )
    spellings = {
        str(name): reading.spelling
        for name, reading in zip(cells.columns, readings, strict=True)
        if reading and reading.spelling != UNKNOWN
    }
    table = pd.concat(typed, axis=1, ignore_index=True).set_axis(cells.columns, axis=1)
    return Origin(spellings=spellings).mark(table.reset_index(drop=True))


def typed_column(cells: Cells, reader: Reader) -> tuple[Cells, Reading | None]:
    """A file's cells as booleans, numbers, dates or tidy text."""
    reading = reader.guess(cells)
    if reading is None or reading.is_code or reading.unread.any():
        text = as_text(cells).astype("str")
        variants = case_variants(count_keys(text))
        text = text.map(lambda cell: variants.get(cell, cell)) if variants else text
        return text.mask(text == ""), None
    values = pd.Series(reading.values, cells.index, name=cells.name)
    if reading.kind == "date":
        return pd.to_datetime((values * 1e6).round(), unit="us"), reading
    known, is_complete = values.dropna(), bool(values.notna().all())
    if (
        known.isin([0, 1]).all()
        and as_text(cells[values.notna()]).str.lower().isin(TRUTH_VALUES).all()
    ):
        return (values.astype(bool) if is_complete else values.astype("boolean")), reading
    if is_complete and (known.abs() < 2**53).all() and (known % 1 == 0).all():
        return values.astype(np.int64), reading
    return values, reading


def _parquet(path: Path, n_cells: int) -> Iterator[pd.DataFrame]:
    if n_cells == _ALL:
        yield pd.read_parquet(path)
        return
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        if not file.metadata.num_rows:
            yield file.read().to_pandas()
        for batch in file.iter_batches(max(n_cells // file.metadata.num_columns, 1)):
            yield batch.to_pandas()


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError as cause:
        raise InputError(
            f"Cannot read {path}: {cause}. Name its encoding, such as cp1252."
        ) from None
    except _UNREADABLE as cause:
        reason = getattr(cause, "strerror", None) or str(cause).strip()
        raise InputError(f"Cannot read {path}: {reason}") from None
