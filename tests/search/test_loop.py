import os
import threading
import time

import joblib
import numpy as np
import optuna
import pytest
from sklearn.model_selection import TimeSeriesSplit

import automl
from automl.search import evaluation
from tables import QUICK, mixed, numeric, quick_fit, spy_on


def fit(X, y, **options):
    return automl.fit(X, y, **{"search_space": QUICK, "verbose": False, "cv": 3} | options)


def test_one_seed_gives_one_model_for_any_number_of_jobs_and_backend():
    X, y = mixed("multiclass", 200)

    def run(**options):
        model = fit(X, y, max_trials=22, portfolio=False, cv=2, **options)
        return model.predict_proba(X).tolist(), [trial.params for trial in model.study.trials]

    expected = run(n_jobs=1)
    assert run(n_jobs=2) == run(n_jobs=11) == expected
    with joblib.parallel_config(backend="loky"):
        assert run(n_jobs=2) == expected
    assert run(random_state=1) != expected


@pytest.mark.parametrize(("backend", "is_elsewhere"), [("threading", False), ("loky", True)])
def test_trials_run_on_the_configured_backend(backend, is_elsewhere):
    process_id = automl.Metric(lambda y, predicted: os.getpid())
    with joblib.parallel_config(backend=backend):
        model = fit(*numeric("binary"), metric=process_id, max_trials=2, n_jobs=2, ensemble="none")
    assert (os.getpid() not in model.leaderboard()["score"].tolist()) == is_elsewhere


def test_trials_overlap(monkeypatch):
    meeting = threading.Barrier(2, timeout=20)
    spy_on(monkeypatch, "gbdt", lambda _: meeting.wait())
    model = fit(*numeric("binary"), algorithms=["gbdt"], max_trials=2, n_jobs=2)
    assert model.leaderboard()["failure"].isna().all()


def test_the_budget_stops_work_that_would_never_end():
    endless = {"random_forest": {"n_estimators": 10**9}}
    model = fit(
        *numeric("binary"), algorithms=["random_forest"], search_space=endless, time_budget=1
    )
    assert model.stop_reason == "time_budget"
    assert model.evaluate(*numeric("binary", seed=1))["accuracy"] > 0.8
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("automl")]


def test_a_budget_that_is_already_spent_still_gives_a_model():
    assert fit(*numeric("binary"), time_budget=1e-6).evaluate(*numeric("binary"))["accuracy"] > 0.8


def test_a_failing_trial_is_recorded_and_the_run_goes_on(monkeypatch):
    spy_on(monkeypatch, "gbdt", lambda _: 1 / 0)
    model = fit(*numeric("binary"), algorithms=["gbdt", "tree"], max_trials=6)
    failed = model.leaderboard().query("algorithm == 'gbdt'")
    assert set(failed["failure"]) == {"ZeroDivisionError: division by zero"}
    assert len(model.study.get_trials(states=[optuna.trial.TrialState.FAIL])) == len(failed)
    with pytest.raises(RuntimeError, match="Every trial failed: 'ZeroDivisionError"):
        fit(*numeric("binary"), algorithms=["gbdt"], time_budget=600)


def test_no_base_model_sees_the_blending_holdout(monkeypatch):
    seen = set()
    for algorithm in ("hist_booster", "extra_trees"):
        spy_on(
            monkeypatch,
            algorithm,
            lambda t: seen.update(t.target[np.append(t.rows, t.validation_rows)]),
        )
    X, y = numeric("regression")
    options = {
        "ensemble": "blending",
        "max_trials": 4,
        "algorithms": ["hist_booster", "extra_trees"],
    }
    model = fit(X, y, **options)
    assert len(seen) == 320
    assert set(model.leaderboard()["validated_by"]) == {"holdout"}
    held = np.isin(y, list(seen), invert=True)
    shifted = fit(X, y + 5 * held, **options)  # only the meta-learner can learn of this
    assert (shifted.predict(X) - model.predict(X)).mean() == pytest.approx(5, abs=0.5)


def test_forests_are_scored_out_of_bag_unless_that_could_leak():
    def how(**options):
        X, y = mixed("binary")
        model = fit(X, y, algorithms=["random_forest"], max_trials=1, **options)
        return model.leaderboard()["validated_by"].item()

    assert how() == "oob"
    assert how(cv=TimeSeriesSplit(3)) == "cv"
    assert how(search_space={"random_forest": {"n_estimators": 9, "bootstrap": False}}) == "cv"
    assert (
        how(search_space={"random_forest": {"n_estimators": 9, "target_statistics": True}}) == "cv"
    )


