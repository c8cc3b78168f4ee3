"""The cells of a sheet in an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from automl.arrays import AnyArray
from automl.data.blocks import TEXT, Block
from automl.data.streams import check_expansion
from automl.errors import InputError, listed, unknown_name

MOST_CELLS = 200_000_000
_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f(?:[^>]*/>|[^<]*</f>)(?:<v>([^<]*)</v>)?')


class Sheet:
    """By its name or its number from 1, or else the one visible sheet that has data."""

    def __init__(self, path: Path, sheet: str | int | None) -> None:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_expansion(
                    path, path.stat().st_size, sum(each.file_size for each in archive.infolist())
                )
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            chosen = _choose(book, sheet, path)
            _require_results(path, chosen.name)
            self.values = _values(chosen, path)

    def blocks(self) -> Iterator[Block]:
        """As text, in which the table is looked for. Its cells are then taken from `values`."""
        columns = (["" if cell is None else str(cell) for cell in each] for each in self.values.T)
        cells = pa.table({str(at): pa.array(each, TEXT) for at, each in enumerate(columns)})
        yield Block(cells, np.arange(len(cells)))


def _choose(book: CalamineWorkbook, sheet: str | int | None, path: Path) -> CalamineSheet:
    load = partial(book.get_sheet_by_name, load_merged_cells=_has_merges(path))
    if sheet is not None:
        names = {str(number): name for number, name in enumerate(book.sheet_names, start=1)}
        names |= {name: name for name in book.sheet_names}
        if str(sheet) not in names:
            raise unknown_name("sheet", sheet, book.sheet_names)
        return load(names[str(sheet)])
    shown = [
        load(each.name) for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    if len(filled := [each for each in shown if each.height > 1]) > 1:
        named = listed(each.name for each in filled)
        raise InputError(f"{path} has data in the sheets {named}. Choose one with sheet.")
    return (filled or shown)[0]


def _has_merges(path: Path) -> bool:
    """calamine does not read those of OpenDocument."""
    return path.suffix.lower() != ".ods"


def _values(sheet: CalamineSheet, path: Path) -> AnyArray:
    n_rows, n_columns = (each + 1 for each in sheet.end or (-1, -1))
    if n_rows * n_columns > MOST_CELLS:
        raise InputError(
            f"{path} has a cell in row {n_rows:,} and one in column {n_columns:,}, which makes "
            f"over {MOST_CELLS:,} cells. Clear those outside the table."
        )
    rows = [list(map(_as_typed_in, row)) for row in sheet.to_python(skip_empty_area=False)]
    values = np.array(rows, object).reshape(len(rows), n_columns)
    merges = sheet.merged_cell_ranges if _has_merges(path) else None
    for (top, left), (bottom, _) in merges or ():
        # Only downward, and beside other cells: other merges are titles and headings.
        if bottom < n_rows and left < n_columns and pd.notna(values[top + 1 : bottom + 1]).any():
            values[top : bottom + 1, left] = values[top, left]
    return values


def _as_typed_in(cell: object) -> object:
    """A workbook holds every number as a float, and an empty cell as empty text."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return None if cell == "" else cell


def _require_results(path: Path, name: str) -> None:
    """A program that writes formulas leaves their results out, or at 0, until Excel opens them."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{each}"))
            for each in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        [sheet] = (each for each in book.iterfind(".//{*}sheet") if each.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        [target] = (each.attrib["Target"] for each in links if each.get("Id") == link)
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    formulas = _FORMULA.findall(xml) if b"<f" in xml else []
    is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    are_zeros = is_stale and len(formulas) > 1 and all(result == b"0" for *_, result in formulas)
    for cell, attributes, result in formulas:
        if are_zeros or not (result or b't="str"' in attributes):
            raise InputError(
                f"Cell {cell.decode()} of {path} has a formula without a result. "
                "Open the file in a spreadsheet program and save it again."
            )
