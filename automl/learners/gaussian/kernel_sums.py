"""What a Gaussian process predicts with: `correlations(...) @ coefficients`, without the matrix."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from automl._core.arrays import Floats, Matrix
from automl._core.jit import kernel, vectorised
from automl._core.products import as_panels, in_whole_tiles, product_in, rows_at_once

Kernel: TypeAlias = Literal["matern", "rbf", "laplace"]
# Limits on a squared distance. Beyond them, kernels would be slow denormal numbers.
NEAREST, FARTHEST, FARTHEST_FOR_RBF = 1e-8, 300.0, 60.0
_ROOT_OF_3, _LOG_2 = math.sqrt(3), math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_multiply = product_in(np.float64)


class KernelSums(NamedTuple):
    kind: Kernel
    panels: Matrix  # whose product with a row, a one and its squared length is squared distances
    coefficients: Matrix  # (scores, points)

    @staticmethod
    def of(kind: Kernel, points: Matrix, coefficients: Floats) -> "KernelSums":
        points = points.astype(np.float64)
        terms = np.vstack([-2 * points.T, np.square(points).sum(axis=1), np.ones(len(points))])
        by_score = in_whole_tiles(coefficients.T.astype(np.float64, order="C"))
        return KernelSums(kind, as_panels(terms), np.ascontiguousarray(by_score))

    def at(self, rows: Floats) -> Floats:
        (kind, panels, coefficients), n_rows = self, rows_at_once(len(rows))
        sums, terms = (
            np.empty((len(rows), len(coefficients))),
            np.zeros((n_rows, rows.shape[1] + 2)),
        )
        squares = np.empty((n_rows, coefficients.shape[1]))
        _sum_kernels(
            kind == "rbf", kind == "matern", rows, panels, coefficients, terms, squares, sums
        )
        return sums


@kernel
def _sum_kernels(
    is_rbf: bool,
    is_matern: bool,
    rows: Floats,
    panels: Matrix,
    coefficients: Matrix,
    terms: Floats,
    squares: Floats,
    sums: Floats,
) -> None:
    for first in range(0, len(rows), len(terms)):
        n_rows = min(len(terms), len(rows) - first)
        for row in range(n_rows):
            values, own, length = rows[first + row], terms[row], 0.0
            for feature in range(len(values)):
                own[feature] = values[feature]
                length += values[feature] * values[feature]
            own[-2], own[-1] = 1.0, length
        _multiply(terms, n_rows, terms.shape[1], panels, squares)
        for row in range(n_rows):
            _weigh(is_rbf, is_matern, squares[row], coefficients, sums[first + row])


@vectorised
def _weigh(
    is_rbf: bool, is_matern: bool, values: Floats, coefficients: Matrix, sums: Floats
) -> None:
    """`values` come as squared distances, and become the kernels."""
    stretch = _ROOT_OF_3 if is_matern else 1.0
    if is_rbf:
        for i in range(len(values)):
            values[i] = 0.5 * min(max(values[i], NEAREST), FARTHEST_FOR_RBF)
    else:
        for i in range(len(values)):
            values[i] = stretch * np.sqrt(min(max(values[i], NEAREST), FARTHEST))
    slope = 1.0 if is_matern else 0.0
    for i in range(len(values)):  # unlike a call to the C library, a series for e^-x vectorises
        doublings = np.rint(values[i] * (-1 / _LOG_2))
        rest, series = -values[i] - doublings * _LOG_2, 0.0
        for coefficient in _EXP_SERIES:
            series = series * rest + coefficient
        power_of_two: Any = np.int64(np.int32(doublings) + 1023 << 52)
        values[i] = (1 + slope * values[i]) * series * power_of_two.view(np.float64)
    for score in range(len(sums)):
        own, total = coefficients[score], 0.0
        for i in range(len(values)):
            total += own[i] * values[i]
        sums[score] = total
