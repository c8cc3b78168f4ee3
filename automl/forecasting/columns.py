"""Reading a long table: which series each row is of, at which time, and with which values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from automl._core.arrays import AnyArray, Floats, Integers
from automl._core.errors import InputError, listed, unknown_name, warn
from automl._core.stored import stored
from automl.data.column import Column, infer_column, loose_key
from automl.data.drift_checks import check_units
from automl.data.frames import as_frame, find_name
from automl.data.schema import Schema
from automl.data.target import TargetCoding, check_sentinels
from automl.forecasting.calendar import HOUR, Calendar, infer_calendar
from automl.forecasting.panel import Observations
from automl.parsing.cells import Cells, category_key, factorise, holds_numbers
from automl.parsing.reader import Reader, Reading
from automl.parsing.spelling import UNKNOWN, Spelling

_MOST_SHOWN = 5
_MONTHS_OF_CLOCK_CHANGES = (3, 4, 9, 10, 11)


@stored("SeriesColumns")
class SeriesColumns:
    target: TargetCoding
    time: str
    time_spelling: Spelling
    calendar: Calendar
    keys: dict[str, AnyArray]  # for each column that names the series, its value in each
    covariates: tuple[Column, ...]  # numbers and categories

    @staticmethod
    def infer(
        frame: pd.DataFrame,
        target: str,
        time: str | None,
        series: Sequence[str],
        column_types: Mapping[str, str],
    ) -> SeriesColumns:
        if frame.empty:
            raise InputError("The table has no rows.")
        reader, time = Reader(frame), time or _only_date_column(frame)
        roles = [(target, "target"), (time, "time"), *((name, "series") for name in series)]
        target, time, *series = names = [_find(frame, *each) for each in roles]
        if len(set(names)) < len(names):
            raise InputError(
                f"The target, time and series need a column each, not {listed(names)}."
            )
        values = reader.require(frame[target], "number")
        if np.isnan(values.values).all():
            raise InputError(f"The target {target!r} has no values.")
        check_sentinels(values.values[~np.isnan(values.values)], target)
        others = frame.drop(columns=names)[~np.isnan(values.values)]
        declared = {_find(others, name, "typed"): kind for name, kind in column_types.items()}
        covariates = (
            _as_covariate(others[name], declared.get(str(name)), reader) for name in others
        )
        times = _read_times(frame[time], reader, UNKNOWN)
        columns = SeriesColumns(
            TargetCoding(target, np.empty(0), spelling=values.spelling),
            time,
            times.spelling,
            Calendar("second" if times.kind == "date" else "number", zone=times.spelling.zone),
            {name: np.empty(0, object) for name in series},
            tuple(filter(None, covariates)),
        ).with_series_of(frame)
        numbers = columns._series_numbers(frame)
        order = np.lexsort([times.values, numbers])
        calendar = infer_calendar(
            times.values[order],
            numbers[order],
            is_dated=times.kind == "date",
            zone=times.spelling.zone,
        )
        if calendar is None:
            columns._check_distinct(numbers, times.values, times.values)
            raise InputError(
                f"The times in {time!r} follow no regular step, or each series has only one. Add "
                "up the rows by a period, such as a day or a month, with 0 where nothing happened."
            )
        return replace(columns, calendar=calendar)

    @property
    def n_series(self) -> int:
        return len(next(iter(self.keys.values()))) if self.keys else 1

    def with_series_of(self, frame: pd.DataFrame) -> SeriesColumns:
        """Also knowing those series that are new in rows with a target, in order of appearance."""
        values = self._values(frame)
        numbers = self._series_numbers(frame)
        is_new = (numbers < 0) & ~np.isnan(values)
        rows = np.flatnonzero(is_new)[np.sort(np.unique(numbers[is_new], return_index=True)[1])]
        keys = {
            name: _as_keys(known, frame[_find(frame, name, "series")].iloc[rows])
            for name, known in self.keys.items()
        }
        return replace(self, keys=keys)

    def read(
        self, frame: pd.DataFrame, needed: Sequence[str] = (), *, has_target: bool = True
    ) -> Observations:
        """Without the rows of unknown series. A covariate that is not `needed` may be left out."""
        reader, names = Reader(frame), frame.columns.tolist()
        wanted = [*self.keys, self.time, *[self.target.name] * has_target, *needed]
        if lacking := [name for name in wanted if not find_name(name, names)]:
            raise InputError(f"{'The table' if has_target else 'future'} lacks {listed(lacking)}.")
        cells = frame[_find(frame, self.time, "time")]
        times = _read_times(cells, reader, self.time_spelling, self.calendar).values
        periods, is_on_grid = self.calendar.periods(times)
        if not is_on_grid.all():
            raise InputError(
                f"The series have a value every {self.calendar.period_name}, and "
                f"{cells.iloc[is_on_grid.argmin()]} in {self.time!r} is not one of their times."
            )
        values = self._values(frame) if has_target else np.full(len(frame), np.nan)
        covariates = np.full((len(self.covariates), len(frame)), np.nan)
        for own, column in zip(covariates, self.covariates, strict=True):
            if name := find_name(column.name, names):
                own[:] = _covariate_values(column, frame[name], reader)
        rows = Observations(self._series_numbers(frame), periods, values, covariates)
        times, rows = times[rows.series >= 0], rows.take(rows.series >= 0)
        self._check_distinct(rows.series, rows.periods, times)
        return rows

    def check_units(self, rows: Observations) -> None:
        are_numbers = [column.kind == "number" for column in self.covariates]
        numbers = Schema(tuple(compress(self.covariates, are_numbers)))
        check_units(numbers, rows.covariates[are_numbers])

    def describe(self, series: Integers, times: Floats) -> str:
        """The first few of these cells, for a message."""
        labels = pd.Index(self.calendar.labels(times[:_MOST_SHOWN])).astype(str)
        shown = [
            f"{label} of {self.name_of(number)!r}" if self.keys else label
            for number, label in zip(series, labels, strict=False)
        ]
        hidden = len(times) - len(shown)
        return ", ".join(shown) + (f" and {hidden:,} more" if hidden else "")

    def name_of(self, series: int) -> str:
        return ", ".join(str(each[series]) for each in self.keys.values()) or self.target.name

    def as_frame(self, series: Integers, periods: Integers) -> pd.DataFrame:
        times = self.calendar.labels(self.calendar.times(periods))
        keys = {name: each[series] for name, each in self.keys.items()}
        return pd.DataFrame(keys | {self.time: times})

    def _values(self, frame: pd.DataFrame) -> Floats:
        return self.target.encode(frame[_find(frame, self.target.name, "target")], Reader(frame))

    def _series_numbers(self, frame: pd.DataFrame) -> Integers:
        """Each unknown series gets a negative number of its own."""
        if not self.keys:
            return np.zeros(len(frame), np.int64)
        codes = np.zeros(self.n_series + len(frame), np.int64)
        for name, known in self.keys.items():
            positions, keys = factorise(frame[_find(frame, name, "series")])
            if (is_empty := np.array([not key for key in keys])[positions]).any():
                raise InputError(
                    f"The series column {name!r} is empty in row {is_empty.argmax() + 1}."
                )
            known_keys = list(map(category_key, known))
            own = pd.factorize(np.array([*known_keys, *_as_known(keys, known_keys)], object))[0]
            own = np.append(own[: len(known)], own[len(known) :][positions])
            codes = pd.factorize(codes * (own.max() + 1) + own)[0]
        codes = codes[self.n_series :]
        return np.where(codes < self.n_series, codes, codes - codes.max(initial=0) - 1)

    def _check_distinct(self, series: Integers, periods: Any, times: Floats) -> None:
        repeats = np.flatnonzero(pd.DataFrame({"series": series, "period": periods}).duplicated())
        if not len(repeats):
            return
        where = self.describe(series[repeats], times[repeats])
        if self._are_clock_changes(times[repeats]):
            warn(f"An hour comes twice where the clocks go back. The later row counts: {where}.")
            return
        advice = "" if self.keys else ", or name the column that tells the series apart as series"
        raise InputError(
            f"{self.time!r} has duplicate times: {where}. Add up or drop those rows{advice}."
        )

    def _are_clock_changes(self, times: Floats) -> bool:
        calendar = self.calendar
        if calendar.unit != "second" or calendar.zone or calendar.step > HOUR:
            return False
        moments = calendar.labels(np.unique(times))
        is_night = (moments.day_of_week == 6) & moments.hour.isin([1, 2, 3])
        is_once_a_year = moments.floor("h").nunique() == moments.year.nunique()
        return bool(
            is_once_a_year and (is_night & moments.month.isin(_MONTHS_OF_CLOCK_CHANGES)).all()
        )


def long_table(table: Any) -> pd.DataFrame:
    """An index of times, or one with names, becomes columns."""
    if isinstance(table, pd.Series):
        table = table.to_frame()
    if isinstance(table, pd.DataFrame):
        if isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex) and table.index.name is None:
            table = table.rename_axis("time")
        names = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(names) if names else table
    return as_frame(table)


def _find(frame: pd.DataFrame, name: object, role: str) -> str:
    if (found := find_name(str(name), frame.columns.tolist())) is None:
        raise unknown_name(f"{role} column", name, frame.columns)
    return found


def _only_date_column(frame: pd.DataFrame) -> str:
    reader = Reader(frame)
    readings = {str(name): reader.guess(_as_moments(cells)) for name, cells in frame.items()}
    dated = [name for name, each in readings.items() if each and each.kind == "date"]
    if len(dated) != 1:
        raise InputError(f"Name the time column as time. The table has {listed(frame.columns)}.")
    return dated[0]


def _read_times(
    cells: Cells, reader: Reader, spelling: Spelling, calendar: Calendar | None = None
) -> Reading:
    cells = _as_moments(cells)
    guess = reader.guess(cells) if not calendar or calendar.is_dated else None
    is_dated = calendar.is_dated if calendar else guess is None or guess.kind == "date"
    if guess and guess.kind == "number" and (dates := _as_dates(guess.values)) is not None:
        cells, is_dated = pd.Series(dates.array, cells.index, name=cells.name), True
    reading = reader.require(cells, "date" if is_dated else "number", spelling)
    if not (is_known := np.isfinite(reading.values)).all():
        row = reader.row_number(cells, int(is_known.argmin()))
        raise InputError(f"The time column {cells.name!r} is empty in row {row}.")
    return reading


def _as_moments(cells: Cells) -> Cells:
    is_period = isinstance(cells.dtype, pd.PeriodDtype)
    return pd.Series(cells.dt.to_timestamp()) if is_period else cells


def _as_dates(numbers: Floats) -> Cells | None:
    """20240131, 202401, the week 202453 and the quarter 20241. As numbers they would jump."""
    ends = numbers % 100
    if not ((numbers % 1 == 0) & (numbers > 19_000) & (numbers < 21e6)).all():
        return None
    text = pd.Series(numbers.astype(np.int64)).astype(str)
    if text.str.fullmatch(r"(19|20)\d\d[1-4]").all():
        return text.str[:4] + "Q" + text.str[4:]
    if text.str.fullmatch(r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d").all():
        return text
    if text.str.fullmatch(r"(19|20)\d\d(0[1-9]|[1-4]\d|5[0-3])").all():
        return text.str[:4] + ("-" if ends.max() <= 12 else "-W") + text.str[4:]
    return None


def _as_known(keys: list[str], known: list[str]) -> list[str]:
    """Store 1 is the known store 01, unless that has rows of its own here."""
    exact = set(known)
    if exact.issuperset(filter(None, keys)):
        return keys
    absent = {loose_key(each): each for each in sorted(exact.difference(keys))}
    return [key if key in exact else absent.get(loose_key(key), key) for key in keys]


def _as_keys(known: AnyArray, new: Cells) -> AnyArray:
    """As numbers if all are, and else as text."""
    if holds_numbers(np.asarray(new).dtype) and (holds_numbers(known.dtype) or not len(known)):
        return np.append(known, np.asarray(new)) if len(known) else np.asarray(new)
    return np.array([*map(str, known), *map(str, new)], object) if len(new) else known


def _as_covariate(cells: Cells, kind: Any, reader: Reader) -> Column | None:
    if kind not in (None, "number", "category", "ignore"):
        raise unknown_name("column type for a forecast", kind, ["number", "category", "ignore"])
    is_a_mark = kind is None and cells.nunique() == 1  # as a 1 on some days and else nothing
    column = infer_column(cells, "category" if is_a_mark else kind, reader)
    return column if column.kind in ("number", "category") else None


def is_quantity(column: Column) -> bool:
    """A number, or a switch between two values."""
    return column.kind == "number" or len(column.levels) + (column.missing_share > 0) == 2


def _covariate_values(column: Column, cells: Cells, reader: Reader) -> Floats:
    """For a category that has had empty cells, those are one of its values."""
    if column.kind == "number":
        values = column.values(cells, reader)
        return np.where(np.isfinite(values), values, np.nan)
    codes = column.category_codes(*factorise(cells))
    if is_quantity(column):  # another label, such as a new holiday's name, counts as the rarer
        codes = codes.clip(max=len(column.levels))
    return np.where((codes > 0) | (column.missing_share > 0), codes, np.nan)
