"""Small seeded tables with a known signal."""

from dataclasses import replace

import numpy as np
import pandas as pd

import automl
from automl._core.arrays import all_rows
from automl.features.binning import Binner
from automl.learners.core import TrainingData
from automl.learners.registry import ALGORITHMS
from automl.validation.targets import Targets

TASKS = ["binary", "multiclass", "regression"]
# Caps on the work per trial, for tests that are about everything but accuracy.
QUICK = {
    name: {"n_estimators": 30}
    for name in ("hist_booster", "gbdt", "random_forest", "extra_trees", "adaboost", "bagging")
} | {"mlp": {"n_epochs": 20, "width": 32}, "svm": {"n_components": 50}}
QUICK["gaussian_process"] = {"n_steps": 4, "batch_size": 100, "n_inducing": 30}
# Kept apart, since naming the additive learner in a search space adds it to the search.
ALL_QUICK = QUICK | {"additive": {"n_bags": 2, "max_rounds": 40}}


def target_from(signal, task):
    if task == "regression":
        return signal
    cuts = [0.5] if task == "binary" else [1 / 3, 2 / 3]
    return np.searchsorted(np.quantile(signal, cuts), signal)


def numeric(task, n_rows=400, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    signal = 2 * X[:, 0] + X[:, 1] + (X[:, 2] > 0) + 0.2 * rng.normal(size=n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, target_from(signal, task)


def mixed(task, n_rows=400, seed=0):
    """Numbers, strings, categories, booleans, dates and gaps, each of which matters."""
    rng = np.random.default_rng(seed)
    shop = rng.integers(15, size=n_rows)
    X = pd.DataFrame(
        {
            "amount": rng.normal(size=n_rows),
            "shop": [f"shop {number}" for number in shop],
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n_rows)),
            "member": rng.random(n_rows) < 0.4,
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
        }
    )
    signal = 2 * X.amount + shop % 2 + (X["size"] == "M") + X.member + (X.day.dt.day_of_week > 4)
    labels = target_from(signal.to_numpy(float) + 0.2 * rng.normal(size=n_rows), task)
    for name in ("amount", "shop", "day"):
        X[name] = X[name].mask(rng.random(n_rows) < 0.03)
    if task != "regression":
        labels = np.array(["low", "high", "top"])[labels]
    return X, pd.Series(labels, name="outcome")


def targets_of(values, n_classes=0, weights=None, positive=1, n_columns=3):
    weights = np.ones(len(values)) if weights is None else weights
    return Targets(np.asarray(values, float), weights, np.arange(n_classes), positive, n_columns)


def training_of(X, y, n_classes=0, weights=None, is_category=None, max_bins=255, **options):
    n_levels = (
        None if is_category is None else (np.nan_to_num(X).max(axis=0) * is_category).astype(int)
    )
    bins = Binner.fit(X, max_bins, n_levels).transform(X)
    weights = np.ones(len(y)) if weights is None else weights
    options.setdefault("rows", all_rows(len(y)))
    return TrainingData(bins, np.asarray(y, float), weights, n_classes, **options)


def quick_fit(X, y, **options):
    """A few small trials."""
    defaults = {"max_trials": 3, "search_space": QUICK, "verbose": False}
    if "validation" not in options:
        defaults["cv"] = 3
    return automl.fit(X, y, **defaults | options)


def outputs(model, X):
    return model.predict(X) if model.task == "regression" else model.predict_proba(X)


def spy_on(monkeypatch, algorithm, before):
    """Call `before(training)` ahead of every fit of an algorithm in a search."""
    real = ALGORITHMS[algorithm]

    def spying_fit(training, settings):
        before(training)
        return real.fit(training, settings)

    monkeypatch.setitem(ALGORITHMS, algorithm, replace(real, fit=spying_fit))
    monkeypatch.setattr("automl.training.stages.warm_up", lambda *_, exact: 0)
