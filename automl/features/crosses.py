"""Sums, differences, products and ratios of two numbers, which trees find hard to make."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, Singles
from automl._core.jit import kernel
from automl._core.stored import stored
from automl.features.binning import Binner
from automl.features.matrix import Columns

SUM, PRODUCT, RATIO = range(3)
_SIMILAR_SPREADS = 3.0  # columns within this factor may well share a unit
_LARGEST = 1e30


@stored("Crosses")
class Crosses:
    sources: Integers  # (crosses, 2)
    operations: Integers
    factors: Floats  # of the second column, in a sum
    binner: Binner

    @staticmethod
    def among(columns: Columns, chosen: Integers, rows: Rows, max_bins: int) -> Crosses:
        """Every cross of the chosen columns."""
        values = columns.matrix[np.ix_(rows, chosen)].clip(-_LARGEST, _LARGEST)
        spreads = np.nan_to_num(np.ma.masked_invalid(values).std(axis=0).filled(1.0))
        crosses = []
        for first, second in combinations(range(len(chosen)), 2):
            ratio = spreads[first] / spreads[second] if spreads[second] else 1.0
            factor = 1.0 if 1 / _SIMILAR_SPREADS < ratio < _SIMILAR_SPREADS else ratio
            for how in [(SUM, factor), (SUM, -factor), (PRODUCT, 1.0), (RATIO, 1.0)]:
                crosses.append((chosen[first], chosen[second], *how))
        table = np.array(crosses)
        parts = table[:, :2].astype(np.int64), table[:, 2].astype(np.int64), table[:, 3].copy()
        return Crosses(*parts, Binner.fit(_values(columns.matrix[rows], *parts), max_bins))

    def keep(self, which: Integers, columns: Columns, rows: Rows) -> Crosses:
        parts = self.sources[which], self.operations[which], self.factors[which]
        return Crosses(*parts, Binner.fit(_values(columns.matrix[rows], *parts)))

    def transform(self, columns: Columns) -> Singles:
        return _values(columns.matrix, self.sources, self.operations, self.factors)


def _values(matrix: Floats, sources: Integers, operations: Integers, factors: Floats) -> Singles:
    crossed = np.empty((len(sources), len(matrix)), np.float32)
    for first in range(0, len(sources), step := max(2**18 // max(len(matrix), 1), 1)):
        some = slice(first, first + step)
        values = np.ascontiguousarray(matrix.T[sources[some]], np.float64)
        _cross(values, operations[some], factors[some], crossed[some])
    return crossed.T


@kernel
def _cross(values: Floats, operations: Integers, factors: Floats, crossed: Singles) -> None:
    for cross in range(len(crossed)):
        for row in range(crossed.shape[1]):
            first, second = values[cross, 0, row], values[cross, 1, row] + 0.0
            if operations[cross] == SUM:
                crossed[cross, row] = first + factors[cross] * second
            else:
                crossed[cross, row] = (
                    first * second if operations[cross] == PRODUCT else first / second
                )
