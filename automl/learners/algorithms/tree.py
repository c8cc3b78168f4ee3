"""A single tree: CART, ID3 or C4.5."""

import math
import threading
from dataclasses import replace
from typing import Annotated

import numpy as np

from automl._core.arrays import Floats, Rows
from automl._core.settings import (
    Allowed,
    Count,
    CountFromTwo,
    FeatureCount,
    LeafCount,
    NotNegative,
    OptionalCount,
    Share,
    count_features,
    is_number,
    one_of,
    parameters,
)
from automl.learners.core import FitResult, TrainingData
from automl.learners.predictors import TreeSum
from automl.learners.spec import Cost, LearnerSpec, Workload
from automl.learners.trees import pruning
from automl.learners.trees.cart import CartGrower, Grown
from automl.learners.trees.purity import CartRules
from automl.learners.trees.random_splits import NO_PLACES, Places

_UP_TO_HALF = Allowed("a share from 0 to 0.5", lambda value: is_number(value) and 0 <= value <= 0.5)


@parameters
class CartSettings:
    """What the trees of all methods built on CART have in common."""

    # Regression trees always use squared error, of which Gini impurity is a special case.
    criterion: Annotated[str, one_of("gini", "entropy", "squared_error")] = "gini"
    max_depth: OptionalCount = None
    min_samples_split: CountFromTwo = 2
    min_samples_leaf: Count = 1
    min_weight_fraction_leaf: Annotated[float, _UP_TO_HALF] = 0.0
    max_features: FeatureCount = None
    max_leaf_nodes: LeafCount = None
    min_impurity_decrease: NotNegative = 0.0
    ccp_alpha: NotNegative = 0.0


@parameters
class TreeSettings(CartSettings):
    variant: Annotated[str, one_of("cart", "id3", "c4.5")] = "cart"
    pruning: Annotated[str | None, one_of(None, "pre", "post")] = None  # against validation rows
    validation_fraction: Share = 0.25


class TreeMaker:
    """Grows trees on one table, each with weights of its own."""

    def __init__(
        self, training: TrainingData, settings: CartSettings, *, random_thresholds: bool = False
    ) -> None:
        self._training, self._settings = training, settings
        features_per_split = count_features(settings.max_features, training.inputs.n_features)
        self._places, rng = NO_PLACES, np.random.default_rng(training.seed)
        if random_thresholds:
            self._places = Places.of(training.inputs, features_per_split, rng)
        self._per_thread = threading.local()
        variant = getattr(settings, "variant", "cart")
        self._rules = CartRules(
            n_classes=training.n_classes,
            use_entropy=training.task.is_classification
            and (settings.criterion == "entropy" or variant != "cart"),
            multiway=variant != "cart",
            use_gain_ratio=variant == "c4.5",
            # A tree of n leaves is never deeper than that.
            max_depth=int(
                min(filter(None, [settings.max_depth, settings.max_leaf_nodes, len(training.rows)]))
            ),
            min_rows_to_split=int(max(settings.min_samples_split, 2 * settings.min_samples_leaf)),
            min_rows_in_leaf=int(settings.min_samples_leaf),
            min_weight_in_leaf=0.0,
            min_gain=0.0,
            features_per_split=features_per_split,
        )

    def grow(self, weights: Floats, rng: np.random.Generator) -> Grown:
        """A tree on the rows of positive weight. Other weights must come in another array."""
        settings, grower = self._settings, self._grower()
        if weights is not grower.weights:
            total = self._per_thread.total = float(weights.sum())
            rules = self._rules._replace(
                min_weight_in_leaf=max(settings.min_weight_fraction_leaf * total, 1e-300),
                min_gain=settings.min_impurity_decrease * total,
                is_unweighted=bool(weights.max() == 1 and total == np.count_nonzero(weights)),
            )
            grower.weigh(weights, rules)
        grown, total = grower.grow(rng), self._per_thread.total
        if settings.max_leaf_nodes:
            grown = pruning.pruned(grown, pruning.keep_best_first(grown, settings.max_leaf_nodes))
        if settings.ccp_alpha:
            keep = pruning.keep_worthwhile(grown, grown.gains, settings.ccp_alpha * total)
            grown = pruning.pruned(grown, keep)
        return grown

    def _grower(self) -> CartGrower:
        if not hasattr(self._per_thread, "grower"):
            training, settings = self._training, self._settings
            prunes = (
                settings.max_leaf_nodes or settings.ccp_alpha or getattr(settings, "pruning", None)
            )
            self._per_thread.grower = CartGrower(
                training.inputs,
                self._places,
                training.target,
                training.rows,
                self._rules,
                for_pruning=bool(prunes),
            )
        grower: CartGrower = self._per_thread.grower
        return grower


def fit_tree(
    training: TrainingData, settings: TreeSettings, pruning_rows: Rows | None = None
) -> FitResult:
    """Grow a tree and prune it, against `pruning_rows` or else a share of the training rows.

    Pruning makes a choice per node, far too many for rows that will be scored afterwards.
    """
    rng = np.random.default_rng(training.seed)
    if settings.pruning and pruning_rows is None:
        rows, pruning_rows = training.hold_out(settings.validation_fraction, rng)
        training = replace(training, rows=rows)
    grown = TreeMaker(training, settings).grow(training.training_weights(), rng)

    def error(rows: Rows, prediction: Floats) -> float:
        predicted = prediction.argmax() if len(prediction) > 1 else prediction
        errors = training.task.errors(training.target[rows] - predicted)
        return float((training.weights[rows] * errors).sum())

    if settings.pruning and pruning_rows is not None and len(pruning_rows):
        gains = pruning.validation_gains(grown, training.inputs.codes, pruning_rows, error)
        gains[np.abs(gains) < 1e-12 * np.abs(gains).max(initial=0)] = 0  # rounding is no gain
        keep = gains > 0 if settings.pruning == "pre" else pruning.keep_worthwhile(grown, gains)
        grown = pruning.pruned(grown, keep)
    importances = grown.importances(training.inputs.n_features)
    return FitResult(TreeSum(grown.tree, np.zeros(training.task.n_outputs)), importances)


def cart_nanoseconds(work: Workload) -> float:
    full_depth = 1.3 * math.log2(work.n_rows / work.setting("min_samples_leaf", 1) + 2)
    depth = min(work.setting("max_depth", math.inf), full_depth)
    per_feature = 0.9 if work.setting("random_thresholds") else 1.8
    per_row = depth * (9 + per_feature * work.n_split_features) + 8 * work.n_scores
    return float(work.setting("n_estimators", 1) * (2e5 + work.n_rows * per_row))


def cart_bytes(work: Workload) -> float:
    n_leaves = 0.5 * work.n_rows / work.setting("min_samples_leaf", 1)
    n_leaves = min(n_leaves, work.most_leaves_by_depth)
    shares_pure_leaves = work.n_outputs > 1 and n_leaves == 0.5 * work.n_rows
    per_tree = n_leaves * (10 if shares_pure_leaves else 16 + 8 * work.n_outputs)
    n_trees = work.setting("n_estimators", 1) * (2 if work.is_out_of_bag else 1 + work.n_fits)
    return float(
        work.n_rows * (4 * work.n_features + 8 * work.n_outputs + 100) + per_tree * n_trees
    )


_COST = Cost(cart_nanoseconds, cart_bytes, typical=0.2)
SPECS = [
    LearnerSpec("tree", TreeSettings, fit_tree, cost=_COST, n_useful_copies=1, rank=10, warm_up={})
]
