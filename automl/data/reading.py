"""Reading a column as numbers or dates: finding its spelling, and holding later cells to it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from automl.arrays import Flags, Floats
from automl.data.cells import Cells, as_text, gaps, holds_numbers
from automl.data.dates import date_readings, read_dates
from automl.data.numbers import Amounts
from automl.data.spelling import UNKNOWN, AmbiguousError, Origin, Spelling
from automl.errors import InputError, quoted

# Leading zeros, or more digits than a float holds: these are codes, not amounts.
_CODE = r"'?0\d[\d.]*|'?\d{16,}|\+?0\d[\d ]+|\+\d[\d ]{9,}"
_CELLS_TO_PROBE = 200
_MOSTLY = 0.8
_ADVICE = {
    "number": "give read_table or the command line the decimal mark, as decimal='.' or ','",
    "date": "give read_table or the command line a date_order of 'dmy' or 'mdy'",
}


class Reading(NamedTuple):
    kind: Literal["number", "date"]
    values: Floats
    spelling: Spelling
    unread: Flags  # the cells that hold something else
    is_code: bool = False  # it has numbers that only name something
    is_plain: bool = False  # every cell is digits, as text


class Reader:
    """Reads the columns of one frame, in which one column may settle another's spelling."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame, self.origin = frame, Origin.of(frame)

    def guess(self, cells: Cells) -> Reading | None:
        """The cells as numbers or dates, if most of them are."""
        kind = _likely_kind(cells)
        if kind is None:
            return None
        reading = self._read(cells, kind, UNKNOWN)
        if not reading.unread.any():
            return reading
        n_read = np.count_nonzero(~np.isnan(reading.values))
        return reading if n_read >= _MOSTLY * (n_read + reading.unread.sum()) else None

    def require(
        self, cells: Cells, kind: Literal["number", "date"], spelling: Spelling | None = None
    ) -> Reading:
        """All cells as this kind, and in this spelling as far as it is known."""
        reading = self._read(cells, kind, spelling or UNKNOWN)
        if len(lost := np.flatnonzero(reading.unread)):
            spelling = reading.spelling
            form = f"1234{spelling.decimal or '.'}5 {spelling.unit}".strip()
            advice = f" If they are spelt another way, {_ADVICE[kind]}."
            if kind == "date":
                form = {"dmy": "31/12/2024", "mdy": "12/31/2024"}.get(
                    spelling.date_order, "2024-12-31"
                )
            cell = cells.iloc[lost[0]]
            raise InputError(
                f"Column {cells.name!r} should hold {kind}s such as {form}, but row "
                f"{self.row_number(cells, lost[0])} has {quoted(cell)}"
                + (f", and {len(lost) - 1} more cells are like it." if len(lost) > 1 else ".")
                + advice * (_likely_kind(cells.iloc[lost]) == kind)
            )
        return reading

    def leniently(
        self, cells: Cells, kind: Literal["number", "date"], spelling: Spelling
    ) -> Floats:
        """NaN for a cell that does not fit, for a column that is also read as categories."""
        return self._read(cells, kind, spelling).values

    def row_number(self, cells: Cells, position: int) -> int:
        """Counted from 1. The cells of a file know the rows that they came from."""
        is_numbered = self.origin.is_untyped and cells.index.dtype.kind == "i"
        return int(cells.index[position] if is_numbered else position) + 1

    def _read(self, cells: Cells, kind: Literal["number", "date"], known: Spelling) -> Reading:
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.astype(object)
        if is_typed(cells.dtype, kind) and known == UNKNOWN:
            known = self.origin.spellings.get(str(cells.name), known)
        return self._numbers(cells, known) if kind == "number" else self._dates(cells, known)

    def _numbers(self, cells: Cells, known: Spelling) -> Reading:
        if holds_numbers(cells.dtype):
            values = cells.to_numpy(np.float64, na_value=np.nan)
            return Reading("number", values, known, np.zeros(len(cells), bool))
        amounts = Amounts(cells)
        if decimal := self.origin.decimal or known.decimal:
            values = amounts.read(decimal)
        else:
            decimal, values = self._settle(
                cells, "number", amounts.readings, self._decimal_elsewhere
            )
        units, unit = amounts.units, known.unit
        if len(written := units[(units != "") & ~np.isnan(values)]):
            is_rare = len(written) < np.isfinite(values).sum() / 2  # as in the house number 12 A
            unit = unit or (
                "" if known.decimal and "%" in written else pd.Series(written).mode()[0]
            )
            unit = known.unit if is_rare and unit.isalpha() else unit
            values[(units != "") & (units != unit)] = np.nan
        if unit == "%":  # without its sign, 15 could be a share or a percentage
            values[amounts.is_written & (units == "") & (np.abs(values) > 1)] = np.nan
        text = as_text(cells[amounts.is_written])
        return Reading(
            "number",
            values,
            Spelling(decimal, unit),
            _unread(cells, values),
            is_code=bool(text.str.fullmatch(_CODE).any()),
            is_plain=not amounts.has_given and bool(text.str.fullmatch(r"-?\d*").all()),
        )

    def _dates(self, cells: Cells, known: Spelling) -> Reading:
        zone = known.zone or _zone_of(cells)
        if not (order := self.origin.date_order or known.date_order):
            order, values = self._settle(cells, "date", date_readings(cells), self._order_elsewhere)
        if self.origin.date_order or known.date_order or known.zone:
            values = read_dates(cells, order, known.zone)
        return Reading(
            "date", values, Spelling(date_order=order, zone=zone), _unread(cells, values)
        )

    def _settle(
        self, cells: Cells, kind: str, readings: dict[str, Floats], elsewhere: Callable[[], str]
    ) -> tuple[str, Floats]:
        """The one reading that can be meant, and how it is spelt if the cells show that."""
        (way, values), *others = readings.items()
        if not others:
            return way, values
        differs = (values != others[0][1]) & ~np.isnan(values)
        if not differs.any():
            return "", values
        example = cells.iloc[differs.argmax()]
        is_english = "," not in str(example) or re.search(r"[$£¥₹]", str(example))
        if kind == "number" and is_english and not self.origin.may_group_by_points:
            way = elsewhere() or "."
        elif not (way := elsewhere()) or way not in readings:
            raise AmbiguousError(
                f"Column {cells.name!r} is ambiguous: {quoted(example)} in row "
                f"{self.row_number(cells, int(differs.argmax()))} can be read as two different "
                f"{kind}s. To settle it, {_ADVICE[kind]}, or set the column's type to 'category'."
            )
        return way, readings[way]

    def _decimal_elsewhere(self) -> str:
        return self._shown["number"]

    def _order_elsewhere(self) -> str:
        return self._shown["date"]

    @cached_property
    def _shown(self) -> dict[str, str]:
        """The decimal mark and date order of the columns that leave no doubt, if they agree."""
        shown: dict[str, set[str]] = {"number": set(), "date": set()}
        for _, cells in self._frame.items():
            if cells.dtype.kind in "OU" and (kind := _likely_kind(cells)):
                readings = Amounts(cells).readings if kind == "number" else date_readings(cells)
                if len(readings) == 1 and (
                    kind == "date" or as_text(cells).str.contains("[.,]").any()
                ):
                    shown[kind] |= set(readings) - {""}
        return {kind: ways.pop() if len(ways) == 1 else "" for kind, ways in shown.items()}


