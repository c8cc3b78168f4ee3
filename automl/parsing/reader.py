"""Reading a column as numbers or dates: finding its spelling, and holding later cells to it."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from automl._core.arrays import Flags, Floats, Integers
from automl._core.errors import InputError, quoted
from automl._core.machine import count_cores
from automl.parsing.cells import (
    MISSING_WORDS,
    ROWS_TO_PROBE,
    Cells,
    arrow_text,
    cast_or_none,
    distinct,
    factorise,
    holds_numbers,
    missing,
    probe_of,
)
from automl.parsing.clocks import CLOCK, CLOCK_UNITS, read_clocks
from automl.parsing.dates import (
    ISO,
    Dates,
    century_around,
    in_zone,
    iso_seconds,
    seconds_of,
    zone_of,
)
from automl.parsing.numbers import CURRENCY_WORDS, Amounts, are_codes
from automl.parsing.spelling import UNKNOWN, AmbiguousError, Origin, Spelling

Kind: TypeAlias = Literal["number", "date"]

_MOSTLY = 0.8
_SECONDS_PER_YEAR = 365.25 * 86_400
_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]\d+)?")
_TIMESTAMP = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[012])[0-3]\d[012]\d[0-5]\d(?:[0-5]\d)?")
# What every number and date starts with. It spares a column of words from being parsed.
_MAY_BE_FIGURE = re.compile(
    r"(?i)\W*(?:\d|true$|false$|inf|[a-z]{1,2}[$¥£]|"
    rf"(?:{CURRENCY_WORDS})\W*\d"
    r"|q[1-4]\W|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun).*\d)"
)
_NAME_OF_A_DATE = re.compile(r"(?i)dat[eu]|day|tag\b|born|birth|time")
_ADVICE = {
    "number": "give read_table or the command line the decimal mark, as decimal='.' or ','",
    "date": "give read_table or the command line a date_order of 'dmy' or 'mdy'",
}


class Reading(NamedTuple):
    kind: Kind
    values: Floats
    spelling: Spelling
    unread: Flags  # the cells that hold something else
    is_code: bool = False  # it has numbers that only name something
    is_plain: bool = False  # every cell is digits, as text


class Reader:
    """Reads the columns of one frame, in which one column may settle another's spelling."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame, self.origin = frame, Origin.of(frame)
        # Left by inferring a category for applying it, which would take as long again.
        self.factorised: dict[str, tuple[Integers, list[str]]] = {}

    def factorise_words(self, columns: list[Cells]) -> None:
        """Ahead of their turn, and side by side, those that start with a word."""
        worded = [
            each
            for each in columns
            if isinstance(each.dtype, pd.StringDtype | np.dtypes.ObjectDType)
            and len(each)
            and type(first := each.array[0]) is str
            and are_words([first])
        ]
        with ThreadPoolExecutor(count_cores(), "automl") as threads:
            names = [str(each.name) for each in worded]
            self.factorised |= zip(names, threads.map(factorise, worded), strict=True)

    def guess(self, cells: Cells) -> Reading | None:
        """The cells as numbers or dates, if most of them are."""
        kind = _likely_kind(cells)
        if kind is None:
            return None
        reading = self._read(cells, kind, UNKNOWN, is_guess=True)
        if reading.is_code and kind == "date":
            return None
        if not reading.unread.any():
            return reading
        n_read = np.count_nonzero(~np.isnan(reading.values))
        return reading if n_read >= _MOSTLY * (n_read + reading.unread.sum()) else None

    def require(self, cells: Cells, kind: Kind, spelling: Spelling | None = None) -> Reading:
        """All cells as this kind, and in this spelling as far as it is known."""
        reading = self._read(cells, kind, spelling or UNKNOWN)
        if len(lost := np.flatnonzero(reading.unread)):
            spelling = reading.spelling
            form = f"1234{spelling.decimal or '.'}5 {spelling.unit}".strip()
            advice = f" If they are spelt another way, {_ADVICE[kind]}."
            if spelling.unit in CLOCK_UNITS:
                form, advice = "9:05", ""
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

    def leniently(self, cells: Cells, kind: Kind, spelling: Spelling) -> Floats:
        """NaN for a cell that does not fit, for a column that is also read as categories."""
        return self._read(cells, kind, spelling).values

    def row_number(self, cells: Cells, position: int) -> int:
        """Counted from 1. The cells of a file know the rows that they came from."""
        is_numbered = self.origin.is_untyped and cells.index.dtype.kind == "i"
        return int(cells.index[position] if is_numbered else position) + 1

    def _read(
        self, cells: Cells, kind: Kind, known: Spelling, *, is_guess: bool = False
    ) -> Reading:
        if is_typed(cells.dtype, kind):
            return self._typed(cells, kind, known)
        if quick := self._quickly(cells, kind, known, is_guess):
            return quick
        positions, values = distinct(cells)
        if kind == "date":
            reading = self._dates(cells, values, known, is_guess)
        else:
            reading = _clocks(values, known) or self._numbers(cells, values, known, is_guess)
        unread = np.append(reading.unread, False)
        return reading._replace(
            values=np.append(reading.values, np.nan)[positions],
            unread=unread[positions] if unread.any() else np.zeros(len(cells), bool),
        )

    def _typed(self, cells: Cells, kind: Kind, known: Spelling) -> Reading:
        if known == UNKNOWN:
            known = self.origin.spellings.get(str(cells.name), known)
        values: Any
        if kind == "date":
            values = seconds_of(cells, known.zone)
            known = _with_century(replace(known, zone=known.zone or zone_of(cells)), values)
        elif holds_numbers(cells.dtype):
            values = cells.to_numpy(np.float64, na_value=np.nan)
            if self.origin.is_untyped and cells.dtype.kind == "f" and not known.decimal:
                known = replace(known, decimal="." * bool((values % 1 > 0).any()))
        else:
            values = cells.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        return Reading(kind, values, known, np.zeros(len(cells), bool))

    def _quickly(self, cells: Cells, kind: Kind, known: Spelling, is_guess: bool) -> Reading | None:
        """Text as a program writes it, which Arrow reads in one pass."""
        if not isinstance(cells.dtype, pd.StringDtype) or known.unit:
            return None
        probe = [cell for cell in probe_of(cells) if cell.lower() not in MISSING_WORDS]
        if not probe or not all(map((ISO if kind == "date" else _PLAIN_NUMBER).fullmatch, probe)):
            return None
        text, none_unread = arrow_text(cells), np.zeros(len(cells), bool)
        if kind == "date":
            if (seconds := iso_seconds(text)) is None:
                return None
            seconds = in_zone(seconds, known.zone)
            return Reading(kind, seconds, _with_century(known, seconds), none_unread)
        decimal = self.origin.decimal or known.decimal
        fractions = [cell.partition(".") for cell in probe if "." in cell]
        may_be_grouped = fractions and all(
            len(after) == 3 and before != "0" for before, _, after in fractions
        )
        needs_parsing = decimal == "," or (may_be_grouped and not decimal)
        if needs_parsing or (numbers := cast_or_none(text, pa.float64())) is None:
            return None
        values = np.asarray(numbers)
        has_fractions = bool(fractions) or bool(
            (values != np.floor(values))[~np.isnan(values)].any()
        )
        if has_fractions and not fractions and not decimal:
            return None  # the few that have a point may be thousands
        spelling = Spelling(decimal or "." * has_fractions)
        if not is_guess:
            return Reading(kind, values, spelling, none_unread)
        is_plain = not has_fractions and set(cells[np.isnan(values)].dropna()) <= {""}
        return Reading(kind, values, spelling, none_unread, are_codes(text), is_plain)

    def _numbers(self, cells: Cells, written: Cells, known: Spelling, is_guess: bool) -> Reading:
        amounts = Amounts(written, takes_answers=not is_guess)
        if decimal := self.origin.decimal or known.decimal:
            values = amounts.read(decimal)
        else:
            decimal, values = self._settle(cells, written, "number", amounts.readings)
        units, unit = amounts.units, known.unit
        if len(named := units[(units != "") & ~np.isnan(values)]):
            is_rare = len(named) < np.isfinite(values).sum() / 2  # as in the house number 12 A
            unit = unit or ("" if known.decimal and "%" in named else pd.Series(named).mode()[0])
            unit = known.unit if is_rare and unit.isalpha() else unit
            values[(units != "") & (units != unit)] = np.nan
        if unit == "%":  # without its sign, 15 could be a share or a percentage
            values[amounts.is_written & (units == "") & (np.abs(values) > 1)] = np.nan
        spelling, unread = Spelling(decimal, unit), _unread(written, values)
        return Reading("number", values, spelling, unread, amounts.has_codes, amounts.are_digits)

    def _dates(self, cells: Cells, written: Cells, known: Spelling, is_guess: bool) -> Reading:
        dates, order = _as_dates(written), self.origin.date_order or known.date_order
        if is_guess and not order:
            is_named = bool(_NAME_OF_A_DATE.search(str(cells.name)))
            if dates.are_seasons or (
                dates.may_be_versions and not is_named and not self._shown["date"]
            ):
                return Reading(
                    "date", np.full(len(written), np.nan), known, np.ones(len(written), bool), True
                )
        order = order or self._settle(cells, written, "date", dates.readings)[0]
        first_year = known.first_year or dates.first_year(order)
        values = dates.read(order, zone := known.zone or dates.zone, first_year)
        spelling = Spelling(date_order=order, zone=zone, first_year=first_year)
        return Reading("date", values, spelling, _unread(written, values))

    def _settle(
        self, cells: Cells, written: Cells, kind: Kind, readings: dict[str, Floats]
    ) -> tuple[str, Floats]:
        """The one reading that can be meant, and how it is spelt if the cells show that."""
        (way, values), *others = readings.items()
        if not others:
            return way, values
        differs = (values != others[0][1]) & ~np.isnan(values)
        if not differs.any():
            return "", values
        example = written.iloc[differs.argmax()]
        is_english = "," not in str(example) or re.search(r"[$£¥₹]", str(example))
        if kind == "number" and is_english and not self.origin.may_group_by_points:
            way = self._shown[kind] or "."
        elif not (way := self._shown[kind]) or way not in readings:
            row = self.row_number(cells, int(np.argmax(distinct(cells)[0] == differs.argmax())))
            raise AmbiguousError(
                f"Column {cells.name!r} is ambiguous: {quoted(example)} in row {row} can be read "
                f"as two different {kind}s. To settle it, {_ADVICE[kind]}, or set the column's "
                "type to 'category'."
            )
        return way, readings[way]

    @cached_property
    def _shown(self) -> dict[str, str]:
        """The decimal mark and date order of the columns that leave no doubt, if they agree."""
        shown: dict[str, set[str]] = {"number": set(), "date": set()}
        for at, dtype in enumerate(self._frame.dtypes):
            if dtype.kind == "f" and self.origin.is_untyped and "." not in shown["number"]:
                shown["number"] |= {
                    self._typed(self._frame.iloc[:, at], "number", UNKNOWN).spelling.decimal
                }
            elif dtype.kind in "OU" and (kind := _likely_kind(cells := self._frame.iloc[:, at])):
                shown[kind] |= _ways_shown(distinct(cells)[1], kind)
        agreed = {kind: ways - {""} for kind, ways in shown.items()}
        return {kind: ways.pop() if len(ways) == 1 else "" for kind, ways in agreed.items()}


