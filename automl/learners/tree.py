"""A single CART tree."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from automl.learners.core import Fitted, Training
from automl.learners.predictors import TreeSum
from automl.learners.settings import (
    Count,
    CountFromTwo,
    FeatureCount,
    OptionalCount,
    count_features,
    one_of,
)
from automl.learners.trees.cart import CartRules, grow_tree


@dataclass(kw_only=True, eq=False, repr=False)
class TreeSettings:
    # Regression trees always use squared error, of which Gini impurity is a special case.
    criterion: Annotated[str, one_of("gini", "entropy", "squared_error")] = "gini"
    max_depth: OptionalCount = None
    min_samples_split: CountFromTwo = 2
    min_samples_leaf: Count = 1
    max_features: FeatureCount = None


def cart_rules(
    training: Training, settings: TreeSettings, *, random_thresholds: bool = False
) -> CartRules:
    return CartRules(
        n_classes=training.n_classes,
        use_entropy=training.n_classes > 0 and settings.criterion == "entropy",
        max_depth=int(settings.max_depth or len(training.rows)),
        min_rows_to_split=int(max(settings.min_samples_split, 2 * settings.min_samples_leaf)),
        min_rows_in_leaf=int(settings.min_samples_leaf),
        features_per_split=count_features(settings.max_features, training.bins.n_features),
        random_thresholds=random_thresholds,
    )


def fit_tree(training: Training, settings: TreeSettings) -> Fitted:
    tree = grow_tree(
        training.bins,
        training.target,
        training.training_weights(),
        cart_rules(training, settings),
        np.random.default_rng(training.seed),
    )
    return Fitted(TreeSum(tree, np.zeros(training.n_outputs)))
