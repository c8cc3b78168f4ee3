"""The covariance of two rows: a stationary kernel, plus a line and a smooth curve per column.

The kernel gives interactions. The rest is a product of explicit features, and gives main effects
that a few hundred rows can settle.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from automl._core.arrays import Integers, Matrix, Singles
from automl._core.stored import stored
from automl.learners.gaussian.kernel_sums import FARTHEST, FARTHEST_FOR_RBF, NEAREST, Kernel
from automl.learners.neural.embeddings import places_among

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
        # Flat until the end, because NumPy is slow along an axis as short as that of the orders.
        orders = np.tile(_ORDERS, len(curved))
        waves = np.cos(angles.take(np.arange(len(orders)) // N_WAVES, axis=1) * orders) / orders
        return Basis(values, waves.reshape(len(values), len(curved), N_WAVES))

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
        bends = sum(basis.waves[:, :, order] * self.warps[:, order] for order in range(N_WAVES))
        warped = np.hstack([basis.values, basis.values[:, self.curved] + bends])
        places = np.arange(n_features := len(self.inverse_lengths))
        places[self.curved] = n_features + np.arange(len(self.curved))
        points: Singles = warped.take(places, axis=1) * self.inverse_lengths
        return points

    def main_effects(self, basis: Basis) -> Singles:
        """The lines and the curves, as features with standard normal coefficients."""
        curves = (basis.waves * self.heights[:, None]).reshape(len(basis.values), self.warps.size)
        return np.hstack([basis.values * self.slopes, curves])


def correlations(kernel: Kernel, these: Matrix, others: Matrix) -> tuple[Any, Any]:
    """The kernel of all pairs, and how quickly it falls with half their squared distance."""
    squares = these @ (-2 * others.T)
    squares += np.square(these).sum(axis=1, keepdims=True)
    squares += np.square(others).sum(axis=1)
    np.maximum(squares, NEAREST, out=squares)
    if kernel == "rbf":
        values = np.exp(-0.5 * np.minimum(squares, FARTHEST_FOR_RBF))
        return values, values
    distances = np.sqrt(np.minimum(squares, FARTHEST, out=squares), out=squares)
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
        factorise, invert = scipy.linalg.get_lapack_funcs(("potrf", "trtri"), (matrix,))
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
