import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.metrics import f1_score, fbeta_score, recall_score
from sklearn.model_selection import TimeSeriesSplit

import automl
from automl.metrics.scorers import SCORERS
from tables import TASKS, mixed, numeric, outputs
from tables import quick_fit as fit


def skill(model, X, y):
    return model.evaluate(X, y)["r2" if model.task == "regression" else "accuracy"]


def test_a_mixed_table_gives_a_good_model(fitted):
    task, model = fitted
    assert model.task == task
    assert skill(model, *mixed(task, seed=1)) > 0.75
    assert model.leaderboard()["failure"].dropna().str.startswith("Pruned").all()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", ["soft_voting", "weighted", "stacking", "blending", "none"])
def test_each_ensemble_can_be_asked_for(kind, task):
    model = fit(*numeric(task), ensemble=kind)
    board = model.leaderboard()
    assert model.name == (board["model"][0] if kind == "none" else kind)
    assert len(board) == 3 + (kind != "none")
    assert skill(model, *numeric(task, seed=1)) > 0.75


def test_hard_voting_is_a_majority_of_its_members():
    X, y = numeric("binary")
    model = fit(X, y, metric="accuracy", ensemble="hard_voting")
    votes = [
        model.select(name).predict(X + 0.3)
        for name in model.leaderboard().query("weight > 0")["model"]
    ]
    assert len(votes) == 3
    np.testing.assert_array_equal(model.predict(X + 0.3), np.median(votes, axis=0))


@pytest.mark.parametrize("name", SCORERS)
def test_each_metric_steers_the_search_in_its_own_direction(name):
    X, y = numeric("regression" if SCORERS[name].needs == "value" else "binary", 120)
    model = fit(X, y + 10, metric=name)
    scores = model.leaderboard()["score"]
    assert (scores >= 0).all()
    assert scores.tolist() == sorted(scores, reverse=SCORERS[name].greater_is_better)
    singles = scores[model.leaderboard()["model"].str.contains(r"_\d")]
    assert model.study.best_value == singles.iloc[0]


def test_a_users_metric_sees_the_users_labels():
    def f2(y_true, predicted):
        return fbeta_score(y_true, predicted, beta=2, pos_label="high")

    X, y = mixed("binary")
    model = fit(
        X, y, metric=automl.Metric(f2, greater_is_better=True, needs="label"), ensemble="weighted"
    )
    assert model.evaluate(X, y)["f2"] == f2(y, model.predict(X)) > 0.8


def test_the_positive_class_can_be_chosen():
    (X, y), (X_new, y_new) = mixed("binary"), mixed("binary", seed=1)
    model = fit(X, y, positive_class="high")
    expected = recall_score(y_new, model.predict(X_new), pos_label="high")
    assert model.evaluate(X_new, y_new)["recall"] == pytest.approx(expected)


def test_a_regression_metric_makes_ratings_a_regression():
    X, ratings = numeric("multiclass")
    assert fit(X, ratings, metric="mae").task == "regression"


def test_a_weight_column_reaches_training_and_scores_and_is_no_feature():
    X, y = mixed("regression")
    both = pd.concat([X.assign(y=y, w=1000.0), X.assign(y=-y, w=0.1)], ignore_index=True)
    model = fit(both, "y", sample_weight="w", metric="r2")
    assert "w" not in model.column_types
    assert skill(model, X, y) > 0.8
    assert model.leaderboard()["score"][0] > 0.7


def test_a_target_left_in_the_table_is_not_learned_from():
    X, y = mixed("regression")
    assert "outcome" not in fit(X.assign(outcome=y), y).column_types
    with pytest.warns(automl.DataWarning, match="'outcome' in X is the target itself"):
        assert fit(X.assign(outcome=y), y.to_numpy()).column_types["outcome"] == "ignore"


@pytest.mark.filterwarnings("ignore:The model is not clearly better")
def test_random_labels_score_at_chance_despite_many_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": (np.arange(2000) // 2).astype(str), "x": rng.random(2000)})
    model = fit(X, rng.integers(2, size=2000), metric="roc_auc", max_trials=6)
    assert model.leaderboard()["score"].max() < 0.55


def test_rows_without_a_target_or_a_fold_have_no_oof_prediction():
    X, y = numeric("regression")
    y[-5:] = np.nan
    with pytest.warns(automl.DataWarning, match="5 of 400 rows have no target"):
        model = fit(X, y, cv=TimeSeriesSplit(3))
    assert np.flatnonzero(~np.isnan(model.oof_predictions())).tolist() == list(range(100, 395))


