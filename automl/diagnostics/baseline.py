"""What can be predicted without any column: the bar that a model has to clear."""

import numpy as np

from automl._core.arrays import Floats, Rows
from automl.ensemble.decision import fit_decision
from automl.metrics.scorers import Scorer
from automl.metrics.surrogate import SurrogateLoss
from automl.search.problem import Problem
from automl.validation.targets import Targets

_MOST_ROWS = 20_000
_SHARES_OF_THE_PAST = (0.0, 0.03, 0.12, 0.5, 1.0)
_LEVELS = (np.arange(25) + 0.5) / 25


def baseline_predictions(problem: Problem) -> Floats:
    """For the validation rows: the best constant or, under time order, the latest values."""
    targets, plan, scorer = problem.targets, problem.plan, problem.scorer
    evaluated, times = targets.take(plan.evaluated), targets.structure.times
    if times is None:
        return np.tile(_best_constant(evaluated, scorer), (len(plan.evaluated), 1))
    starts = [
        (np.append(fold.training, np.setdiff1d(fold.stopping, fold.validation)), fold.validation)
        for fold in plan.folds
    ]
    starts.append((np.append(starts[-1][0], starts[-1][1]), plan.holdout))

    def from_the_latest(share: float) -> Floats:
        predictions = np.empty((len(targets.values), problem.task.n_outputs))
        for earlier, later in starts:
            latest: Rows = earlier[times[earlier] >= np.quantile(times[earlier], 1 - share)]
            predictions[later] = _best_constant(targets.take(latest), scorer)
        return predictions[plan.evaluated]

    surrogate = SurrogateLoss(evaluated, scorer)
    options = map(from_the_latest, _SHARES_OF_THE_PAST)
    return min(options, key=lambda each: float(surrogate.loss(surrogate.row_statistics(each))))


def baseline_score(predictions: Floats, targets: Targets, scorer: Scorer) -> float:
    try:
        return fit_decision(predictions, targets, scorer).score(scorer, targets, predictions)
    except Exception:  # a user's metric may refuse a constant prediction
        return np.nan


def _best_constant(targets: Targets, scorer: Scorer) -> Floats:
    if targets.task.is_classification or scorer.wants_the_mean:
        return targets.best_guess()
    targets = targets.take(np.arange(0, len(targets.values), len(targets.values) // _MOST_ROWS + 1))
    levels = np.append(_LEVELS, scorer.quantile)
    quantiles = np.quantile(targets.values, levels, weights=targets.weights, method="inverted_cdf")
    options = np.unique(np.append(quantiles, targets.best_guess()).clip(*targets.bounds))
    scores = [
        scorer.score_or_nan(targets, np.full((len(targets.values), 1), each)) for each in options
    ]
    return options[[np.argmin(list(map(scorer.as_error, scores)))]]