def test_a_sampler_of_the_users_replaces_tpe_and_the_portfolio():
    grid = optuna.samplers.RandomSampler(seed=4)
    model = fit(*numeric("binary"), sampler=grid, portfolio=False, max_trials=3)
    assert model.study.sampler is grid
    assert not any("fixed_params" in trial.system_attrs for trial in model.study.trials)


@pytest.mark.filterwarnings("ignore:The model is not clearly better")
def test_combiners_are_validated_along_the_users_folds():
    """Each group is off by its own amount, which only its own rows could tell a combiner."""
    X, y = numeric("regression")
    groups = np.arange(400) % 2
    folds = [(np.flatnonzero(groups != each), np.flatnonzero(groups == each)) for each in (0, 1)]
    model = fit(X, y + 100 * groups, cv=folds, max_trials=2, ensemble="stacking")
    assert model.leaderboard().query("selected")["score"].item() > 90


def test_a_tiny_table_ends_early():
    model = fit(*numeric("binary", 100), time_budget=600)
    assert model.stop_reason == "converged"


def test_a_hopeless_trial_stops_early_and_is_never_ranked():
    space = {"tree": {"max_depth": 1, "min_samples_leaf": {"low": 1, "high": 9}}, "linear": {}}
    model = fit(
        *numeric("regression", 1500),
        algorithms=["linear", "tree"],
        search_space=space,
        max_trials=24,
        cv=5,
        sampler=optuna.samplers.RandomSampler(0),
    )
    pruned = model.leaderboard().query("failure == 'Pruned: hopeless after 1 of 5 folds'")
    assert "tree" in set(pruned["algorithm"])
    assert pruned["score"].isna().all()
    assert len(model.study.get_trials(states=[optuna.trial.TrialState.PRUNED])) >= len(pruned)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("mae", {"loss": "absolute_error"}),
        ("rmsle", {"target_transform": "log1p"}),
        ("mape", {"loss": "absolute_error", "target_transform": "log"}),
    ],
)
def test_learners_train_on_the_loss_that_suits_the_metric(metric, expected):
    X, y = numeric("regression")
    model = fit(X, np.exp(y / 2), metric=metric, max_trials=1)
    assert expected.items() <= model.leaderboard()["params"][0].items()


def test_for_absolute_errors_the_boosters_take_turns_at_both_losses():
    model = fit(*numeric("regression"), metric="mae", algorithms="hist_booster", max_trials=2)
    params = model.leaderboard().set_index("model")["params"]
    losses = ["absolute_error", "squared_error"]
    assert [params[f"hist_booster_{n}"]["loss"] for n in (0, 1)] == losses
    assert [trial.params["hist_booster.loss"] for trial in model.study.trials] == losses


def test_a_learner_that_cannot_be_stopped_is_left_behind(monkeypatch):
    release = threading.Event()
    spy_on(monkeypatch, "linear", lambda _: release.wait(60))
    try:
        model = fit(*numeric("binary"), algorithms=["gbdt", "linear"], time_budget=1, n_jobs=2)
    finally:
        release.set()
    assert "Pruned: the search ended first" in set(
        model.leaderboard().query("algorithm == 'linear'")["failure"]
    )


def test_a_forest_that_lacks_memory_gives_up_trees_before_rows(monkeypatch):
    monkeypatch.setenv("AUTOML_MEMORY_MB", "20")
    space = {"extra_trees": {"min_samples_leaf": 1, "crosses": False}}
    X, y = numeric("regression", 2000)
    model = quick_fit(X, y, algorithms="extra_trees", search_space=space, max_trials=1)
    [params] = model.leaderboard()["params"]
    assert 50 < params["n_estimators"] < 200
    assert "share_of_rows" not in params


def test_idle_slots_take_folds_of_the_last_trial_and_change_nothing(monkeypatch):
    X, y = numeric("regression")
    alone = quick_fit(X, y, max_trials=1, cv=5, n_jobs=1).predict(X)
    fit_split, threads = evaluation.fit_split, set()

    def noting_the_thread(*arguments, **options):
        threads.add(threading.get_ident())
        time.sleep(0.1)
        return fit_split(*arguments, **options)

    monkeypatch.setattr(evaluation, "fit_split", noting_the_thread)
    np.testing.assert_array_equal(quick_fit(X, y, max_trials=1, cv=5, n_jobs=2).predict(X), alone)
    assert len(threads) == 2
