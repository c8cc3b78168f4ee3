"""Groups, time order and validation rows, at every stage where rows are split."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import automl
from automl._core.arrays import all_rows
from automl.validation.splits import plan_splits
from automl.validation.structure import Structure
from tables import numeric, quick_fit, spy_on, targets_of

NO_SKILL = pytest.mark.filterwarnings("ignore:The model is not clearly better")


def assert_apart(structure, combiner_rows, validating):
    assert len(combiner_rows)
    assert len(validating)
    if structure.groups is not None:
        assert not set(structure.groups[combiner_rows]) & set(structure.groups[validating])
    if structure.times is not None:
        assert structure.times[combiner_rows].max() < structure.times[validating].min()


@pytest.mark.parametrize("kind", ["groups", "times", "panel", "cohorts"])
@pytest.mark.parametrize(
    "holdout", [{}, {"holdout_share": 0.2}, {"holdout_share": 0.2, "is_blending": True}]
)
@pytest.mark.parametrize("seed", range(3))
def test_no_split_of_the_plan_mixes_groups_or_looks_back(kind, holdout, seed):
    rng = np.random.default_rng(seed)
    times, groups = rng.integers(40, size=3000), rng.integers(90, size=3000)
    structure = {
        "groups": Structure(groups),
        "times": Structure(None, times),
        "panel": Structure(groups, times),
        "cohorts": Structure(3 * times + groups % 7, times),
    }[kind]
    targets = replace(targets_of(rng.integers(2, size=3000), 2), structure=structure)
    plan = plan_splits(all_rows(3000), targets, 4, rng, **holdout)
    for fold in plan.folds:
        assert_apart(structure, fold.training, fold.validation)
        assert_apart(structure, fold.training, fold.stopping)
        if structure.times is not None:
            assert_apart(structure, fold.stopping, fold.validation)
        for part in (
            np.split(fold.stopping, fold.part_starts[1:]) if len(fold.part_starts) > 1 else ()
        ):
            assert_apart(structure, np.setdiff1d(fold.stopping, part), part)
        if holdout:
            assert_apart(structure, np.concatenate(fold[:3]), plan.holdout)
    for fold in plan.combiner_folds:
        assert_apart(structure, *fold)
    assert (plan.refit is not None) == (structure.times is not None)


def test_three_years_are_enough_for_time_order():
    X, y = numeric("regression", 300)
    model = quick_fit(X, y, time_order=np.repeat([2021, 2022, 2023], 100))
    assert np.flatnonzero(np.isnan(model.oof_predictions())).tolist() == list(range(100))


def patients(n_rows=900):
    """A row's target can be known only from other rows of its patient."""
    rng, patient = np.random.default_rng(0), np.arange(n_rows) // 6
    X = pd.DataFrame(
        {
            "patient_id": patient.astype(str),
            "height": rng.random(n_rows)[patient],
            "x": rng.random(n_rows),
        }
    )
    return X, rng.integers(2, size=n_rows)[patient]


@NO_SKILL
@pytest.mark.full_bootstrap
def test_groups_close_the_leak_and_are_no_feature():
    X, y = patients()
    model = quick_fit(X, y, groups="patient_id", metric="roc_auc", max_trials=8)
    assert "patient_id" not in model.column_types
    assert model.expected_score.low < 0.5
    assert model.expected_score.high - model.expected_score.low > 0.15  # 150 patients, not 900 rows


def test_an_undeclared_id_shows_both_scores():
    X, y = patients()
    with pytest.warns(automl.DataWarning) as warned:
        quick_fit(X, y, metric="roc_auc")
    assert any(
        "on random folds, but 0." in str(each.message)
        and "groups='patient_id'" in str(each.message)
        for each in warned
    )


def drifting():
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-01", periods=800)
    X = pd.DataFrame({"day": days, "x": rng.random(800)})
    return X, np.cumsum(rng.normal(size=800)) + 3 * X.x


def test_an_undeclared_time_order_shows_both_scores():
    with pytest.warns(automl.DataWarning, match="time_order='day'"):
        quick_fit(*drifting())


@NO_SKILL
def test_a_model_in_time_order_learns_from_the_latest_rows_and_the_calendar():
    X, _ = drifting()
    is_new = np.arange(800) >= 760
    y = 5.0 * (X.day.dt.day_of_week == 6) + 20 * is_new
    model = quick_fit(X.assign(x=X.x + 2 * is_new), y, time_order="day", task="regression")
    saturday, sunday, late = model.predict(
        {"day": ["2022-06-04", "2022-06-05", "2024-03-02"], "x": [0.5, 0.5, 2.5]}
    )
    assert sunday - saturday > 3
    assert late > 12


def test_learners_that_split_again_obey_the_groups(monkeypatch):
    def check(training):
        assert_apart(training.structure, *training.hold_out(0.3, np.random.default_rng(0)))
        assert_apart(training.structure, training.rows, training.validation_rows)
        calls.append(training)

    calls = []
    spy_on(monkeypatch, "tree", check)
    quick_fit(*numeric("binary"), groups=np.arange(400) // 10, algorithms="tree", max_trials=1)
    assert len(calls) == 3


@NO_SKILL
def test_validation_rows_validate_and_never_train(monkeypatch):
    trained_on = set()
    for algorithm in ("hist_booster", "extra_trees"):
        spy_on(
            monkeypatch,
            algorithm,
            lambda training: trained_on.update(training.target[training.rows]),
        )
    (X, y), (X_val, y_val) = numeric("regression"), numeric("regression", 150, seed=1)
    model = quick_fit(
        X, y, validation=(X_val, y_val), algorithms=["hist_booster", "extra_trees"], max_trials=2
    )
    assert trained_on == set(y)
    assert set(model.leaderboard()["validated_by"]) == {"holdout"}
    assert model.expected_score.value == pytest.approx(
        model.evaluate(X_val, y_val)["rmse"], rel=0.1
    )
    assert np.isnan(model.oof_predictions()).tolist() == [True] * 400


@NO_SKILL
@pytest.mark.full_bootstrap
def test_five_positives_still_give_a_score_and_a_wide_one():
    X, signal = numeric("regression", 300)
    expected = quick_fit(X, signal >= np.sort(signal)[-5], metric="roc_auc", cv=8).expected_score
    assert expected.value > 0.7
    assert expected.low < 0.8
