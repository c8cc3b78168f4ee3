"""`read_table`: a file's cells with their numbers and dates typed."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl._core.machine import count_cores
from automl.io.files import FilePath, TableFile
from automl.parsing.cells import BOOLEANS, Cells, arrow_text, case_variants, count_keys, probe_of
from automl.parsing.clocks import CLOCK_UNITS
from automl.parsing.reader import Reader, Reading
from automl.parsing.spelling import UNKNOWN, Origin, Spelling

_ROWS_WORTH_THREADS, _MOST_THREADS = 50_000, 4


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
        path: The file, a folder of Parquet files, or "-" for standard input.
        sheet: The name of a workbook's sheet, or its number from 1.
        header_row: The number of the row with the names, from 1; 0 if there is none.
        encoding: Of a text file, if it is not detected right.
        decimal: "." or ",", where the cells leave it open, as 1,234 does.
        date_order: "dmy", "mdy" or "ymd", where the cells leave it open, as 03/04/2024 does.
    """
    cells = TableFile(path, sheet, header_row, encoding, decimal, date_order).read(only_as_text=())
    reader = Reader(cells)
    if not reader.origin.is_untyped:
        cells.attrs.clear()
        return cells
    names, dtypes = cells.columns.tolist(), cells.dtypes.tolist()
    spellings = {
        name: Spelling(".") for name, dtype in zip(names, dtypes, strict=True) if dtype.kind == "f"
    }
    written = [at for at, dtype in enumerate(dtypes) if dtype.kind == "O"]
    with ThreadPoolExecutor(
        min(count_cores(), _MOST_THREADS) if len(cells) > _ROWS_WORTH_THREADS else 1
    ) as threads:
        typed = list(
            threads.map(partial(typed_column, reader=reader), [cells.iloc[:, at] for at in written])
        )
    for at, (column, reading) in zip(written, typed, strict=True):
        cells.isetitem(at, column.array)
        if reading and reading.spelling != UNKNOWN:
            spellings[names[at]] = reading.spelling
    cells.index = pd.RangeIndex(len(cells))
    return Origin(spellings=spellings).mark(cells)


def typed_column(cells: Cells, reader: Reader) -> tuple[Cells, Reading | None]:
    """A file's cells as booleans, numbers, dates or tidy text."""
    reading = reader.guess(cells)
    is_text = reading is None or reading.is_code or reading.unread.any()
    if reading is None or is_text or reading.spelling.unit in CLOCK_UNITS:
        return _tidy_text(cells), None
    values, is_missing = reading.values, np.isnan(reading.values)
    if reading.kind == "date":
        stamps = np.where(is_missing, np.iinfo(np.int64).min, np.rint(values * 1e6)).astype(
            np.int64
        )
        moments = pd.Series(stamps.view("M8[us]"), cells.index, name=cells.name, copy=False)
        zone = reading.spelling.zone
        return (moments.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else moments), reading
    numbers = pd.Series(values, cells.index, name=cells.name, copy=False)
    first = "" if is_missing.all() else str(cells.iloc[int(is_missing.argmin())])
    if first.strip().lower() in BOOLEANS and (is_missing | (values == 0) | (values == 1)).all():
        return numbers.astype("boolean" if is_missing.any() else bool), reading
    is_whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return (numbers.astype(np.int64) if is_whole else numbers), reading


def _tidy_text(cells: Cells) -> Cells:
    text = pa.array(cells.array) if isinstance(cells.dtype, pd.StringDtype) else arrow_text(cells)
    # In a long column, cells that do not repeat are ids or prose, and their case stays as it is.
    has_repeats = (
        len(set(probe := probe_of(cells))) < len(probe) or len(cells) < _ROWS_WORTH_THREADS
    )
    values = pc.unique(text) if has_repeats else text
    trimmed = pc.utf8_trim_whitespace(values)
    if not pc.all(pc.equal(pc.binary_length(values), pc.binary_length(trimmed))).as_py():
        text = arrow_text(cells)
    has_variants = has_repeats and pc.count_distinct(pc.utf8_lower(trimmed)).as_py() < len(trimmed)
    if has_variants and (variants := case_variants(count_keys(cells))):
        places = pc.index_in(text, pa.array(list(variants), text.type))
        text = pc.coalesce(pa.array(list(variants.values()), text.type).take(places), text)
    if pc.min(pc.binary_length(trimmed)).as_py() == 0:
        text = pc.if_else(pc.equal(text, ""), None, text)
    return pd.Series(text.to_pandas().array, cells.index, name=cells.name, copy=False)
