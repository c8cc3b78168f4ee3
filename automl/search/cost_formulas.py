"""Time and memory by formula. The constants were fitted on one core of the benchmark machine."""

import math

from automl.learners.embeddings import WIDTH
from automl.learners.registry import ALGORITHMS
from automl.search.workload import Workload

BOOSTED = ("hist_booster", "gbdt", "gbdt_linear")
_LINEAR = ("linear", "svm")
_NANOSECOND = 1e-9
_SECONDS_PER_FIT = 0.003
_FITS_PER_PATH = 4  # of the size of its last


def reference_seconds_per_row(n_features: int, n_outputs: int) -> float:
    """Of one fit of an ordinary booster."""
    n_scores = n_outputs if n_outputs > 2 else 1
    return float(500 * n_scores**0.3 * (30 + 1.2 * n_features + 6 * n_scores) * _NANOSECOND)


def trial_seconds(work: Workload, n_rounds: float) -> float:
    """`n_rounds` is how many a booster keeps."""
    steps = work.config.feature_settings
    preparing = work.n_prepared_rows * work.n_features * (25 if work.is_dense else 2)
    if steps.pca or steps.drop_collinear:
        preparing += 0.05 * work.n_rows * work.n_features**2 + 0.3 * work.n_features**3
    one_fit = _SECONDS_PER_FIT + (preparing + _learner_nanoseconds(work, n_rounds)) * _NANOSECOND
    return one_fit * (1.2 if work.is_out_of_bag else work.n_fits)


def trial_bytes(work: Workload, n_rounds: float) -> float:
    """At the peak, with its predictions and the models of all folds."""
    total = 8.0 * work.n_outputs * (work.n_table_rows + 3 * work.n_other_rows)
    total += work.n_prepared_rows * (80 + work.n_features * (18 if work.is_dense else 4))
    if work.config.algorithm in BOOSTED:
        return total + _booster_bytes(work, n_rounds)
    if work.config.algorithm in _LINEAR:
        return total + _linear_bytes(work)
    if work.setting("min_samples_leaf") or work.setting("estimator") == "tree":
        return total + _forest_bytes(work)
    return total


def _learner_nanoseconds(work: Workload, n_rounds: float) -> float:
    algorithm = work.config.algorithm
    if algorithm in BOOSTED:
        return _booster_nanoseconds(work, n_rounds)
    if algorithm == "mlp":
        return _network_nanoseconds(work)
    if algorithm in _LINEAR or work.setting("estimator", "tree") != "tree":
        return _linear_nanoseconds(work)
    if algorithm == "knn":
        n_stored = min(work.n_rows * work.n_features, work.setting("max_cells", math.inf))
        return float(0.15 * work.n_other_rows * n_stored)
    if ALGORITHMS[algorithm].space is not None:  # a registered learner shows its cost by running
        return 100 * work.n_rows * work.n_features
    return _forest_nanoseconds(work)


def _booster_nanoseconds(work: Workload, n_rounds: float) -> float:
    settings, n_leaves = work.settings, work.n_boosted_leaves
    has_solver = work.config.algorithm == "gbdt_linear"
    per_row = 12 + math.log2(n_leaves) * (2 + 0.28 * work.n_split_features) * settings.subsample
    per_leaf = 300 + (0.66 if work.setting("random_thresholds") else 1.1) * work.n_histogram_cells
    n_trees = 1 if has_solver or work.setting("vector_leaves") else work.n_scores
    per_round = n_trees * (work.n_rows * per_row + n_leaves * per_leaf)
    per_round += (6 + 180 * has_solver) * work.n_rows * work.n_scores
    return float(per_round * min(n_rounds + settings.patience, settings.n_estimators))


def _network_nanoseconds(work: Workload) -> float:
    settings = work.settings
    n_embedded = min(work.n_columns, 64) if settings.n_knots else 0
    n_inputs, n_units = work.n_features + WIDTH * n_embedded, settings.width * settings.n_layers
    n_weights = settings.width * (n_inputs + n_units - settings.width + work.n_scores)
    per_row = 0.085 * n_weights + 3 * n_units + 2 * n_inputs
    per_step = min(settings.batch_size, work.n_rows) * per_row + 1.2 * n_weights
    return float(settings.n_steps(int(work.n_rows)) * per_step)


def _linear_nanoseconds(work: Workload) -> float:
    n_inputs = work.n_linear_inputs
    per_row = n_inputs * (15 + 0.03 * n_inputs + 0.1 * work.n_features)
    per_row += 50 * work.n_scores * (15 + 0.1 * n_inputs)
    n_fits = _FITS_PER_PATH if work.setting("select_features") else work.setting("n_estimators", 1)
    return float((work.n_rows * per_row + 0.1 * n_inputs**3) * n_fits)


def _forest_nanoseconds(work: Workload) -> float:
    full_depth = 1.3 * math.log2(work.n_rows / work.setting("min_samples_leaf", 1) + 2)
    depth = min(work.setting("max_depth", math.inf), full_depth)
    per_feature = 0.9 if work.config.algorithm == "extra_trees" else 2.3
    per_row = depth * (9 + per_feature * work.n_split_features) + 8 * work.n_scores
    return float(work.setting("n_estimators", 1) * (2e5 + work.n_rows * per_row))


def _booster_bytes(work: Workload, n_rounds: float) -> float:
    n_leaves = work.n_boosted_leaves
    total = 12 * work.n_prepared_rows * work.n_scores + 16 * n_leaves * work.n_histogram_cells
    total += (2 + work.n_fits) * n_rounds * n_leaves * (16 + 8 * work.n_scores)
    if work.config.algorithm == "gbdt_linear":
        total += 28 * work.n_rows * work.settings.n_estimators
    return total


def _linear_bytes(work: Workload) -> float:
    n_inputs = work.n_linear_inputs
    by_rows = 8 * work.n_prepared_rows * n_inputs + 40 * work.n_rows * work.n_scores
    return by_rows + 32 * n_inputs**2 + 200 * n_inputs * work.n_scores


def _forest_bytes(work: Workload) -> float:
    n_leaves = 0.5 * work.n_rows / work.setting("min_samples_leaf", 1)
    n_leaves = min(n_leaves, work.most_leaves_by_depth)
    shares_pure_leaves = work.n_outputs > 1 and n_leaves == 0.5 * work.n_rows
    per_tree = n_leaves * (10 if shares_pure_leaves else 16 + 8 * work.n_outputs)
    n_trees = work.setting("n_estimators", 1) * (2 if work.is_out_of_bag else 1 + work.n_fits)
    return float(
        work.n_rows * (4 * work.n_features + 8 * work.n_outputs + 100) + per_tree * n_trees
    )
