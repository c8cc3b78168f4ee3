import numpy as np
import pytest
from sklearn import svm as peer
from sklearn.metrics.pairwise import rbf_kernel

from automl.learners import SVMClassifier, SVMRegressor
from automl.learners.algorithms.svm import _waves
from tables import numeric

EXACT = {"kernel": "linear", "C": 0.05, "scaling": None, "tol": 1e-7}
FREE_INTERCEPT = {"C": 0.05, "intercept_scaling": 100, "tol": 1e-9, "dual": False}


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_linear_margins_agree_with_scikit_learn(task):
    X, y = numeric(task)
    margins = SVMClassifier(**EXACT, probability=False).fit(X, y).pipeline_.predictor.scores(X)
    np.testing.assert_allclose(
        margins.squeeze(),
        peer.LinearSVC(**FREE_INTERCEPT).fit(X, y).decision_function(X),
        atol=1e-3,
    )


def test_linear_regression_agrees_with_scikit_learn():
    X, y = numeric("regression")
    theirs = peer.LinearSVR(
        **FREE_INTERCEPT, epsilon=0.1 * y.std(), loss="squared_epsilon_insensitive"
    )
    np.testing.assert_allclose(
        SVMRegressor(**EXACT).fit(X, y).predict(X), theirs.fit(X, y).predict(X), atol=1e-3
    )


def test_random_features_approximate_the_kernel():
    X, y = numeric("regression", 30)
    model = (
        SVMRegressor(gamma=0.2, n_components=20_000, scaling=None, random_state=0)
        .fit(X, y)
        .pipeline_.predictor
    )
    waves = _waves(X, model.frequencies, model.phases)
    np.testing.assert_allclose(waves @ waves.T, rbf_kernel(X, gamma=0.2), atol=0.03)


def test_probabilities_are_calibrated_on_a_ring():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    chance = 1 / (1 + np.exp(3 * (np.hypot(*X.T) - 1.2)))
    model = SVMClassifier(random_state=0).fit(X[:2000], (rng.random(6000) < chance)[:2000])
    assert abs(model.predict_proba(X[2000:])[:, 1] - chance[2000:]).mean() < 0.05
