"""The systems that benchmark.py can run, as `automl.compare` takes them.

A study fills in each estimator's budget, cores and seed. A library that is not installed makes
only its own runs fail.
"""

import tempfile
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from automl.comparison.tables import METRICS
from automl.learners import AdditiveClassifier, AdditiveRegressor


@dataclass(eq=False, repr=False)
class Peer(BaseEstimator):
    preset: str = ""
    time_budget: float | None = None
    n_jobs: int = -1
    random_state: int | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A run unpickles its contender before its clock starts, which suits a slow import."""
        super().__setstate__(state)
        self.library()

    def library(self) -> Any:
        raise NotImplementedError

    def fitted(self, X: pd.DataFrame, y: np.ndarray, task: str) -> Any:
        raise NotImplementedError

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        """A study gives floats only as the values of a regression."""
        task = "regression"
        if y.dtype.kind != "f":
            y = np.unique_inverse(y).inverse_indices
            task = "binary" if y.max() == 1 else "multiclass"
        self.model_ = self.fitted(self.columns(X), y, task)
        return self

    def columns(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.copy()

    def predict(self, X: pd.DataFrame) -> Any:
        return self.model_.predict(self.columns(X))

    def predict_proba(self, X: pd.DataFrame) -> Any:
        return self.model_.predict_proba(self.columns(X))


class Flaml(Peer):
    def library(self) -> Any:
        return import_module("flaml")

    def fitted(self, X: pd.DataFrame, y: np.ndarray, task: str) -> Any:
        search = self.library().AutoML(
            task="regression" if task == "regression" else "classification",
            metric=METRICS[task],
            time_budget=self.time_budget,
            n_jobs=self.n_jobs,
            seed=self.random_state,
        )
        search.fit(X, y)
        return search


class AutoGluon(Peer):
    def library(self) -> Any:
        return import_module("autogluon.tabular")

    def fitted(self, X: pd.DataFrame, y: np.ndarray, task: str) -> Any:
        predictor = self.library().TabularPredictor(
            "__y__", task, METRICS[task], tempfile.mkdtemp()
        )
        limits = {"time_limit": self.time_budget, "num_cpus": self.n_jobs}
        return predictor.fit(X.assign(__y__=y), presets=self.preset, **limits)


class AtDefaults(Peer):
    """A single learner, which gets text as categories and dates as numbers."""

    def columns(self, X: pd.DataFrame) -> pd.DataFrame:
        typed = (
            cells.astype(float)
            if cells.dtype.kind in "biuf"
            else cells.dt.tz_localize(None).sub(pd.Timestamp(0)).dt.total_seconds()
            if cells.dtype.kind == "M"
            else cells.astype("category")
            for _, cells in X.items()
        )
        return pd.DataFrame({f"c{at}": cells for at, cells in enumerate(typed)})


class LightGBM(AtDefaults):
    def library(self) -> Any:
        return import_module("lightgbm")

    def fitted(self, X: pd.DataFrame, y: np.ndarray, task: str) -> Any:
        kind = "LGBMRegressor" if task == "regression" else "LGBMClassifier"
        return getattr(self.library(), kind)(n_jobs=self.n_jobs, verbose=-1).fit(X, y)


class CatBoost(AtDefaults):
    def library(self) -> Any:
        return import_module("catboost")

    def columns(self, X: pd.DataFrame) -> pd.DataFrame:
        """It takes no gap in a category."""
        typed = super().columns(X)
        words = typed.select_dtypes("category").astype(object).fillna("").map(str)
        return typed.assign(**words)

    def fitted(self, X: pd.DataFrame, y: np.ndarray, task: str) -> Any:
        kind = "CatBoostRegressor" if task == "regression" else "CatBoostClassifier"
        booster = getattr(self.library(), kind)(thread_count=self.n_jobs, allow_writing_files=False)
        return booster.fit(X, y, cat_features=X.select_dtypes(exclude="number").columns.tolist())


class ExplainableBoosting(AtDefaults):
    def library(self) -> Any:
        return import_module("interpret.glassbox")

    def fitted(self, X: pd.DataFrame, y: np.ndarray, task: str) -> Any:
        kind = "ExplainableBoosting" + ("Regressor" if task == "regression" else "Classifier")
        return getattr(self.library(), kind)(n_jobs=self.n_jobs).fit(X, y)


CONTENDERS: dict[str, Any] = {
    "automl": {},
    "automl-single": {"ensemble": "none"},
    "flaml": Flaml(),
    "autogluon-default": AutoGluon("medium_quality"),
    "autogluon-best": AutoGluon("best_quality_v150"),
    "lightgbm": LightGBM(),
    "catboost": CatBoost(),
    "additive": (AdditiveClassifier(), AdditiveRegressor()),
    "ebm": ExplainableBoosting(),
    "sklearn-forest": (RandomForestClassifier(), RandomForestRegressor()),
}
