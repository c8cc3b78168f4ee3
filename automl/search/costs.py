"""What a configuration will take, in time and memory.

The formulas are for one core of the benchmark machine. Under a clock, each algorithm's are scaled
by what its trials have really taken. Without one they are left alone, so that a run repeats.
"""

import math
from collections import defaultdict
from statistics import median
from typing import Any

import numpy as np

from automl.features.columns import FEW_LEVELS
from automl.features.dense import MOST_INDICATORS
from automl.learners.embeddings import WIDTH
from automl.learners.registry import ALGORITHMS, reads_bins
from automl.search.config import Config
from automl.search.evaluation import Outcome, scores_out_of_bag
from automl.search.problem import Problem
from automl.settings import count_features

_NANOSECOND = 1e-9
_SECONDS_PER_FIT = 0.003
_BOOSTERS = ("hist_booster", "gbdt")
# The share of its work that a learner must get through before stopping it leaves a useful model.
_USEFUL_SHARES = {
    "hist_booster": 0.5,
    "gbdt": 0.5,
    "mlp": 0.15,
    "random_forest": 0.15,
    "extra_trees": 0.15,
}
_TYPICAL_TRIAL = {"hist_booster": 1.0, "gbdt": 1.0, "mlp": 3.0, "linear": 0.3, "tree": 0.2}


def reference_seconds_per_row(n_features: int, n_outputs: int) -> float:
    """Of one fit of an ordinary booster."""
    width = n_outputs if n_outputs > 2 else 1
    seconds: float = 500 * width**0.3 * (30 + 1.2 * n_features + 6 * width) * _NANOSECOND
    return seconds


