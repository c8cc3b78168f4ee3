"""The matrix that typed columns give without a look at the target."""

from typing import NamedTuple

import numpy as np

from automl.arrays import Floats, Integers
from automl.data.schema import Table

# Up to here, splits on one category at a time are enough to tell a column's levels apart.
FEW_LEVELS = 8
_DAY = 86_400
_A_THURSDAY = 3  # the first of January 1970, where Monday is 0


class Columns(NamedTuple):
    """Numbers with NaN for gaps, and categories as codes: 0 for a gap, then commonest first."""

    matrix: Floats  # (rows, features)
    n_levels: Integers  # per feature; 0 for a number


def numeric_columns(table: Table) -> Columns:
    # Levels are numbered by frequency, so as a number a code says how rare its level is.
    # Splitting on it also tells gaps from rare values where no level is common.
    ranks = table.categories[(table.n_levels > FEW_LEVELS) | (table.n_levels == 0)]
    has_levels = table.n_levels > 0
    parts = [table.categories[has_levels], ranks, table.numbers, *map(_date_parts, table.dates)]
    matrix = np.concatenate(parts, dtype=np.float64).T
    n_levels = np.zeros(matrix.shape[1], np.int64)
    n_levels[: has_levels.sum()] = table.n_levels[has_levels]
    return Columns(matrix, n_levels)


def _date_parts(seconds: Floats) -> Floats:
    """The moment itself, and its place in the year, the month, the week and the day."""
    whole_days = np.floor(np.nan_to_num(seconds) / _DAY)
    days = whole_days.astype(np.int64).astype("datetime64[D]")
    parts = [
        seconds,
        (days - days.astype("datetime64[Y]")).astype(np.int64),
        (days - days.astype("datetime64[M]")).astype(np.int64),
        (whole_days + _A_THURSDAY) % 7,
        seconds - whole_days * _DAY,
    ]
    return np.where(np.isnan(seconds), np.nan, np.array(parts))
