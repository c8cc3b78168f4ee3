import numpy as np
import pytest
from sklearn import linear_model as peer

from automl.learners import LinearClassifier, LinearRegressor
from tables import numeric

SOLVERS = [
    ({"tol": 1e-7}, 1e-4),
    ({"solver": "gradient_descent", "max_iter": 3000, "tol": 1e-7}, 1e-4),
    ({"solver": "gradient_descent", "max_iter": 150, "batch_size": 40, "random_state": 0}, 0.04),
]
WEIGHTS = np.random.default_rng(0).uniform(0.2, 2, 400)


@pytest.mark.parametrize(("solver", "tolerance"), SOLVERS)
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_logistic_regression_agrees_with_scikit_learn(task, l1_ratio, solver, tolerance):
    X, y = numeric(task)
    ours = LinearClassifier(alpha=0.03, l1_ratio=l1_ratio, scaling=None, **solver).fit(
        X + 1, y, WEIGHTS
    )
    theirs = peer.LogisticRegression(
        C=1 / (0.03 * WEIGHTS.sum()), l1_ratio=l1_ratio, solver="saga", tol=1e-8, max_iter=9999
    )
    np.testing.assert_allclose(
        ours.predict_proba(X), theirs.fit(X + 1, y, WEIGHTS).predict_proba(X), atol=tolerance
    )


@pytest.mark.parametrize(("solver", "tolerance"), SOLVERS)
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_least_squares_agrees_with_scikit_learn(l1_ratio, solver, tolerance):
    X, y = numeric("regression")
    y /= np.sqrt(np.cov(y, aweights=WEIGHTS, ddof=0))
    ours = LinearRegressor(alpha=0.1, l1_ratio=l1_ratio, scaling=None, **solver).fit(
        X + 1, y, WEIGHTS
    )
    theirs = peer.ElasticNet(0.1, l1_ratio=l1_ratio or 1e-9, tol=1e-9).fit(X + 1, y, WEIGHTS)
    np.testing.assert_allclose(
        [*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_], atol=tolerance
    )
    if l1_ratio and "batch_size" not in solver:
        assert ours.coef_[3:].tolist() == [0, 0]


@pytest.mark.parametrize("scaling", ["standard", None])
def test_collinear_columns_share_their_weight(scaling):
    X, _ = numeric("regression")
    X = np.column_stack([X[:, 0], X[:, 0], X[:, 1] * 1e-7, np.ones(400)])
    y = 4 * X[:, 0] + 3e7 * X[:, 2] + 5
    model = LinearRegressor(alpha=0, scaling=scaling).fit(X, y)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [2, 2, 3e7, 0, 5], atol=1e-6)
    classifier = LinearClassifier(scaling=scaling).fit(X, y > 5)
    assert classifier.coef_[0, 0] == pytest.approx(classifier.coef_[0, 1], rel=1e-3)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_a_log_link_finds_scikit_learns_glm(power):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)), rng.uniform(0.5, 1.5, 300)
    y = 1000 * rng.gamma(2, np.exp(X @ [0.5, -0.3, 0]))
    glm = peer.TweedieRegressor(
        power=power, link="log", alpha=0, solver="newton-cholesky", tol=1e-9
    )
    ours = LinearRegressor(loss="tweedie", power=power, alpha=0, tol=1e-6).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, glm.fit(X, y, weights).coef_, atol=1e-4)
    np.testing.assert_allclose(ours.predict(X), glm.predict(X), rtol=1e-3)
