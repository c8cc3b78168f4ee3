"""Any combination of options works, or is refused clearly before any trial."""

import os
import pickle

import joblib
import numpy as np
import optuna
import pytest
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neural_network import MLPRegressor

import automl
from automl.learners.registry import ALGORITHMS
from automl.search.backends.workers import Workers
from clusters import local_client
from tables import QUICK, TASKS, mixed, numeric, outputs, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
N_DRAWS = int(os.environ.get("AUTOML_COMBINATIONS", 30))
SMALL = {
    "tree": {
        "max_depth": [2, 3],
        "min_samples_leaf": 5,
        "criterion": "gini",
        "variant": "cart",
        "pruning": "pre",
    }
}


def draw_options(rng, task, table, folder):
    n_rows = len(table)
    labels = ["f1", "accuracy", "roc_auc", "average_precision"]
    own = automl.Metric(mean_absolute_error, needs="value")
    later = mixed(task, 60, seed=9)
    choices = {
        "metric": ["mae", "r2", own] if task == "regression" else labels,
        "sample_weight": ["w", rng.integers(3, size=n_rows)],
        "groups": ["g", np.arange(n_rows) // 4],
        "time_order": ["t", np.arange(n_rows) // 3],
        "cv": [2, 7, TimeSeriesSplit(3), KFold(3), KFold(3).split(table)],
        "validation": [
            (later[0].assign(w=1, g=np.arange(60) + 999, t=np.arange(60) + 999), later[1])
        ],
        "ensemble": ["stacking", "blending", "multilayer", "soft_voting", "hard_voting", "none"],
        "algorithms": [["linear"], ["tree", "svm"], ["random_forest", "knn"], ["adaboost", "mlp"]],
        "sampler": [optuna.samplers.RandomSampler(0), optuna.samplers.BruteForceSampler(0)],
        "positive_class": ["high"],
        "portfolio": [False],
        "max_latency_ms": [50],
        "run_dir": [folder],
        "n_jobs": [1],
        "time_budget": [5],
    }
    return {
        name: each[rng.integers(len(each))] for name, each in choices.items() if rng.random() < 0.25
    }


@pytest.mark.filterwarnings("ignore::automl.DataWarning")
@pytest.mark.parametrize("seed", range(N_DRAWS))
def test_options_work_together_or_are_refused_at_once(seed, tmp_path, monkeypatch):
    rng, task, started = np.random.default_rng(seed), TASKS[seed % 3], []
    X, y = mixed(task, 160, seed)
    X = X.assign(w=rng.uniform(1, 2, 160), g=np.arange(160) // 4, t=np.arange(160))
    options, submit = draw_options(rng, task, X, tmp_path / "run"), Workers.submit
    monkeypatch.setattr(
        Workers, "submit", lambda *args, **more: started.append(1) or submit(*args, **more)
    )
    try:
        model = automl.fit(X, y, max_trials=2, search_space=QUICK, verbose=False, **options)
    except automl.InputError:
        assert not started, options
        return
    assert model.leaderboard()["failure"].dropna().str.startswith("Pruned").all(), options
    assert model.expected_score.low <= model.expected_score.value <= model.expected_score.high
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(outputs(automl.load(tmp_path / "model"), X), outputs(model, X))
    assert np.isfinite(model.evaluate(X, y)[model.metric])


def test_an_iterator_of_folds_serves_a_run_folder(tmp_path):
    X, y = numeric("binary")
    first, again = (quick_fit(X, y, cv=KFold(3).split(X), run_dir=tmp_path) for _ in range(2))
    np.testing.assert_array_equal(first.predict_proba(X), again.predict_proba(X))


@pytest.mark.parametrize(
    "limit", [{"max_trials": 50}, {"max_trials": None, "time_budget": 30}], ids=str
)
@pytest.mark.parametrize(
    "make_sampler",
    [
        optuna.samplers.BruteForceSampler,
        lambda: optuna.samplers.GridSampler({"tree.max_depth": [2, 3]}),
    ],
    ids=["brute force", "grid"],
)
def test_a_sampler_that_enumerates_tries_each_point_once(make_sampler, limit, tmp_path):
    options = {"algorithms": "tree", "search_space": SMALL, "run_dir": tmp_path} | limit
    for _ in ("first", "resumed"):
        model = quick_fit(*numeric("binary"), sampler=make_sampler(), **options)
        trials = model.leaderboard().query("algorithm == 'tree'")
        assert sorted(each["max_depth"] for each in trials["params"]) == [2, 3]
        assert model.stop_reason == "converged"


@pytest.mark.parametrize(
    "sampler",
    [optuna.samplers.BruteForceSampler, lambda: optuna.samplers.GridSampler({"depth": [2]})],
)
def test_a_sampler_that_cannot_enumerate_the_space_is_refused(sampler):
    with pytest.raises(automl.InputError, match="cannot sample this search space"):
        quick_fit(*numeric("binary"), algorithms="gbdt", sampler=sampler())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_refit_keeps_a_tuple(monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "net", None)
    network = MLPRegressor(solver="lbfgs", max_iter=30)
    automl.register("net", regressor=network, space={"hidden_layer_sizes": {"choices": [(8, 4)]}})
    X, y = numeric("regression")
    model = pickle.loads(pickle.dumps(quick_fit(X, y, algorithms="net", max_trials=1)))
    assert model.refit(X, y).evaluate(X, y)["r2"] > 0.9


def test_an_estimator_can_follow_the_advice_to_overwrite(tmp_path):
    X, y = numeric("regression")
    estimator = automl.AutoMLRegressor(max_trials=1, run_dir=tmp_path).fit(X, y)
    with pytest.raises(automl.InputError, match="overwrite=True"):
        estimator.fit(X, -y)
    assert estimator.set_params(overwrite=True).fit(X, -y).score(X, -y) > 0.9


@pytest.mark.filterwarnings("ignore")
def test_fit_inside_a_dask_task_does_not_wait_for_its_own_thread():
    X, y = numeric("binary")

    def fit_there():
        with joblib.parallel_config(backend="dask"):
            return quick_fit(X, y).predict_proba(X)

    with local_client(processes=False) as client:
        predicted = client.submit(fit_there).result(60)
    np.testing.assert_array_equal(predicted, quick_fit(X, y).predict_proba(X))
