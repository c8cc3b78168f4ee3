"""The cells of a sheet in an Excel or OpenDocument workbook."""

import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from automl._core.arrays import AnyArray
from automl._core.errors import InputError, listed, unknown_name
from automl.io.blocks import Block
from automl.io.streams import check_expansion
from automl.parsing.cells import TEXT

_CELLS_OF_GRACE = 2_000_000
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[fvi]')
_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f(?:[^>]*/>|[^<]*</f>)(?:<v>([^<]*)</v>)?')


class Sheet:
    """By its name or its number from 1, or else the one visible sheet that has data."""

    def __init__(self, path: Path, sheet: str | int | None) -> None:
        sheets, is_stale = {}, False
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_expansion(
                    path, path.stat().st_size, sum(each.file_size for each in archive.infolist())
                )
                if sheets := _sheets_as_xml(archive):
                    is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:

            def load(name: str) -> CalamineSheet:
                _require_compact(sheets.get(name, b""), path)
                return book.get_sheet_by_name(name, load_merged_cells=_has_merges(path))

            chosen = _choose(book, load, sheet, path)
            _require_results(sheets.get(chosen.name, b""), path, is_stale=is_stale)
            self.values = _values(chosen, path)

    def blocks(self) -> Iterator[Block]:
        """As text, in which the table is looked for. Its cells are then taken from `values`."""
        columns = (["" if cell is None else str(cell) for cell in each] for each in self.values.T)
        cells = pa.table({str(at): pa.array(each, TEXT) for at, each in enumerate(columns)})
        yield Block(cells, np.arange(len(cells)))


def _choose(
    book: CalamineWorkbook,
    load: Callable[[str], CalamineSheet],
    sheet: str | int | None,
    path: Path,
) -> CalamineSheet:
    if sheet is not None:
        names = {str(number): name for number, name in enumerate(book.sheet_names, start=1)}
        names |= {name: name for name in book.sheet_names}
        if str(sheet) not in names:
            raise unknown_name("sheet", sheet, book.sheet_names)
        return load(names[str(sheet)])
    shown = [
        load(each.name) for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    filled = [each for each in shown if each.height > 1]
    # One column of lines is a cover note, if another sheet has a table.
    if len(filled := [each for each in filled if each.width > 1] or filled) > 1:
        named = listed(each.name for each in filled)
        raise InputError(f"{path} has data in the sheets {named}. Choose one with sheet.")
    return (filled or shown)[0]


def _has_merges(path: Path) -> bool:
    """calamine does not read those of OpenDocument."""
    return path.suffix.lower() != ".ods"


def _values(sheet: CalamineSheet, path: Path) -> AnyArray:
    n_rows, n_columns = (each + 1 for each in sheet.end or (-1, -1))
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


def _sheets_as_xml(archive: zipfile.ZipFile) -> dict[str, bytes]:
    """For what calamine does not tell. Only an .xlsx file has them."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {each.get("Id"): posixpath.join("/xl", each.attrib["Target"])[1:] for each in links}
    return {
        sheet.attrib["name"]: archive.read(targets[link])
        for sheet in book.iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and targets.get(link) in archive.namelist()
    }


def _require_compact(xml: bytes, path: Path) -> None:
    """calamine takes memory for every cell up to the last, however few are filled."""

    def corner(addresses: list[tuple[bytes, bytes]]) -> tuple[bytes, int, int]:
        letters = max(
            (each for each, _ in addresses), key=lambda each: (len(each), each), default=b""
        )
        n_rows = max((int(row) for _, row in addresses), default=0)
        n_columns = reduce(lambda count, letter: 26 * count + letter - ord("@"), letters, 0)
        return letters, n_rows, n_rows * n_columns

    most, declared = max(_CELLS_OF_GRACE, len(xml)), _DIMENSION.findall(xml[:4096])
    if declared and corner(declared)[2] <= most:
        return
    letters, n_rows, n_cells = corner(_FILLED_CELL.findall(xml))
    if n_cells > most:
        raise InputError(
            f"{path} reaches to cell {letters.decode()}{n_rows}, and nearly all of those "
            f"{n_cells:,} cells are empty. Clear the stray ones outside the table."
        )


def _require_results(xml: bytes, path: Path, *, is_stale: bool) -> None:
    """A program that writes formulas leaves their results out, or at 0, until Excel opens them."""
    formulas = _FORMULA.findall(xml) if b"<f" in xml else []
    are_zeros = is_stale and len(formulas) > 1 and all(result == b"0" for *_, result in formulas)
    for cell, attributes, result in formulas:
        if are_zeros or not (result or b't="str"' in attributes):
            raise InputError(
                f"Cell {cell.decode()} of {path} has a formula without a result. "
                "Open the file in a spreadsheet program and save it again."
            )
