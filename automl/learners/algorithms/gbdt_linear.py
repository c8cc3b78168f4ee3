"""A linear model on the indicators of a booster's leaves (He et al., 2014).

Each leaf's coefficient simply becomes its value, so the result is again a sum of trees.
"""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from automl._core.settings import Count, NotNegative, Proportion, one_of, parameters
from automl.learners.algorithms.boosting import GBDTSettings, fit_gbdt
from automl.learners.algorithms.linear import plain_loss, standard_target
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.linear import solvers
from automl.learners.predictors import TreeSum
from automl.learners.spec import Cost, LearnerSpec
from automl.learners.trees.booster_cost import booster_bytes, booster_nanoseconds, stride
from automl.learners.trees.traversal import leaf_numbers


@parameters
class GBDTLinearSettings(GBDTSettings):
    loss: Annotated[str, one_of("log_loss", "squared_error")] = "squared_error"
    alpha: NotNegative = 0.02  # the linear model's penalty, against its mean loss
    l1_ratio: Proportion = 0.0
    max_iter: Count = 60


def fit_gbdt_linear(training: TrainingData, settings: GBDTLinearSettings) -> FitResult:
    if len(training.part_starts) > 1:
        # Those rows are to be scored, and stopping would bias their score.
        training = replace(training, validation_rows=training.rows[:0])
    # With one tree for all classes, there are not as many leaves again for every class.
    booster = fit_gbdt(training, settings, vector_leaves=True)
    assert isinstance(booster.predictor, TreeSum)
    trees = booster.predictor.trees
    leaves = leaf_numbers(trees, take(training.inputs, training.rows).codes)
    row_starts = np.arange(0, leaves.size + 1, trees.n_trees)
    ones, shape = np.ones(leaves.size, np.float32), (len(leaves), len(trees.values))
    indicators = csr_array((ones, leaves.ravel(), row_starts), shape)

    target, centre, unit = standard_target(training)
    loss = plain_loss(target, training.task, training.weights[training.rows])
    l1 = settings.alpha * settings.l1_ratio
    limits = solvers.Settings(l1, settings.alpha - l1, settings.max_iter, 1e-3, training.stop)
    coefficients, intercepts, _ = solvers.quasi_newton(indicators, loss, limits)
    trees = trees._replace(values=np.ascontiguousarray(coefficients.T))
    predictor = TreeSum(trees, intercepts * unit + centre, 1 / unit, training.task.link)
    return booster._replace(predictor=predictor, cross_fitted=())


_NANOSECONDS = partial(booster_nanoseconds, has_solver=True)
_COST = Cost(_NANOSECONDS, partial(booster_bytes, has_solver=True), stride=stride)
SPECS = [LearnerSpec("gbdt_linear", GBDTLinearSettings, fit_gbdt_linear, cost=_COST, rank=7)]
