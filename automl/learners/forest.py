"""Random forests and extra trees."""

from dataclasses import dataclass
from itertools import takewhile
from typing import ClassVar

import numpy as np
from joblib import Parallel, delayed

from automl.arrays import Floats, Rows, rows_where
from automl.learners.core import Fitted, Training
from automl.learners.predictors import TreeSum
from automl.learners.settings import Count, FeatureCount, Switch
from automl.learners.tree import TreeSettings, cart_rules
from automl.learners.trees.cart import grow_tree
from automl.learners.trees.nodes import Trees


@dataclass(kw_only=True, eq=False, repr=False)
class ForestSettings(TreeSettings):
    random_thresholds: ClassVar[bool] = False
    n_estimators: Count = 100
    max_features: FeatureCount = "sqrt"
    bootstrap: Switch = True


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesSettings(ForestSettings):
    random_thresholds: ClassVar[bool] = True
    bootstrap: Switch = False


def fit_forest(training: Training, settings: ForestSettings, *, out_of_bag: bool = True) -> Fitted:
    """Grow the trees. With `bootstrap` and `out_of_bag`, also predict the rows each left out."""
    bins, rows = training.bins, training.rows
    rules = cart_rules(training, settings, random_thresholds=settings.random_thresholds)
    out_of_bag = out_of_bag and settings.bootstrap
    row_weights = training.training_weights()

    def grow(index: int) -> tuple[Trees, Rows, Floats]:
        rng = np.random.default_rng([training.seed, index])
        weights, left_out = row_weights, rows[:0]
        if settings.bootstrap:
            draws = bootstrap_counts(len(rows), rng)
            weights = row_weights.copy()
            weights[rows] *= draws
            if out_of_bag:
                left_out = rows_where(draws == 0)
        tree = grow_tree(bins, training.target, weights, rules, rng)
        return tree, left_out, tree.leaf_sums(bins.codes, rows[left_out], training.n_outputs)

    indices = takewhile(
        lambda index: index == 0 or not training.stop.is_set(), range(settings.n_estimators)
    )
    threads = Parallel(training.n_threads, require="sharedmem", return_as="generator")
    trees = []
    sums, n_votes = np.zeros((len(rows), training.n_outputs)), np.zeros((len(rows), 1))
    for tree, left_out, predictions in threads(map(delayed(grow), indices)):
        trees.append(tree)
        sums[left_out] += predictions
        n_votes[left_out] += 1

    forest = TreeSum(Trees.join(trees), np.zeros(training.n_outputs), divisor=len(trees))
    return Fitted(forest, sums / np.where(n_votes, n_votes, np.nan) if out_of_bag else None)


def bootstrap_counts(n_rows: int, rng: np.random.Generator) -> Floats:
    """How often each row comes up in `n_rows` draws with replacement."""
    return np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows).astype(np.float64)
