import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy
from sklearn import tree as peer

import automl
import naive
from automl._core.arrays import all_rows
from automl.learners import DecisionTreeClassifier, DecisionTreeRegressor
from automl.learners.algorithms.tree import TreeSettings, fit_tree
from tables import numeric, target_from, training_of


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_a_tree_matches_brute_force(criterion, seed):
    rng = np.random.default_rng(seed)
    X, y, is_category = naive.awkward_table(rng, 200)
    n_classes = 0 if criterion == "squared_error" else 3
    y = target_from(y, "multiclass") if n_classes else y
    outputs, weights = np.eye(3)[y] if n_classes else y[:, None], rng.uniform(0.2, 2, 200)
    training = training_of(X, y, n_classes, weights, is_category)

    def purity(rows):
        sums, total = weights[rows] @ outputs[rows], weights[rows].sum()
        return (xlogy(sums, sums / total) if criterion == "entropy" else sums**2 / total).sum()

    expected = np.empty_like(outputs)
    for rows in naive.grow(training.inputs, training.rows, purity, min_rows=8, max_depth=3):
        expected[rows] = np.average(outputs[rows], axis=0, weights=weights[rows])
    tree = fit_tree(training, TreeSettings(criterion=criterion, max_depth=3, min_samples_leaf=8))
    predicted = tree.predictor.predict(training.inputs)
    np.testing.assert_allclose(predicted, expected, atol=1e-9)


@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 5},
        {"min_samples_split": 60},
        {"min_weight_fraction_leaf": 0.03},
        {"max_leaf_nodes": 11},
        {"min_impurity_decrease": 0.004},
        {"ccp_alpha": 0.004},
        {"ccp_alpha": 100.0},
    ],
    ids=str,
)
@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy"])
def test_exact_trees_agree_with_scikit_learn_under_each_limit(criterion, limit):
    is_regression = criterion == "squared_error"
    X, y = numeric("regression" if is_regression else "multiclass", 900, missing=0.05)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(0.5, 2, 900)
    name, method = (
        ("DecisionTreeRegressor", "predict")
        if is_regression
        else ("DecisionTreeClassifier", "predict_proba")
    )
    settings = {"criterion": criterion, "min_samples_leaf": 15} | limit
    ours = getattr(automl.learners, name)(max_bins=None, **settings).fit(X, y, weights)
    theirs = getattr(peer, name)(**settings).fit(X, y, weights)
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)


@pytest.fixture
def weather():
    """Quinlan's table, from Induction of Decision Trees (1986)."""
    columns = {
        "outlook": "ssorrrossrsoor",
        "heat": "hhhmcccmcmmmhm",
        "humidity": "hhhhnnnhnnnhnh",
        "windy": "nynnnyynnnyyny",
    }
    return pd.DataFrame({name: list(cells) for name, cells in columns.items()}), list(
        "NNPPPNPNPPPPPN"
    )


@pytest.mark.parametrize("variant", ["id3", "c4.5"])
def test_the_textbook_tree_prints_as_its_rules(weather, variant):
    assert str(DecisionTreeClassifier(variant=variant).fit(*weather)).splitlines() == [
        "if outlook is 'r':",
        "    if windy is 'n':",
        "        P (100%)",
        "    elif windy is 'y':",
        "        N (100%)",
        "    else:",
        "        P (60%)",
        "elif outlook is 's':",
        "    if humidity is 'h':",
        "        N (100%)",
        "    elif humidity is 'n':",
        "        P (100%)",
        "    else:",
        "        N (60%)",
        "elif outlook is 'o':",
        "    P (100%)",
        "else:",
        "    P (64%)",
    ]


def test_gain_ratio_resists_the_many_valued_column_that_information_gain_falls_for():
    y = np.arange(64) % 2
    X = pd.DataFrame(
        {
            "id": np.arange(64).astype(str),
            "hint": np.append(1 - y[:2], y[2:]),
            "noise": np.arange(64) // 32,
        }
    )
    assert str(DecisionTreeClassifier(variant="id3").fit(X, y)).startswith("if id is")
    assert str(DecisionTreeClassifier(variant="c4.5").fit(X, y)).startswith("if hint <= 0.5:")


def test_pruning_treats_the_branches_of_a_category_as_one_split(weather):
    tree = DecisionTreeClassifier(variant="id3", max_leaf_nodes=5).fit(*weather)
    assert tree.rules().count("outlook") == 3
    assert tree.get_n_leaves() == 4


