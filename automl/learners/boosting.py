"""Gradient boosting: Friedman's first-order GBDT and the second-order histogram booster.

They share one loop. GBDT fits each tree to the gradients by least squares; the histogram booster
also weighs them by the hessians, and has penalties and more ways to sample.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from automl.arrays import Floats, all_rows
from automl.learners.core import Fitted, Training
from automl.learners.predictors import Link, TreeSum, softmax
from automl.learners.settings import (
    Count,
    FeatureCount,
    NotNegative,
    OptionalCount,
    Positive,
    Share,
    Switch,
    count_features,
    one_of,
    whole,
)
from automl.learners.trees import losses
from automl.learners.trees.leafwise import Grower
from automl.learners.trees.nodes import Trees
from automl.learners.trees.rounds import Recipe, State, boost
from automl.learners.trees.sampling import random_state

# Histogram updates between two looks at the stop signal: about 10 ms.
_WORK_PER_STEP = 5e6
_LINKS: dict[int, Link] = {
    losses.SQUARED: "identity",
    losses.LOGISTIC: "logistic",
    losses.SOFTMAX: "softmax",
}


@dataclass(kw_only=True, eq=False, repr=False)
class GBDTSettings:
    n_estimators: Count = 100
    learning_rate: Positive = 0.1
    max_depth: OptionalCount = 3
    max_leaf_nodes: Annotated[int | None, whole(2).or_else(one_of(None))] = None
    min_samples_leaf: Count = 1
    subsample: Share = 1.0  # of the rows, per round
    max_features: FeatureCount = None  # per tree
    n_iter_no_change: Count = 50  # rounds without a better validation loss before it stops


@dataclass(kw_only=True, eq=False, repr=False)
class HistBoosterSettings(GBDTSettings):
    max_depth: OptionalCount = None
    max_leaf_nodes: Annotated[int | None, whole(2).or_else(one_of(None))] = 31
    min_samples_leaf: Count = 20
    min_child_weight: NotNegative = 1e-3  # the least sum of hessians in a leaf
    l1_regularization: NotNegative = 0.0  # in regression, in standard deviations of the target
    l2_regularization: NotNegative = 0.0
    random_thresholds: Switch = False


def fit_gbdt(training: Training, settings: GBDTSettings) -> Fitted:
    return _fit(training, settings, _recipe(training, settings), random_thresholds=False)


def fit_hist_booster(training: Training, settings: HistBoosterSettings) -> Fitted:
    recipe = _recipe(training, settings)._replace(
        second_order=True,
        min_hessian=float(settings.min_child_weight),
        l1=float(settings.l1_regularization),
        l2=float(settings.l2_regularization),
    )
    return _fit(training, settings, recipe, random_thresholds=bool(settings.random_thresholds))


def _recipe(training: Training, settings: GBDTSettings) -> Recipe:
    return Recipe(
        loss={0: losses.SQUARED, 2: losses.LOGISTIC}.get(training.n_classes, losses.SOFTMAX),
        second_order=False,
        learning_rate=float(settings.learning_rate),
        rows_per_round=max(round(settings.subsample * len(training.rows)), 1),
        min_rows=int(min(settings.min_samples_leaf, len(training.rows))),
        min_hessian=0.0,
        l1=0.0,
        l2=0.0,
    )


def _fit(
    training: Training, settings: GBDTSettings, recipe: Recipe, *, random_thresholds: bool
) -> Fitted:
    # A compact copy of the rows costs less than one tree and makes every pass over them dense.
    rows = np.concatenate([training.rows, training.validation_rows])
    bins = training.bins._replace(codes=training.bins.codes.take(rows, axis=1))
    n_training_rows = len(training.rows)
    max_depth = int(settings.max_depth or n_training_rows)
    most_leaves = min(max(n_training_rows // recipe.min_rows, 2), 2 ** min(max_depth, 32))
    grower = Grower.allocate(
        bins,
        n_training_rows,
        max_leaves=min(settings.max_leaf_nodes or most_leaves, most_leaves),
        max_depth=max_depth,
        features_per_tree=count_features(settings.max_features, bins.n_features),
        random_thresholds=random_thresholds,
        random=random_state(np.random.default_rng(training.seed)),
    )
    base, spread, means = _starting_point(training, recipe.loss)
    target, start = training.target[rows], base
    if recipe.loss == losses.SQUARED:
        target, start = (target - base) / spread, means
    state = State(
        target=target,
        weights=training.weights[rows],
        scores=np.repeat(start[:, None], len(rows), axis=1),
        means=np.repeat(means[:, None], len(rows), axis=1),
        gradients=np.empty(n_training_rows),
        hessians=np.empty(n_training_rows),
        sample=all_rows(len(rows)),
        found_leaves=np.empty(len(rows), np.int32),
        spare=np.empty(len(rows)),
    )
    trees = _run_rounds(training, settings, state, grower, recipe)
    return Fitted(TreeSum(trees, base, 1 / spread, _LINKS[recipe.loss]))


def _starting_point(training: Training, loss: int) -> tuple[Floats, float, Floats]:
    """The best constant scores, the unit that trees work in, and the means before any tree."""
    target, weights = training.target[training.rows], training.weights[training.rows]
    if loss == losses.SQUARED:
        centre = np.average(target, weights=weights)
        spread = np.sqrt(np.average((target - centre) ** 2, weights=weights))
        return np.array([centre]), float(spread) or 1.0, np.zeros(1)
    shares = np.bincount(target.astype(np.intp), weights, training.n_classes) / weights.sum()
    # A class that these rows lack is still possible, at less than one row's worth.
    log_shares = np.log(np.where(shares > 0, shares, 0.1 / len(target)))
    means = softmax(log_shares[None])[0]
    if loss == losses.LOGISTIC:
        return log_shares[1:] - log_shares[0], 1.0, means[1:]
    return log_shares, 1.0, means


def _run_rounds(
    training: Training, settings: GBDTSettings, state: State, grower: Grower, recipe: Recipe
) -> Trees:
    """Boost in short steps. With validation rows, keep the rounds up to the best one."""
    n_outputs, max_leaves = len(state.scores), len(grower.leaves)
    work_per_tree = 3 * recipe.rows_per_round * len(grower.layout.features) + grower.histograms.size
    step = max(int(_WORK_PER_STEP / (n_outputs * work_per_tree)), 1)
    room = Trees.with_room_for(step * n_outputs, max_leaves, 1)
    is_validated = len(training.validation_rows) > 0

    parts: list[Trees] = []
    n_rounds, best_round, best_loss = 0, 1, np.inf
    patience = settings.n_iter_no_change if is_validated else settings.n_estimators
    last_round = min(best_round + patience, settings.n_estimators)
    while n_rounds < last_round and not (parts and training.stop.is_set()):
        validation_losses = np.empty(min(step, last_round - n_rounds))
        boost(state, grower, recipe, room, validation_losses)
        parts.append(room.head(len(validation_losses) * n_outputs))
        for loss in validation_losses.tolist():
            n_rounds += 1
            if loss < best_loss or not is_validated:
                best_round, best_loss = n_rounds, loss
        last_round = min(best_round + patience, settings.n_estimators)
    return Trees.join(parts).head(best_round * n_outputs)
