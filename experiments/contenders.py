"""The systems that benchmark.py can run. Each takes a split and returns its test predictions later.

A contender imports its library when it is made, so that imports stay off the clock.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

import automl
from automl.learners.warmup import warm_up
from protocol import METRICS, Split, as_numbers

Predict = Callable[[], np.ndarray]
FoldFit = Callable[[Split, float, int], Predict]  # also given the seconds and the cores


def _later(model: Any, split: Split, X_test: Any) -> Predict:
    method = model.predict if split.task == "regression" else model.predict_proba
    return lambda: np.asarray(method(X_test))


def _coded_target(split: Split) -> np.ndarray:
    y = split.y_train
    return y.to_numpy(float) if split.task == "regression" else y.factorize(sort=True)[0]


def ours(**options: Any) -> FoldFit:
    warm_up(lambda: None)

    def fit(split: Split, seconds: float, cores: int) -> Predict:
        model = automl.fit(
            split.X_train,
            split.y_train,
            task=split.task,
            metric=METRICS[split.task],
            time_budget=seconds,
            n_jobs=cores,
            verbose=False,
            **options,
        )
        return _later(model, split, split.X_test)

    return fit


def flaml() -> FoldFit:
    search = import_module("flaml").AutoML

    def fit(split: Split, seconds: float, cores: int) -> Predict:
        model = search(
            task="regression" if split.task == "regression" else "classification",
            metric=METRICS[split.task],
            time_budget=seconds,
            n_jobs=cores,
            seed=0,
            verbose=0,
        )
        model.fit(split.X_train.copy(), _coded_target(split))
        return _later(model, split, split.X_test)

    return fit


def autogluon(preset: str) -> FoldFit:
    predictor = import_module("autogluon.tabular").TabularPredictor

    def fit(split: Split, seconds: float, cores: int) -> Predict:
        table = pd.DataFrame({**split.X_train, "__target__": _coded_target(split)})
        model = predictor("__target__", split.task, METRICS[split.task], verbosity=0)
        model.fit(table, presets=preset, time_limit=seconds, num_cpus=cores)
        return _later(model, split, split.X_test)

    return fit


def at_defaults(module: str, prefix: str, **quiet: Any) -> FoldFit:
    """One learner at its defaults, on categories coded as numbers. It ignores the budget."""
    library = import_module(module)

    def fit(split: Split, seconds: float, cores: int) -> Predict:
        X_train, X_test = as_numbers(split)
        kind = "Regressor" if split.task == "regression" else "Classifier"
        model = getattr(library, prefix + kind)(n_jobs=cores, **quiet)
        return _later(model.fit(X_train, _coded_target(split)), split, X_test)

    return fit


CONTENDERS: dict[str, Callable[[], FoldFit]] = {
    "automl": ours,
    "automl-single": partial(ours, ensemble="none"),
    "flaml": flaml,
    "autogluon-default": partial(autogluon, "medium_quality"),
    "autogluon-best": partial(autogluon, "best_quality_v150"),
    "lightgbm-coded": partial(at_defaults, "lightgbm", "LGBM", verbose=-1),
    "sklearn-forest": partial(at_defaults, "sklearn.ensemble", "RandomForest", random_state=0),
}
