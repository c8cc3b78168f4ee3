import numpy as np
import pytest
from sklearn import ensemble as peer

import naive
from automl.learners import AdaBoostClassifier, AdaBoostRegressor
from tables import numeric, training_of


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_samme_agrees_with_scikit_learn(task):
    X, y = numeric(task, 250)
    ours = AdaBoostClassifier(n_estimators=12, learning_rate=0.7).fit(X, y)
    theirs = peer.AdaBoostClassifier(n_estimators=12, learning_rate=0.7).fit(X, y)
    trees = ours.pipeline_.predictor.trees
    np.testing.assert_allclose(
        trees.values[trees.leaf_starts[:-1]].max(axis=1), theirs.estimator_weights_
    )
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_weighs_trees_by_druckers_rule_and_takes_their_median(loss):
    X, y = numeric("regression", 100)
    model = AdaBoostRegressor(n_estimators=7, loss=loss, random_state=0).fit(X, y)
    says = model.pipeline_.predictor.weights
    by_tree = naive.leaf_sums(
        model.pipeline_.predictor.trees, training_of(X, y).inputs.codes, len(says)
    )
    weights = np.ones(100)
    for values, say in zip(by_tree.T, says, strict=True):
        share = abs(values - y) / abs(values - y).max()
        losses = {"linear": share, "square": share**2, "exponential": 1 - np.exp(-share)}[loss]
        error = np.average(losses, weights=weights)
        assert say == pytest.approx(np.log((1 - error) / error))
        weights *= (error / (1 - error)) ** (1 - losses)
    medians = [min(v for v in row if says[row <= v].sum() >= says.sum() / 2) for row in by_tree]
    np.testing.assert_array_equal(model.predict(X), medians)
