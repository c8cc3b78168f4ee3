from functools import partial

import numpy as np
import pytest
from sklearn import metrics as peer

import automl
from automl.metrics.custom import find_scorer
from automl.metrics.scorers import SCORERS
from tables import targets_of

VALUE_PEERS = {
    "mse": peer.mean_squared_error,
    "rmse": peer.root_mean_squared_error,
    "rmsle": peer.root_mean_squared_log_error,
    "mae": peer.mean_absolute_error,
    "mape": peer.mean_absolute_percentage_error,
    "poisson_deviance": peer.mean_poisson_deviance,
    "gamma_deviance": peer.mean_gamma_deviance,
    automl.tweedie(1.3): partial(peer.mean_tweedie_deviance, power=1.3),
    automl.pinball(0.9): partial(peer.mean_pinball_loss, alpha=0.9),
    "pinball_.25": partial(peer.mean_pinball_loss, alpha=0.25),
    "r2": peer.r2_score,
    "explained_variance": peer.explained_variance_score,
    "max_error": lambda y, predicted, sample_weight: peer.max_error(y, predicted),
    "adjusted_r2": lambda *pair, **weights: 1 - (1 - peer.r2_score(*pair, **weights)) * 59 / 56,
}


def class_peers(n_classes, positive):
    average = {"average": "macro"} if n_classes > 2 else {"pos_label": positive}
    by_label = {"accuracy": peer.accuracy_score, "balanced_accuracy": peer.balanced_accuracy_score}
    for name in ("precision", "recall", "f1"):
        score = partial(getattr(peer, f"{name}_score"), zero_division=0)
        by_label |= {
            name: partial(score, **average),
            f"{name}_macro": partial(score, average="macro"),
        }

    def one_against_rest(score):
        labels = range(n_classes) if n_classes > 2 else [positive]
        return lambda y, p, **weights: np.mean([score(y == k, p[:, k], **weights) for k in labels])

    return {
        "log_loss": peer.log_loss,
        "roc_auc": one_against_rest(peer.roc_auc_score),
        "average_precision": one_against_rest(peer.average_precision_score),
    } | {
        name: lambda y, p, score=score, **weights: score(y, p.argmax(axis=1), **weights)
        for name, score in by_label.items()
    }


def test_every_metric_has_a_peer():
    assert set(SCORERS) <= set(VALUE_PEERS) | set(class_peers(2, 1))


@pytest.mark.parametrize("seed", range(3))
def test_regression_metrics_agree_with_scikit_learn(seed):
    y, predicted, weights = np.random.default_rng(seed).uniform(0.1, 9, (3, 60))
    for name, expected in VALUE_PEERS.items():
        score = find_scorer(name).score(targets_of(y, weights=weights), predicted[:, None])
        assert score == pytest.approx(expected(y, predicted, sample_weight=weights)), name


@pytest.mark.parametrize(("n_classes", "positive"), [(2, 1), (2, 0), (4, 1)])
def test_class_metrics_agree_with_scikit_learn_despite_ties(n_classes, positive):
    rng = np.random.default_rng(n_classes)
    y, weights = rng.integers(n_classes, size=80), rng.uniform(0.1, 3, 80)
    odds = rng.integers(1, 4, (80, n_classes)) + (y[:, None] == np.arange(n_classes))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    for name, expected in class_peers(n_classes, positive).items():
        score = SCORERS[name].score(targets_of(y, n_classes, weights, positive), probabilities)
        assert score == pytest.approx(expected(y, probabilities, sample_weight=weights)), name


@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("mape", [0, 1]),
        ("rmsle", [-1, 1]),
        ("r2", [1, 1]),
        ("poisson_deviance", [-1, 1]),
        ("gamma_deviance", [0, 1]),
    ],
)
def test_an_undefined_metric_is_nan_and_the_worst_error(name, y):
    assert np.isnan(SCORERS[name].score(targets_of(y), np.ones((2, 1))))
    assert SCORERS[name].error(targets_of(y), np.ones((2, 1))) == np.inf


def test_a_users_function_gets_weights_by_name_or_position():
    targets = targets_of([1, 3], weights=np.array([0.5, 1.5]))
    for fn in (peer.mean_absolute_error, lambda y, p, w: np.average(abs(y - p), weights=w)):
        assert find_scorer(automl.Metric(fn)).score(targets, np.zeros((2, 1))) == 2.5


def test_a_users_function_never_takes_a_built_in_name():
    assert find_scorer(automl.Metric(peer.log_loss)).name == "custom_log_loss"
