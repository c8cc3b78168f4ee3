"""The contract that every learner keeps."""

import numpy as np
import pytest
from sklearn.base import is_classifier

import automl
from automl import learners
from tables import numeric

CASES = [
    (name, task)
    for name in learners.__all__
    for task in (["binary", "multiclass"] if name.endswith("Classifier") else ["regression"])
]
every_learner = pytest.mark.parametrize(("name", "task"), CASES)


def make(name, **settings):
    return getattr(learners, name)(random_state=0, **settings)


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@every_learner
def test_it_learns_despite_gaps(name, task):
    model = make(name).fit(*numeric(task, 1000, gaps=0.03))
    assert model.score(*numeric(task, 1000, seed=1, gaps=0.03)) > 0.72


@every_learner
def test_a_gap_is_information(name, task):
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
    assert model.score(X, y) > 0.65  # without the weights, nothing could be learned


@every_learner
def test_rows_without_weight_are_as_if_absent(name, task):
    X, y = numeric(task)
    weighted = make(name).fit(X, y, np.arange(400) < 300)
    np.testing.assert_allclose(outputs(weighted, X), outputs(make(name).fit(X[:300], y[:300]), X))


@every_learner
def test_threads_and_batches_change_nothing(name, task):
    X, y = numeric(task, 1200)
    expected = outputs(make(name).fit(X, y), X)
    threaded = make(name, n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(outputs(threaded, X), expected)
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
