from threading import Event

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as peer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

import naive
from automl import learners
from automl._core.arrays import all_rows, softmax
from automl.learners.algorithms.boosting import HistBoosterSettings, fit_hist_booster
from automl.learners.trees.traversal import leaf_sums
from tables import TASKS, numeric, target_from, training_of


def naive_booster(training, settings):
    """Newton boosting, one tree per class and round."""
    y, weights, n_classes = training.target, training.weights, training.n_classes
    l1, l2 = settings.l1_regularization, settings.l2_regularization
    targets = np.eye(n_classes)[y.astype(int)] if n_classes else y[:, None]
    base = np.average(targets, axis=0, weights=weights)
    scores = np.tile(np.log(base) if n_classes else base, (len(y), 1))
    link = softmax if n_classes else np.copy
    if not n_classes:
        l1 *= np.sqrt(np.average((y - base) ** 2, weights=weights))
    for _ in range(settings.n_estimators):
        means = link(scores)
        for k in [1] if n_classes == 2 else range(targets.shape[1]):
            gradients, hessians = weights * (means[:, k] - targets[:, k]), weights.copy()
            if n_classes:
                hessians *= means[:, k] * (1 - means[:, k]) * (1.5 if n_classes == 3 else 1)

            def pull(rows, gradients=gradients):
                return np.sign(gradients[rows].sum()) * max(abs(gradients[rows].sum()) - l1, 0)

            def step(rows, hessians=hessians, pull=pull):
                return pull(rows) / (hessians[rows].sum() + l2)

            for rows in naive.grow(
                training.inputs,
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
        category_sets=False,
        l1_regularization=0.3 * (seed % 2),
        l2_regularization=2.0 * (seed // 2),
    )
    predicted = fit_hist_booster(training, settings).predictor.predict(training.inputs)
    np.testing.assert_allclose(predicted, naive_booster(training, settings), atol=1e-5)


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
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)


def test_early_stopping_keeps_the_rounds_up_to_the_best():
    X, y = numeric("regression")
    y += np.random.default_rng(1).normal(size=400)
    training = training_of(X, y, rows=all_rows(300), validation_rows=all_rows(400)[300:])
    options = {"n_estimators": 150, "learning_rate": 0.3, "subsample": 0.7, "min_samples_leaf": 2}
    stopped = fit_hist_booster(training, HistBoosterSettings(**options, n_iter_no_change=150))
    full = fit_hist_booster(training_of(X, y, rows=all_rows(300)), HistBoosterSettings(**options))

    def error(n_trees):
        sums = leaf_sums(
            full.predictor.trees.head(n_trees), training.inputs.codes[:, 300:].copy(), 1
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
    trees = booster.fit(*numeric("regression")).pipeline_.predictor.trees
    used = [set(nodes["feature"]) for nodes in np.split(trees.nodes, trees.node_starts[1:-1])]
    assert max(map(len, used)) == 2
    assert set().union(*used) == set(range(5))


def test_a_weak_signal_is_found_in_a_million_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(1_000_000, 2)).astype(float)
    y = 1000 * (X[:, 0] > 1) + (X[:, 1] > 2) * (X[:, 0] > 1) * 5
    booster = learners.HistBoosterRegressor(n_estimators=1, learning_rate=1.0, max_leaf_nodes=3)
    np.testing.assert_allclose(booster.fit(X, y).predict(X[:100]), y[:100], atol=1e-3)


def trees_of(booster):
    trees = booster.pipeline_.predictor.trees
    return np.split(trees.nodes, trees.node_starts[1:-1])


@pytest.mark.parametrize("kind", [learners.GBDTRegressor, learners.HistBoosterRegressor])
def test_two_stumps_fit_the_textbook_ages(kind):
    habits = [[0, 0], [0, 1], [1, 0], [1, 1]]  # shops a lot; answers questions
    booster = kind(n_estimators=2, learning_rate=1.0, max_depth=1, min_samples_leaf=1)
    np.testing.assert_allclose(
        booster.fit(habits, [14, 16, 24, 26]).predict(habits), [14, 16, 24, 26], atol=1e-6
    )