def are_words(cells: list[str]) -> bool:
    """Whether these are few, and none is a number or a date."""
    return len(cells) <= ROWS_TO_PROBE and not any(map(_MAY_BE_FIGURE.match, cells))


def is_typed(dtype: object, kind: str) -> bool:
    return getattr(dtype, "kind", "") in tuple("biufm" if kind == "number" else "M")


def _ways_shown(written: Cells, kind: Kind) -> set[str]:
    if kind == "date":
        readings = {} if (dates := _as_dates(written)).may_be_versions else dates.readings
    elif any("." in cell or "," in cell for cell in arrow_text(written).to_pylist()):
        readings = Amounts(written).readings
    else:
        return set()
    return set(readings) if len(readings) == 1 else set()


def _as_dates(written: Cells) -> Dates:
    return Dates(arrow_text(written).combine_chunks(), str(written.name))


def _clocks(written: Cells, known: Spelling) -> Reading | None:
    is_known = known.unit in CLOCK_UNITS
    if not is_known and (known != UNKNOWN or not _are_clocks(probe_of(written))):
        return None
    seconds, unit = read_clocks(arrow_text(written).combine_chunks(), known.unit)
    if written.dtype == object:  # it may also hold durations or seconds as such
        seconds = np.where(np.isnan(seconds), Amounts(written).read("."), seconds)
    return Reading("number", seconds, Spelling(unit=unit), _unread(written, seconds))


