"""Frames as CSV that no spreadsheet runs. Arrow spells numbers ten times as fast as pandas."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl.parsing.cells import TEXT, Cells, distinct

_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"  # with their full-width forms
_NUMBER = r"[+-]?(?:\d[\d.,]*|\.\d+)(?:[eE][+-]?\d+)?"
# Where the list separator is a semicolon or a tab, each of those starts a cell, and so does a line.
_FORMULA = re.compile(
    rf'(?:^|(?<=[;\t\r\n]))(?!{_NUMBER}(?:;|\Z))(?=[ "\u3000]*[{_SIGNS}])|^(?=\s+[{_SIGNS}]|[\t\r])'
)
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def csv_lines(pieces: Iterable[pd.DataFrame], line_end: str) -> Iterator[memoryview]:
    """In UTF-8, the header first."""
    comma, end, nothing = (pa.scalar(each, TEXT) for each in (",", line_end, ""))
    for number, piece in enumerate(pieces):
        if not number:
            yield memoryview((",".join(map(_as_cell, piece.columns)) + line_end).encode())
        # A line with one empty cell would be taken for no row.
        empty = '""' if piece.shape[1] == 1 else ""
        columns = [_as_text(cells).fill_null(empty) for _, cells in piece.items()]
        lines = pc.binary_join_element_wise(*columns, comma)
        lines = pc.binary_join_element_wise(lines, nothing, end)
        if len(lines):
            yield memoryview(lines.buffers()[2])[: pc.sum(pc.binary_length(lines)).as_py()]


def _as_text(cells: Cells) -> pa.Array:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf" and cells.dtype != "f2":
        values = cells.to_numpy()
        text = pa.array(values, from_pandas=True).cast(TEXT)
        is_whole = (values == np.floor(values)) & (np.abs(values) < 2**53)
        if cells.dtype.kind != "f" or not is_whole.any():
            return text
        whole = pa.array(values[is_whole].astype(np.int64)).cast(TEXT)  # as floats: 5.0
        with_a_point = pc.binary_join_element_wise(
            whole, pa.scalar("0", TEXT), pa.scalar(".", TEXT)
        )
        return pc.replace_with_mask(text, is_whole, with_a_point)
    places, found = distinct(cells)
    found = found.astype(str) if found.dtype.kind in "mM" else found
    return pa.array([*(_as_cell(each) or None for each in found.tolist()), None], TEXT).take(
        places % (len(found) + 1)
    )


def _as_cell(value: object) -> str:
    text = _FORMULA.sub("'", value) if isinstance(value, str) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