def is_typed(dtype: object, kind: str) -> bool:
    return getattr(dtype, "kind", "") in ("biufm" if kind == "number" else "M")


def _likely_kind(cells: Cells) -> Literal["number", "date"] | None:
    """From a few cells, which spares a column of words from being parsed whole."""
    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {cells.name!r}.")
    if cells.dtype.kind not in "OU":
        return (
            "date"
            if cells.dtype.kind == "M"
            else "number"
            if is_typed(cells.dtype, "number")
            else None
        )
    probe = cells.dropna()
    probe = probe.iloc[:: len(probe) // _CELLS_TO_PROBE + 1].astype(object)
    if (probe := probe[~gaps(probe)]).empty:
        probe = cells[~gaps(cells)].iloc[:_CELLS_TO_PROBE].astype(object)
    if not as_text(probe).str.contains(r"(?i)\p{Nd}|^(?:true|false)$").any():
        return None
    if np.isnan(next(iter(Amounts(probe).readings.values()))).mean() < 0.5:
        return "number"
    return "date" if np.isnan(next(iter(date_readings(probe).values()))).mean() < 0.5 else None


def _unread(cells: Cells, values: Floats) -> Flags:
    is_unread: Flags = np.isnan(values)
    is_unread[is_unread] = ~gaps(cells[is_unread])
    return is_unread


def _zone_of(cells: Cells) -> str:
    if cells.dtype.kind != "M":
        last = as_text(cells.dropna().iloc[-1:])
        offset = re.search(r":\d\d[\d.]* ?([-+]\d\d):?(\d\d)$", "".join(last))
        return f"UTC{offset[1]}:{offset[2]}" if offset else ""
    zone = cells.dt.tz
    return getattr(zone, "key", None) or (str(zone) if str(zone).startswith("UTC") else "")
