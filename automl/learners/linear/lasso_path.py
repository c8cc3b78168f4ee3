"""Choosing the features of a linear model along the lasso's path, for few rows and many columns.

The L1 penalty falls in steps, and each step lets in a few more features. A penalty that keeps the
wrong ones out also shrinks the right ones, so each set is fitted again under the model's own
(Meinshausen's relaxed lasso).
"""

from collections.abc import Iterator

import numpy as np

from automl._core.arrays import Floats, Integers
from automl.learners.linear import solvers
from automl.learners.linear.objectives import Loss

_RATIO, _MOST_STEPS = 0.85, 40  # of each penalty to the one before
_MOST_FEATURES = 300
_FEWEST_NEWCOMERS = 10
RELAXATIONS = (0.0, 0.5, 1.0)  # from the lasso's own coefficients to those fitted again


def lasso_path(
    matrix: Floats, loss: Loss, own: solvers.Settings
) -> Iterator[tuple[Integers, solvers.Solution, solvers.Solution]]:
    """For each step the chosen features, the lasso's solution on them, and that under `own`."""
    centres, spreads = matrix.mean(axis=0), matrix.std(axis=0)
    spreads[spreads < 1e-12] = np.inf
    chosen = np.empty(0, np.intp)
    scores = np.zeros((loss.n_outputs, len(matrix)))
    refit = None

    def pulls() -> Floats:
        """How steeply the loss falls with each standardised feature."""
        slopes = loss.evaluate(scores.copy())[1]
        steepness: Floats = np.abs(slopes @ matrix - slopes.sum(axis=1)[:, None] * centres)
        return np.asarray(steepness.max(axis=0) / spreads)

    scores += solvers.quasi_newton(matrix[:, :1] * 0, loss, own).intercepts[:, None]
    penalty = pulls().max()
    for _ in range(_MOST_STEPS):
        penalty *= _RATIO
        # Only features that the loss pulls at nearly as hard as the penalty can enter.
        steepness = pulls()
        steepest = np.argsort(-steepness)[: 2 * len(chosen) + _FEWEST_NEWCOMERS]
        working = np.union1d(chosen, steepest[: max((steepness > _RATIO * penalty).sum(), 1)])
        standard = matrix[:, working] / spreads[working]
        lasso = solvers.quasi_newton(standard, loss, own._replace(l1=penalty, l2=0.0))
        scores = lasso.coefficients @ standard.T + lasso.intercepts[:, None]
        is_chosen = np.abs(lasso.coefficients).sum(axis=0) > 0
        is_chosen[0] |= not is_chosen.any()
        if refit is None or not np.array_equal(chosen, working[is_chosen]):
            chosen = working[is_chosen]
            refit = solvers.quasi_newton(matrix[:, chosen], loss, own)
        coefficients = lasso.coefficients[:, is_chosen] / spreads[chosen]
        yield chosen, lasso._replace(coefficients=coefficients), refit
        if len(chosen) > min(_MOST_FEATURES, 0.8 * len(matrix)) or own.stop.is_set():
            return
