"""Steps for the learners that do arithmetic on their inputs: filling, scaling and reducing."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np

from automl._core.arrays import Floats, Integers, blocks
from automl._core.jit import kernel
from automl._core.stored import stored
from automl._core.tracing import Traced
from automl.features.matrix import Columns

Scaling: TypeAlias = Literal["standard", "minmax", "robust"]

MOST_INDICATORS = 32  # per category column
# Beyond this, squares overflow.
_LARGEST = 1e100
_ROWS_FOR_QUANTILES = 20_000


def column_means(matrix: Floats) -> Floats:
    """As a product, which is several times quicker than a sum down narrow rows."""
    means: Floats = np.full(matrix.shape[0], 1 / matrix.shape[0], matrix.dtype) @ matrix
    return means


def _is_tame(matrix: Floats) -> bool:
    """Whether there is no NaN and nothing huge, in one quick pass."""
    cells = matrix.ravel("K")
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(float(cells @ cells) < _LARGEST**2)


@stored("Filler")
class Filler:
    """Makes a matrix finite: its numbers, then indicators for NaN and for common levels."""

    numbers: Integers
    fills: Floats
    lowest: Floats
    highest: Floats
    indicated: Integers  # the column of each indicator ...
    levels: Floats  # ... and the code that it stands for, or NaN for a missing number

    @staticmethod
    def fit(columns: Columns, *, clip_to_range: bool) -> Filler:
        matrix, n_levels = columns.matrix, columns.n_levels
        numbers = np.flatnonzero(n_levels == 0)
        values = (matrix[:, numbers] if n_levels.any() else matrix).astype(np.float64, copy=False)
        has_missing: Any = np.zeros(len(numbers), np.bool_)
        highest = np.full(len(numbers), np.inf)
        lowest = -highest
        if clip_to_range:
            lowest, highest = values.min(axis=0), values.max(axis=0)
        if _is_tame(values):
            fills = column_means(values)
        else:
            fills = values.clip(-_LARGEST, _LARGEST).mean(axis=0)
            has_missing = np.isnan(values).any(axis=0)
            is_unbounded: Any = np.isinf(values).any(axis=0)
            for column in np.flatnonzero(has_missing | is_unbounded):
                finite = values[np.isfinite(values[:, column]), column].clip(-_LARGEST, _LARGEST)
                least, fills[column], most = (
                    np.quantile(finite, [0, 0.5, 1]) if len(finite) else np.zeros(3)
                )
                if clip_to_range or is_unbounded[column]:
                    lowest[column], highest[column] = least, most

        indicators = [(column, np.nan) for column in numbers[has_missing]]
        for column in np.flatnonzero(n_levels):
            first = 0 if (matrix[:, column] == 0).any() else 1
            last = min(n_levels[column], MOST_INDICATORS)
            indicators += [(column, level) for level in range(first, last + 1)]
        indicated, levels = np.array(indicators).reshape(-1, 2).T
        bounds = np.clip([lowest, highest], -_LARGEST, _LARGEST)
        return Filler(
            numbers, fills, bounds[0], bounds[1], indicated.astype(np.int64), levels.copy()
        )

    def transform(self, matrix: Floats) -> Floats:
        if isinstance(matrix, Traced):
            values = matrix[:, self.numbers].clip(self.lowest, self.highest)
            sources = matrix[:, self.indicated]
            flags = (sources == self.levels) | np.isnan(sources)
            return np.hstack([np.where(np.isnan(values), self.fills, values), flags])
        is_plain = len(self.numbers) == matrix.shape[1] and not len(self.indicated)
        is_unclipped = (self.highest == _LARGEST).all() and (self.lowest == -_LARGEST).all()
        if is_plain and is_unclipped and _is_tame(matrix):
            return matrix.astype(np.float64, copy=False)
        filled = np.empty((len(matrix), len(self.numbers) + len(self.indicated)))
        tables = self.numbers, self.fills, self.lowest, self.highest, self.indicated
        levels = self.levels.astype(np.float64)
        for rows in blocks(*matrix.shape):
            _fill(np.array(matrix[rows], np.float64, order="C"), *tables, levels, filled[rows])
        return filled


@kernel
def _fill(
    matrix: Floats,
    numbers: Integers,
    fills: Floats,
    lowest: Floats,
    highest: Floats,
    indicated: Integers,
    levels: Floats,
    filled: Floats,
) -> None:
    for row in range(len(matrix)):
        cells, values, flags = matrix[row], filled[row], filled[row][len(numbers) :]
        for j in range(len(numbers)):
            value = cells[np.uint64(numbers[j])]
            values[j] = fills[j] if np.isnan(value) else min(max(value, lowest[j]), highest[j])
        for j in range(len(indicated)):
            value = cells[np.uint64(indicated[j])]
            flags[j] = (value == levels[j]) | np.isnan(value)


@stored("Scaler")
class Scaler:
    centres: Floats
    spreads: Floats

    @staticmethod
    def fit(matrix: Floats, scaling: Scaling) -> Scaler:
        """A constant column is only shifted."""
        lowest = matrix.min(axis=0)
        ranges = matrix.max(axis=0) - lowest
        if scaling == "minmax":
            centres, spreads = lowest, ranges
        elif scaling == "standard":
            centres, spreads = matrix.mean(axis=0), matrix.std(axis=0)
        else:
            ordered = np.array(matrix[:: len(matrix) // _ROWS_FOR_QUANTILES + 1].T, order="C")
            ordered.sort(axis=1)  # far quicker than selection for many columns with many ties
            places = np.array([0.25, 0.5, 0.75]) * (ordered.shape[1] - 1)
            below, above = (
                ordered[:, at.astype(np.intp)] for at in (np.floor(places), np.ceil(places))
            )
            lower, centres, upper = (below + (above - below) * (places % 1)).T
            spreads = np.where(upper > lower, upper - lower, ranges / 2)
        return Scaler(centres, np.where((ranges > 0) & (spreads > 0), spreads, 1.0))

    def transform(self, matrix: Floats) -> Floats:
        scaled = matrix - self.centres
        scaled /= self.spreads
        return scaled


@stored("Projection")
class Projection:
    """Principal components."""

    centres: Floats
    components: Floats  # (features, components)
    variance_shares: Floats

    @staticmethod
    def fit(matrix: Floats, n_components: float) -> Projection:
        """An integer counts the components; a float is the share of the variance to keep."""
        centres = matrix.mean(axis=0)
        centred = matrix - centres
        variances, directions = np.linalg.eigh(centred.T @ centred)
        shares, directions = variances[::-1].clip(min=0), directions[:, ::-1]
        shares /= shares.sum() or 1.0
        if isinstance(n_components, float):
            n_components = int(np.searchsorted(shares.cumsum(), n_components - 1e-12)) + 1
        # The sign of a component is arbitrary, so its largest entry is made positive.
        largest = directions[np.abs(directions).argmax(axis=0), np.arange(len(shares))]
        components = (directions * np.sign(largest))[:, :n_components].copy()
        return Projection(centres, components, shares[:n_components])

    def transform(self, matrix: Floats) -> Floats:
        return (matrix - self.centres) @ self.components


@stored("Selection")
class Selection:
    kept: Integers

    @staticmethod
    def without_collinear(matrix: Floats, max_r2: float) -> Selection:
        """Drop each column of which the kept ones before it explain more than this share."""
        standard = Scaler.fit(matrix, "standard").transform(matrix)
        correlations = standard.T @ standard / len(matrix)
        # A Cholesky factorisation that skips a column where little of it is left.
        factor = np.zeros_like(correlations)
        kept: list[int] = []
        for column in range(len(correlations)):
            so_far = factor[: len(kept)]
            residuals = correlations[column] - so_far[:, column] @ so_far
            if residuals[column] > max(1 - max_r2, 1e-9):
                factor[len(kept)] = residuals / np.sqrt(residuals[column])
                kept.append(column)
        return Selection(np.array(kept or [0]))

    def transform(self, matrix: Floats) -> Floats:
        return matrix.take(self.kept, axis=1)
