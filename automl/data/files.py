"""Tables in files: CSV and TSV, also gzipped, Excel and Parquet."""

import csv
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from automl.data.cells import Cells, as_text, case_variants, count_keys
from automl.data.layout import (
    ROWS_TO_PROBE,
    find_header,
    without_closing_rows,
    without_repeated_headers,
)
from automl.data.reading import Reader, Reading
from automl.data.spelling import UNKNOWN, Origin
from automl.errors import InputError, listed, unknown_name
from automl.settings import one_of, whole

FilePath: TypeAlias = str | os.PathLike[str]

_PARQUET, _EXCEL = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ENCODINGS += ["cp1251", "gb18030", "big5hkscs", "cp932", "cp949"]
_BYTES_TO_PROBE = 4_000_000
_CHARACTERS_TO_SNIFF = 30_000
_ALL = 10**12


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
            elif path.suffix.lower() in _EXCEL:
                yield from self._tidied(iter([self._sheet(path)]), origin)
            else:
                encoding, delimiter, width = self._dialect(path)
                # The header is read as a row, so that pandas neither renames nor shifts a column.
                with (
                    _open(path) as file,
                    pd.read_csv(
                        io.TextIOWrapper(file, encoding, newline=""),
                        sep=delimiter,
                        names=range(width),
                        index_col=False,
                        dtype="string[pyarrow]",
                        keep_default_na=False,
                        na_values=[""],
                        skip_blank_lines=False,
                        skipinitialspace=True,
                        chunksize=max(n_cells // width, ROWS_TO_PROBE),
                    ) as pieces,
                ):
                    yield from self._tidied(
                        _with_quotes_checked(pieces, path, encoding, delimiter),
                        replace(origin, may_group_by_points=delimiter == ";"),
                    )

    def _dialect(self, path: Path) -> tuple[str, str, int]:
        import chardet  # these two are slow to import, and only text files need them
        import clevercsv

        with _open(path) as file:
            start = file.read(_BYTES_TO_PROBE)
        detected = (
            self.encoding
            or chardet.detect(
                start, max_bytes=_BYTES_TO_PROBE, include_encodings=_ENCODINGS, compat_names=False
            )["encoding"]
        )
        if detected is None:
            raise InputError(f"{path} is no text file. Excel and Parquet files need their suffix.")
        text = start.decode(detected, errors="ignore")
        if "\0" in text:
            raise InputError(
                f"{path} has NUL characters. It is damaged, or its encoding is not {detected}."
            )
        sample = text[:_CHARACTERS_TO_SNIFF].splitlines(keepends=True)[:60]
        sample = sample[:-1] if len(sample) > 2 and len(text) > _CHARACTERS_TO_SNIFF else sample
        dialect = clevercsv.Detector().detect("".join(sample), delimiters=list(",;\t|"))
        delimiter = (dialect and dialect.delimiter) or (
            "\t" if ".tsv" in path.name.lower() else ","
        )
        lines = io.StringIO(text, newline="")
        rows = clevercsv.reader(lines, delimiter=delimiter, quotechar='"')
        return detected, delimiter, max(map(len, islice(rows, ROWS_TO_PROBE)), default=0) + 1

    def _sheet(self, path: Path) -> pd.DataFrame:
        with CalamineWorkbook.from_path(path) as book:
            rows = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
            }
        sheets = {
            name: pd.DataFrame([list(map(_as_typed_in, row)) for row in each], dtype=object)
            for name, each in rows.items()
        }
        if self.sheet is None:
            filled = [name for name, cells in sheets.items() if len(cells.dropna(how="all")) > 1]
            if len(filled) > 1:
                raise InputError(
                    f"{path} has data in the sheets {listed(filled)}. Choose one with sheet."
                )
            return sheets[filled[0] if filled else next(iter(sheets))]
        by_number = {str(number): cells for number, cells in enumerate(sheets.values(), start=1)}
        if str(self.sheet) not in by_number | sheets:
            raise unknown_name("sheet", self.sheet, sheets)
        return (by_number | sheets)[str(self.sheet)]

    def _tidied(self, pieces: Iterator[pd.DataFrame], origin: Origin) -> Iterator[pd.DataFrame]:
        """Without blank rows, and without what stands above and below the table."""
        filled = filter(len, map(_without_blank_rows, pieces))
        if (cells := next(filled, pd.DataFrame())).empty:
            raise InputError(f"{self.path} is empty.")
        header, start = find_header(cells, self.header_row)
        cells = cells.iloc[start:]
        is_named = np.array(header) != ""
        has_values = np.array([(as_text(column) != "").any() for _, column in cells.items()])
        is_column = has_values if self.header_row == 0 else is_named.copy()
        # A column without a name is real if it is inside the table.
        is_inside = np.arange(len(header)) < np.flatnonzero(is_named).max()
        is_column |= has_values & is_inside
        names = [header[at] or f"column_{at + 1}" for at in np.flatnonzero(is_column)]

        def named(cells: pd.DataFrame) -> pd.DataFrame:
            for _, beyond in cells.loc[:, ~is_column & ~is_inside].items():
                if len(rows := beyond.index[as_text(beyond) != ""]):
                    raise InputError(
                        f"Row {rows[0] + 1} of {self.path} has more cells than the header. "
                        "Every column needs a name, and a cell with the separator needs quotes."
                    )
            return without_repeated_headers(
                origin.mark(cells.loc[:, is_column].set_axis(names, axis=1))
            )

        for following in filled:
            if len(following) < ROWS_TO_PROBE:  # totals are told from the rows before them
                cells = pd.concat([cells, following])
            else:
                yield named(cells)
                cells = following
        yield without_closing_rows(named(cells))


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
        return (text.map(lambda cell: variants.get(cell, cell)) if variants else text).mask(
            text == ""
        ), None
    values = pd.Series(reading.values, cells.index, name=cells.name)
    if reading.kind == "date":
        return pd.to_datetime((values * 1e6).round(), unit="us"), reading
    known, is_complete = values.dropna(), bool(values.notna().all())
    if (
        as_text(cells[values.notna()].iloc[:ROWS_TO_PROBE])
        .str.lower()
        .isin(["true", "false"])
        .all()
    ):
        return (values.astype(bool) if is_complete else values.astype("boolean")), reading
    if is_complete and (known.abs() < 2**53).all() and (known % 1 == 0).all():
        return values.astype(np.int64), reading
    return values, reading