@pytest.mark.parametrize("task", TASKS)
def test_the_booster_agrees_with_lightgbm(task):
    X, y = numeric(task, 2000, missing=0.05)
    X = pd.DataFrame(X.round(1), columns=list("abcde"))
    kind, method = (
        ("Regressor", "predict") if task == "regression" else ("Classifier", "predict_proba")
    )
    shared = {"n_estimators": 3, "max_depth": 3, "min_child_weight": 10}
    ours = getattr(learners, f"HistBooster{kind}")(
        **shared, min_samples_leaf=1, l2_regularization=2
    )
    theirs = getattr(lightgbm, f"LGBM{kind}")(
        **shared, min_child_samples=1, reg_lambda=2, min_data_in_bin=1, verbose=-1
    )
    predicted, expected = (getattr(each.fit(X, y), method)(X) for each in (ours, theirs))
    np.testing.assert_allclose(predicted, expected, atol=1e-5)


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "huber"])
def test_robust_losses_agree_with_scikit_learn(loss):
    X, y = numeric("regression", 601)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(0.5, 2, 601)
    y[::20] += 30
    shared = {"loss": loss, "n_estimators": 3, "max_depth": 2, "min_samples_leaf": 30}
    ours = learners.GBDTRegressor(**shared, quantile=0.8, max_bins=None).fit(X, y, weights)
    theirs = peer.GradientBoostingRegressor(**shared, alpha=0.8).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=0.02)


def test_a_quantile_covers_its_share():
    X, y = numeric("regression", 4000)
    y += np.random.default_rng(1).exponential(size=4000)
    booster = learners.HistBoosterRegressor(
        loss="quantile", quantile=0.9, max_leaf_nodes=4, n_estimators=100
    )
    assert (y <= booster.fit(X[:3000], y[:3000]).predict(X))[3000:].mean() == pytest.approx(
        0.9, abs=0.03
    )


def test_the_poisson_loss_agrees_with_scikit_learn():
    X, signal = numeric("regression", 250)
    y = np.random.default_rng(0).poisson(np.exp(signal / 4))
    shared = {"loss": "poisson", "max_leaf_nodes": 4, "min_samples_leaf": 40}
    ours = learners.HistBoosterRegressor(**shared, n_estimators=5).fit(X, y)
    theirs = peer.HistGradientBoostingRegressor(**shared, max_iter=5).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-4)
    with pytest.raises(ValueError, match="never negative"):
        ours.fit(X, y - 1)


@pytest.mark.parametrize("seed", range(4))
def test_a_symmetric_tree_matches_brute_force(seed):
    X, y, is_category = naive.awkward_table(np.random.default_rng(seed), 200)
    training = training_of(X, y, is_category=is_category)
    residuals, leaves = y - y.mean(), np.zeros(200, int)

    def means(leaves):
        return (np.bincount(leaves, residuals) / np.bincount(leaves).clip(min=1))[leaves]

    for _ in range(4):
        options = [2 * leaves + left for left in naive.all_splits(training.inputs, training.rows)]
        leaves = min(options, key=lambda each: ((residuals - means(each)) ** 2).sum())
    settings = HistBoosterSettings(
        growth="symmetric", n_estimators=1, max_depth=4, min_samples_leaf=1, learning_rate=1
    )
    predicted = fit_hist_booster(training, settings).predictor.predict(training.inputs)
    np.testing.assert_allclose(predicted[:, 0], y.mean() + means(leaves), atol=1e-5)


def test_depthwise_growth_fills_a_level_before_the_next():
    x = np.arange(200.0)[:, None]
    settings = {"n_estimators": 1, "max_leaf_nodes": 4, "min_samples_leaf": 1}
    y = x[:, 0] / 100 + (x[:, 0] > 99) * x[:, 0]
    for growth, root_has_a_leaf in [("leafwise", True), ("depthwise", False)]:
        [nodes] = trees_of(learners.HistBoosterRegressor(growth=growth, **settings).fit(x, y))
        assert (nodes["children"][0] < 0).any() == root_has_a_leaf


def test_a_leaf_must_gain_more_than_its_penalty():
    X, y = np.repeat([[0], [1]], 50, axis=0), np.repeat([0, 7], 50)  # a loss of 100 half squares
    for penalty, n_nodes in [(49.9, 1), (50.1, 0)]:
        booster = learners.HistBoosterRegressor(n_estimators=1, leaf_penalty=penalty).fit(X, y)
        assert len(trees_of(booster)[0]) == n_nodes


@pytest.mark.parametrize("growth", ["leafwise", "symmetric"])
def test_each_node_draws_its_own_columns(growth):
    booster = learners.HistBoosterRegressor(
        growth=growth, max_features_per_node=1, learning_rate=1e-6, random_state=0
    )
    trees = trees_of(booster.fit(*numeric("regression")))
    assert {nodes["feature"][0] for nodes in trees} == set(range(5))
    assert max(len(set(nodes["feature"])) for nodes in trees) > 2


def test_one_split_takes_a_whole_set_of_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"shop": pd.Categorical(rng.integers(20, size=2000)), "x": rng.integers(2, size=2000)}
    )
    y = 10.0 * X["shop"].isin([1, 4, 5, 11, 12, 17, 19]) + X["x"]
    booster = learners.HistBoosterRegressor(n_estimators=1, learning_rate=1.0, max_leaf_nodes=4)
    np.testing.assert_allclose(booster.fit(X, y).predict(X), y, atol=1e-5)
    assert booster.set_params(category_sets=False).fit(X, y).score(X, y) < 0.6


