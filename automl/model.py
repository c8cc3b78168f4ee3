"""What fit returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import optuna
import pandas as pd

from automl import storage
from automl.arrays import AnyArray, Floats
from automl.data.dataset import Dataset, read_test_data
from automl.data.files import FilePath
from automl.data.frames import as_frame
from automl.data.schema import Table
from automl.data.target import Task
from automl.errors import InputError, unknown_name
from automl.features.columns import numeric_columns
from automl.features.shared import Features
from automl.metrics import MEASURES, Measure, measures_for
from automl.report.leaderboard import leaderboard
from automl.report.summary import describe_choice


@dataclass(frozen=True, eq=False)
class Run:
    """What only the process that fitted a model knows of it."""

    measure: Measure
    study: optuna.Study
    unseen_predictions: dict[str, Floats]


class Model:
    """The selected model of a run, together with the others that were kept."""

    def __init__(self, contents: storage.Contents, run: Run | None = None) -> None:
        self._contents, self._run = contents, run

    @property
    def name(self) -> str:
        """The selected model's name on the leaderboard."""
        return self._contents.results.selected

    @property
    def task(self) -> Task:
        return self._contents.target.task

    @property
    def classes_(self) -> AnyArray | None:
        """The labels in the order of `predict_proba`'s columns; None for regression."""
        return None if self.task == "regression" else self._contents.target.classes.copy()

    @property
    def metric(self) -> str:
        return self._contents.metric

    @property
    def column_types(self) -> dict[str, str]:
        return {column.name: column.kind for column in self._contents.schema.columns}

    @property
    def stop_reason(self) -> str:
        """The limit that ended the search: "time_budget" or "max_trials"."""
        return self._contents.stop_reason

    @property
    def study(self) -> optuna.Study:
        return self._from_fit("study").study

    def predict(self, X: Any) -> AnyArray:
        """A label or value for each row. X is as in fit, or one row as a dict."""
        predictions = self._predictions(X)
        if self.task == "regression":
            return predictions[:, 0]
        labels: AnyArray = self._contents.target.classes[predictions.argmax(axis=1)]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities, in the order of `classes_`."""
        if self.task == "regression":
            raise InputError("A regression model has no probabilities; use predict.")
        return self._predictions(X)

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, float]:
        """Every metric of the task on these rows, the one that was searched for first."""
        data = self._test_data(X, y, sample_weight)
        truth = data.truth.take(data.rows)
        predictions = self._predict_table(data.table, [self.name])[self.name][data.rows]
        measures = [self._measure, *measures_for(regression=self.task == "regression")]
        return {measure.name: measure.score(truth, predictions) for measure in measures if measure}

    def leaderboard(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """Every model that was tried, best first. With rows, the kept ones get a `test_score`."""
        results = self._contents.results
        board = leaderboard(results, greater_is_better=self._contents.greater_is_better)
        if X is None:
            return board
        if (measure := self._measure) is None:
            raise InputError(
                f"The metric {self.metric} is your own function, which a model file does not "
                "hold. Score select(name).predict(X) with it, or use evaluate."
            )
        data = self._test_data(X, y, None)
        scores = {
            name: measure.score(data.truth.take(data.rows), predictions[data.rows])
            for name, predictions in self._predict_table(data.table, results.recipes).items()
        }
        board.insert(3, "test_score", board["model"].map(scores))
        return board

    def oof_predictions(self) -> Floats:
        """For each training row, the probabilities or value from models that did not see it.

        A row that no fold validated has NaN.
        """
        predictions = self._from_fit("out-of-fold predictions").unseen_predictions[self.name].copy()
        return predictions[:, 0] if self.task == "regression" else predictions

    def select(self, name: str) -> Model:
        """A model that predicts with another kept entry of the leaderboard."""
        results = self._contents.results
        if name not in results.recipes:
            raise unknown_name("or discarded model", name, results.recipes)
        return Model(replace(self._contents, results=replace(results, selected=name)), self._run)

    def save(self, path: FilePath) -> None:
        storage.write(self._contents, path)

    def __repr__(self) -> str:
        choice = describe_choice(self._contents.results, self.metric)
        return f"<automl.Model for {self._contents.target.name!r}: {choice}>"

    @property
    def _measure(self) -> Measure | None:
        return self._run.measure if self._run else MEASURES.get(self.metric)

    def _from_fit(self, what: str) -> Run:
        if self._run is None:
            raise InputError(f"A model file does not hold the {what}; only fit's result does.")
        return self._run

    def _test_data(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        return read_test_data(X, y, sample_weight, self._contents.schema, self._contents.target)

    def _predictions(self, X: Any) -> Floats:
        table = self._contents.schema.read(as_frame(X))
        return self._predict_table(table, [self.name])[self.name]

    def _predict_table(self, table: Table, names: Iterable[str]) -> dict[str, Floats]:
        features = Features(numeric_columns(table), self._contents.binner)
        return self._contents.results.predict(features, names)


def load(path: FilePath) -> Model:
    """Open a model that `Model.save` wrote. No code from the file is run."""
    return Model(storage.read(path))
