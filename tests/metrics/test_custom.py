"""A user's own metric is called rightly, and decides what is predicted."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as peer

import automl
from automl.metrics.custom import find_scorer
from tables import numeric, quick_fit, targets_of


def noisy_line(n_rows=2400):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 1, (n_rows, 2)), columns=["level", "spread"])
    return X, 20 + 10 * X.level + (0.5 + 3 * X.spread) * rng.normal(size=n_rows)


@pytest.mark.parametrize("algorithms", [["hist_booster"], ["linear"]], ids=str)
@pytest.mark.parametrize("quantile", [0.2, 0.9])
def test_a_pinball_loss_gets_its_quantile(quantile, algorithms):
    X, y = noisy_line()
    metric = automl.Metric(partial(peer.mean_pinball_loss, alpha=quantile), needs="value")
    model = quick_fit(X[:1200], y[:1200], metric=metric, algorithms=algorithms, max_trials=2)
    assert np.mean(y[1200:] <= model.predict(X[1200:])) == pytest.approx(quantile, abs=0.05)


@pytest.mark.parametrize("ensemble", ["weighted", "stacking", "none"])
def test_any_lopsided_cost_moves_the_prediction(ensemble):
    def cost(actual, predicted):
        return np.mean(np.where(actual > predicted, 20, 1) * np.abs(actual - predicted) ** 1.5)

    X, y = noisy_line()
    model = quick_fit(X[:1200], y[:1200], metric=automl.Metric(cost), ensemble=ensemble)
    predicted = model.predict(X[1200:])
    assert all(cost(y[1200:], predicted) < cost(y[1200:], predicted + by) for by in (-1, 1))


def test_a_deviance_never_meets_a_prediction_of_zero():
    X, signal = numeric("regression")
    y = np.random.default_rng(0).poisson(np.exp(signal / 2))
    metric = automl.Metric(peer.mean_poisson_deviance)
    model = quick_fit(X, y, metric=metric, algorithms=["linear", "gbdt", "tree"])
    assert model.leaderboard()["failure"].isna().all()
    assert model.predict(X).min() > 0
    assert model.predict_interval(X).min() == 0


@pytest.mark.parametrize("positive", ["a", "b"])
def test_two_classes_come_as_0_and_1(positive):
    X, y = numeric("binary")
    labels, metric = np.array(["a", "b"])[y], automl.Metric(peer.roc_auc_score, True)
    scores = quick_fit(X, labels, metric=metric, positive_class=positive, max_trials=1).evaluate(
        X, labels
    )
    assert scores["roc_auc_score"] == pytest.approx(scores["roc_auc"])


def test_a_wrong_direction_is_refused():
    with pytest.raises(automl.InputError, match="greater_is_better=True"):
        quick_fit(*numeric("binary"), metric=automl.Metric(peer.roc_auc_score))


def test_a_metric_that_looks_for_its_labels_in_the_0_and_1_draws_a_warning():
    X, y = numeric("binary")
    metric = automl.Metric(lambda actual, chances: np.mean(((actual == "b") - chances) ** 2))
    with pytest.warns(automl.DataWarning) as caught:
        quick_fit(X, np.array(["a", "b"])[y], metric=metric, max_trials=1)
    assert "y_true as 0 and 1" in str(caught[0].message)


@pytest.mark.parametrize(
    "fn",
    [
        lambda y, p, w: np.average(abs(y - p), weights=w),
        lambda y, p, weights=None: np.average(abs(y - p), weights=weights),
        lambda y, p, power=1, sample_weight=None: np.average(
            abs(y - p) ** power, weights=sample_weight
        ),
        peer.mean_absolute_error,
    ],
)
def test_weights_reach_the_parameter_that_is_for_them(fn):
    targets = targets_of([0, 0], weights=np.array([3.0, 1.0]))
    assert find_scorer(automl.Metric(fn)).score(targets, np.array([[2.0], [6.0]])) == 3


def test_a_metric_without_weights_is_refused_where_there_are_some():
    X, y = numeric("regression")
    metric = automl.Metric(lambda y, p, power=1: np.mean(abs(y - p) ** power))
    with pytest.raises(automl.InputError, match="takes none"):
        quick_fit(X, y, metric=metric, sample_weight=1 + np.arange(400) % 2)


@pytest.mark.parametrize("fn", [peer.log_loss, lambda y, p: peer.log_loss(y, p)])
def test_rows_may_lack_a_class(fn):
    X, y = numeric("multiclass")
    labels = np.array(list("abcd"))[np.append(3, y[1:])]
    model = quick_fit(X, labels, metric=automl.Metric(fn))
    assert model.leaderboard()["failure"].isna().all()
    own, built_in, *_ = model.evaluate(X[1:], labels[1:]).values()
    assert own == pytest.approx(built_in, abs=0.03)
