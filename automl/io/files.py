"""Tables in files: CSV and TSV, also gzipped or piped, Excel and Parquet."""

import os
import shutil
import sys
import tempfile
import warnings
import weakref
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TypeAlias
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from automl._core.errors import InputError, collecting_warnings
from automl._core.machine import available_bytes
from automl._core.settings import one_of, whole
from automl.io.arrow import frame_of
from automl.io.blocks import Block
from automl.io.delimited import DelimitedFile
from automl.io.layout import Layout
from automl.io.plain_types import plain_types, with_types
from automl.io.workbooks import Sheet
from automl.parsing.spelling import Origin

FilePath: TypeAlias = str | os.PathLike[str]

_BYTES_PER_BLOCK, _BYTES_PER_CELL = 2**21, 8
_UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    zlib.error,
    BadZipFile,
    CalamineError,
    pa.ArrowException,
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

    def read(
        self, *, only_as_text: Collection[str] | None = None, keep_empty: bool = False
    ) -> pd.DataFrame:
        """The cells, with no type decided. Their index is the row in the file, from 0.

        Args:
            only_as_text: If given, other columns that plainly hold numbers may come as such.
            keep_empty: Whether rows without a value are kept, where they lie between others.
        """
        with self._explaining():
            if self._format == "parquet":
                return next(self._parquet(None))
            if self._format == "workbook":
                return self._sheet(keep_empty)
            file, layout, blocks = self._delimited(_BYTES_PER_BLOCK)
            if only_as_text is not None and self.decimal != ",":
                blocks = chain([first := next(blocks)], blocks)
                file.types = plain_types(first, layout, only_as_text)
            places = enumerate(layout.positions)
            types = {place: file.types[at] for place, at in places if at in file.types}
            body = self._within_memory(self._body(layout, blocks, keep_empty))
            typed = [Block(with_types(each.cells, types), each.rows) for each in body]
            if all(each.cells is not None for each in typed):
                pa.default_memory_pool().release_unused()  # the parser's
                return layout.as_frame(typed)
        with warnings.catch_warnings(action="ignore"), collecting_warnings():  # they were given
            return self.read(keep_empty=keep_empty)

    def chunks(self, n_cells: int) -> Iterator[pd.DataFrame]:
        """Rows to predict, in pieces of about this size; at least one, which may be empty."""
        with self._explaining():
            if self._format == "parquet":
                yield from self._parquet(n_cells)
            elif self._format == "workbook":
                yield self._sheet(keep_empty=True)
            else:
                _, layout, blocks = self._delimited(max(n_cells * _BYTES_PER_CELL, 2**12))
                for block in self._body(layout, blocks, keep_empty=True):
                    yield layout.as_frame([block])

    @cached_property
    def _file(self) -> Path:
        """A pipe can be read only once, so it is copied to a file that goes with this object."""
        path = Path(self.path)
        if str(self.path) != "-" and (path.is_file() or path.is_dir()):
            return path
        with sys.stdin.buffer if str(self.path) == "-" else path.open("rb") as pipe:
            weakref.finalize(self, shutil.rmtree, folder := tempfile.mkdtemp(), True)
            with (copy := Path(folder, "input")).open("wb") as file:
                shutil.copyfileobj(pipe, file)
        return copy

    @cached_property
    def _format(self) -> str:
        whole(0).or_else(one_of(None)).check("header_row", self.header_row)
        suffix = self._file.suffix.lower()
        if self._file.is_dir() or suffix in (".parquet", ".pq"):
            return "parquet"
        with self._file.open("rb") as file:
            start = file.read(4)
        return {b"PAR1": "parquet", b"PK\3\4": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}.get(
            start, "text"
        )

    @property
    def _origin(self) -> Origin:
        return Origin(True, self.decimal or "", self.date_order or "")

    def _delimited(self, block_bytes: int) -> tuple[DelimitedFile, Layout, Iterator[Block]]:
        file = DelimitedFile(self._file, self.encoding, block_bytes)
        origin = replace(self._origin, may_group_by_points=file.delimiter == ";")
        return file, *Layout.find(file.blocks(), self.header_row, Path(self.path), origin)

    def _body(self, layout: Layout, blocks: Iterator[Block], keep_empty: bool) -> Iterator[Block]:
        def again() -> Iterator[Block]:
            with warnings.catch_warnings(action="ignore"), collecting_warnings():
                return DelimitedFile(self._file, self.encoding, _BYTES_PER_BLOCK).blocks()

        return layout.body(blocks, again, keep_empty=keep_empty)

    def _sheet(self, keep_empty: bool) -> pd.DataFrame:
        sheet = Sheet(self._file, self.sheet)
        layout, blocks = Layout.find(sheet.blocks(), self.header_row, Path(self.path), self._origin)
        rows = np.concatenate(
            [each.rows for each in layout.body(blocks, sheet.blocks, keep_empty=keep_empty)]
        )
        cells = sheet.values[rows][:, layout.positions]
        return self._origin.mark(pd.DataFrame(cells, rows, layout.names, dtype=object))

    def _parquet(self, n_cells: int | None) -> Iterator[pd.DataFrame]:
        from pyarrow import dataset

        table = dataset.dataset(self._file, format="parquet", partitioning="hive")
        if not table.files:
            raise InputError(f"{self.path} is a folder without Parquet files.")
        origin = replace(self._origin, is_untyped=False)
        if n_cells is None or not table.count_rows():
            yield origin.mark(frame_of(table.to_table()))
            return
        size = max(n_cells // len(table.schema), 1)
        for batch in table.to_batches(batch_size=size, batch_readahead=1, fragment_readahead=1):
            yield origin.mark(
                frame_of(pa.Table.from_batches([batch], table.schema), keep_whole=True)
            )

    def _within_memory(self, blocks: Iterator[Block]) -> Iterator[Block]:
        room = available_bytes() // 2
        for block in blocks:
            if (room := room - block.cells.get_total_buffer_size()) < 0:
                raise InputError(
                    f"{self.path} takes over half of the free memory, which is the limit."
                )
            yield block

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except UnicodeError as cause:
            advice = "Name its encoding, such as cp1252."
            raise InputError(f"Cannot read {self.path}: {cause}. {advice}") from None
        except MemoryError:
            raise InputError(f"Cannot read {self.path}: it does not fit in memory.") from None
        except _UNREADABLE as cause:
            reason = getattr(cause, "strerror", None) or str(cause).strip()
            raise InputError(f"Cannot read {self.path}: {reason}") from None
