"""What can be predicted without any column: the bar that a model has to clear."""

import numpy as np

from automl.arrays import Floats, Rows
from automl.ensemble.decision import fit_decision
from automl.ensemble.evidence import Judge
from automl.metrics import Measure, Truth
from automl.search.problem import Problem

_MOST_ROWS = 20_000
_SHARES_OF_THE_PAST = (0.0, 0.03, 0.12, 0.5, 1.0)
_LEVELS = (np.arange(25) + 0.5) / 25


def baseline_predictions(problem: Problem) -> Floats:
    """For the rows that judge: the best constant or, under time order, the latest values."""
    truth, plan, measure = problem.truth, problem.plan, problem.measure
    judged, times = truth.take(plan.judged), truth.structure.times
    if times is None:
        return np.tile(_best_constant(judged, measure), (len(plan.judged), 1))
    starts = [
        (np.append(fold.training, np.setdiff1d(fold.stopping, fold.validation)), fold.validation)
        for fold in plan.folds
    ]
    starts.append((np.append(starts[-1][0], starts[-1][1]), plan.holdout))

    def from_the_latest(share: float) -> Floats:
        predictions = np.empty((len(truth.values), problem.n_outputs))
        for earlier, later in starts:
            latest: Rows = earlier[times[earlier] >= np.quantile(times[earlier], 1 - share)]
            predictions[later] = _best_constant(truth.take(latest), measure)
        return predictions[plan.judged]

    judge = Judge(judged, measure)
    options = map(from_the_latest, _SHARES_OF_THE_PAST)
    return min(options, key=lambda each: float(judge.loss(judge.evidence(each))))


def baseline_score(predictions: Floats, truth: Truth, measure: Measure) -> float:
    try:
        return fit_decision(predictions, truth, measure).score(measure, truth, predictions)
    except Exception:  # a user's metric may refuse a constant prediction
        return np.nan


def _best_constant(truth: Truth, measure: Measure) -> Floats:
    if len(truth.classes) or measure.wants_the_mean:
        return truth.best_guess()
    truth = truth.take(np.arange(0, len(truth.values), len(truth.values) // _MOST_ROWS + 1))
    levels = np.append(_LEVELS, measure.quantile)
    quantiles = np.quantile(truth.values, levels, weights=truth.weights, method="inverted_cdf")
    options = np.unique(np.append(quantiles, truth.best_guess()).clip(*truth.bounds))
    scores = [
        measure.score_or_nan(truth, np.full((len(truth.values), 1), each)) for each in options
    ]
    return options[[np.argmin(list(map(measure.as_error, scores)))]]
