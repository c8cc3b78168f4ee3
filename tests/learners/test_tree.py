import numpy as np
import pytest
from scipy.special import xlogy
from sklearn import tree as peer

import naive
from automl.learners import DecisionTreeClassifier, DecisionTreeRegressor
from automl.learners.tree import TreeSettings, fit_tree
from tables import numeric, target_from, training_of


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_a_tree_matches_brute_force(criterion, seed):
    rng = np.random.default_rng(seed)
    X, y, is_category = naive.awkward_table(rng, 200)
    n_classes = 0 if criterion == "squared_error" else 3
    y = target_from(y, "multiclass") if n_classes else y
    outputs, weights = np.eye(3)[y] if n_classes else y[:, None], rng.uniform(0.2, 2, 200)
    training = training_of(X, y, n_classes, weights, is_category)

    def purity(rows):
        sums, total = weights[rows] @ outputs[rows], weights[rows].sum()
        return (xlogy(sums, sums / total) if criterion == "entropy" else sums**2 / total).sum()

    expected = np.empty_like(outputs)
    for rows in naive.grow(training.bins, training.rows, purity, min_rows=8, max_depth=3):
        expected[rows] = np.average(outputs[rows], axis=0, weights=weights[rows])
    tree = fit_tree(training, TreeSettings(criterion=criterion, max_depth=3, min_samples_leaf=8))
    predicted = tree.predictor.predict(training.bins, training.rows)
    np.testing.assert_allclose(predicted, expected, atol=1e-9)


def test_a_regression_tree_agrees_with_scikit_learn():
    X, y = numeric("regression", 250, gaps=0.1)
    settings = {"max_depth": 5, "min_samples_leaf": 3, "min_samples_split": 12}
    expected = peer.DecisionTreeRegressor(**settings).fit(X, y).predict(X)
    np.testing.assert_allclose(DecisionTreeRegressor(**settings).fit(X, y).predict(X), expected)


def test_a_full_tree_learns_xor_and_huge_offsets_exactly():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([0, 1, 1, 0])
    np.testing.assert_array_equal(DecisionTreeClassifier().fit(X, y).predict(X), y)
    np.testing.assert_array_equal(DecisionTreeRegressor().fit(X, y + 1e15).predict(X), y + 1e15)