def _are_clocks(probe: list[object]) -> bool:
    return 2 * sum(bool(re.match(CLOCK, str(cell).strip())) for cell in probe) > len(probe)


def _with_century(spelling: Spelling, seconds: Floats) -> Spelling:
    if spelling.first_year or not len(seconds):
        return spelling
    ends = np.array([np.fmin.reduce(seconds), np.fmax.reduce(seconds)])
    return replace(spelling, first_year=century_around(1970 + ends / _SECONDS_PER_YEAR))


def _likely_kind(cells: Cells) -> Kind | None:
    """From a few cells, which spares a column of words from being parsed whole."""
    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {cells.name!r}.")
    if cells.dtype.kind not in "OU":
        if cells.dtype.kind == "M":
            return "date"
        return "number" if is_typed(cells.dtype, "number") else None
    probe = _filled(probe_of(cells)) or _filled(probe_of(distinct(cells)[1]))
    counts = Counter(map(str, probe))
    if 2 * sum(count for cell, count in counts.items() if _MAY_BE_FIGURE.match(cell)) <= len(probe):
        return None
    text = [cell.strip() for cell in counts]
    if all(map(ISO.fullmatch, text)) or all(map(_TIMESTAMP.fullmatch, text)):
        return "date"
    if all(map(_PLAIN_NUMBER.fullmatch, text)) or _are_clocks(probe):
        return "number"
    some = pd.Series(probe, dtype=object)
    is_number = np.isnan(next(iter(Amounts(some).readings.values()))).mean() < 0.5
    if is_number and not text[0][-1].isalpha():  # in 2019 Jan, the month is no unit
        return "number"
    is_date = np.isnan(next(iter(_as_dates(some).readings.values()))).mean() < 0.5
    return "date" if is_date else "number" if is_number else None


def _filled(probe: list[object]) -> list[object]:
    missing_words = {cell for cell in set(map(str, probe)) if cell.strip().lower() in MISSING_WORDS}
    return [cell for cell in probe if str(cell) not in missing_words] if missing_words else probe


def _unread(cells: Cells, values: Floats) -> Flags:
    is_unread: Flags = np.isnan(values)
    is_unread[is_unread] = ~missing(cells[is_unread])
    return is_unread
