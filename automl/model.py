"""What fit returns."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd

from automl import storage
from automl.analysis.hyperparameters import hyperparameter_importance
from automl.analysis.intervals import half_width
from automl.arrays import AnyArray, Floats
from automl.contents import Contents
from automl.data.dataset import Dataset, Roles, read_test_data
from automl.data.files import FilePath
from automl.data.frames import as_source
from automl.data.novelty import doubt_novelty, doubt_units
from automl.data.schema import Table
from automl.data.target import Task
from automl.data.writing import check_writable, replacing
from automl.ensemble.decision import Decision
from automl.ensemble.estimate import Estimate
from automl.errors import InputError, unknown_name
from automl.inspection import Inspection
from automl.metrics import MEASURES, Measure, Metric, measures_for
from automl.refit import configs_of, refit
from automl.report.leaderboard import leaderboard
from automl.report.page import render_card, render_page
from automl.report.progress import open_display
from automl.report.summary import describe_choice
from automl.run import Run
from automl.settings import PROPORTION, Allowed, is_number

_COVERAGE = Allowed(
    "a share between 0 and 1, such as 0.9", lambda value: is_number(value) and 0 < value < 1
)


class Model:
    """The selected model of a run, together with the others that were kept."""

    def __init__(self, contents: Contents, run: Run | None = None) -> None:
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
    def positive_class(self) -> Any:
        """The label that the threshold and binary metrics are about; None unless binary."""
        target = self._contents.target
        return target.classes.tolist()[target.positive] if self.task == "binary" else None

    @property
    def threshold(self) -> float | None:
        """The probability from which a row is called positive; None unless binary."""
        return self._decision.threshold if self.task == "binary" else None

    @property
    def metric(self) -> str:
        return self._contents.metric

    @property
    def expected_score(self) -> Estimate:
        """The metric's `value` on new data, and the `low` and `high` end of its 95% interval."""
        return self._contents.results.assessments[self.name].expected_score

    @property
    def column_types(self) -> dict[str, str]:
        return {column.name: column.kind for column in self._contents.schema.columns}

    @property
    def stop_reason(self) -> str:
        """What ended the search: "time_budget", "max_trials", "converged" or "interrupted"."""
        return self._contents.circumstances.stop_reason

    @property
    def warnings(self) -> list[str]:
        """The doubts that the fit raised."""
        return list(self._contents.circumstances.warnings)

    @property
    def study(self) -> optuna.Study:
        return self._from_fit("study").study

    def predict(self, X: Any) -> AnyArray:
        """A label or value for each row. X is as in fit, or one row as a dict."""
        predictions = self._contents.predict_selected(self._read(X))
        return predictions[:, 0] if self.task == "regression" else self.decide(predictions)

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities, in the order of `classes_`."""
        self._require(self.task != "regression", "Probabilities are for classes")
        return self._contents.predict_selected(self._read(X))

    def decide(self, probabilities: Floats) -> AnyArray:
        """The labels that `predict` gives for these results of `predict_proba`."""
        self._require(self.task != "regression", "Labels are for classes")
        classes, probabilities = self._contents.target.classes, np.asarray(probabilities, float)
        if probabilities.shape[1:] != classes.shape:
            raise InputError(f"probabilities needs a row of {len(classes)} for each prediction.")
        labels: AnyArray = classes[self._decision.labels(probabilities)]
        return labels

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """(rows, 2) limits between which this share of the true values is expected."""
        quantiles = self._contents.results.assessments[self.name].residual_quantiles
        size = self._contents.error_size
        self._require(quantiles is not None, "Intervals are for regression")
        _COVERAGE.check("coverage", coverage)
        assert quantiles is not None
        intervals = []
        for table in self._contents.chunks(self._read(X)):
            middles = self._contents.predict_selected(table)
            sizes = size.predict(self._contents.features(table), middles)[:, None] if size else 1.0
            intervals.append(middles + sizes * half_width(quantiles, coverage) * np.array([-1, 1]))
        lowest, highest = self._contents.results.recipes[self.name].bounds
        return np.concatenate(intervals).clip(
            min(lowest, 0), highest
        )  # only a prediction is kept off 0

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, float]:
        """Every metric of the task on these rows, the one that was searched for first."""
        data = self._test_data(X, y, sample_weight)
        truth = data.truth.take(data.rows)
        predictions = self._contents.predict_selected(data.table)[data.rows]
        measures = [self._measure, *measures_for(regression=self.task == "regression")]
        return {
            each.name: self._decision.score(each, truth, predictions) for each in measures if each
        }

    def leaderboard(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """Every model that was tried, best first. With rows, the kept ones get a `test_score`."""
        if X is not None and self._measure is None:
            raise InputError(
                f"The metric {self.metric} is your own function, which a model file does not "
                "hold. Score select(name).predict(X) with it, or use evaluate."
            )
        return self._leaderboard(None if X is None else self._test_data(X, y))

    def oof_predictions(self) -> Floats:
        """For each training row, the probabilities or value from models that did not see it.

        A row that no fold validated has NaN.
        """
        run = self._from_fit("out-of-fold predictions")
        known, is_training = run.unseen_predictions[self.name], run.rows < run.n_rows
        predictions = np.full((run.n_rows, known.shape[1]), np.nan)
        predictions[run.rows[is_training]] = known[is_training]
        return predictions[:, 0] if self.task == "regression" else predictions

    def feature_importance(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """How much worse the score gets when a column is shuffled, on rows that did not train."""
        return self._inspect(X, y).importance()

    def report_tables(
        self, X: Any = None, y: Any = None, *, verbose: bool = False
    ) -> dict[str, pd.DataFrame]:
        """Every number of the report, by the name of its part."""
        inspection = self._inspect(X, y)
        board = self._leaderboard(inspection.given)
        tables = {"leaderboard": board, "hyperparameters": hyperparameter_importance(board)}
        if inspection.given or self._run:
            with open_display(verbose=verbose) as display:
                tables |= inspection.tables(display.update)
        return tables

    def report(
        self, path: FilePath = "report.html", X: Any = None, y: Any = None, *, verbose: bool = True
    ) -> Path:
        """Write one HTML file. Without rows it uses those of the fit, if the model has them."""
        check_writable(path := Path(path), [Path(X)] if isinstance(X, str | Path) else [])
        page = render_page(
            self._contents, self.report_tables(X, y, verbose=verbose), on_test_rows=X is not None
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(page.encode(errors="replace"))
        return path

    def select(self, name: str) -> Model:
        """A model that predicts with another kept entry of the leaderboard."""
        results = self._contents.results
        if not isinstance(name, str) or name not in results.recipes:
            raise unknown_name("or discarded model", name, results.recipes)
        return Model(replace(self._contents, results=replace(results, selected=name)), self._run)

    def with_threshold(self, threshold: float) -> Model:
        """A model that calls a row positive from this probability on."""
        self._require(self.task == "binary", "A threshold is for two classes")
        PROPORTION.check("threshold", threshold)
        results = self._contents.results.with_threshold(float(threshold), self._measure)
        return Model(replace(self._contents, results=results), self._run)

    def with_positive_class(self, label: object) -> Model:
        """A model whose threshold and scores are about this class. It predicts the same labels."""
        self._require(self.task == "binary", "A positive class is one of two")
        contents, run = self._contents, self._run
        target = contents.target.with_positive_class(label)
        if target.positive == contents.target.positive:
            return self
        if (
            contents.results.for_the_other_class is None
            and self._measure
            and self._measure.is_about_one_class
        ):
            raise InputError(
                f"This model was stored without its {self.metric} for {label!r}. Call refit first."
            )
        if run:
            data = run.data.with_target(target)
            run = replace(run, data=data, problem=replace(run.problem, truth=data.truth))
        return Model(contents.with_the_other_class(), run)

    def refit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        time_order: Any = None,
        cv: Any = None,
        metric: Metric | None = None,
        verbose: bool = False,
    ) -> Model:
        """The same members fitted on other rows, with weights, threshold and scores found anew.

        Options that named a column in the first fit do so again. A loaded model needs `metric` if
        that was your own.
        """
        if (measure := metric or self._measure) is None:
            raise InputError(f"The metric {self.metric} is your own function; pass it as metric.")
        given = {
            "y": y,
            "sample_weight": sample_weight,
            "groups": groups,
            "time_order": time_order,
            "cv": cv,
        }
        return Model(*refit(self._contents, self._configs, X, given, measure, verbose=verbose))

    def save(self, path: FilePath) -> None:
        storage.write(self._contents, path)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a file does, and registered learners too: no training row."""
        return Model, (self._contents,)

    def __deepcopy__(self, _: object) -> Model:
        return Model(self._contents, self._run)  # nothing in them ever changes

    def __repr__(self) -> str:
        choice = describe_choice(self._contents.results, self.metric)
        return f"<automl.Model for {self._contents.target.name!r}: {choice}>"

    def _repr_html_(self) -> str:
        return render_card(self._contents, self.leaderboard())

    @property
    def _measure(self) -> Measure | None:
        return self._run.measure if self._run else MEASURES.get(self.metric)

    @property
    def _decision(self) -> Decision:
        return self._contents.results.recipes[self.name].decision

    @property
    def _configs(self) -> dict[str, Any]:
        return configs_of(self._contents, self._run.configs if self._run else {})

    def _require(self, is_possible: bool, otherwise: str) -> None:
        if not is_possible:
            raise InputError(f"{otherwise}, but this model's task is {self.task}.")

    def _from_fit(self, what: str) -> Run:
        if self._run is None:
            raise InputError(f"A model file does not hold the {what}; only fit's result does.")
        return self._run

    def _read(self, X: Any) -> Table:
        table = self._contents.schema.read(as_source(X, keep_empty=True))
        doubt_novelty(self._contents.schema, table)
        return table

    def _test_data(self, X: Any, y: Any, sample_weight: Any = None) -> Dataset:
        contents = self._contents
        weights = str(contents.circumstances.given.get("sample_weight", ""))
        data = read_test_data(X, Roles(y, sample_weight), contents.schema, contents.target, weights)
        doubt_units(contents.schema, data.table)
        return data

    def _inspect(self, X: Any, y: Any) -> Inspection:
        given = None if X is None else self._test_data(X, y).of_known_classes()
        return Inspection(self._contents, self._measure, self._configs, self._run, given)

    def _leaderboard(self, data: Dataset | None) -> pd.DataFrame:
        results = self._contents.results
        board = leaderboard(results, greater_is_better=self._contents.greater_is_better)
        if data and (measure := self._measure):
            truth, table = data.truth.take(data.rows), data.table.take(data.rows)
            by_model = self._contents.predict(table, list(results.recipes))
            scores = {
                name: results.recipes[name].decision.score(measure, truth, predictions)
                for name, predictions in by_model.items()
            }
            board.insert(3, "test_score", board["model"].map(scores))
        return board


def load(path: FilePath) -> Model:
    """Open a model that `Model.save` wrote. No code from the file is run."""
    return Model(storage.read(path))
