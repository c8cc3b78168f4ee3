import numpy as np
import pytest

import naive
from automl.learners.registry import ALGORITHMS
from automl.learners.trees.nodes import Trees
from automl.learners.trees.traversal import leaf_sums
from tables import target_from, training_of


@pytest.mark.parametrize("max_bins", [255, None])
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("hist_booster", {}), ("hist_booster", {"growth": "symmetric"}), ("random_forest", {})],
)
def test_leaf_sums_match_a_walk_row_by_row(algorithm, settings, max_bins):
    rng = np.random.default_rng(0)
    X, signal, is_category = naive.awkward_table(rng, 2100)
    X[:, 0] += rng.random(2100) / 10
    training = training_of(X, target_from(signal, "multiclass"), 3, None, is_category, max_bins)
    learner = ALGORITHMS[algorithm]
    trees = learner.fit(training, learner.make_settings(n_estimators=2, **settings)).predictor.trees
    codes = training.inputs.codes
    expected = naive.leaf_sums(trees, codes, 3)
    for n_rows in (0, 1, 4, 5, 127, 128, 129, 2100):
        np.testing.assert_array_equal(
            leaf_sums(trees, codes[:, :n_rows].copy(), 3), expected[:n_rows]
        )
    doubled = Trees.join([trees, trees])
    np.testing.assert_allclose(leaf_sums(doubled, codes, 3), 2 * expected, atol=1e-12)
    np.testing.assert_array_equal(leaf_sums(doubled.head(trees.n_trees), codes, 3), expected)


def test_a_single_row_passes_through_many_trees_of_which_some_are_only_a_leaf():
    X, signal, is_category = naive.awkward_table(np.random.default_rng(0), 200)
    training = training_of(X, target_from(signal, "multiclass"), 3, None, is_category)
    booster, codes = ALGORITHMS["hist_booster"], training.inputs.codes[:, :3].copy()
    settings = booster.make_settings(n_estimators=50, leaf_penalty=3.0)
    trees = booster.fit(training, settings).predictor.trees
    assert 0 < np.count_nonzero(np.diff(trees.node_starts)) < trees.n_trees
    np.testing.assert_array_equal(leaf_sums(trees, codes, 3), naive.leaf_sums(trees, codes, 3))
