"""The cells of a sheet in an Excel or OpenDocument workbook."""

from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from automl.errors import InputError, listed, unknown_name


def read_sheet(path: Path, sheet: str | int | None) -> pd.DataFrame:
    """By its name or its number from 1, or else the one visible sheet that has data."""
    with CalamineWorkbook.from_path(path) as book:
        if sheet is not None:
            names = {str(number): name for number, name in enumerate(book.sheet_names, start=1)}
            names |= {name: name for name in book.sheet_names}
            if str(sheet) not in names:
                raise unknown_name("sheet", sheet, book.sheet_names)
            return _cells(book, names[str(sheet)])
        shown = [
            each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
        ]
        sheets = {name: _cells(book, name) for name in shown}
    filled = [name for name, cells in sheets.items() if len(cells.dropna(how="all")) > 1]
    if len(filled) > 1:
        raise InputError(f"{path} has data in the sheets {listed(filled)}. Choose one with sheet.")
    return sheets[(filled or shown)[0]]


def _cells(book: CalamineWorkbook, name: str) -> pd.DataFrame:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    return pd.DataFrame([list(map(_as_typed_in, row)) for row in rows], dtype=object)


def _as_typed_in(cell: object) -> object:
    """A workbook holds every number as a float, and an empty cell as empty text."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return None if cell == "" else cell