@pytest.mark.filterwarnings("ignore:The model is not clearly better")
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_class_with_one_row_keeps_its_column(task):
    X, y = numeric(task, 60)
    y = np.append(y[1:] * (task == "multiclass"), 7)
    model = fit(X, y, max_trials=20)
    assert model.classes_[-1] == 7
    assert model.leaderboard()["failure"].dropna().str.startswith("Pruned").all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_arrays_lists_and_sparse_matrices_are_the_same_table():
    X, y = numeric("regression", 100)
    expected = fit(X, y).predict(X)
    for same in (X.tolist(), scipy.sparse.csr_array(X), pd.DataFrame(X)):
        np.testing.assert_array_equal(fit(same, list(y)).predict(same), expected)


def test_fit_leaves_the_data_and_the_working_folder_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = mixed("binary")
    table = X.assign(y=y)
    fit(table, "y")
    pd.testing.assert_frame_equal(table, mixed("binary")[0].assign(y=y))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("task", TASKS)
def test_a_second_layer_is_validated_on_a_holdout_and_survives_a_save(task, tmp_path):
    model = fit(*mixed(task, 600), ensemble="multilayer", algorithms="tree")  # easy to improve on
    board, (X, y) = model.leaderboard(), mixed(task, seed=1)
    assert (model.name, set(board["validated_by"])) == ("multilayer", {"holdout"})
    assert board["model"].str.startswith("layer2_").sum() == 4
    assert board.query("selected")["finished_at"].item() == board["finished_at"].max()
    upper = model.select(board.query("kept and model.str.startswith('layer2_')")["model"].iloc[0])
    upper.save(tmp_path / "model")
    np.testing.assert_array_equal(outputs(automl.load(tmp_path / "model"), X), outputs(upper, X))
    assert min(skill(model, X, y), skill(upper, X, y)) > 0.7


@pytest.mark.full_bootstrap
def test_the_threshold_is_tuned_for_a_label_metric_and_can_be_changed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 2))
    y = rng.random(12_000) < 1 / (1 + np.exp(3.5 - 1.2 * X[:, 0]))
    model = fit(X[:4000], y[:4000], metric="f1", algorithms="linear")
    halfway, X, y = model.with_threshold(0.5), X[4000:], y[4000:]
    assert 0.05 < model.threshold < 0.3
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= model.threshold)
    assert model.evaluate(X, y)["f1"] == pytest.approx(f1_score(y, model.predict(X)))
    assert model.evaluate(X, y)["f1"] > halfway.evaluate(X, y)["f1"] + 0.1
    for each in (model, halfway):
        assert each.expected_score.low <= each.evaluate(X, y)["f1"] < each.expected_score.high


def test_probabilities_are_calibrated_even_if_the_learner_is_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    chances = 1 / (1 + np.exp(-2 * X[:, 0]))
    timid = {
        "gbdt": {"n_estimators": 10, "learning_rate": 0.03, "max_features": 1.0, "max_depth": 3}
    }
    model = fit(X, rng.random(3000) < chances, algorithms="gbdt", search_space=timid, max_trials=1)
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.04


def test_free_text_is_learned_from():
    def reviews(seed):
        rng = np.random.default_rng(seed)
        words, y = np.array([f"w{number}" for number in range(300)]), rng.integers(2, size=500)
        verdicts = np.where(
            y, "good not bad", "bad not good"
        )  # only pairs of words tell them apart
        return pd.DataFrame(
            {"review": [" ".join([*rng.choice(words, 6), each]) for each in verdicts]}
        ), y

    model = fit(*reviews(0))
    assert model.column_types == {"review": "text"}
    assert skill(model, *reviews(1)) > 0.95
    assert model.predict({"review": "Good, not BAD"}) == [1]


def test_a_wide_sparse_matrix_is_learned_from_whole():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((6000, 2500), density=0.008, random_state=rng, format="csr")
    y = X @ rng.normal(size=2500)
    model = fit(X[:5000], y[:5000], max_trials=1)
    assert len(model.column_types) < 500
    assert skill(model, X[5000:], y[5000:]) > 0.35  # the commonest columns alone explain under 0.15
    np.testing.assert_allclose(model.predict(X[:3].toarray()), model.predict(X[:3].tocoo()))


def test_polars_and_arrow_frames_are_the_same_table():
    X, y = mixed("binary")
    expected = fit(X, y).predict_proba(X)
    for same, labels in [
        (pl.from_pandas(X), pl.from_pandas(y)),
        (X.convert_dtypes(dtype_backend="pyarrow"), y),
        (X.convert_dtypes(), y),
    ]:
        np.testing.assert_array_equal(fit(same, labels).predict_proba(same), expected)


@pytest.mark.filterwarnings("ignore:.*alone predicts")
@pytest.mark.parametrize(
    "values", [[20240130, 20240131], [1e300, np.inf], [1e-300, 2e-300], [7, np.nan]]
)
def test_values_that_differ_are_told_apart(values):
    y = np.arange(80) % 2
    X = pd.DataFrame({"it": np.array(values)[y], "noise": np.random.default_rng(0).random(80)})
    assert skill(fit(X, y, max_trials=8), X, y) == 1


