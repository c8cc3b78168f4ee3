"""A trial's time and memory by formula: its features, plus its learner's own cost."""

import math

import numpy as np

from automl.features.dense import MOST_INDICATORS
from automl.features.matrix import FEW_LEVELS
from automl.features.preparation import FeatureSettings
from automl.learners.spec import Workload
from automl.search.evaluation import scores_out_of_bag
from automl.search.problem import Problem
from automl.search.space.config import Config

_NANOSECOND = 1e-9
_SECONDS_PER_FIT = 0.003
# What the encoders typically add.
_N_CROSSES, _BINS_PER_CROSS, _BINS_PER_ENCODED = 34, 230, 25


def reference_seconds_per_row(n_features: int, n_scores: int) -> float:
    """Of one fit of an ordinary booster."""
    return float(500 * n_scores**0.3 * (26 + 0.75 * n_features + 6 * n_scores) * _NANOSECOND)


def trial_seconds(config: Config, work: Workload) -> float:
    steps, formula = config.feature_settings, config.spec.cost.nanoseconds
    fitting = formula(work) if formula else 100 * work.n_rows * work.n_features
    preparing = work.n_prepared_rows * work.n_features * (15 if work.is_dense else 2)
    if steps.pca or steps.drop_collinear:
        preparing += 0.05 * work.n_rows * work.n_features**2 + 0.3 * work.n_features**3
    one_fit = _SECONDS_PER_FIT + (preparing + fitting) * _NANOSECOND
    return one_fit * (1.2 if work.is_out_of_bag else work.n_fits)


def trial_bytes(config: Config, work: Workload) -> float:
    """At the peak, with its predictions and the models of all folds."""
    total = 8.0 * work.n_outputs * (work.n_table_rows + 3 * work.n_other_rows)
    total += work.n_prepared_rows * (80 + work.n_features * (18 if work.is_dense else 4))
    return total + (config.spec.cost.n_bytes(work) if config.spec.cost.n_bytes else 0.0)


def workload_of(config: Config, problem: Problem) -> Workload:
    plan, steps, binner = problem.plan, config.feature_settings, problem.features.binner
    assert binner is not None
    n_levels = problem.features.columns.n_levels
    is_dense = not config.reads_bins or bool(
        steps.imbalance == "smote" or steps.pca or steps.drop_collinear
    )
    n_own = int(n_levels.clip(1, MOST_INDICATORS).sum()) if is_dense else len(n_levels)
    n_crosses = _N_CROSSES * steps.crosses
    n_encoded = _count_statistics(steps, problem) + n_crosses
    return Workload(
        config.learner_settings,
        n_rows=max(config.share_of_rows * max(len(fold.training) for fold in plan.folds), 1),
        n_other_rows=len(plan.folds[0].validation) + len(plan.holdout),
        n_table_rows=len(problem.targets.values),
        n_columns=len(n_levels),
        n_features=n_own + n_encoded,
        n_bins=binner.n_codes.sum() + _BINS_PER_ENCODED * n_encoded + _BINS_PER_CROSS * n_crosses,
        n_outputs=problem.task.n_outputs,
        n_scores=problem.task.n_scores,
        n_fits=len(plan.folds) + (plan.refit is not None),
        is_dense=is_dense,
        is_out_of_bag=scores_out_of_bag(problem, config),
    )


def _count_statistics(steps: FeatureSettings, problem: Problem) -> int:
    """Each category, code or pair that is encoded gives a count, and a mean per signal."""
    n_levels = problem.features.columns.n_levels
    code_levels = problem.code_levels * steps.integer_codes
    n_signals = min(problem.task.n_scores, 8)
    most = min(30, 2_000_000 // (len(problem.targets.values) * n_signals) + 2)
    n_sources = min((code_levels > FEW_LEVELS).sum(), most)
    if steps.target_statistics or steps.category_pairs:
        n_sources += (n_levels > FEW_LEVELS).sum()
    if steps.category_pairs:
        n_sources += min(math.comb(np.count_nonzero(n_levels + code_levels), 2), most)
    return int(n_sources * (n_signals + 1))
