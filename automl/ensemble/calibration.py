"""Repairing a model that is too sure, too timid or off centre, where the rows show that it is."""

import numpy as np

from automl.arrays import Floats, Rows
from automl.data.splits import SplitPlan
from automl.ensemble.combiners import Linear, as_log_odds
from automl.ensemble.evidence import Judge, is_clearly_above_zero
from automl.learners.objectives import log_loss, minimise
from automl.metrics import Measure, Truth
from automl.stopping import StopSignal

# A model is never flattened altogether, which would leave its ranking of the rows to chance.
_LEAST_SLOPE = 0.25
_PENALTY = 3.0  # on any change, in rows' worth of loss
_MOST_CELLS = 60_000
# The standard errors by which a repair must help. The rows show the faults of one fold's model,
# and the mean of all folds' models, which ships, has fewer.
_N_ERRORS = 2


def fit_calibration(
    predictions: Floats, truth: Truth, measure: Measure, stop: StopSignal
) -> Linear | None:
    """A slope and a bias per output: on the values, or under a softmax on the log probabilities."""
    if measure.loss not in ("log_loss", "squared_error"):
        return None
    if (step := predictions.size // _MOST_CELLS + 1) > 1:
        rows = np.sort(np.random.default_rng(0).permutation(len(predictions))[::step])
        predictions, truth = predictions[rows], truth.take(rows)
    line = (
        _of_probabilities(predictions, truth, stop)
        if len(truth.classes)
        else _of_values(predictions[:, 0], truth)
    )
    judge = Judge(truth, measure)
    before, after = (
        judge.losses(judge.evidence(each)) for each in (predictions, line.combine([predictions]))
    )
    # What fitting its parameters gains by chance alone, in the units of this loss.
    luck = (
        (len(line.bias) + 1)
        / len(predictions)
        * (0.5 if len(truth.classes) else truth.mean(before))
    )
    return line if is_clearly_above_zero(before - after - luck, truth.weights, _N_ERRORS) else None


def calibrate(
    predictions: Floats, truth: Truth, plan: SplitPlan, measure: Measure, stop: StopSignal
) -> Linear | None:
    """Also applies it in place, to each judged row as fitted without that row."""

    def fitted_on(rows: Rows) -> Linear | None:
        return fit_calibration(predictions[rows], truth.take(rows), measure, stop)

    if stop.is_set() or (calibration := fitted_on(plan.scored)) is None:
        return None
    calibrated = calibration.combine([predictions])
    for others, rows in plan.combiner_folds if not len(plan.holdout) else ():
        own = fitted_on(others)
        calibrated[rows] = own.combine([predictions[rows]]) if own else predictions[rows]
    if truth.structure.times is not None:
        # The model that ships has learned past shifts itself. Only a fault that lasts is repaired.
        judge = Judge(truth.take(plan.judged), measure)
        before, after = (
            judge.losses(judge.evidence(each[plan.judged])) for each in (predictions, calibrated)
        )
        if not is_clearly_above_zero(before - after, judge.truth.weights, _N_ERRORS):
            return None
    predictions[:] = calibrated
    return calibration


def _of_values(predicted: Floats, truth: Truth) -> Linear:
    centred = predicted - truth.mean(predicted)
    slope = max(
        truth.mean(centred * truth.values) / (truth.mean(centred * centred) or np.inf), _LEAST_SLOPE
    )
    return Linear(np.array([slope]), np.array([truth.mean(truth.values - slope * predicted)]))


def _of_probabilities(probabilities: Floats, truth: Truth, stop: StopSignal) -> Linear:
    inputs = as_log_odds(np.ascontiguousarray(probabilities.T))
    inputs -= inputs.mean(axis=0)
    middle = inputs.mean(axis=1)  # taken out, it leaves slope and bias independent
    loss, penalty = log_loss(truth.values, len(inputs), truth.weights), _PENALTY / inputs.shape[1]
    inputs -= middle[:, None]
    start = np.append(1 - _LEAST_SLOPE, middle)

    def objective(parameters: Floats) -> tuple[float, Floats]:
        mean_loss, slopes = loss.evaluate(
            (_LEAST_SLOPE + parameters[0]) * inputs + parameters[1:, None]
        )
        change = parameters - start
        gradient = np.append(np.vdot(inputs, slopes), slopes.sum(axis=1))
        return mean_loss + penalty * change @ change / 2, gradient + penalty * change

    solution, _ = minimise(objective, start, 1, stop, max_iter=20, tol=3e-4)
    slope = _LEAST_SLOPE + solution[0]
    return Linear(np.array([slope]), solution[1:] - slope * middle)
