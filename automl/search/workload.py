"""The sizes that a trial's time and memory follow from, known before anything is prepared."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl.features.columns import FEW_LEVELS
from automl.features.dense import MOST_INDICATORS
from automl.features.preparation import FeatureSettings
from automl.learners.registry import reads_bins
from automl.search.config import Config
from automl.search.evaluation import scores_out_of_bag
from automl.search.problem import Problem
from automl.settings import count_features

# What the encoders typically add.
_N_CROSSES, _BINS_PER_CROSS, _BINS_PER_ENCODED = 14, 230, 25
_FEATURES_SELECTED = 100


@dataclass(frozen=True)
class Workload:
    config: Config
    n_rows: float  # that one fit trains on
    n_other_rows: int  # that it predicts
    n_table_rows: int
    n_columns: int  # of the table
    n_features: int  # that the learner gets
    n_bins: int  # of all of those
    n_outputs: int
    n_fits: int
    is_dense: bool
    is_out_of_bag: bool

    @staticmethod
    def of(config: Config, problem: Problem) -> Workload:
        plan, steps, binner = problem.plan, config.feature_settings, problem.features.binner
        assert binner is not None
        n_levels = problem.features.columns.n_levels
        is_dense = not reads_bins(config.learner_settings) or bool(
            steps.imbalance == "smote" or steps.pca or steps.drop_collinear
        )
        n_own = int(n_levels.clip(1, MOST_INDICATORS).sum()) if is_dense else len(n_levels)
        n_crosses = _N_CROSSES * steps.crosses
        n_encoded = _count_statistics(steps, problem) + n_crosses
        return Workload(
            config,
            n_rows=max(config.share_of_rows * max(len(fold.training) for fold in plan.folds), 1),
            n_other_rows=len(plan.folds[0].validation) + len(plan.holdout),
            n_table_rows=len(problem.truth.values),
            n_columns=len(n_levels),
            n_features=n_own + n_encoded,
            n_bins=binner.n_codes.sum()
            + _BINS_PER_ENCODED * n_encoded
            + _BINS_PER_CROSS * n_crosses,
            n_outputs=problem.n_outputs,
            n_fits=len(plan.folds) + (plan.refit is not None),
            is_dense=is_dense,
            is_out_of_bag=scores_out_of_bag(problem, config),
        )

    @property
    def settings(self) -> Any:
        return self.config.learner_settings

    def setting(self, name: str, otherwise: Any = None) -> Any:
        """One that this learner may lack, or leave at None."""
        return getattr(self.settings, name, None) or otherwise

    @property
    def n_prepared_rows(self) -> float:
        return self.n_rows + self.n_other_rows

    @property
    def n_scores(self) -> int:
        """Per row. Two classes need only one."""
        return self.n_outputs if self.n_outputs > 2 else 1

    @property
    def n_split_features(self) -> int:
        return count_features(self.setting("max_features"), self.n_features)

    @property
    def n_histogram_cells(self) -> float:
        return self.n_bins * self.n_split_features / self.n_features

    @property
    def n_linear_inputs(self) -> int:
        is_rbf = self.setting("kernel") == "rbf"
        if self.setting("select_features"):
            return min(self.n_features, _FEATURES_SELECTED)
        return int(self.settings.n_components) if is_rbf else self.n_features

    @property
    def most_leaves_by_depth(self) -> float:
        return float(2.0 ** min(self.setting("max_depth", 60), 60))

    @property
    def n_boosted_leaves(self) -> float:
        leaves = min(self.setting("max_leaf_nodes", math.inf), self.most_leaves_by_depth)
        if self.setting("growth") == "symmetric":
            return float(2 ** min(math.ceil(math.log2(min(leaves, self.n_rows + 1))), 12))
        return float(max(min(leaves, 0.7 * self.n_rows / self.settings.min_samples_leaf), 2))


def _count_statistics(steps: FeatureSettings, problem: Problem) -> int:
    """Each category, code or pair that is encoded gives a count, and a mean per signal."""
    n_levels = problem.features.columns.n_levels
    code_levels = problem.code_levels * steps.integer_codes
    n_signals = min(problem.n_outputs, 8) if problem.n_outputs > 2 else 1
    most = min(30, 2_000_000 // (len(problem.truth.values) * n_signals) + 2)
    n_sources = min((code_levels > FEW_LEVELS).sum(), most)
    if steps.target_statistics or steps.category_pairs:
        n_sources += (n_levels > FEW_LEVELS).sum()
    if steps.category_pairs:
        n_sources += min(math.comb(np.count_nonzero(n_levels + code_levels), 2), most)
    return int(n_sources * (n_signals + 1))