def _with_quotes_checked(
    pieces: Iterator[pd.DataFrame], path: Path, encoding: str, delimiter: str
) -> Iterator[pd.DataFrame]:
    """pandas lets a stray quote swallow all rows up to the next, even one inside a cell."""
    is_checked = False
    for piece in pieces:
        if not is_checked and any(
            cells.str.contains("\n", regex=False).any() for _, cells in piece.items()
        ):
            with _open(path) as file:
                lines = io.TextIOWrapper(file, encoding, newline="")
                rows, start = (
                    csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True),
                    0,
                )
                while not is_checked:
                    try:
                        start = rows.line_num + 1
                        is_checked = next(rows, None) is None
                    except csv.Error as cause:
                        if rows.line_num > start and "expected after" in str(cause):
                            raise InputError(
                                f"Line {start} of {path} opens a quote that it does not close."
                            ) from None
        yield piece


def _as_typed_in(cell: object) -> object:
    """A workbook holds every number as a float, and an empty cell as empty text."""
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() else None if cell == "" else cell
    )


def _without_blank_rows(cells: pd.DataFrame) -> pd.DataFrame:
    is_blank = np.ones(len(cells), bool)
    for position in range(cells.shape[1]):
        is_blank[is_blank] = as_text(cells.iloc[is_blank, position]) == ""
        if not is_blank.any():
            return cells
    return cells[~is_blank]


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


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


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
    except (
        OSError,
        EOFError,
        ValueError,
        LookupError,
        csv.Error,
        zlib.error,
        CalamineError,
        pa.ArrowException,
    ) as cause:
        reason = getattr(cause, "strerror", None) or str(cause).strip()
        raise InputError(f"Cannot read {path}: {reason}") from None
