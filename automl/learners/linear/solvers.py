"""Solvers for penalised linear models.

Each minimises  mean loss + l1 |W| + l2 |W|² / 2,  where the intercepts are free.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import Floats, Integers
from automl._core.deadline import StopSignal
from automl.features.dense import column_means
from automl.learners.linear.objectives import Loss, minimise, squared_error

# Up to here, decorrelating the features costs less than the iterations that it saves.
_MOST_FEATURES_TO_WHITEN = 600
_ROWS_TO_WHITEN_BY = 4000


class Solution(NamedTuple):
    coefficients: Floats  # (outputs, features)
    intercepts: Floats
    n_iter: int


class Settings(NamedTuple):
    l1: float
    l2: float
    max_iter: int
    tol: float
    stop: StopSignal
    directions: Integers | None = None  # the sign that each coefficient must have, or 0

    @property
    def has_two_parts(self) -> bool:
        return bool(self.l1) or self.directions is not None


def quasi_newton(matrix: Any, loss: Loss, settings: Settings) -> Solution:
    """L-BFGS in coordinates where the features are centred and equally curved.

    For L1, each coefficient is the difference of two parts that cannot be negative. That makes
    the penalty smooth, and the optimiser's bounds give exact zeros. A coefficient with a sign
    lacks one of the parts. `matrix` may be sparse.
    """
    n_outputs, n_features = loss.n_outputs, matrix.shape[1]
    centres, rescale = _preconditioner(matrix, loss, settings)
    n_parts, size = 2 if settings.has_two_parts else 1, n_outputs * n_features

    def unpack(parameters: Floats) -> tuple[Floats, Floats, Floats]:
        parts = rescale(parameters[: n_parts * size].reshape(n_parts, n_outputs, n_features))
        coefficients = parts[0] - parts[1] if settings.has_two_parts else parts[0]
        return parts, coefficients, parameters[n_parts * size :] - coefficients @ centres

    def objective(parameters: Floats) -> tuple[float, Floats]:
        parts, coefficients, intercepts = unpack(parameters)
        value, slopes = loss.evaluate(
            coefficients.astype(matrix.dtype) @ matrix.T + intercepts[:, None]
        )
        totals = slopes.sum(axis=1)
        gradient = slopes.astype(matrix.dtype, copy=False) @ matrix - totals[:, None] * centres
        gradient += settings.l2 * coefficients
        if settings.has_two_parts:
            gradient = np.stack([settings.l1 + gradient, settings.l1 - gradient])
        value += (
            settings.l2 * float(np.vdot(coefficients, coefficients)) / 2 + settings.l1 * parts.sum()
        )
        return value, np.append(rescale(gradient), totals)

    start, n_bounded = np.zeros(n_parts * size + n_outputs), 2 * size * settings.has_two_parts
    solution, n_iter = minimise(
        objective, start, n_bounded, settings.stop, max_iter=settings.max_iter, tol=settings.tol
    )
    return Solution(*unpack(solution)[1:], n_iter)


def _preconditioner(
    matrix: Any, loss: Loss, settings: Settings
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The features' means, and a symmetric map that evens out the curvature."""
    centres = column_means(matrix).astype(np.float64)
    # Near the optimum most rows are well fitted, and bend the loss much less than they could.
    curvature = loss.curvature / (4 * loss.n_outputs)
    if not isinstance(matrix, np.ndarray):
        variances = np.asarray(matrix.power(2).mean(axis=0)).ravel() - centres**2
    elif settings.has_two_parts or len(centres) > _MOST_FEATURES_TO_WHITEN:
        variances = matrix.var(axis=0)
    else:
        sample = matrix[:: len(matrix) // _ROWS_TO_WHITEN_BY + 1] - centres.astype(matrix.dtype)
        variances, directions = np.linalg.eigh(sample.T @ sample / len(sample))
        # The floor covers collinear columns, and rare ones that the sample missed.
        bends = curvature * variances.clip(min=1e-6 * variances.max()) + settings.l2 + 1e-300
        whitening = ((directions / np.sqrt(bends)) @ directions.T).astype(np.float64)
        return centres, lambda coefficients: coefficients @ whitening
    bends = curvature * variances + settings.l2
    scales = 1 / np.sqrt(np.where(bends > 0, bends, 1.0))
    if (signs := settings.directions) is not None:
        scales = scales * np.array([signs >= 0, signs <= 0])[:, None]
    return centres, lambda coefficients: coefficients * scales


def least_squares(matrix: Floats, values: Floats, weights: Floats, settings: Settings) -> Solution:
    """Exact without L1. Columns that repeat each other share their weight."""
    shares = weights / weights.sum()
    scaled = matrix - matrix[0]  # which makes a constant column exactly zero
    centres, mean = shares @ scaled, shares @ values
    scaled -= centres
    centres += matrix[0]
    scaled *= np.sqrt(shares)[:, None]
    gram, moments = scaled.T @ scaled, (values - mean) * np.sqrt(shares) @ scaled
    gram += settings.l2 * np.eye(len(gram))
    if not settings.l1 and settings.l2 > 1e-9 * gram.max():
        coefficients = np.linalg.solve(gram, moments)[None]
        return Solution(coefficients, mean - coefficients @ centres, 1)

    # On the correlations, so that a column in small units is not mistaken for a redundant one.
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    variances, directions = np.linalg.eigh(gram / np.outer(sizes, sizes))
    is_real = variances > 1e-12
    roots, directions = np.sqrt(variances[is_real]), directions[:, is_real]
    summary_values = directions.T @ (moments / sizes) / roots
    coefficients, n_iter = (directions @ (summary_values / roots) / sizes)[None], 1
    if settings.l1 and len(roots):
        # These few rows and their mirror images have the same loss as all the real ones.
        summary = np.sqrt(len(roots)) * roots[:, None] * directions.T * sizes
        summary_values *= np.sqrt(len(roots))
        loss = squared_error(np.append(summary_values, -summary_values), np.ones(2 * len(roots)))
        coefficients, _, n_iter = quasi_newton(
            np.vstack([summary, -summary]), loss, settings._replace(l2=0.0)
        )
    return Solution(coefficients, mean - coefficients @ centres, n_iter)


def gradient_descent(
    matrix: Floats,
    loss_of: Callable[[Integers], Loss],
    weights: Floats,
    settings: Settings,
    *,
    learning_rate: float,
    batch_size: int | None,
    rng: np.random.Generator,
) -> Solution:
    """Proximal gradient descent, for `max_iter` passes. A rate of 1 is the largest safe step."""
    n_rows, centres = len(matrix), matrix.mean(axis=0)
    centred, whole = matrix - centres, loss_of(np.arange(n_rows))
    n_batches = -(-n_rows // (batch_size or n_rows))
    weighted = centred * np.sqrt(weights / weights.sum())[:, None]
    variances = np.linalg.eigvalsh(weighted.T @ weighted)
    # A small batch can bend much more than the whole table does.
    steepest = 1 + variances[-1] + variances.sum() * (n_batches - 1) / n_rows
    coefficients, intercepts = np.zeros((whole.n_outputs, len(centres))), np.zeros(whole.n_outputs)
    for epoch in range(settings.max_iter):
        # The noise of batches only averages out under steps that shrink.
        safe_step = learning_rate / (whole.curvature * steepest + settings.l2)
        step = safe_step / (1 + epoch * (n_batches > 1) / 4)
        before = np.append(coefficients, intercepts)
        for batch in np.array_split(rng.permutation(n_rows), n_batches):
            rows, loss = (centred, whole) if n_batches == 1 else (centred[batch], loss_of(batch))
            _, slopes = loss.evaluate(coefficients @ rows.T + intercepts[:, None])
            if n_batches > 1:
                slopes *= weights[batch].mean() / weights.mean()
            coefficients -= step * (slopes @ rows + settings.l2 * coefficients)
            coefficients -= coefficients.clip(-step * settings.l1, step * settings.l1)
            intercepts -= step * slopes.sum(axis=1)
        moved = np.abs(np.append(coefficients, intercepts) - before).max()
        if moved < settings.tol * step or settings.stop.is_set():
            break
    return Solution(coefficients, intercepts - coefficients @ centres, epoch + 1)
