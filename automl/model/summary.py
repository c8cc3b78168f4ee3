"""What a model keeps of its training table: counts to measure drift by, and made-up typical rows.

No training row is among them. A made-up row takes each cell from another of several similar rows,
and a number is the mean of its bin.
"""

from __future__ import annotations

import numpy as np

from automl._core.arrays import Floats, Integers, Rows
from automl._core.stored import stored
from automl.data.column import MISSING_LEVEL
from automl.data.schema import Schema, Table
from automl.features.binning import Binner

MISSING_CELL, NEW_CELL, _RARE_CELL = range(3)  # of a category; each common level has one more
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 2_000_000, 1000
_N_BINS, _FEWEST_IN_A_BIN = 32, 5
_COMMON_SHARE, _FEWEST_FOR_A_CELL = 0.01, 20
_REACH = 4.0  # in standard deviations; values are clipped there for their mean
_MOST_TYPICAL_ROWS, _FEWEST_TYPICAL_ROWS, _CELLS_OF_TYPICAL_ROWS = 256, 32, 50_000
_FEWEST_IN_A_CLUSTER, _COLUMNS_FOR_CLUSTERS = 12, 100


@stored("Histograms")
class Histograms:
    """Of a table's numbers, dates and categories."""

    bins: Floats  # (numbers and dates, codes)
    means: Floats  # these two are of their clipped values
    variances: Floats
    levels: tuple[Floats, ...]  # for each category, by cell


