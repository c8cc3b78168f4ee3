"""The matrix that typed columns give without a look at the target."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from automl._core.arrays import Flags, Floats, Integers
from automl.data.column import Column
from automl.data.schema import Schema, Table

# Up to here, splits on one category at a time are enough to tell a column's levels apart.
FEW_LEVELS = 8
DATE_PARTS = (
    "",
    "days into the year",
    "days into the month",
    "days since Monday",
    "seconds into the day",
)
_CELLS_TO_PROBE = 1_000_000
_DAY = 86_400
_DAYS_PER_ERA, _DAYS_FROM_MARCH_OF_YEAR_0 = 146_097, 719_468  # in 400 years; until 1970
_A_THURSDAY = 3  # the first of January 1970, where Monday is 0


class Columns(NamedTuple):
    """Numbers with NaN if missing, and categories as codes: 0 if missing, then commonest first."""

    matrix: Floats  # (rows, features)
    n_levels: Integers  # per feature; 0 for a number
    first_number: int = 0  # the features before it come from categories
    terms: csr_array | None = None
    date_parts: range = range(0)  # the features that come from dates
    clock: int | None = None  # the feature that holds each row's time, if a trend may follow it
    directions: Integers | None = None  # per feature, if any is constrained

    @property
    def is_constrained(self) -> Flags:
        return (
            np.zeros(len(self.n_levels), bool) if self.directions is None else self.directions != 0
        )

    def take(self, rows: Integers) -> Columns:
        terms = None if self.terms is None else self.terms[rows]
        return self._replace(matrix=self.matrix[rows], terms=terms)

    def count_codes(self) -> Integers:
        """For each number that may be a code, being whole and often repeated, its levels."""
        step = min(self.matrix.size // _CELLS_TO_PROBE, len(self.matrix) // 2000) + 1
        sample = np.sort(self.matrix[::step].T, axis=1)
        counts = 1 + (sample[:, 1:] > sample[:, :-1]).sum(axis=1)
        is_code = ~(sample > np.floor(sample)).any(axis=1) & (counts > 2) & ~self.is_constrained
        is_code[: self.first_number] = False
        return np.where(is_code & (counts < sample.shape[1] / 2), counts, 0)


def numeric_columns(schema: Schema, table: Table) -> Columns:
    counts = np.array([len(column.levels) for column in schema.categories], np.int64)
    # Levels are numbered by frequency, so as a number a code says how rare its level is.
    # Splitting on it also tells missing from rare values where no level is common.
    codes = [table.categories[counts > 0], table.categories[(counts > FEW_LEVELS) | (counts == 0)]]
    pairs = zip(schema.dates, table.dates, strict=True)
    dates = [split_dates(seconds)[date_parts_of(column)] for column, seconds in pairs]
    if len(table.categories) or len(table.dates):
        matrix = np.concatenate([*codes, table.numbers, *dates], dtype=np.float64).T
    else:  # often a view of the user's own array, which may be huge
        matrix = table.numbers.astype(np.float64, copy=False).T
    n_levels = np.zeros(matrix.shape[1], np.int64)
    n_levels[: len(codes[0])] = counts[counts > 0]
    n_codes, n_also = sum(map(len, codes)), sum(each.also == "number" for each in schema.categories)
    first_date, clock = n_codes + len(table.numbers), None
    if schema.clock:
        clock = [column.name for column in feature_owners(schema)].index(schema.clock, n_codes)
    date_parts = range(first_date, matrix.shape[1])
    directions = None
    if schema.constrained:
        directions = np.array([column.direction for column in feature_owners(schema)], np.int64)
        directions[:n_codes] = 0  # an ordered category's code only tells whether it is missing
    return Columns(matrix, n_levels, n_codes + n_also, table.terms, date_parts, clock, directions)


def date_parts_of(column: Column) -> slice:
    """Of `DATE_PARTS`. The calendar comes round again, so a monotone date has none."""
    return slice(int(column.orders_rows), 1 if column.direction else None)


def feature_owners(schema: Schema) -> list[Column]:
    """For each feature of `numeric_columns`, the column that it comes from."""
    coded = [each for each in schema.categories if each.levels]
    ranked = [each for each in schema.categories if not 0 < len(each.levels) <= FEW_LEVELS]
    dated = [each for each in schema.dates for _ in DATE_PARTS[date_parts_of(each)]]
    return [*coded, *ranked, *schema.numbers, *dated]


def split_dates(seconds: Floats) -> Floats:
    """The moment itself, and its place in the year, the month, the week and the day.

    This is Hinnant's arithmetic, in which a year starts with March. Unlike NumPy's dates it can be
    traced, and carries NaN along.
    """

    def whole(number: Any, divisor: int) -> Any:
        return np.floor(number / divisor)

    def leap_days_until(year: Any) -> Any:
        return whole(year, 4) - whole(year, 100) + whole(year, 400)

    days = whole(seconds, _DAY)
    since_year_0 = days + _DAYS_FROM_MARCH_OF_YEAR_0
    of_era = since_year_0 - _DAYS_PER_ERA * whole(since_year_0, _DAYS_PER_ERA)
    n_leap_days = whole(of_era, 1460) - whole(of_era, 36_524) + whole(of_era, 146_096)
    year = whole(of_era - n_leap_days, 365)
    since_march = of_era - 365 * year - (so_far := leap_days_until(year))
    february = 28 + so_far - leap_days_until(year - 1)
    of_year = np.where(since_march < 306, since_march + 31 + february, since_march - 306)
    of_month = since_march - whole(153 * whole(5 * since_march + 2, 153) + 2, 5)
    of_week = days + _A_THURSDAY - 7 * whole(days + _A_THURSDAY, 7)
    parts = seconds, of_year, of_month, of_week, seconds - days * _DAY
    return np.concatenate([each[None] for each in parts])
