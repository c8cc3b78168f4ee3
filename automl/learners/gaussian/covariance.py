"""The covariance of two rows: a stationary kernel, plus a line and a smooth curve per column.

The kernel gives interactions. The rest is a product of explicit features, and gives main effects
that a few hundred rows can settle.
"""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import get_lapack_funcs

from automl._core.arrays import Integers, Matrix, Singles
from automl._core.stored import stored
from automl.learners.neural.embeddings import places_among

Kernel: TypeAlias = Literal["matern", "rbf", "laplace"]
N_WAVES = 6
_ORDERS = np.arange(1, N_WAVES + 1, dtype=np.float32)
_LAPACK_SIZE = 64


class Basis(NamedTuple):
    """What the covariance sees of some rows."""

    values: Singles  # (rows, features)
    waves: Singles  # (rows, curved features, N_WAVES): cosines of the rank, the finer the weaker

    @staticmethod
    def of(values: Singles, curved: Integers, knots: Singles) -> "Basis":
        n_gaps = np.isfinite(knots).sum(axis=1, dtype=np.float32) - 1
        angles = places_among(knots, curved, values) * (np.float32(np.pi) / n_gaps)
        return Basis(values, np.cos(angles[:, :, None] * _ORDERS) / _ORDERS)

    def take(self, rows: Integers | slice) -> "Basis":
        return Basis(self.values[rows], self.waves[rows])


@stored("Covariance")
class Covariance:
    kernel: Kernel
    curved: Integers  # the features that have waves
    warps: Singles  # (curved features, N_WAVES): how those bend before the kernel sees them
    inverse_lengths: Singles  # per feature
    slopes: Singles  # the prior's standard deviation of each feature's line ...
    heights: Singles  # ... and of each curve

    def points(self, basis: Basis) -> Singles:
        """Where the rows lie for the kernel."""
        warped = basis.values.copy()
        warped[:, self.curved] += (basis.waves * self.warps).sum(axis=2)
        return warped * self.inverse_lengths

    def main_effects(self, basis: Basis) -> Singles:
        """The lines, the curves and a constant, as features with standard normal coefficients."""
        n_rows = len(basis.values)
        curves = (basis.waves * self.heights[:, None]).reshape(n_rows, self.warps.size)
        return np.hstack([basis.values * self.slopes, curves, np.ones((n_rows, 1), np.float32)])


def correlations(kernel: Kernel, these: Matrix, others: Matrix) -> tuple[Any, Any]:
    """The kernel of all pairs, and how quickly it falls with half their squared distance."""
    squares = these @ (-2 * others.T)
    squares += np.square(these).sum(axis=1, keepdims=True)
    squares += np.square(others).sum(axis=1)
    np.maximum(squares, 1e-8, out=squares)
    if kernel == "rbf":
        values = np.exp(-0.5 * np.minimum(squares, 60))  # smaller numbers would be slow denormals
        return values, values
    distances = np.sqrt(np.minimum(squares, 300, out=squares), out=squares)
    if kernel == "laplace":
        values = np.exp(-distances)
        return values, values / np.maximum(distances, 0.03)  # it has a cusp at zero
    distances *= 3**0.5
    decay = np.exp(-distances)
    return (1 + distances) * decay, 3 * decay


def inverse_root(matrix: Matrix) -> Any:
    """The inverse of the Cholesky factor.

    By halves, so that the work is in matrix products. Unlike SciPy's LAPACK, those release the GIL.
    """
    if len(matrix) <= _LAPACK_SIZE:
        factorise, invert = get_lapack_funcs(("potrf", "trtri"), (matrix,))
        factor, failure = factorise(matrix, lower=True)
        if failure:
            raise ArithmeticError("the covariance is not positive definite")
        return invert(factor, lower=True)[0]
    half, root = len(matrix) // 2, np.zeros_like(matrix)
    upper = root[:half, :half] = inverse_root(matrix[:half, :half])
    coupling = matrix[half:, :half] @ upper.T
    lower = root[half:, half:] = inverse_root(matrix[half:, half:] - coupling @ coupling.T)
    root[half:, :half] = -(lower @ coupling) @ upper
    return root
