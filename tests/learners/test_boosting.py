from threading import Event

import numpy as np
import pytest
from sklearn import ensemble as peer

import naive
from automl import learners
from automl.arrays import all_rows
from automl.learners.boosting import HistBoosterSettings, fit_hist_booster
from automl.learners.predictors import softmax
from tables import TASKS, numeric, target_from, training_of


def naive_booster(training, settings):
    """Newton boosting, one tree per class and round."""
    y, weights, n_classes = training.target, training.weights, training.n_classes
    l1, l2 = settings.l1_regularization, settings.l2_regularization
    truth = np.eye(n_classes)[y.astype(int)] if n_classes else y[:, None]
    base = np.average(truth, axis=0, weights=weights)
    scores = np.tile(np.log(base) if n_classes else base, (len(y), 1))
    link = softmax if n_classes else np.copy
    if not n_classes:
        l1 *= np.sqrt(np.average((y - base) ** 2, weights=weights))
    for _ in range(settings.n_estimators):
        means = link(scores)
        for k in [1] if n_classes == 2 else range(truth.shape[1]):
            gradients, hessians = weights * (means[:, k] - truth[:, k]), weights.copy()
            if n_classes:
                hessians *= means[:, k] * (1 - means[:, k]) * (1.5 if n_classes == 3 else 1)

            def pull(rows, gradients=gradients):
                return np.sign(gradients[rows].sum()) * max(abs(gradients[rows].sum()) - l1, 0)

            def step(rows, hessians=hessians, pull=pull):
                return pull(rows) / (hessians[rows].sum() + l2)

            for rows in naive.grow(
                training.bins,
                training.rows,
                lambda rows, pull=pull, step=step: pull(rows) * step(rows),
                min_rows=settings.min_samples_leaf,
                max_leaves=settings.max_leaf_nodes,
                max_depth=settings.max_depth,
            ):
                scores[rows, k] -= settings.learning_rate * step(rows)
    return link(scores)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("task", TASKS)
def test_the_booster_matches_brute_force(task, seed):
    rng = np.random.default_rng(seed)
    X, signal, is_category = naive.awkward_table(rng, 150)
    n_classes = {"binary": 2, "multiclass": 3, "regression": 0}[task]
    training = training_of(
        X, target_from(signal, task), n_classes, rng.uniform(0.2, 2, 150), is_category
    )
    settings = HistBoosterSettings(
        n_estimators=2,
        learning_rate=0.5,
        max_leaf_nodes=6,
        max_depth=3,
        min_samples_leaf=7,
        l1_regularization=0.3 * (seed % 2),
        l2_regularization=2.0 * (seed // 2),
    )
    predicted = fit_hist_booster(training, settings).predictor.predict(training.bins, training.rows)
    np.testing.assert_allclose(predicted, naive_booster(training, settings), atol=1e-8)


@pytest.mark.parametrize("task", TASKS)
def test_gbdt_agrees_with_scikit_learn(task):
    X, y = numeric(task, 250)
    weights = np.random.default_rng(0).uniform(0.5, 2, 250)
    kind, method = (
        ("Regressor", "predict") if task == "regression" else ("Classifier", "predict_proba")
    )
    settings = {"n_estimators": 5, "max_depth": 2, "min_samples_leaf": 10}
    ours = getattr(learners, f"GBDT{kind}")(**settings).fit(X, y, weights)
    theirs = getattr(peer, f"GradientBoosting{kind}")(**settings).fit(X, y, weights)
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-8)


def test_early_stopping_keeps_the_rounds_up_to_the_best():
    X, y = numeric("regression")
    y += np.random.default_rng(1).normal(size=400)
    training = training_of(X, y, rows=all_rows(300), validation_rows=all_rows(400)[300:])
    options = {"n_estimators": 150, "learning_rate": 0.3, "subsample": 0.7, "min_samples_leaf": 2}
    stopped = fit_hist_booster(training, HistBoosterSettings(**options, n_iter_no_change=150))
    full = fit_hist_booster(training_of(X, y, rows=all_rows(300)), HistBoosterSettings(**options))

    def error(n_trees):
        sums = full.predictor.trees.head(n_trees).leaf_sums(
            training.bins.codes, training.validation_rows, 1
        )
        return ((full.predictor.base + sums[:, 0] / full.predictor.divisor - y[300:]) ** 2).sum()

    assert stopped.predictor.trees.n_trees == min(range(1, 151), key=error) < 100


def test_patience_ends_a_long_run():
    booster = learners.HistBoosterRegressor(n_estimators=10**9, early_stopping=True, random_state=0)
    assert booster.fit(*numeric("regression")).n_iter_ < 5000


def test_a_stopped_booster_returns_what_it_has():
    stop = Event()
    stop.set()
    training = training_of(*numeric("regression"), stop=stop)
    assert (
        0
        < fit_hist_booster(
            training, HistBoosterSettings(n_estimators=10**9)
        ).predictor.trees.n_trees
        < 1000
    )


def test_each_tree_uses_only_its_share_of_the_columns():
    booster = learners.HistBoosterRegressor(max_features=2, min_samples_leaf=2, random_state=0)
    trees = booster.fit(*numeric("regression")).predictor_.trees
    used = [set(nodes["feature"]) for nodes in np.split(trees.nodes, trees.node_starts[1:-1])]
    assert max(map(len, used)) == 2
    assert set().union(*used) == set(range(5))


def test_a_weak_signal_is_found_in_a_million_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(1_000_000, 2)).astype(float)
    y = 1000 * (X[:, 0] > 1) + (X[:, 1] > 2) * (X[:, 0] > 1) * 5
    booster = learners.HistBoosterRegressor(n_estimators=1, learning_rate=1.0, max_leaf_nodes=3)
    np.testing.assert_allclose(booster.fit(X, y).predict(X[:100]), y[:100], atol=1e-6)
