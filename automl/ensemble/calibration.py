"""Repairing a model that is too sure, too timid or off centre, where the rows show that it is."""

from dataclasses import replace

import numpy as np
import scipy

from automl._core.arrays import Floats, Rows
from automl._core.deadline import StopSignal
from automl.ensemble.combiners import Linear, as_log_odds
from automl.learners.linear.objectives import log_loss, minimise
from automl.metrics.scorers import Scorer
from automl.metrics.surrogate import SurrogateLoss
from automl.validation.splits import SplitPlan
from automl.validation.structure import PLAIN
from automl.validation.targets import Targets

# A model is never flattened altogether, which would leave its ranking of the rows to chance.
_LEAST_SLOPE = 0.25
_PENALTY = 3.0  # on any change, in rows' worth of loss
_MOST_CELLS = 60_000
# The standard errors by which a repair must help. The rows show the faults of one fold's model,
# and the mean of all folds' models, which ships, has fewer.
_N_ERRORS, _N_ERRORS_OFF_THE_MEAN = 2.0, 1.0
_MOST_SCORINGS = 60


def fit_calibration(
    predictions: Floats, targets: Targets, scorer: Scorer, stop: StopSignal
) -> Linear | None:
    """A slope and a bias per output: on the values, or under a softmax on the log probabilities."""
    if (scorer.wants_the_mean or scorer.power) and targets.structure.times is not None:
        return None  # it would learn how far each fold lagged, and the model that ships does not
    if scorer.power:
        return _balanced(predictions, SurrogateLoss(targets, scorer))
    if (step := predictions.size // _MOST_CELLS + 1) > 1:
        rows = np.sort(np.random.default_rng(0).permutation(len(predictions))[::step])
        predictions, targets = predictions[rows], targets.take(rows)
    surrogate, n_errors = SurrogateLoss(targets, scorer), _N_ERRORS
    # What a fitted parameter gains by chance alone, in the units of this loss and times the rows.
    chance_gain = float(surrogate.loss(surrogate.row_statistics(predictions)))
    if targets.task.is_classification:
        line, chance_gain = _of_probabilities(predictions, targets, stop), 0.5
    elif scorer.wants_the_mean:
        line = _of_values(predictions[:, 0], targets)
    else:  # most learners aim at the mean, so here a repair is the rule
        line, n_errors = _for_the_metric(predictions, targets, scorer), _N_ERRORS_OFF_THE_MEAN
    optimism = (len(line.bias) + 1) / len(predictions) * chance_gain
    calibrated = line.combine([predictions]).clip(*targets.bounds)
    is_better = surrogate.significantly_prefers(calibrated, predictions, n_errors, optimism)
    return line if is_better else None


def fit_retransformation(predictions: Floats, targets: Targets, offset: float) -> Linear:
    """From the mean of a logarithm to the mean. It is higher, whether or not the rows prove it."""
    actual, predicted = targets.values + offset, (predictions[:, 0] + offset).clip(min=1e-300)
    factor = targets.mean(actual) / targets.mean(predicted)
    if targets.structure.times is not None:  # Duan's smearing, without the folds' lag
        errors = np.log(actual.clip(min=1e-300)) - np.log(predicted)
        factor = targets.mean(np.exp((errors - targets.mean(errors)).clip(max=5)))
    return Linear(np.array([factor]), np.array([(factor - 1) * offset]))


def calibrate(
    predictions: Floats, targets: Targets, plan: SplitPlan, scorer: Scorer, stop: StopSignal
) -> Linear | None:
    """Also applies it in place, to each scored row as fitted without that row."""

    def fitted_on(rows: Rows) -> Linear | None:
        return fit_calibration(predictions[rows], targets.take(rows), scorer, stop)

    is_skipped = stop.is_set() and not scorer.power  # the balance is a promise
    if is_skipped or (calibration := fitted_on(plan.scored)) is None:
        return None
    calibrated = calibration.combine([predictions])
    for others, rows in plan.combiner_folds if not len(plan.holdout) else ():
        own = fitted_on(others)
        calibrated[rows] = own.combine([predictions[rows]]) if own else predictions[rows]
    calibrated.clip(*targets.bounds, out=calibrated)
    # The model that ships has learned past shifts itself. Only a fault that lasts is repaired: one
    # that the latest fold, which is most like that model, still has.
    for rows in (plan.evaluated, plan.folds[-1].validation) if plan.refit is not None else ():
        surrogate = SurrogateLoss(replace(targets.take(rows), structure=PLAIN), scorer)
        if not surrogate.significantly_prefers(calibrated[rows], predictions[rows], _N_ERRORS):
            return None
    predictions[:] = calibrated
    return calibration


def _balanced(rates: Floats, surrogate: SurrogateLoss) -> Linear | None:
    """The predicted total becomes the actual one, which no deviance but Poisson's asks for itself.

    The rates are also raised to a power, if that clearly helps.
    """
    targets, totals = surrogate.targets, surrogate.targets.in_totals()
    if not (actual := totals.mean(totals.values)):
        return None

    def with_slope(slope: float) -> Linear:
        factor = actual / totals.mean(targets.totals(rates**slope)[:, 0])
        return Linear(np.array([slope]), np.log([factor]), has_log_link=True)

    def loss(slope: float) -> float:
        return float(surrogate.loss(with_slope(slope).combine([rates])[:, 0]))

    best = scipy.optimize.minimize_scalar(loss, bounds=(_LEAST_SLOPE, 2), options={"xatol": 0.02})
    lines = with_slope(best.x), with_slope(1.0)
    bent, straight = (line.combine([rates]) for line in lines)
    is_better = surrogate.significantly_prefers(bent, straight, _N_ERRORS, best.fun / len(rates))
    return lines[not is_better]


def _for_the_metric(predictions: Floats, targets: Targets, scorer: Scorer) -> Linear:
    """By direct search, which needs nothing of the metric but its value."""
    centre, spread = targets.mean(predictions[:, 0]), float(predictions.std())
    unit = targets.mean(np.abs(predictions[:, 0] - targets.values))
    # Over time, a slope would mostly tell one fold's level from another's.
    has_slope = targets.structure.times is None and spread > 1e-6 * unit

    def line(moves: Floats) -> Linear:
        slope = max(1 + moves[1] * min(unit / spread, 1), _LEAST_SLOPE) if has_slope else 1.0
        return Linear(np.array([slope]), np.array([moves[0] * unit + (1 - slope) * centre]))

    def error(moves: Floats) -> float:
        moved = line(moves).combine([predictions]).clip(*targets.bounds)
        return min(scorer.as_error(scorer.score_or_nan(targets, moved)), 1e300)

    simplex = 0.5 * np.eye(2 + has_slope, 1 + has_slope, -1)
    options = {"initial_simplex": simplex, "maxfev": _MOST_SCORINGS, "xatol": 0.02, "fatol": np.inf}
    return line(scipy.optimize.minimize(error, simplex[0], method="Nelder-Mead", options=options).x)


def _of_values(predicted: Floats, targets: Targets) -> Linear:
    centred = predicted - targets.mean(predicted)
    variance = targets.mean(centred * centred) or np.inf
    slope = max(targets.mean(centred * targets.values) / variance, _LEAST_SLOPE)
    return Linear(np.array([slope]), np.array([targets.mean(targets.values - slope * predicted)]))


def _of_probabilities(probabilities: Floats, targets: Targets, stop: StopSignal) -> Linear:
    inputs = as_log_odds(np.ascontiguousarray(probabilities.T))
    inputs -= inputs.mean(axis=0)
    middle = inputs.mean(axis=1)  # taken out, it leaves slope and bias independent
    loss = log_loss(targets.values, len(inputs), targets.weights)
    penalty = _PENALTY / inputs.shape[1]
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