class Costs:
    def __init__(self, problem: Problem) -> None:
        self._problem, plan, n_levels = problem, problem.plan, problem.features.columns.n_levels
        self.n_training_rows = max(len(fold.training) for fold in plan.folds)
        self._n_other_rows = len(plan.folds[0].validation) + len(plan.holdout)
        self._n_fits = len(plan.folds) + (plan.refit is not None)
        self._width = problem.n_outputs if problem.n_outputs > 2 else 1
        self._n_dense = int(n_levels.clip(1, MOST_INDICATORS).sum())
        self._factors: dict[str, list[float]] = defaultdict(list)
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._ways: list[float] = []  # how far boosters have gone: rounds, by rate and tree size
        self.typical_bytes = 0.0

    def stops_early(self, config: Config) -> bool:
        return config.algorithm in _BOOSTERS

    def seconds(self, config: Config) -> float:
        factors = self._factors[config.algorithm] or self._factors["hist_booster"] or [1.0]
        return self._modelled_seconds(config) * median(factors[-5:])

    def least_seconds(self, config: Config) -> float:
        """For a model worth having. Many learners can be stopped well before their end."""
        return self.seconds(config) * _USEFUL_SHARES.get(config.algorithm, 0.7)

    def typical_seconds(self, algorithm: str) -> float:
        unit = median(self._seconds["hist_booster"] or [1.0])
        return median(self._seconds[algorithm] or [unit * _TYPICAL_TRIAL.get(algorithm, 2.0)])

    def n_bytes(self, config: Config) -> float:
        """At the peak of a trial, with its predictions and the models of all folds."""
        settings, n_outputs = config.learner_settings, self._problem.n_outputs
        n_rows, n_features = self._n_rows(config), self._n_features(config)
        n_prepared = n_rows + self._n_other_rows
        total = 8.0 * n_outputs * (len(self._problem.truth.values) + 3 * self._n_other_rows)
        total += n_prepared * (80 + n_features * (26 if self._is_dense(config) else 4))
        if config.algorithm in (*_BOOSTERS, "gbdt_linear"):
            leaves = _leaves(settings, n_rows)
            total += 12 * n_prepared * self._width + 16 * leaves * self._n_cells(config)
            total += (2 + self._n_fits) * self._rounds(config) * leaves * (16 + 8 * self._width)
            if config.algorithm == "gbdt_linear":
                total += 28 * n_rows * settings.n_estimators
        elif config.algorithm in ("linear", "svm"):
            n_inputs = (
                settings.n_components if getattr(settings, "kernel", "") == "rbf" else n_features
            )
            total += (
                8 * n_prepared * n_inputs
                + 40 * n_rows * self._width
                + 32 * n_inputs**2
                + 200 * n_inputs * self._width
            )
        elif hasattr(settings, "min_samples_leaf") or getattr(settings, "estimator", "") == "tree":
            leaves = min(
                0.5 * n_rows / getattr(settings, "min_samples_leaf", 1),
                2.0 ** min(getattr(settings, "max_depth", None) or 60, 60),
            )
            is_pure = (
                n_outputs > 1
                and getattr(settings, "min_samples_leaf", 1) == 1
                and leaves == 0.5 * n_rows
            )
            per_tree = leaves * (10 if is_pure else 16 + 8 * n_outputs)
            n_forests = 2 if scores_out_of_bag(self._problem, config) else 1 + self._n_fits
            total += (
                n_rows * (4 * n_features + 8 * n_outputs + 100)
                + per_tree * getattr(settings, "n_estimators", 1) * n_forests
            )
        return total

    def observe(self, config: Config, outcome: Outcome | None, *, is_timed: bool) -> None:
        self.typical_bytes += (self.n_bytes(config) - self.typical_bytes) / 2
        if outcome is None:
            return
        if (
            self.stops_early(config)
            and outcome.n_rounds < 0.9 * config.learner_settings.n_estimators
        ):
            # One that ran out of time would have gone further.
            way = outcome.n_rounds * self._stride(config) * (1.5 if outcome.ran_out else 1)
            self._ways.append(
                max(way, median(self._ways)) if outcome.ran_out and self._ways else way
            )
        modelled = self._modelled_seconds(config, outcome.n_rounds)
        self._seconds[config.algorithm].append(outcome.fit_seconds if is_timed else modelled)
        if is_timed and (self.stops_early(config) or not outcome.ran_out):
            self._factors[config.algorithm].append(outcome.fit_seconds / modelled)

    def _modelled_seconds(self, config: Config, n_rounds: float | None = None) -> float:
        n_rows, n_features = self._n_rows(config), self._n_features(config)
        work = (n_rows + self._n_other_rows) * n_features * (25 if self._is_dense(config) else 2)
        work += self._learner_work(config, n_rows, n_features, n_rounds)
        if config.feature_settings.pca or config.feature_settings.drop_collinear:
            work += 0.05 * n_rows * n_features**2 + 0.3 * n_features**3
        n_fits = 1.2 if scores_out_of_bag(self._problem, config) else self._n_fits
        return n_fits * (_SECONDS_PER_FIT + work * _NANOSECOND)

    def _learner_work(
        self, config: Config, n_rows: float, n_features: int, n_rounds: float | None
    ) -> float:
        """In nanoseconds."""
        settings, width, algorithm = config.learner_settings, self._width, config.algorithm
        if algorithm in (*_BOOSTERS, "gbdt_linear"):
            rounds = min(
                (n_rounds or self._rounds(config)) + settings.patience, settings.n_estimators
            )
            is_vector = algorithm == "gbdt_linear" or getattr(settings, "vector_leaves", False)
            leaves, used = (
                _leaves(settings, n_rows),
                count_features(settings.max_features, n_features),
            )
            scans = 0.6 if getattr(settings, "random_thresholds", False) else 1.0
            per_row = 12 + math.log2(leaves) * (2 + 0.28 * used) * settings.subsample
            per_tree = n_rows * per_row + leaves * (300 + 1.1 * scans * self._n_cells(config))
            solving = 60 * 3 * n_rows * width * (algorithm == "gbdt_linear")
            return float(
                rounds * (per_tree * (1 if is_vector else width) + 6 * n_rows * width + solving)
            )
        if algorithm == "mlp":
            n_inputs = n_features + WIDTH * min(
                len(self._problem.features.columns.n_levels), 64
            ) * bool(settings.n_knots)
            n_weights = settings.width * (
                n_inputs + settings.width * (settings.n_layers - 1) + width
            )
            per_step = min(settings.batch_size, n_rows) * (
                0.085 * n_weights + 3 * settings.width * settings.n_layers + 2 * n_inputs
            )
            return float(settings.n_steps(int(n_rows)) * (per_step + 1.2 * n_weights))
        if algorithm in ("linear", "svm") or getattr(settings, "estimator", "tree") != "tree":
            n_inputs = (
                settings.n_components if getattr(settings, "kernel", "") == "rbf" else n_features
            )
            per_fit = n_rows * (
                n_inputs * (15 + 0.03 * n_inputs + 0.1 * n_features)
                + 50 * width * (15 + 0.1 * n_inputs)
            )
            return float((per_fit + 0.1 * n_inputs**3) * getattr(settings, "n_estimators", 1))
        if algorithm == "knn":
            return float(
                0.15 * self._n_other_rows * min(n_rows * n_features, settings.max_cells or np.inf)
            )
        if (
            ALGORITHMS[algorithm].space is not None
        ):  # a registered learner shows its cost by running
            return 100 * n_rows * n_features
        used = count_features(getattr(settings, "max_features", None), n_features)
        depth = min(
            getattr(settings, "max_depth", None) or 99,
            1.3 * math.log2(n_rows / getattr(settings, "min_samples_leaf", 1) + 2),
        )
        per_visit = 9 + used * (0.9 if algorithm == "extra_trees" else 2.3)
        return float(
            getattr(settings, "n_estimators", 1) * (2e5 + n_rows * (depth * per_visit + 8 * width))
        )

    def _rounds(self, config: Config) -> float:
        settings = config.learner_settings
        way = median(self._ways[-5:]) if self._ways else 0.3 * self.n_training_rows**0.5
        return float(min(way / self._stride(config), settings.n_estimators))

    def _stride(self, config: Config) -> float:
        """How much of the way one round covers."""
        settings = config.learner_settings
        size = (_leaves(settings, self._n_rows(config)) / 16) ** 0.25
        size *= 0.5 if getattr(settings, "growth", "") == "symmetric" else 1
        size *= 1 if getattr(settings, "vector_leaves", False) else self._width**0.15
        return float(0.05 * (settings.learning_rate / 0.05) ** 1.25 * size)

    def _n_rows(self, config: Config) -> float:
        return max(config.share_of_rows * self.n_training_rows, 1)

    def _is_dense(self, config: Config) -> bool:
        steps = config.feature_settings
        return bool(
            not reads_bins(config.learner_settings)
            or steps.imbalance == "smote"
            or steps.pca
            or steps.drop_collinear
        )

    def _n_features(self, config: Config) -> int:
        own = (
            self._n_dense
            if self._is_dense(config)
            else len(self._problem.features.columns.n_levels)
        )
        return own + self._n_encoded(config)

    def _n_encoded(self, config: Config) -> int:
        steps, n_levels, n_signals = (
            config.feature_settings,
            self._problem.features.columns.n_levels,
            min(self._width, 8),
        )
        most = min(30, 2_000_000 // (len(self._problem.truth.values) * n_signals) + 2)
        n_sources = (n_levels > FEW_LEVELS).sum() * (
            steps.target_statistics or steps.category_pairs
        )
        n_sources += min((self._problem.code_levels > FEW_LEVELS).sum(), most) * steps.integer_codes
        n_sources += (
            min(
                math.comb(
                    np.count_nonzero(n_levels + self._problem.code_levels * steps.integer_codes), 2
                ),
                most,
            )
            * steps.category_pairs
        )
        return int(n_sources * (n_signals + 1) + 14 * steps.crosses)

    def _n_cells(self, config: Config) -> float:
        """In a booster's histogram."""
        binner, n_features = self._problem.features.binner, self._n_features(config)
        assert binner is not None
        n_codes = (
            binner.n_codes.sum()
            + 25 * self._n_encoded(config)
            + 14 * 230 * config.feature_settings.crosses
        )
        return float(
            n_codes * count_features(config.learner_settings.max_features, n_features) / n_features
        )


def _leaves(settings: Any, n_rows: float) -> float:
    leaves = min(settings.max_leaf_nodes or np.inf, 2.0 ** min(settings.max_depth or 60, 60))
    if getattr(settings, "growth", "") == "symmetric":
        return float(2 ** min(np.ceil(np.log2(min(leaves, n_rows + 1))), 12))
    return float(max(min(leaves, 0.7 * n_rows / settings.min_samples_leaf), 2))
