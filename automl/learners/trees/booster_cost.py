"""The time and memory that boosting takes."""

import math

from automl.learners.spec import Workload


def booster_nanoseconds(work: Workload, *, has_solver: bool = False) -> float:
    settings, n_leaves = work.settings, _n_leaves(work)
    per_row = 10 + math.log2(n_leaves) * (2 + 0.16 * work.n_split_features) * settings.subsample
    per_leaf = 300 + (0.66 if work.setting("random_thresholds") else 0.85) * _n_cells(work)
    n_trees = 1 if has_solver or work.setting("vector_leaves") else work.n_scores
    per_round = n_trees * (work.n_rows * per_row + n_leaves * per_leaf)
    per_round += (6 + 180 * has_solver) * work.n_rows * work.n_scores
    return float(per_round * min(work.n_rounds + settings.patience, settings.n_estimators))


def booster_bytes(work: Workload, *, has_solver: bool = False) -> float:
    n_leaves = _n_leaves(work)
    total = 12 * work.n_prepared_rows * work.n_scores + 16 * n_leaves * _n_cells(work)
    total += (2 + work.n_fits) * work.n_rounds * n_leaves * (16 + 8 * work.n_scores)
    if has_solver:
        total += 28 * work.n_rows * work.settings.n_estimators
    return total


def stride(work: Workload) -> float:
    """How far one round goes, by its rate and the size of its trees."""
    size = (_n_leaves(work) / 16) ** 0.25
    size *= 0.5 if work.setting("growth") == "symmetric" else 1
    size *= 1 if work.setting("vector_leaves") else work.n_scores**0.15
    return float(0.05 * (work.settings.learning_rate / 0.05) ** 1.25 * size)


def _n_leaves(work: Workload) -> float:
    leaves = min(work.setting("max_leaf_nodes", math.inf), work.most_leaves_by_depth)
    if work.setting("growth") == "symmetric":
        return float(2 ** min(math.ceil(math.log2(min(leaves, work.n_rows + 1))), 12))
    return float(max(min(leaves, 0.7 * work.n_rows / work.settings.min_samples_leaf), 2))


def _n_cells(work: Workload) -> float:
    return work.n_bins * work.n_split_features / work.n_features