def test_rules_say_where_missing_values_go():
    tree = DecisionTreeRegressor().fit([[1], [np.nan], [4], [6]], [5, 5, 9, 9])
    assert tree.rules() == "if x0 <= 2.5 or is missing:\n    5\nelse:\n    9"


@pytest.mark.parametrize("pruning", ["pre", "post"])
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_pruning_against_validation_rows_matches_recursion(task, pruning):
    (X, y), (X_val, y_val) = (
        numeric(task, 200, missing=0.2),
        numeric(task, 150, seed=1, missing=0.2),
    )
    kind = DecisionTreeRegressor if task == "regression" else DecisionTreeClassifier
    full = kind(random_state=0).fit(X, y).pipeline_
    nodes, binner = full.predictor.trees.nodes, full.preparation.steps[0]
    codes, val_codes = binner.transform(X).codes, binner.transform(X_val).codes

    def as_leaf(rows, val_rows):
        if task == "regression":
            return ((y_val[val_rows] - y[rows].mean()) ** 2).sum()
        return (y_val[val_rows] != np.bincount(y[rows]).argmax()).sum()

    def error_and_leaves(at, rows, val_rows):
        if at < 0:
            return as_leaf(rows, val_rows), 1
        feature, low, high, children = nodes[at]
        left, val_left = (
            (low <= each[feature]) & (each[feature] <= high) for each in (codes, val_codes)
        )
        sides = [(rows & left, val_rows & val_left), (rows & ~left, val_rows & ~val_left)]
        below = np.sum(
            [error_and_leaves(child, *side) for child, side in zip(children, sides, strict=True)],
            axis=0,
        )
        incumbent = sum(as_leaf(*side) for side in sides) if pruning == "pre" else below[0]
        return below if incumbent < as_leaf(rows, val_rows) - 1e-9 else (as_leaf(rows, val_rows), 1)

    error, n_leaves = error_and_leaves(0, np.ones(200, bool), np.ones(150, bool))
    tree = kind(pruning=pruning, random_state=0).fit(X, y, X_val=X_val, y_val=y_val)
    errors = (
        (tree.predict(X_val) - y_val) ** 2 if task == "regression" else tree.predict(X_val) != y_val
    )
    assert errors.sum() == pytest.approx(error)
    assert 1 < tree.get_n_leaves() == n_leaves < len(nodes)


def test_pruning_in_a_search_leaves_the_scored_rows_alone():
    X, y = numeric("regression")
    split = {"rows": all_rows(300), "validation_rows": all_rows(400)[300:]}
    first, second = (
        fit_tree(training_of(X, each, **split), TreeSettings(pruning="post")).predictor.trees
        for each in (y, np.append(y[:300], -y[300:]))
    )
    np.testing.assert_array_equal(first.values, second.values)


def test_a_full_tree_learns_xor_and_huge_offsets_exactly():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([0, 1, 1, 0])
    np.testing.assert_array_equal(DecisionTreeClassifier().fit(X, y).predict(X), y)
    np.testing.assert_array_equal(DecisionTreeRegressor().fit(X, y + 1e15).predict(X), y + 1e15)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_node_of_few_rows_gets_the_best_split(task):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, y, is_category = naive.awkward_table(rng, 200)
        X, is_category = np.tile(X, 3) + np.repeat([0, 0, 1], X.shape[1]), np.tile(is_category, 3)
        X[:, : X.shape[1] // 3] = rng.permutation(X[:, : X.shape[1] // 3])
        y, weights, min_rows = target_from(y, task), rng.uniform(0.2, 2, 200), 1 + seed % 3
        rows = np.sort(rng.permutation(200)[: 2 + seed % 23]).astype(np.uint32)
        training = training_of(X, y, 2 * (task == "binary"), weights, is_category, rows=rows)

        def purity(some, weights=weights, y=y):
            return (weights[some] @ y[some]) ** 2 / weights[some].sum()

        best = max(naive.best_split(training.inputs, rows, purity, min_rows)[0], 0)
        tree = fit_tree(training, TreeSettings(max_depth=1, min_samples_leaf=min_rows)).predictor
        means = tree.predict(training.inputs)[rows, -1]
        assert weights[rows] @ means**2 - purity(rows) == pytest.approx(best, rel=1e-5, abs=1e-9)
