import pickle

import joblib
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neural_network import MLPRegressor

import automl
from automl.learners.registry import ALGORITHMS
from tables import QUICK, mixed, numeric

SPACE = {"solver": "lsqr", "shrinkage": {"low": 0.0, "high": 0.2}, "scaling": "standard"}


@pytest.fixture(autouse=True)
def lda():
    built_in = dict(ALGORITHMS)
    automl.register("lda", classifier=LinearDiscriminantAnalysis, space=SPACE)
    yield
    for name in ALGORITHMS.keys() - built_in:
        del ALGORITHMS[name]


def fit(X, y, **options):
    return automl.fit(X, y, **{"max_trials": 3, "search_space": QUICK, "verbose": False} | options)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_registered_learner_joins_the_default_search(backend):
    with joblib.parallel_config(backend=backend):
        model = fit(*mixed("multiclass"), n_jobs=2)
    [row] = model.leaderboard().query("algorithm == 'lda'").itertuples()
    assert 0 <= row.params["shrinkage"] <= 0.2
    assert model.select(row.model).evaluate(*mixed("multiclass", seed=1))["accuracy"] > 0.75


def test_it_is_left_out_of_a_task_that_it_cannot_do():
    assert "lda" not in set(fit(*numeric("regression")).leaderboard()["algorithm"])
    with pytest.raises(automl.InputError, match="'lda' does regression"):
        fit(*numeric("regression"), algorithms=["lda"])


def test_it_can_be_pickled_but_not_saved(tmp_path):
    X, y = numeric("binary")
    model = fit(X, y)
    with pytest.raises(automl.InputError, match="only our own learners, and lda_1 uses 'lda_1'"):
        model.select("lda_1").save(tmp_path / "model")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    model.select("hist_booster_0").save(tmp_path / "model")
    assert (
        not automl.load(tmp_path / "model").leaderboard().query("algorithm == 'lda'")["kept"].item()
    )


def test_choices_may_be_any_objects_and_fits_are_seeded():
    space = {
        "hidden_layer_sizes": [(4,), (3, 3)],
        "solver": "lbfgs",
        "tol": 1.0,
        "max_fun": {"low": 500, "high": 900},
    }
    automl.register("net", regressor=MLPRegressor(), space=space)
    first, second = (
        fit(*numeric("regression"), algorithms=["net"], ensemble="none").leaderboard()
        for _ in range(2)
    )
    assert first["failure"].isna().all()
    assert first["score"].tolist() == second["score"].tolist()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gbdt", {"classifier": LinearDiscriminantAnalysis}, "not built in"),
        ("mine", {}, "without a classifier or a regressor"),
        ("mine", {"classifier": len}, "no scikit-learn estimator"),
        (
            "mine",
            {"classifier": LinearDiscriminantAnalysis, "space": {"solvr": 1}},
            "Did you mean 'solver'",
        ),
    ],
)
def test_a_mistake_shows_at_once(name, options, message):
    with pytest.raises(automl.InputError, match=message):
        automl.register(name, **options)
