import numpy as np
import pytest

import naive
from automl.learners import RandomForestClassifier
from automl.learners.forest import ForestSettings, bootstrap_counts, fit_forest
from tables import numeric, training_of


def test_a_bootstrap_leaves_out_about_37_percent():
    counts = bootstrap_counts(100_000, np.random.default_rng(0))
    assert counts.sum() == 100_000
    assert (counts == 0).mean() == pytest.approx(0.368, abs=0.005)


def test_out_of_bag_predictions_come_from_the_trees_that_left_a_row_out():
    training = training_of(*numeric("regression", 60), seed=3)
    forest, out_of_bag = fit_forest(training, ForestSettings(n_estimators=4))
    trees = forest.trees
    by_tree = naive.leaf_sums(trees, training.bins.codes, 4)
    left_out = np.array(
        [bootstrap_counts(60, np.random.default_rng([3, t])) == 0 for t in range(4)]
    ).T
    with np.errstate(invalid="ignore"):
        expected = (by_tree * left_out).sum(axis=1) / left_out.sum(axis=1)
    assert np.isnan(expected).any()
    np.testing.assert_allclose(out_of_bag[:, 0], expected)


def test_random_labels_score_at_chance_out_of_bag():
    X, _ = numeric("binary", 1000)
    y = np.random.default_rng(5).integers(2, size=1000)
    forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert forest.score(X, y) > 0.99
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.05)
