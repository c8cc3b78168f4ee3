"""Sums, differences, products and ratios of two or three numbers, which trees find hard to make."""

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, Singles, blocks
from automl._core.jit import inlined, kernel
from automl._core.stored import stored
from automl._core.tracing import operation
from automl.features.binning import Binner
from automl.features.levels import pairs_of
from automl.features.matrix import Columns

SUM, PRODUCT, RATIO = range(3)


@stored("Crosses")
class Crosses:
    # (crosses, 2): columns. The first may also be an earlier cross, as -1 less its position.
    sources: Integers
    operations: Integers
    factors: Floats  # of the second column, in a sum
    binner: Binner

    @staticmethod
    def fit(
        sources: Integers, operations: Integers, factors: Floats, matrix: Floats, max_bins: int
    ) -> "Crosses":
        parts = sources.astype(np.int64), operations.astype(np.int64), factors.astype(np.float64)
        return Crosses(*parts, Binner.fit(_values(matrix, *parts), max_bins))

    def keep(self, which: Integers, columns: Columns, rows: Rows) -> "Crosses":
        """These, after the crosses that they are made of."""
        firsts = self.sources[which, 0]
        which = np.array(list(dict.fromkeys([*(-1 - firsts[firsts < 0]), *which])))
        sources, places = self.sources[which], np.zeros(len(self.sources), np.int64)
        places[which] = np.arange(len(which))
        sources[sources < 0] = -1 - places[-1 - sources[sources < 0]]
        parts = sources, self.operations[which], self.factors[which]
        return Crosses(*parts, Binner.fit(_values(columns.matrix[rows], *parts)))

    def transform(self, columns: Columns) -> Singles:
        return self.values_of(columns.matrix)

    @operation
    def values_of(self, matrix: Floats) -> Singles:
        return _values(matrix, self.sources, self.operations, self.factors)


def _values(matrix: Floats, sources: Integers, operations: Integers, factors: Floats) -> Singles:
    crossed = np.empty((len(sources), len(matrix)), np.float32)
    for some in blocks(len(sources), len(matrix)):
        values = pairs_of(matrix, np.maximum(sources[some], 0))
        _cross(values, some.start, sources, operations, factors, crossed)
    return crossed.T


@kernel
def _cross(
    values: Floats,
    start: int,
    sources: Integers,
    operations: Integers,
    factors: Floats,
    crossed: Singles,
) -> None:
    for at in range(len(values)):
        cross, source = start + at, sources[start + at, 0]
        for row in range(crossed.shape[1]):
            first = crossed[-1 - source, row] if source < 0 else values[at, 0, row]
            second = values[at, 1, row] + 0.0  # which makes -0 the same as 0
            crossed[cross, row] = combine(first, second, operations[cross], factors[cross])


@inlined
def combine(first: float, second: float, operation: int, factor: float) -> float:
    if operation == SUM:
        return first + factor * second
    return first * second if operation == PRODUCT else first / second
