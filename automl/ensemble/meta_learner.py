"""The meta-learner of stacking and blending.

It has one weight per member, never negative, and a bias per output. With so few parameters it
can learn from a small holdout, and a member that adds nothing ends at exactly zero.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from automl.arrays import Floats
from automl.ensemble.combiners import Linear, as_log_odds
from automl.learners.predictors import softmax
from automl.metrics import SMALLEST_PROBABILITY, Measure, Truth
from automl.stopping import StopSignal

# The L2 penalty, in rows' worth of loss. It spreads weight over members that are much alike.
_PENALTY = 3.0
_MOST_ITERATIONS = 60
_NEGLIGIBLE_SHARE = 0.005


def fit_meta_learner(
    predictions: Floats, truth: Truth, measure: Measure, stop: StopSignal
) -> Linear:
    """Minimise the log loss or the squared error, whatever the measure."""
    if len(truth.classes):
        inputs, loss = as_log_odds(predictions), _log_loss(truth)
        inputs -= inputs.mean(axis=2, keepdims=True)  # no matter to a softmax, but better scaled
        return Linear(*_solve(inputs, loss, stop))
    # In units of the best member's error, the penalty weighs the same on every table.
    centre = truth.mean(truth.values)
    unit = np.sqrt(truth.mean((predictions[0, :, 0] - truth.values) ** 2)) or 1.0
    loss = _squared_error((truth.values - centre) / unit, truth)
    weights, bias = _solve((predictions - centre) / unit, loss, stop)
    return Linear(weights, bias * unit + centre * (1 - weights.sum()))


# From (rows, outputs) scores to their mean loss and its gradient.
_Loss = Callable[[Floats], tuple[float, Floats]]


def _log_loss(truth: Truth) -> _Loss:
    true_cells = np.arange(len(truth.values)), truth.labels
    shares = (truth.weights / truth.weights.sum())[:, None]

    def loss(scores: Floats) -> tuple[float, Floats]:
        residuals = softmax(scores)
        mean_loss = -truth.mean(np.log(residuals[true_cells] + SMALLEST_PROBABILITY))
        residuals[true_cells] -= 1
        return mean_loss, residuals * shares

    return loss


def _squared_error(values: Floats, truth: Truth) -> _Loss:
    shares = truth.weights / truth.weights.sum()

    def loss(scores: Floats) -> tuple[float, Floats]:
        residuals = scores[:, 0] - values
        return truth.mean(residuals**2) / 2, (residuals * shares)[:, None]

    return loss


def _solve(inputs: Floats, loss: _Loss, stop: StopSignal) -> tuple[Floats, Floats]:
    n_members, n_rows, n_outputs = inputs.shape
    flat, penalty = inputs.reshape(n_members, -1), _PENALTY / n_rows

    def objective(parameters: Floats) -> tuple[float, Floats]:
        weights, bias = parameters[:n_members], parameters[n_members:]
        mean_loss, slope = loss((weights @ flat).reshape(n_rows, n_outputs) + bias)
        gradient = np.concatenate([flat @ slope.ravel(), slope.sum(axis=0)])
        return mean_loss + penalty * parameters @ parameters / 2, gradient + penalty * parameters

    def halt_if_stopped(_: Floats) -> None:
        if stop.is_set():
            raise StopIteration

    start = np.zeros(n_members + n_outputs)
    start[0] = 1.0  # the best member alone, so that stopping early is safe
    solution = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * n_members + [(None, None)] * n_outputs,
        callback=halt_if_stopped,
        options={"maxiter": _MOST_ITERATIONS},
    ).x
    weights, bias = solution[:n_members], solution[n_members:]
    kept = np.where(weights < _NEGLIGIBLE_SHARE * weights.sum(), 0.0, weights)
    if not kept.any():  # no member tells anything; the combiner still needs one
        kept[0] = SMALLEST_PROBABILITY
        return kept, bias
    return kept * (weights.sum() / kept.sum()), bias