def test_a_latency_limit_thins_the_model(monkeypatch):
    monkeypatch.setattr("automl.training.latency.milliseconds_for", lambda _: 1.0)
    model = fit(*numeric("regression"), max_trials=8, max_latency_ms=5)
    results = model._fitted.results
    assert (
        sum(len(results.members[name].pipelines) for name in results.members_of([model.name])) == 2
    )
    with pytest.warns(automl.DataWarning, match="No model is sure to meet max_latency_ms=1"):
        fit(*numeric("regression"), max_latency_ms=1)


def test_a_table_too_large_for_the_memory_is_sampled_with_every_class(monkeypatch):
    monkeypatch.setenv("AUTOML_MEMORY_MB", "1")
    X, y = numeric("binary", 9000)
    y[4321] = 2
    with pytest.warns(automl.DataWarning, match="a sample of .* of its 9,000 rows"):
        model = fit(X, y, max_trials=12)
    assert model.leaderboard()["failure"].str.contains("MB").any()
    assert 2000 <= np.isfinite(model.oof_predictions()[:, 0]).sum() < 4000
    assert np.isfinite(model.oof_predictions()[4321]).all()
    assert skill(model, X, y) > 0.85


X, y = mixed("binary", 40)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"X": X[:3], "y": ["a", "b", "a"]}, "at least 4 rows"),
        ({"X": X[["amount", "amount"]]}, "More than one column is called 'amount'"),
        ({"X": np.ones((40, 2))}, "no column to learn from"),
        ({"X": np.ones(40)}, "rows and columns"),
        ({"y": "amuont"}, "Did you mean 'amount'"),
        ({"y": y[:9]}, "40 rows but the target has 9"),
        ({"y": y[::-1]}, "another order"),
        ({"y": ["yes", "no", "NA", "no"] * 10}, "two classes and 'NA'"),
        ({"y": ["a"] * 40}, "only one class"),
        ({"y": [f"v{n}" for n in range(40)]}, "too many for classes"),
        ({"y": [np.inf, *range(39)]}, "is inf in row 1"),
        ({"y": range(40), "metric": "mape"}, "never zero"),
        ({"task": "regression"}, "should hold numbers"),
        ({"task": "binary", "metric": "rmse"}, "is for regression, but the task is binary"),
        ({"metric": "roc-auc"}, "Did you mean 'roc_auc'"),
        ({"metric": len}, "Wrap a metric function"),
        ({"metric": automl.Metric(lambda y, p: 1 / 0)}, "raised ZeroDivisionError"),
        ({"positive_class": "hihg"}, "Did you mean 'high'"),
        ({"column_types": {"shpo": "ignore"}}, "Did you mean 'shop'"),
        ({"sample_weight": -np.ones(40)}, "not negative"),
        ({"ensemble": "stack"}, "Did you mean 'stacking'"),
        ({"ensemble": "hard_voting"}, "log_loss cannot score"),
        ({"ensemble": "blending", "cv": TimeSeriesSplit()}, "would ignore the folds"),
        ({"algorithms": ["forest"]}, "Unknown algorithm 'forest'"),
        ({"search_space": {"gbdt": {"loss": "poisson"}}}, "'poisson' is for regression"),
        ({"y": np.arange(40) / 7, "search_space": {"gbdt": {"loss": "log_loss"}}}, "is for class"),
        ({"time_budget": 0}, "time_budget must be a number above 0"),
        ({"max_trials": 1.5}, "max_trials must be a whole number"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"max_latency_ms": 9, "ensemble": "multilayer"}, "cannot thin"),
        ({"max_latency_ms": -1}, "max_latency_ms must be"),
        ({"groups": [1] * 40}, "too few groups"),
        ({"groups": [None, *range(39)]}, "groups has no value in row 1"),
        ({"groups": pd.Series(range(40))[::-1]}, "groups has X's index labels in another order"),
        ({"time_order": [1, 2] * 20}, "too few distinct values of time_order"),
        ({"time_order": "shop"}, "should hold dates"),
        ({"time_order": range(40), "cv": [(range(20, 40), range(20))]}, "not later than"),
        ({"groups": [1, 2] * 20, "cv": TimeSeriesSplit()}, "groups that it also trains on"),
        ({"validation": X}, "must be a pair"),
        ({"validation": (X, y), "cv": 3}, "Give one of them"),
        ({"X": X.assign(shop="x" * 1_000_001)}, "the limit is 1,000,000"),
        ({"X": np.eye(6003, 2), "y": np.arange(6003) // 3, "task": "multiclass"}, "limit is 2,000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(automl.InputError, match=message):
        fit(**{"X": X, "y": y} | options)
