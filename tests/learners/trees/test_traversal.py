import numpy as np
import pytest

import naive
from automl.learners.registry import ALGORITHMS
from automl.learners.trees.nodes import Trees
from tables import target_from, training_of


@pytest.mark.parametrize("algorithm", ["hist_booster", "random_forest"])
def test_leaf_sums_match_a_walk_row_by_row(algorithm):
    rng = np.random.default_rng(0)
    X, signal, is_category = naive.awkward_table(rng, 2100)
    training = training_of(X, target_from(signal, "multiclass"), 3, is_category=is_category)
    learner = ALGORITHMS[algorithm]
    trees = learner.fit(training, learner.settings_type(n_estimators=2)).predictor.trees
    rows, codes = rng.permutation(training.rows), training.bins.codes
    expected = naive.leaf_sums(trees, codes[:, rows], 3)
    np.testing.assert_array_equal(trees.leaf_sums(codes, rows, 3), expected)
    doubled = Trees.join([trees, trees])
    np.testing.assert_allclose(doubled.leaf_sums(codes, rows, 3), 2 * expected, atol=1e-12)
    np.testing.assert_array_equal(doubled.head(trees.n_trees).leaf_sums(codes, rows, 3), expected)