@stored("TableSummary")
class TableSummary:
    binner: Binner  # of the numbers, and then the dates
    limits: Floats  # (2, numbers and dates)
    cells: tuple[Integers, ...]  # for each category, by code
    histograms: Histograms
    typical_values: Floats  # (numbers, dates and the exposure, rows)
    typical_codes: Integers

    @staticmethod
    def of(schema: Schema, table: Table, rows: Rows, exposure: Floats) -> TableSummary:
        rng, width = np.random.default_rng(0), max(len(schema.used), 1)
        counts = [
            np.bincount(codes[rows], minlength=len(column.levels) + 2)
            for column, codes in zip(schema.categories, table.categories, strict=True)
        ]
        size = int(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
        rows = rng.choice(rows, min(size, len(rows)), replace=False)
        table = table._replace(terms=None).take(rows)
        values = _finite(np.vstack([table.numbers, table.dates, exposure[rows]]))
        n_bins = int(np.clip(len(rows) // _FEWEST_IN_A_BIN, 1, _N_BINS))
        bins = Binner.fit(values.T, n_bins).transform(values.T).codes
        # A level of two rows stands for those of one, which the schema does not know in new rows.
        as_new = [
            np.where(each[codes] <= 2, len(each) - 1, codes)
            for each, codes in zip(counts, table.categories, strict=True)
        ]
        seen = np.where(
            table.categories == MISSING_LEVEL,
            MISSING_LEVEL,
            np.reshape(as_new, table.categories.shape),
        )
        binner, limits = Binner.fit(values[:-1].T, n_bins), _limits(values[:-1])
        cells = tuple(map(_cells, counts))
        n_typical = int(
            np.clip(_CELLS_OF_TYPICAL_ROWS // width, _FEWEST_TYPICAL_ROWS, _MOST_TYPICAL_ROWS)
        )
        donors = _donors(bins, table.categories, n_typical, rng)
        typical = np.take_along_axis(_bin_means(values, bins), donors[: len(values)], axis=1)
        codes = np.take_along_axis(seen, donors[len(values) :], axis=1).astype(np.int32)
        for own, each in zip(codes, counts, strict=True):  # a rare level might identify someone
            own[(own != MISSING_LEVEL) & (each[own] < _FEWEST_IN_A_BIN)] = len(each) - 1
        histograms = _count(binner, limits, cells, table._replace(categories=seen))
        return TableSummary(binner, limits, cells, histograms, typical, codes)

    def count(self, table: Table) -> Histograms:
        return _count(self.binner, self.limits, self.cells, table)

    def typical_rows(self, schema: Schema) -> tuple[Table, Floats]:
        """With their exposures. A text has no words."""
        numbers, dates, (exposure,) = np.split(self.typical_values, [len(schema.numbers), -1])
        terms = schema.blank_table(len(exposure)).terms
        return Table(numbers, dates, self.typical_codes, terms), exposure


def _finite(values: Floats) -> Floats:
    return values.clip(-1e100, 1e100, dtype=np.float64)


def _moments(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of each row's known values."""
    counts = (~np.isnan(values)).sum(axis=1).clip(min=1)
    means = np.nansum(values, axis=1) / counts
    return means, np.nansum(np.square(values - means[:, None]), axis=1) / counts


def deviations(means: Floats, variances: Floats) -> Floats:
    """Never as small as rounding, which is all that a constant has."""
    return np.asarray(np.sqrt(variances) + 1e-9 * np.abs(means) + 1e-100)


def _limits(values: Floats) -> Floats:
    means, variances = _moments(values)
    return np.asarray(means + _REACH * deviations(means, variances) * np.array([[-1], [1]]))


def _count(binner: Binner, limits: Floats, cells: tuple[Integers, ...], table: Table) -> Histograms:
    values = _finite(np.vstack([table.numbers, table.dates]))
    codes = binner.transform(values.T).codes
    bins = np.array([np.bincount(each, minlength=_N_BINS + 1) for each in codes], float)
    levels = (
        np.bincount(own[codes], minlength=own.max() + 1).astype(float)
        for own, codes in zip(cells, table.categories, strict=True)
    )
    moments = _moments(values.clip(*limits[..., None]))
    return Histograms(bins.reshape(len(values), _N_BINS + 1), *moments, tuple(levels))


def _cells(counts: Integers) -> Integers:
    is_common = counts >= max(_COMMON_SHARE * counts.sum(), _FEWEST_FOR_A_CELL)
    is_common[[MISSING_LEVEL, -1]] = False
    cells = np.where(is_common, _RARE_CELL + is_common.cumsum(), _RARE_CELL)
    cells[[MISSING_LEVEL, -1]] = MISSING_CELL, NEW_CELL
    return cells


def _bin_means(values: Floats, bins: Integers) -> Floats:
    """In place of the values. Whole numbers stay whole, and days stay days."""
    means = np.empty_like(values)
    for own, column, codes in zip(means, values, bins, strict=True):
        counts = np.bincount(codes)
        own[:] = (np.bincount(codes, column) / counts.clip(min=1))[codes]
        is_known = ~np.isnan(column)
        is_thin = is_known & (counts[codes] < _FEWEST_IN_A_BIN)  # its mean would name a row
        if is_thin.any():
            own[is_thin] = column[is_known].mean()
        if unit := next(
            (each for each in (86_400, 3600, 1) if not (column[is_known] % each).any()), 0
        ):
            own[:] = np.rint(own / unit) * unit
    return means


def _donors(bins: Integers, categories: Integers, count: int, rng: np.random.Generator) -> Integers:
    """(columns, made-up rows): the row that gives each cell, from one cluster of similar rows.

    The clusters are halved along the principal components in turn. All are of one size, so every
    row is as likely to give.
    """
    points = np.vstack([bins, categories == 1, categories == 2])[:_COLUMNS_FOR_CLUSTERS].T * 1.0
    points = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-9)
    variances, directions = np.linalg.eigh(points.T @ points)
    n_rows, order = len(points), np.arange(len(points))
    n_halvings = int(np.log2(max(n_rows / _FEWEST_IN_A_CLUSTER, 1)))
    for depth in range(n_halvings):
        variances[widest := variances.argmax()] /= 3
        order = order[
            np.lexsort(
                [points[order] @ directions[:, widest], (np.arange(n_rows) << depth) // n_rows]
            )
        ]
    size = n_rows >> n_halvings
    firsts = -(-((np.arange(count) << n_halvings) // count * n_rows) // 2**n_halvings)
    members = rng.permuted(firsts[:, None] + np.arange(size), axis=1)
    return np.asarray(order[members[:, np.arange(len(bins) + len(categories)) % size].T])
