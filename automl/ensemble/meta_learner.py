"""The meta-learner of stacking and blending.

It has one weight per member, never negative, and a bias per output. With so few parameters it
can learn from a small holdout, and a member that adds nothing ends at exactly zero.
"""

import numpy as np

from automl._core.arrays import SMALLEST_PROBABILITY, Floats
from automl._core.deadline import StopSignal
from automl.ensemble.combiners import Linear, as_log_odds
from automl.learners.linear.objectives import Loss, deviance, log_loss, minimise, squared_error
from automl.metrics.deviance import unit_deviances
from automl.metrics.scorers import Scorer
from automl.validation.targets import Targets

# L2 penalties, in rows' worth of loss. That on unequal weights spreads them over members that the
# rows cannot tell apart, so that one that was lucky on those rows does not take it all.
_PENALTY_ON_SIZE, _PENALTY_ON_SPREAD = 3.0, 25.0
_MOST_ITERATIONS = 60
_NEGLIGIBLE_SHARE = 0.005


def fit_meta_learner(
    predictions: Floats, targets: Targets, scorer: Scorer, stop: StopSignal
) -> Linear:
    """Minimise the log loss, a deviance or the squared error, whichever is nearest the metric."""
    if n_classes := len(targets.classes):
        inputs = as_log_odds(np.ascontiguousarray(predictions.transpose(0, 2, 1)))
        inputs -= inputs.mean(axis=1, keepdims=True)  # no matter to a softmax, but better scaled
        return Linear(*_solve(inputs, log_loss(targets.values, n_classes, targets.weights), stop))
    # In units of the best member's error, the penalty weighs the same on every table.
    centre = targets.mean(targets.values)
    if scorer.power and centre:
        inputs, values = predictions.transpose(0, 2, 1) / centre, targets.values / centre
        unit = targets.mean(unit_deviances(values, inputs[0, 0], scorer.power)) or 1.0
        loss = deviance(values, targets.weights, scorer.power).over(unit)
        weights, bias = _solve(np.log(inputs), loss, stop)
        return Linear(weights, bias + np.log(centre) * (1 - weights.sum()), has_log_link=True)
    unit = np.sqrt(targets.mean((predictions[0, :, 0] - targets.values) ** 2)) or 1.0
    loss = squared_error((targets.values - centre) / unit, targets.weights)
    weights, bias = _solve((predictions.transpose(0, 2, 1) - centre) / unit, loss, stop)
    return Linear(weights, bias * unit + centre * (1 - weights.sum()))


def penalty_on(weights: Floats, n_rows: int) -> tuple[float, Floats]:
    """With its gradient. In log loss, or in half the squared error over that of the best member."""
    slopes = (_PENALTY_ON_SIZE * weights + _PENALTY_ON_SPREAD * (weights - weights.mean())) / n_rows
    return float(slopes @ weights / 2), slopes


def _solve(inputs: Floats, loss: Loss, stop: StopSignal) -> tuple[Floats, Floats]:
    n_members, n_outputs, n_rows = inputs.shape
    flat, on_bias = inputs.reshape(n_members, -1), _PENALTY_ON_SIZE / n_rows

    def objective(parameters: Floats) -> tuple[float, Floats]:
        weights, bias = parameters[:n_members], parameters[n_members:]
        mean_loss, slopes = loss.evaluate(
            (weights @ flat).reshape(n_outputs, n_rows) + bias[:, None]
        )
        penalty, pulls = penalty_on(weights, n_rows)
        gradient = np.append(flat @ slopes.ravel() + pulls, slopes.sum(axis=1) + on_bias * bias)
        return mean_loss + penalty + on_bias * bias @ bias / 2, gradient

    start = np.zeros(n_members + n_outputs)
    start[0] = 1.0  # the best member alone, so that stopping early is safe
    solution, _ = minimise(objective, start, n_members, stop, max_iter=_MOST_ITERATIONS, tol=3e-5)
    weights, bias = solution[:n_members], solution[n_members:]
    kept = np.where(weights < _NEGLIGIBLE_SHARE * weights.sum(), 0.0, weights)
    if not kept.any():  # no member tells anything; the combiner still needs one
        kept[0] = SMALLEST_PROBABILITY
        return kept, bias
    return kept * (weights.sum() / kept.sum()), bias
