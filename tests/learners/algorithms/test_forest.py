import numpy as np
import pytest

import naive
from automl.learners import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from automl.learners.algorithms.forest import ForestSettings, fit_forest
from automl.learners.bootstrap import draw_counts
from tables import numeric, training_of


def test_a_bootstrap_leaves_out_about_37_percent():
    counts = draw_counts(100_000, ForestSettings(), np.random.default_rng(0))
    assert counts.sum() == 100_000
    assert (counts == 0).mean() == pytest.approx(0.368, abs=0.005)


def test_out_of_bag_predictions_come_from_the_trees_that_left_a_row_out():
    training = training_of(*numeric("regression", 60), seed=3, wants_out_of_bag=True)
    forest, _, out_of_bag, *_ = fit_forest(training, ForestSettings(n_estimators=4))
    trees = forest.trees
    by_tree = naive.leaf_sums(trees, training.inputs.codes, 4)
    left_out = np.array(
        [draw_counts(60, ForestSettings(), np.random.default_rng([3, t])) == 0 for t in range(4)]
    ).T
    with np.errstate(invalid="ignore"):
        expected = (by_tree * left_out).sum(axis=1) / left_out.sum(axis=1)
    assert np.isnan(expected).any()
    np.testing.assert_allclose(out_of_bag[:, 0], expected)


def test_random_labels_score_at_chance_out_of_bag():
    X, _ = numeric("binary", 1000)
    y = np.random.default_rng(5).integers(2, size=1000)
    forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    assert forest.score(X, y) > 0.99
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("max_samples", "size"), [(0.25, 50), (30, 30), (None, 200)])
def test_max_samples_is_a_share_or_a_count(max_samples, size):
    settings = ForestSettings(max_samples=max_samples, bootstrap=False)
    counts = draw_counts(200, settings, np.random.default_rng(0))
    assert (counts.sum(), counts.max()) == (size, 1)


def test_a_majority_vote_counts_whole_trees():
    X, y = numeric("multiclass")
    shares = (
        RandomForestClassifier(n_estimators=7, min_samples_leaf=30, voting="hard")
        .fit(X, y)
        .predict_proba(X)
    )
    np.testing.assert_allclose(7 * shares, np.rint(7 * shares))


@pytest.mark.parametrize("max_bins", [255, None])
def test_extra_trees_draw_thresholds_evenly_by_value(max_bins):
    x = np.linspace(0, 1, 1001)[:, None] ** 3
    stumps = ExtraTreesRegressor(
        n_estimators=2000, max_depth=1, max_bins=max_bins, random_state=0
    ).fit(x, x[:, 0])
    edges = stumps.pipeline_.preparation.steps[0].edges
    thresholds = edges[stumps.pipeline_.predictor.trees.nodes["high"] - 1]
    assert np.quantile(thresholds, [0.25, 0.5, 0.75]) == pytest.approx([0.25, 0.5, 0.75], abs=0.04)


@pytest.mark.parametrize("rule", [{}, {"criterion": "entropy"}])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("n_features", [3, 40])
def test_an_extra_tree_takes_the_best_of_its_random_splits(
    n_features, n_classes, is_weighted, rule
):
    """On binary columns the threshold is forced, so the tree must equal an ordinary one."""
    rng = np.random.default_rng(0)
    X, weights = rng.integers(2, size=(600, n_features)), rng.random(600) if is_weighted else None
    y = (X[:, -3:] @ [1, 2, 4] + (rng.random(600) < 0.3)) % n_classes
    settings = {"n_estimators": 1, "max_features": None, "bootstrap": False, "max_depth": 3}
    ours, ordinary = (
        kind(**settings, **rule).fit(X, y, weights)
        for kind in (ExtraTreesClassifier, RandomForestClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(X), ordinary.predict_proba(X))


@pytest.mark.parametrize("rule", [{}, {"min_samples_leaf": 40}, {"min_weight_fraction_leaf": 0.07}])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_features", [3, 40])
def test_an_extra_tree_for_values_takes_the_best_allowed_split(n_features, is_weighted, rule):
    rng = np.random.default_rng(0)
    X, weights = rng.random((600, n_features)) < 0.25, rng.random(600) if is_weighted else None
    y = X[:, -3:] @ [1, 2, 4] + rng.normal(1000, 1, 600)
    settings = {"n_estimators": 1, "bootstrap": False, "max_depth": 3}
    ours, ordinary = (
        kind(**settings, **rule).fit(X, y, weights)
        for kind in (ExtraTreesRegressor, RandomForestRegressor)
    )
    np.testing.assert_allclose(ours.predict(X), ordinary.predict(X))


def test_an_extra_tree_takes_the_best_of_the_features_that_it_draws():
    """Each column is there 13 times, so 30 of the 39 always hold a copy of each."""
    rng = np.random.default_rng(0)
    X = np.tile(rng.integers(2, size=(600, 3)), 13)
    y = X[:, :3] @ [1, 2, 4] + rng.normal(size=600)
    settings = {"n_estimators": 5, "bootstrap": False, "max_depth": 2}
    ours = ExtraTreesRegressor(**settings, max_features=30, random_state=0).fit(X, y)
    np.testing.assert_allclose(
        ours.predict(X), RandomForestRegressor(**settings).fit(X, y).predict(X)
    )
