"""Learning, from the out-of-fold errors, what `predict_quantiles` needs for each kept model."""

from dataclasses import replace

import numpy as np

from automl._core.arrays import Floats
from automl._core.deadline import Deadline
from automl.model.quantiles import ErrorModel, Spread, fit_error_model, ranked
from automl.model.tied_quantiles import QuantileTable, is_tied
from automl.search.problem import Problem
from automl.training.ensembling import FinalModels

_SHARE_OF_USUAL_EXPOSURES = 0.995
_MOST_TIED_ROWS = 30_000


def with_quantiles(
    final: FinalModels, problem: Problem, deadline: Deadline
) -> tuple[FinalModels, ErrorModel | None]:
    """Of totals, whose spread is not in proportion to the exposure as their mean is."""
    results, targets, rows = final.results, problem.targets.in_totals(), problem.plan.evaluated
    totals = {
        name: problem.targets.totals(_lagging_either_way(each, problem))
        for name, each in final.oof_predictions.items()
    }
    whole = np.rint(targets.values)  # a rate times its exposure is a count only up to rounding
    if np.allclose(targets.values[rows], whole[rows], rtol=1e-12, atol=0):
        targets = replace(targets, values=whole)
    if has_ties := is_tied(targets.values[rows]):
        rng = np.random.default_rng(0)
        rows = targets.structure.sample(rows, targets.strata, _MOST_TIED_ROWS, rng)
        error_model, spread = None, Spread.of(np.ones(len(rows)), [])
    else:
        error_model, rows, spread = fit_error_model(
            problem.features, targets, rows, totals[results.selected], deadline
        )
    most_exposure = 1.0
    if exposure := problem.targets.exposure:
        most_exposure = float(np.quantile(exposure.amounts[rows], _SHARE_OF_USUAL_EXPOSURES))
    values, weights, assessments = targets.values[rows], targets.weights[rows], {}
    for name, each in results.assessments.items():
        predicted = totals[name][rows, 0]
        places = ranked(spread.places_of(values - predicted), weights)
        table = QuantileTable.fit(values, predicted, weights, most_exposure) if has_ties else None
        assessments[name] = replace(each, residual_quantiles=places, quantile_table=table)
    error_model = error_model and replace(error_model, most_exposure=most_exposure)
    return final._replace(results=replace(results, assessments=assessments)), error_model


def _lagging_either_way(predictions: Floats, problem: Problem) -> Floats:
    """Under time order, half of each fold's predictions are moved to the other side of its truth.

    All rows of a fold share how far it fell behind a change of level. The model that ships has
    learned those changes, so they tell the size of its next surprise, but not the direction.
    """
    plan, targets, scorer = problem.plan, problem.targets, problem.scorer
    if plan.refit is None or scorer.is_opaque:  # an unknown metric may want its errors to lean
        return predictions
    moved, rng = predictions.copy(), np.random.default_rng(0)
    for period in (plan.holdout, *(fold.validation for fold in plan.folds)):
        if len(rows := np.intersect1d(period, plan.evaluated)):
            errors, weights = targets.values[rows] - predictions[rows, 0], targets.weights[rows]
            lag = np.quantile(errors, scorer.quantile, weights=weights, method="inverted_cdf")
            if scorer.loss != "pinball":  # skew alone moves the mean or the median, but not both
                lag = np.median([0, lag, np.average(errors, weights=weights)])
            moved[rng.permutation(rows)[: len(rows) // 2]] += 2 * lag
    return moved
