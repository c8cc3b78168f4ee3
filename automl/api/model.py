"""What fit returns.

Whatever needs the search is imported where it is used, so that predicting never imports Optuna.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from automl._core.arrays import AnyArray, Floats
from automl._core.errors import InputError, unknown_name
from automl._core.settings import POSITIVE, PROPORTION
from automl.data.dataset import Dataset, Roles
from automl.data.frames import as_source
from automl.diagnostics.description import describe
from automl.diagnostics.drift import drift
from automl.diagnostics.explanation import Explanation, example_explanations, explain
from automl.diagnostics.hyperparameters import hyperparameter_importance
from automl.diagnostics.shapley import Rows
from automl.ensemble.decision import Decision
from automl.ensemble.expected_score import Estimate
from automl.io.files import FilePath
from automl.io.writing import check_writable, write_page
from automl.metrics.scorers import LEVEL, Metric, Scorer, built_in_scorer, scorers_for
from automl.model import archive, file
from automl.model.fitted import FittedModel
from automl.model.new_rows import cells_of, read_labelled_rows, read_rows, without_exposure
from automl.model.quantiles import is_enough
from automl.report.leaderboard import leaderboard
from automl.report.summary import describe_choice
from automl.tasks import Task, TaskName

if TYPE_CHECKING:
    import optuna

    from automl.diagnostics.inspection import Inspection
    from automl.report.progress import Display
    from automl.search.run_state import Run


class Model:
    """The selected model of a run, together with the others that were kept."""

    __module__ = "automl"  # pickles name it by its public name

    def __init__(self, fitted: FittedModel, run: Run | None = None) -> None:
        self._fitted, self._run = fitted, run

    @property
    def name(self) -> str:
        """The selected model's name on the leaderboard."""
        return self._fitted.results.selected

    @property
    def task(self) -> TaskName:
        return self._task.name

    @property
    def classes_(self) -> AnyArray | None:
        """The labels in the order of `predict_proba`'s columns; None for regression."""
        return None if self._task.is_regression else self._fitted.target.classes.copy()

    @property
    def positive_class(self) -> Any:
        """The label that the threshold and binary metrics are about; None unless binary."""
        target = self._fitted.target
        return target.classes.tolist()[target.positive] if self._task.is_binary else None

    @property
    def threshold(self) -> float | None:
        """The probability from which a row is called positive; None unless binary."""
        return self._decision.threshold if self._task.is_binary else None

    @property
    def metric(self) -> str:
        return self._fitted.metric

    @property
    def expected_score(self) -> Estimate:
        """The metric's `value` on new data, and the `low` and `high` end of its 95% interval."""
        return self._fitted.results.assessments[self.name].expected_score

    @property
    def column_types(self) -> dict[str, str]:
        return {column.name: column.kind for column in self._fitted.schema.columns}

    @property
    def stop_reason(self) -> str:
        """What ended the search: "time_budget", "max_trials", "converged" or "interrupted"."""
        return self._fitted.metadata.stop_reason

    @property
    def warnings(self) -> list[str]:
        """The warnings that the fit raised."""
        return list(self._fitted.metadata.warnings)

    @property
    def study(self) -> optuna.Study:
        return self._from_fit("study").study

    def predict(self, X: Any, *, exposure: Any = None) -> AnyArray:
        """A label or value for each row. X is as in fit, or one row as a dict.

        A model with an exposure predicts the total over that of X's column, or over `exposure`.
        """
        table, amounts = read_rows(self._fitted, X, exposure)
        predictions = self._fitted.predict_selected(table)
        return predictions[:, 0] * amounts if self._task.is_regression else self.decide(predictions)

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities, in the order of `classes_`."""
        self._require(self._task.is_classification, "Probabilities are for classes")
        return self._fitted.predict_selected(read_rows(self._fitted, X)[0])

    def decide(self, probabilities: Floats) -> AnyArray:
        """The labels that `predict` gives for these results of `predict_proba`."""
        self._require(self._task.is_classification, "Labels are for classes")
        classes, probabilities = self._fitted.target.classes, np.asarray(probabilities, float)
        if probabilities.shape[1:] != classes.shape:
            raise InputError(f"probabilities needs a row of {len(classes)} for each prediction.")
        labels: AnyArray = classes[self._decision.labels(probabilities)]
        return labels

    def predict_quantiles(self, X: Any, quantiles: Any, *, exposure: Any = None) -> Floats:
        """(rows, quantiles): for each share, such as 0.9, the value that so many stay below."""
        self._require(self._task.is_regression, "Quantiles and intervals are for regression")
        if not len(levels := np.ravel(np.array(quantiles, object))):
            raise InputError("quantiles is empty. Give some, such as [0.1, 0.5, 0.9].")
        for level in levels:
            LEVEL.check("A quantile", level)
        table, amounts = read_rows(self._fitted, X, exposure)
        return self._fitted.predict_quantiles(table, levels.astype(float), amounts)

    def predict_interval(self, X: Any, coverage: float = 0.9, *, exposure: Any = None) -> Floats:
        """(rows, 2) limits between which this share of the true values is expected."""
        LEVEL.check("coverage", coverage)
        limits = self.predict_quantiles(
            X, [0.5 - coverage / 2, 0.5 + coverage / 2], exposure=exposure
        )
        errors = self._fitted.results.assessments[self.name].residual_quantiles
        if errors is not None and not is_enough(errors, coverage):
            limits[:] = self._fitted.range_of_values
        return limits

    def evaluate(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, exposure: Any = None
    ) -> dict[str, float]:
        """Every metric of the task on these rows, the one that was searched for first."""
        data = read_labelled_rows(self._fitted, X, Roles(y, sample_weight, exposure=exposure))
        targets = data.targets.take(data.rows)
        predictions = self._fitted.predict_selected(data.table)[data.rows]
        scorers = [self._scorer, *scorers_for(self._task)]
        return {
            each.name: self._decision.score(each, targets, predictions) for each in scorers if each
        }

    def leaderboard(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """Every model that was tried, best first. With rows, the kept ones get a `test_score`."""
        if X is not None and self._scorer is None:
            raise InputError(
                f"The metric {self.metric} is your own function, which a model file does not "
                "hold. Score select(name).predict(X) with it, or use evaluate."
            )
        data = None if X is None else read_labelled_rows(self._fitted, X, Roles(y))
        return self._leaderboard(data)

    def oof_predictions(self) -> Floats:
        """For each training row, the probabilities or value from models that did not see it.

        A row that no fold validated has NaN.
        """
        run = self._from_fit("out-of-fold predictions")
        known = run.data.targets.totals(run.oof_predictions[self.name])
        is_training = run.rows < run.n_rows
        predictions = np.full((run.n_rows, known.shape[1]), np.nan)
        predictions[run.rows[is_training]] = known[is_training]
        return predictions[:, 0] if self._task.is_regression else predictions

    def feature_importance(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """How much worse the score gets when a column is shuffled, on rows that did not train."""
        return self._inspect(X, y).importance()

    def explain(
        self, X: Any, background: Any = None, *, label: object = None, exposure: Any = None
    ) -> Explanation:
        """Each column's share in each prediction, as interventional Shapley values.

        They are against `background`, or else against typical rows of the fit. With classes they
        are about the probability of `label`: by default the positive class, or the predicted one.
        """
        source = as_source(X, keep_empty=True)
        rows, others = Rows(*read_rows(self._fitted, source, exposure)), None
        if background is not None:
            others = Rows(
                *read_rows(self._fitted, background, exposure if np.ndim(exposure) == 0 else None)
            )
        return explain(self._fitted, rows, cells_of(self._fitted, source), others, label)

    def describe(self) -> pd.DataFrame:
        """A linear model's coefficients, a tree's rules, additive curves, or else the members."""
        return describe(self._fitted)

    def drift(self, X: Any, reference: Any = None) -> pd.DataFrame:
        """By column, worst first: how far X is from the rows of the fit, or from `reference`."""
        return drift(self._fitted, X, reference)

    def report_tables(
        self, X: Any = None, y: Any = None, *, verbose: bool = False
    ) -> dict[str, pd.DataFrame]:
        """Every number of the report, by the name of its part."""
        inspection = self._inspect(X, y)
        board = self._leaderboard(inspection.given)
        tables = {"leaderboard": board, "hyperparameters": hyperparameter_importance(board)}
        tables["trade_offs"] = inspection.trade_offs(board)
        if len(examples := example_explanations(self._fitted)):
            tables["examples"] = examples
        if inspection.given or self._run:
            with _display(verbose=verbose) as display:
                tables |= inspection.tables(display.update)
        return tables

    def report(
        self, path: FilePath = "report.html", X: Any = None, y: Any = None, *, verbose: bool = True
    ) -> Path:
        """Write one HTML file. Without rows it uses those of the fit, if the model has them."""
        from automl.report.page import render_page

        check_writable(path := Path(path), [Path(X)] if isinstance(X, str | Path) else [])
        page = render_page(
            self._fitted, self.report_tables(X, y, verbose=verbose), on_test_rows=X is not None
        )
        write_page(page, path)
        return path

    def select(self, name: str) -> Model:
        """A model that predicts with another kept entry of the leaderboard."""
        results = self._fitted.results
        if not isinstance(name, str) or name not in results.combinations:
            raise unknown_name("or discarded model", name, results.combinations)
        return Model(replace(self._fitted, results=replace(results, selected=name)), self._run)

    def with_threshold(self, threshold: float) -> Model:
        """A model that calls a row positive from this probability on."""
        return self._with_threshold(threshold, has_costs=False)

    def with_costs(self, *, miss: float, false_alarm: float) -> Model:
        """A model with the threshold that costs least, if its two kinds of mistake cost so much."""
        POSITIVE.check("miss", miss)
        POSITIVE.check("false_alarm", false_alarm)
        return self._with_threshold(false_alarm / (false_alarm + miss), has_costs=True)

    def with_positive_class(self, label: object) -> Model:
        """A model whose threshold and scores are about this class. It predicts the same labels."""
        self._require(self._task.is_binary, "A positive class is one of two")
        fitted, run = self._fitted, self._run
        target = fitted.target.with_positive_class(label)
        if target.positive == fitted.target.positive:
            return self
        is_one_sided = self._scorer and self._scorer.is_about_one_class
        if is_one_sided and fitted.results.for_the_other_class is None:
            raise InputError(
                f"This model was stored without its {self.metric} for {label!r}. Call refit first."
            )
        if run:
            data = run.data.with_target(target)
            run = replace(run, data=data, problem=replace(run.problem, targets=data.targets))
        return Model(fitted.with_the_other_class(), run)

    def refit(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        time_order: Any = None,
        exposure: Any = None,
        cv: Any = None,
        metric: Metric | None = None,
        verbose: bool = False,
    ) -> Model:
        """The same members fitted on other rows, with weights, threshold and scores found anew.

        Options that named a column in the first fit do so again. A loaded model needs `metric` if
        that was your own.
        """
        from automl.training.refit import refit

        scorer = metric or self._known_scorer
        given = Roles(y, sample_weight, groups, time_order, exposure)._asdict() | {"cv": cv}
        model = Model(*refit(self._fitted, self._configs, X, given, scorer, verbose=verbose))
        if self._fitted.metadata.has_costs:
            return model._with_threshold(self._decision.threshold, has_costs=True)
        return model

    def distill(
        self,
        X: Any,
        max_latency_ms: float | None = None,
        *,
        exposure: Any = None,
        metric: Metric | None = None,
        verbose: bool = True,
    ) -> Model:
        """One small learner that imitates this model on rows like X's, best those of the fit.

        Its `expected_score` counts what that costs. `max_latency_ms` is for one row as a dict. A
        loaded model needs `metric` if that was your own.
        """
        from automl.training.distillation import distill

        if max_latency_ms is not None:
            POSITIVE.check("max_latency_ms", max_latency_ms)
        source, scorer = as_source(X), metric or self._known_scorer
        with _display(verbose=verbose) as display:
            rows = Rows(*read_rows(self._fitted, source, exposure))
            return Model(distill(self._fitted, source, rows, scorer, max_latency_ms, display))

    def to_onnx(self, path: FilePath, X: Any = None) -> Path:
        """Write the whole pipeline as an ONNX file, once onnxruntime has been seen to agree.

        The check is on made-up rows, and on those of X. A column that is stored as digests needs X
        for its values.
        """
        try:
            from automl.model.export.verification import write_verified
        except ModuleNotFoundError as cause:
            raise InputError(
                f"ONNX needs {cause.name}: install automl with its onnx extra."
            ) from None

        check_writable(path := Path(path), [Path(X)] if isinstance(X, str | Path) else [])
        rows = None if X is None else without_exposure(self._fitted, as_source(X))
        write_verified(self._fitted, path, rows)
        return path

    def onnx_inputs(self, X: Any, *, exposure: Any = None) -> dict[str, AnyArray]:
        """What to feed the file of `to_onnx` for these rows."""
        from automl.model.export.inputs import feed

        source = as_source(X, keep_empty=True)
        cells = self._fitted.schema.as_frame(without_exposure(self._fitted, source))
        return feed(self._fitted, cells, *read_rows(self._fitted, source, exposure))

    def save(self, path: FilePath) -> None:
        file.write(self._fitted, path)

    def __getstate__(self) -> archive.Packed:
        """A pickle holds what a file does, and registered learners too: no training row."""
        return archive.pack(self._fitted)

    def __setstate__(self, packed: archive.Packed) -> None:
        self._fitted, self._run = archive.unpack(packed), None

    def __deepcopy__(self, _: object) -> Model:
        return Model(self._fitted, self._run)  # nothing in them ever changes

    def __repr__(self) -> str:
        choice = describe_choice(self._fitted.results, self.metric)
        return f"<automl.Model for {self._fitted.target.name!r}: {choice}>"

    def _repr_html_(self) -> str:
        from automl.report.page import render_card

        return render_card(self._fitted, self.leaderboard())

    @property
    def _task(self) -> Task:
        return self._fitted.target.task

    @property
    def _scorer(self) -> Scorer | None:
        return self._run.scorer if self._run else built_in_scorer(self.metric)

    @property
    def _known_scorer(self) -> Scorer:
        if (scorer := self._scorer) is None:
            raise InputError(f"The metric {self.metric} is your own function; pass it as metric.")
        return scorer

    @property
    def _decision(self) -> Decision:
        return self._fitted.results.selected_combination.decision

    @property
    def _configs(self) -> dict[str, Any]:
        from automl.training.refit import configs_of

        return configs_of(self._fitted, self._run.configs if self._run else {})

    def _with_threshold(self, threshold: float, *, has_costs: bool) -> Model:
        self._require(self._task.is_binary, "A threshold is for two classes")
        PROPORTION.check("threshold", threshold)
        results = self._fitted.results.with_threshold(float(threshold), self._scorer)
        metadata = replace(self._fitted.metadata, has_costs=has_costs)
        return Model(replace(self._fitted, results=results, metadata=metadata), self._run)

    def _require(self, is_possible: bool, otherwise: str) -> None:
        if not is_possible:
            raise InputError(f"{otherwise}, but this model's task is {self.task}.")

    def _from_fit(self, what: str) -> Run:
        if self._run is None:
            raise InputError(f"A model file does not hold the {what}, nor does a distilled model.")
        return self._run

    def _inspect(self, X: Any, y: Any) -> Inspection:
        from automl.diagnostics.inspection import Inspection

        given = (
            None if X is None else read_labelled_rows(self._fitted, X, Roles(y)).of_known_classes()
        )
        return Inspection(self._fitted, self._scorer, self._configs, self._run, given)

    def _leaderboard(self, data: Dataset | None) -> pd.DataFrame:
        board = leaderboard(self._fitted.results, greater_is_better=self._fitted.greater_is_better)
        if data and (scorer := self._scorer):
            table, targets = data.table.take(data.rows), data.targets.take(data.rows)
            scores = self._fitted.scores(table, targets, scorer)
            board.insert(3, "test_score", board["model"].map(scores))
        return board


def _display(*, verbose: bool) -> AbstractContextManager[Display]:
    from automl.report.progress import open_display

    return open_display(verbose=verbose)
