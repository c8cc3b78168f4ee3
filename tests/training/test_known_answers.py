"""Simulated jobs whose right answer is known."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

import automl
from automl.data.text import words_of
from tables import numeric, quick_fit


def noise(rng, n_rows, n_columns=4):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("ensemble", ["stacking", "none"])
def test_a_target_keeps_its_sign(sign, ensemble):
    X, signal = numeric("regression")
    y = sign * np.maximum(signal, 0)
    model = quick_fit(X, y, algorithms=["linear", "gbdt"], ensemble=ensemble)
    for predicted in (model.predict(X), model.predict_interval(X), model.oof_predictions()):
        assert (sign * predicted).min() >= 0


@pytest.mark.filterwarnings("ignore:The model is not clearly better")
@pytest.mark.parametrize("seed", range(3))
def test_totals_add_up_after_learning_a_logarithm(seed):
    rng = np.random.default_rng(seed)
    X = noise(rng, 300)
    y = np.exp(X.x0 / 2 + 1.5 * rng.normal(size=300))
    space = {"linear": {"target_transform": "log"}}
    model = quick_fit(X, y, algorithms="linear", search_space=space, max_trials=1)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.1)


def test_absolute_error_gets_the_median_from_a_learner_of_the_mean():
    rng = np.random.default_rng(0)
    X = noise(rng, 1500)
    y = X.x0 + 3 * rng.exponential(size=1500)
    model = quick_fit(X, y, algorithms="linear", metric="mae", max_trials=1)
    assert np.mean(y < model.predict(X)) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_few_columns_are_found_among_many(task):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 600))
    y = X[:, :4].sum(axis=1) + rng.normal(size=700) / 2
    y = y if task == "regression" else y > 0
    scores = quick_fit(X[:150], y[:150], max_trials=2).evaluate(X[150:], y[150:])
    assert scores["rmse"] < 0.62 if task == "regression" else scores["roc_auc"] > 0.93


@pytest.mark.filterwarnings("ignore:The model is not clearly better")
@pytest.mark.parametrize(
    "options",
    [{"cv": LeaveOneOut()}, {"cv": LeaveOneGroupOut(), "groups": np.arange(40) // 4}],
    ids=["rows", "groups"],
)
def test_noise_has_no_skill_in_the_smallest_folds(options):
    scores = []
    for rng in map(np.random.default_rng, range(4)):
        y = (
            rng.permutation(40) % 2
            if "groups" not in options
            else np.repeat(rng.permutation(10) % 2, 4)
        )
        space = {"gbdt": {"min_samples_leaf": 2, "learning_rate": 0.3}}
        model = quick_fit(
            noise(rng, 40),
            y,
            metric="roc_auc",
            algorithms="gbdt",
            search_space=space,
            max_trials=1,
            **options,
        )
        scores.append(model.expected_score.value)
    assert np.mean(scores) < 0.6


@pytest.mark.parametrize("metric", ["rmse", "mae", "mape"])
def test_skewed_noise_has_no_skill_under_any_metric(metric):
    rng = np.random.default_rng(0)
    with pytest.warns(automl.DataWarning, match="not clearly better"):
        quick_fit(noise(rng, 400), rng.lognormal(size=400), metric=metric)


def test_copies_of_a_rare_class_are_named():
    table = noise(np.random.default_rng(0), 1500).assign(y=np.arange(1500) < 20)
    with pytest.warns(automl.DataWarning, match="75% of the rows of class True repeat"):
        quick_fit(
            pd.concat([table, *[table[:20]] * 3]), "y", algorithms="random_forest", max_trials=1
        )


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_named_weight_counts_as_repeated_rows_wherever_it_is_scored(task, tmp_path):
    X, y = numeric(task)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y, w=1 + np.arange(400) % 3)
    quick_fit(table[:300], "y", sample_weight="w").save(tmp_path / "model")
    model, test = automl.load(tmp_path / "model"), table[300:]
    repeated = test.loc[test.index.repeat(test.w)].drop(columns="w")
    weighted, expected = (
        pd.Series(model.evaluate(each)).drop("adjusted_r2", errors="ignore")
        for each in (test, repeated)
    )
    pd.testing.assert_series_equal(weighted, expected)
    pd.testing.assert_frame_equal(model.leaderboard(test), model.leaderboard(repeated))
    assert model.evaluate(test[test.columns[::-1]]) == pytest.approx(
        model.evaluate(test), nan_ok=True
    )


def test_class_weights_hold_with_validation_rows():
    rng = np.random.default_rng(0)
    X = noise(rng, 3000)
    y = rng.random(3000) < 1 / (1 + np.exp(3 - X.x0))
    weights = np.where(y[:1500], 13.0, 1.0)
    model = quick_fit(X[:1500], y[:1500], sample_weight=weights, validation=(X[1500:], y[1500:]))
    assert model.evaluate(X, y)["recall"] > 0.5


@pytest.mark.parametrize(
    ("one", "other"),
    [("मिला", "मैला"), ("good 👍", "good 👎"), ("fine :)", "fine :("), ("கல்", "கால்"), ("5 ★", "5 ☆")],
)
def test_words_that_differ_stay_apart(one, other):
    assert words_of(one) != words_of(other)


def test_a_word_is_whole_however_its_accents_are_encoded():
    assert words_of("Cafe\u0301 हिन्दी") == words_of("café हिन्दी") == ["café", "हिन्दी"]


@pytest.fixture(scope="module")
def incomes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": rng.uniform(20, 120, 900),
            "debt": rng.lognormal(0, 2, 900),
            "z": rng.normal(size=900),
        }
    )
    return X[300:], quick_fit(X[:300], X.income[:300] + 20 * X.z[:300], max_trials=1)


@pytest.mark.parametrize(
    ("factor", "n_rows"), [(1000, 1), (1000, 600), (0.001, 1), (0.01, 30), (12, 30)]
)
def test_a_changed_unit_is_named(incomes, factor, n_rows):
    X, model = incomes
    with pytest.warns(automl.DataWarning, match="'income'.*unit"):
        model.predict(X[:n_rows].assign(income=X.income * factor))


def test_ordinary_rows_are_not_taken_for_another_unit(incomes):
    X, model = incomes
    with warnings.catch_warnings(record=True, action="always") as caught:
        for rows in (
            X,
            X.nlargest(30, "income"),
            X.assign(income=1.2 * X.income),
            *X[:200].to_dict("records"),
        ):
            model.predict(rows)
    assert not caught


@pytest.fixture(scope="module")
def churn():
    rng = np.random.default_rng(0)
    X = noise(rng, 3000)
    return X.assign(y=np.where(X.x0 + rng.logistic(size=3000) / 2 > 1.2, "churned", "stayed"))


@pytest.mark.parametrize("metric", ["f1", "average_precision", "balanced_accuracy", "log_loss"])
def test_the_other_class_gets_the_same_labels_and_its_own_score(churn, metric, tmp_path):
    quick_fit(churn[:1000], "y", metric=metric).save(tmp_path / "model")
    model, test = automl.load(tmp_path / "model"), churn[1000:]
    other = model.with_positive_class("stayed")
    assert (model.positive_class, other.positive_class) == ("churned", "stayed")
    np.testing.assert_array_equal(other.predict(test), model.predict(test))
    assert other.evaluate(test)["recall"] == np.mean(
        model.predict(test[test.y == "stayed"]) == "stayed"
    )
    for each in (other, other.with_threshold(0.7)):
        assert each.expected_score.value == pytest.approx(each.evaluate(test)[metric], abs=0.05)
    assert other.leaderboard()["score"][0] == pytest.approx(other.expected_score.value, abs=0.03)
    assert other.with_positive_class("churned").expected_score == model.expected_score


def test_refit_keeps_the_positive_class_and_estimators_keep_the_last(churn):
    model = pickle.loads(pickle.dumps(quick_fit(churn[:500], "y", max_trials=1)))
    flipped = churn[:500].assign(y=churn.y.map({"churned": "stayed", "stayed": "churned"}))
    assert model.refit(flipped).positive_class == "churned"
    estimator = automl.AutoMLClassifier(max_trials=1).fit(churn[["x0"]], churn.y)
    assert estimator.model_.positive_class == "stayed"


def test_refit_keeps_the_task():
    X, y = numeric("multiclass")
    model = quick_fit(X, y, max_trials=1)
    for labels in (y.clip(max=1), np.random.default_rng(0).poisson(0.1 + y)):
        assert model.refit(X, labels).task == "multiclass"
    with pytest.raises(automl.InputError, match="refit keeps the task"):
        quick_fit(X, y.clip(max=1), max_trials=1).refit(X, y)


def test_a_named_index_is_mentioned_and_can_have_a_role():
    X, y = numeric("regression")
    frame = pd.DataFrame(X, pd.Index(np.arange(400) // 4, name="region"))
    with pytest.warns(automl.DataWarning, match="index 'region'"):
        quick_fit(frame, y, max_trials=1)
    assert not quick_fit(frame, y, groups="region", max_trials=1).warnings


def test_a_code_for_missing_in_the_target_is_named():
    X, y = numeric("regression")
    with pytest.warns(automl.DataWarning) as caught:
        quick_fit(X, np.where(np.arange(400) % 20, y, -999), max_trials=1)
    assert "is -999 in 20 rows" in str(caught[0].message)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_label_that_the_model_never_saw_counts_as_wrong(task):
    X, y = numeric(task)
    model = quick_fit(X, y, max_trials=1)
    labels, predicted = np.where(np.arange(400) < 40, 7, y), model.predict(X)
    with pytest.warns(automl.DataWarning, match="40 rows have labels"):
        scores = model.evaluate(X, labels)
    assert scores["accuracy"] == np.mean(predicted == labels)
    if task == "binary":
        assert scores["precision"] == np.mean(labels[predicted == 1] == 1)
