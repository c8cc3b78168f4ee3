"""The contract that every learner keeps."""

import numpy as np
import pytest
from sklearn.base import is_classifier

import automl
from automl import learners
from tables import mixed, numeric

CASES = [
    (name, task)
    for name in learners.__all__
    for task in (["binary", "multiclass"] if name.endswith("Classifier") else ["regression"])
]
every_learner = pytest.mark.parametrize(("name", "task"), CASES)


def make(name, **settings):
    if name.startswith("KNeighbors"):
        settings["n_neighbors"] = 20
    if name.startswith("Additive"):
        settings |= {"n_bags": 2, "learning_rate": 0.5}
    return getattr(learners, name)(random_state=0, **settings)


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@every_learner
def test_it_learns_despite_missing_values(name, task):
    model = make(name).fit(*numeric(task, 1000, missing=0.03))
    assert model.score(*numeric(task, 1000, seed=1, missing=0.03)) > 0.72


@every_learner
def test_a_missing_value_is_information(name, task):
    X, y = numeric(task)
    is_top = y >= np.quantile(y, 0.7)
    X = np.where(is_top, np.nan, X[:, 4])[:, None]
    predicted = make(name).fit(X, y).predict(X)
    assert predicted[is_top].mean() > predicted[~is_top].mean() + 0.7


@every_learner
def test_weights_decide_between_rows_that_contradict_each_other(name, task):
    X, y = numeric(task)
    opposite = -y if task == "regression" else y.max() - y
    model = make(name).fit(np.vstack([X, X]), np.append(y, opposite), np.repeat([2, 0.002], 400))
    assert model.score(X, y) > 0.55  # without the weights, nothing could be learned


@every_learner
def test_rows_without_weight_are_as_if_absent(name, task):
    X, y = numeric(task)
    weighted = make(name).fit(X, y, np.arange(400) < 300)
    np.testing.assert_allclose(outputs(weighted, X), outputs(make(name).fit(X[:300], y[:300]), X))


@every_learner
def test_threads_and_batches_change_nothing(name, task):
    X, y = numeric(task, 1200)
    brief = {"n_epochs": 5} if name.startswith("MLP") else {}
    expected = outputs(make(name, **brief).fit(X, y), X)
    threaded = make(name, n_jobs=2, **brief).fit(X, y)
    rounding = 1e-11 if name.startswith("Gaussian") else 0  # of matrix products
    np.testing.assert_allclose(outputs(threaded, X), expected, rtol=0, atol=rounding)
    np.testing.assert_allclose(outputs(threaded, X[7:8]), expected[7:8], rtol=1e-5, atol=1e-6)


@every_learner
def test_constant_columns_give_a_constant_answer(name, task):
    _, y = numeric(task, 50)
    predicted = outputs(make(name).fit(np.ones((50, 2)), y), np.ones((3, 2)))
    assert np.isfinite(predicted).all()
    assert (predicted == predicted[0]).all()


def test_a_wrong_setting_is_named():
    with pytest.raises(automl.InputError, match="learning_rate must be a number above 0, not -1"):
        make("GBDTRegressor", learning_rate=-1).fit(*numeric("regression"))


@every_learner
def test_it_reads_categories_from_a_frame(name, task):
    (X, y), (X_new, y_new) = mixed(task, 800), mixed(task, seed=1)
    model = make(name).fit(X.drop(columns="day"), y)
    assert model.score(X_new.drop(columns="day"), y_new) > 0.55
    assert np.isfinite(outputs(model, X_new.drop(columns="day").assign(shop="unseen"))).all()


@every_learner
def test_wild_values_give_finite_answers(name, task):
    X, y = numeric(task, 100)
    wild = np.array([[np.inf, -np.inf, 1e308, 5e-324, np.nan]])
    assert np.isfinite(outputs(make(name).fit(X, y), wild)).all()
    assert np.isfinite(outputs(make(name).fit(np.vstack([wild, X[1:]]), y), X)).all()


@pytest.mark.parametrize("name", [name for name in learners.__all__ if name.endswith("Regressor")])
def test_the_unit_of_the_target_does_not_matter(name):
    X, y = numeric("regression")
    expected = make(name).fit(X, y).predict(X)
    np.testing.assert_allclose(
        make(name).fit(X, y * 2.0**40).predict(X) / 2.0**40, expected, atol=1e-6
    )


@pytest.mark.parametrize(
    "name",
    [name for name in learners.__all__ if name[:3] not in ("Gau", "KNe", "Lin", "MLP", "SVM")],
)
def test_importances_rank_the_columns(name):
    importances = make(name).fit(*numeric("binary", 1000)).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[0] > importances[1] > importances[3:].max()
