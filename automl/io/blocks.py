"""A run of a file's rows, as its parser hands them on."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl._core.arrays import AnyArray, Flags, Integers
from automl.parsing.cells import TEXT

MOST_COLUMNS = 100_000
COMMENT = r"^#(?:[\s#]|$)"


def is_comment(line: str) -> bool:
    return bool(re.match(COMMENT, line))


class Block(NamedTuple):
    cells: pa.Table  # text, or numbers in the columns that were known to hold them
    rows: Integers  # in the file, from 0

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    def where(self, is_kept: Flags) -> Block:
        if is_kept.all():
            return self
        kept = np.flatnonzero(is_kept)
        if not len(kept) or kept[-1] - kept[0] == len(kept) - 1:  # a slice copies nothing
            return Block(self.cells.slice(kept[0] if len(kept) else 0, len(kept)), self.rows[kept])
        return Block(self.cells.take(kept), self.rows[kept])

    def text(self, columns: slice = slice(None)) -> AnyArray:
        """(rows, columns) strings without padding."""
        positions = range(self.cells.num_columns)[columns]
        as_lists = [_as_text(self.cells.column(at)).to_pylist() for at in positions]
        return np.array(as_lists, object).reshape(len(positions), len(self.rows)).T

    def rows_of(self, texts: dict[int, str]) -> Flags:
        """Which rows hold these texts. Each column looks only at the rows that still might."""
        rows = None
        if not texts:
            return np.ones(len(self.rows), bool)
        for at, text in texts.items():
            cells = self.cells.column(at) if rows is None else self.cells.column(at).take(rows)
            if cells.type == TEXT:
                matches = np.asarray(pc.equal(pc.utf8_trim_whitespace(cells), text))
            elif text or not cells.null_count:
                matches = np.zeros(len(cells), bool)
            else:
                matches = np.asarray(cells.is_null())
            if not len(rows := np.flatnonzero(matches) if rows is None else rows[matches]):
                break
        found = np.zeros(len(self.rows), bool)
        found[rows] = True
        return found

    def is_empty(self) -> Flags:
        return self.rows_of(dict.fromkeys(range(self.cells.num_columns), ""))


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(cells.cast(TEXT)).fill_null("")
