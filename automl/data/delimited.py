"""The cells of a CSV or TSV file, all as text."""

from __future__ import annotations

import csv
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from automl.data.layout import ROWS_TO_PROBE
from automl.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ENCODINGS += ["cp1251", "gb18030", "big5hkscs", "cp932", "cp949"]
_BYTES_TO_PROBE = 4_000_000
_CHARACTERS_TO_SNIFF, _LINES_TO_SNIFF = 30_000, 60
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"[^"]*(?:""[^"]*)*"')


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    delimiter: str
    width: int  # one more than the first rows have, so that a longer row shows

    @staticmethod
    def sniff(path: Path, encoding: str | None) -> DelimitedFile:
        import chardet  # these two are slow to import, and only text files need them
        import clevercsv

        with _open(path) as file:
            start = file.read(_BYTES_TO_PROBE)
        limits: dict[str, Any] = {"max_bytes": _BYTES_TO_PROBE, "include_encodings": _ENCODINGS}
        encoding = encoding or chardet.detect(start, **limits, compat_names=False)["encoding"]
        if encoding is None:
            raise InputError(f"{path} is no text file. Excel and Parquet files need their suffix.")
        if "\0" in (text := start.decode(encoding, errors="ignore")):
            raise InputError(f"{path} has NUL characters: it is damaged, or is not {encoding}.")
        text = _QUOTED_CELL.sub('"x"', text)  # prose in a cell would pass for rows and separators
        lines = text[:_CHARACTERS_TO_SNIFF].splitlines(keepends=True)[:_LINES_TO_SNIFF]
        if len(lines) > 2 and len(text) > _CHARACTERS_TO_SNIFF:
            lines.pop()  # it may be cut short
        dialect = clevercsv.Detector().detect("".join(lines), delimiters=list(",;\t|"))
        delimiter = (dialect and dialect.delimiter) or ","  # a single column has none
        with _cells_of_any_length():
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
            width = max(map(len, islice(rows, ROWS_TO_PROBE)), default=0) + 1
        return DelimitedFile(path, encoding, delimiter, width)

    def pieces(self, n_cells: int) -> Iterator[pd.DataFrame]:
        """The header comes as a row, so that pandas neither renames nor shifts a column."""
        are_quotes_checked = False
        with self._text() as text:
            for piece in pd.read_csv(
                text,
                sep=self.delimiter,
                names=range(self.width),
                index_col=False,
                dtype="string[pyarrow]",
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                chunksize=max(n_cells // self.width, ROWS_TO_PROBE),
            ):
                breaks = (cells.str.contains("\n", regex=False).any() for _, cells in piece.items())
                if not are_quotes_checked and any(breaks):
                    self._check_quotes()
                    are_quotes_checked = True
                yield piece

    def _check_quotes(self) -> None:
        """pandas lets a stray quote swallow all rows up to the next, even one inside a cell."""
        with self._text() as text, _cells_of_any_length():
            rows = csv.reader(text, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            while True:
                start = rows.line_num + 1
                try:
                    next(rows)
                except StopIteration:
                    return
                except csv.Error as cause:
                    if rows.line_num > start and "expected after" in str(cause):
                        fault = f"Line {start} of {self.path} opens a quote that it does not close."
                        raise InputError(fault) from None

    def _text(self) -> TextIO:
        return io.TextIOWrapper(_open(self.path), self.encoding, newline="")


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """The csv module's limit is far below ours, and holds for the whole process."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
