from dataclasses import replace

import numpy as np
import pytest

import automl
from automl._core.deadline import Deadline
from automl.learners.registry import ALGORITHMS
from automl.search.retraining import Copy, fit_copies, seconds_to_fit
from tables import numeric, quick_fit, spy_on

X, y = numeric("regression", 300)
ONE_BOOSTER = {"algorithms": "hist_booster", "max_trials": 1}


@pytest.fixture
def one_copy_of_each_member():
    """Here they get as many as they would."""


def sizes_of_fits(monkeypatch, *rows, **options):
    sizes = []
    spy_on(monkeypatch, "hist_booster", lambda training: sizes.append(len(training.rows)))
    quick_fit(*rows or (X, y), **ONE_BOOSTER, **options)
    return sizes


def test_the_selected_members_are_fitted_again_on_all_rows(monkeypatch):
    assert sizes_of_fits(monkeypatch) == [200] * 3 + [300] * 3


def test_that_lowers_the_error_and_leaves_the_expected_score(monkeypatch):
    new_rows = numeric("regression", 3000, seed=1)
    retrained = quick_fit(X, y, **ONE_BOOSTER)
    monkeypatch.setattr("automl.validation.splits._ENOUGH_OF_THE_ROWS", 0)
    of_folds = quick_fit(X, y, **ONE_BOOSTER)
    assert retrained.evaluate(*new_rows)["rmse"] < of_folds.evaluate(*new_rows)["rmse"]
    assert retrained.expected_score == of_folds.expected_score


def test_a_copy_keeps_to_the_users_limit_on_rounds():
    space = {"hist_booster": {"n_estimators": 5}}
    [member] = quick_fit(X, y, **ONE_BOOSTER, search_space=space)._fitted.results.members.values()
    assert {each.predictor.trees.n_trees for each in member.pipelines} == {5}


def test_rows_that_the_user_kept_from_training_stay_out(monkeypatch):
    assert sizes_of_fits(monkeypatch, X[:200], y[:200], validation=(X[200:], y[200:])) == [200]
    assert sizes_of_fits(monkeypatch, cv=[(np.arange(200), np.arange(200, 300))]) == [200]


def test_a_copy_that_fails_leaves_the_folds_models(monkeypatch):
    def fail_on_all_rows(training):
        assert len(training.rows) < 300

    spy_on(monkeypatch, "hist_booster", fail_on_all_rows)
    assert quick_fit(X, y, **ONE_BOOSTER).evaluate(X, y)["r2"] > 0.9


@pytest.mark.parametrize("factor", [-1, np.nan])
def test_so_does_a_copy_that_has_gone_astray(monkeypatch, factor):
    real = ALGORITHMS["linear"]

    def astray_on_all_rows(training, settings):
        is_copy = len(training.rows) == 300
        return real.fit(replace(training, target=training.target * factor**is_copy), settings)

    expected = quick_fit(X, y, algorithms="linear", max_trials=1).evaluate(X, y)["r2"]
    monkeypatch.setitem(ALGORITHMS, "linear", replace(real, fit=astray_on_all_rows))
    model = quick_fit(X, y, algorithms="linear", max_trials=1)
    assert model.evaluate(X, y)["r2"] == pytest.approx(expected, abs=0.01)


def test_the_report_scores_no_row_with_a_model_that_trained_on_it():
    noise = np.random.default_rng(1).normal(size=300)
    memoriser = {"tree": {"max_depth": "none", "min_samples_leaf": 1, "pruning": "none"}}
    with pytest.warns(automl.DataWarning, match="not clearly better"):
        model = quick_fit(X, noise, algorithms="tree", max_trials=1, search_space=memoriser)
    assert model.feature_importance()["importance"].abs().max() < 0.1


def test_copies_get_only_the_time_that_there_is():
    copies = [Copy("a", 0, None, seconds, None) for seconds in (4, 9, 3, 2, 2)]
    assert seconds_to_fit(copies, 2, limit=5) == 5
    assert seconds_to_fit(copies, 1, limit=1) == 0
    assert fit_copies(quick_fit(X, y, **ONE_BOOSTER)._run.problem, copies, 2, Deadline(1)) == {}
