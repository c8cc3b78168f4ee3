import numpy as np
import pytest
from sklearn import neighbors as peer

from automl import learners
from tables import numeric


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("task", "n_rows"), [("multiclass", 7), ("multiclass", 2500), ("regression", 333)]
)
def test_neighbours_agree_with_scikit_learn(task, n_rows, weights, p):
    (X, y), (X_new, _) = numeric(task, n_rows), numeric(task, 300, seed=1)
    X, X_new = X + 1e6, np.vstack([X[:3], X_new]) + 1e6
    name, method = (
        ("KNeighborsRegressor", "predict")
        if task == "regression"
        else ("KNeighborsClassifier", "predict_proba")
    )
    ours = getattr(learners, name)(weights=weights, p=p, scaling=None).fit(X, y)
    theirs = getattr(peer, name)(
        weights=weights, p=p, algorithm="kd_tree", leaf_size=1, n_neighbors=5
    )
    if n_rows < 10:
        theirs.set_params(algorithm="ball_tree")
    np.testing.assert_allclose(
        getattr(ours, method)(X_new), getattr(theirs.fit(X, y), method)(X_new), atol=1e-5
    )


def test_an_outlier_costs_the_other_points_no_precision():
    X, y = numeric("regression")
    X[0, 0] = 1e12
    nearest = learners.KNeighborsRegressor(n_neighbors=1, scaling=None).fit(X, y)
    np.testing.assert_array_equal(nearest.predict(X + 1e-3), y)


def test_max_cells_bounds_what_is_stored():
    model = learners.KNeighborsRegressor(max_cells=500).fit(*numeric("regression"))
    assert model.pipeline_.predictor.points.n_points == 100