def test_pairs_of_categories_show_what_neither_shows_alone():
    rng = np.random.default_rng(0)
    first, second = rng.integers(12, size=(2, 4000))
    X = pd.DataFrame({"a": first, "b": second}).astype(str)
    y = rng.integers(2, size=(12, 12))[first, second]
    booster = learners.HistBoosterClassifier(max_depth=1, category_pairs=True, random_state=0)
    assert booster.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.99
    assert booster.feature_importances_ == pytest.approx([0.5, 0.5], abs=0.05)


def test_vector_leaves_take_a_newton_step_for_every_class():
    X, y = numeric("multiclass")
    booster = learners.HistBoosterClassifier(
        n_estimators=1, vector_leaves=True, random_state=0
    ).fit(X, y)
    trees, shares = booster.pipeline_.predictor.trees, np.bincount(y) / 400
    leaves = naive.leaves_of(trees, 0, training_of(X, y).inputs.codes)
    for leaf, values in enumerate(trees.values):
        found = np.bincount(y[leaves == leaf], minlength=3) / (leaves == leaf).sum()
        np.testing.assert_allclose(
            values, 0.1 * (found - shares) / (1.5 * shares * (1 - shares)), atol=1e-5
        )


@pytest.mark.parametrize(
    "options",
    [
        {"top_rate": 0.2},
        {"subsample": 0.5},
        {"random_thresholds": True},
        {"random_thresholds": True, "growth": "symmetric", "min_samples_leaf": 1},
        {"vector_leaves": True, "top_rate": 0.2, "growth": "depthwise"},
        {"max_bins": None, "growth": "symmetric", "max_features": 0.8, "max_depth": 4},
        {"max_leaf_nodes": 300, "min_samples_leaf": 1, "subsample": 0.9, "min_child_weight": 0},
    ],
    ids=str,
)
def test_each_variant_learns_and_needs_no_particular_number_of_threads(options, monkeypatch):
    monkeypatch.setattr("automl.learners.algorithms.boosting.CELLS_WORTH_A_HELPER", 1000)
    (X, y), (X_new, y_new) = (
        numeric("multiclass", 12_000, missing=0.02),
        numeric("multiclass", seed=1),
    )
    alone, helped = (
        learners.HistBoosterClassifier(
            n_estimators=15, learning_rate=0.3, random_state=0, n_jobs=n_jobs, **options
        ).fit(X, y)
        for n_jobs in (1, 2)
    )
    assert alone.score(X_new, y_new) > 0.85
    np.testing.assert_array_equal(helped.predict_proba(X_new), alone.predict_proba(X_new))


def test_gbdt_linear_is_logistic_regression_on_the_leaves():
    X, y = numeric("binary")
    model = learners.GBDTLinearClassifier(n_estimators=5, alpha=0.01, random_state=0).fit(X, y)
    trees, codes = model.pipeline_.predictor.trees, training_of(X, y).inputs.codes
    leaves = np.column_stack([naive.leaves_of(trees, tree, codes) for tree in range(5)])
    indicators = OneHotEncoder().fit_transform(leaves)
    expected = (
        LogisticRegression(C=1 / (0.01 * 400), tol=1e-8)
        .fit(indicators, y)
        .predict_proba(indicators)
    )
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=2e-3)


def test_the_unit_of_the_weights_does_not_forbid_splits():
    X, y = numeric("regression")
    tiny, plain = (
        learners.HistBoosterRegressor(n_estimators=5).fit(X, y, np.full(400, unit))
        for unit in (2.0**-20, 1)
    )
    np.testing.assert_allclose(tiny.predict(X), plain.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "weight", "message"),
    [
        (learners.GBDTRegressor(max_depth=None, max_bins=None), 1, "Lower max_leaf_nodes"),
        (learners.GBDTLinearRegressor(loss="quantile"), 1, "loss must be"),
        (learners.AdaBoostRegressor(), 1e306, "under 1e"),
    ],
)
def test_what_cannot_work_is_refused(model, weight, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*numeric("regression", 20_000), np.full(20_000, weight))


@pytest.mark.parametrize("power", [1.4, 2])
def test_a_tweedie_leaf_takes_newtons_step(power):
    X, y = np.arange(40.0)[:, None] // 20, np.random.default_rng(0).gamma(2, np.repeat([1, 3], 20))
    booster = learners.HistBoosterRegressor(
        loss="tweedie", power=power, n_estimators=1, learning_rate=1
    )
    ratios = y.reshape(2, -1).mean(axis=1) / y.mean()
    steps = (ratios - 1) / (2 - power + (power - 1) * ratios)
    np.testing.assert_allclose(
        booster.fit(X, y).predict(X[::20]), y.mean() * np.exp(steps), rtol=1e-5
    )
