"""Everything that a forecaster's file holds, and the way from its history to forecasts."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, Integers
from automl._core.errors import InputError, listed
from automl._core.machine import count_cores
from automl._core.settings import POSITIVE
from automl._core.stored import require, stored
from automl.data.frames import find_name
from automl.ensemble.expected_score import Estimate
from automl.forecasting.combination import ErrorDistribution
from automl.forecasting.lags import LagTable, lag_table
from automl.forecasting.panel import Cases, Observations, Panel
from automl.forecasting.problem import LONGEST_HORIZON, ForecastProblem
from automl.forecasting.statistical import METHODS, Statistics, classical_forecasts
from automl.learners.checks import check_array
from automl.model import file
from automl.model.fitted import FittedModel
from automl.model.results import Entry

LEARNERS = "learners"
CANDIDATES = (*METHODS, LEARNERS)
_CASES_PER_CHUNK = 50_000
_FEWEST_VALUES_FOR_A_WIDTH = 8


@stored("BacktestSummary")
class BacktestSummary:
    n_origins: int
    entries: tuple[Entry, ...]
    expected_score: Estimate
    scores_by_step: Floats  # two rows: the ensemble's, and the seasonal naive forecast's
    # A few whole forecasts, for the report. A row has the series, origin, step and value.
    examples: Floats


@stored("ForecastModel")
class ForecastModel:
    known: tuple[str, ...]  # the covariates that it reads ahead of the origin
    learners: FittedModel | None  # of what the classical forecast misses
    weights: Floats  # by `CANDIDATES`
    errors: ErrorDistribution
    backtests: BacktestSummary

    def predict(
        self, problem: ForecastProblem, panel: Panel, cases: Cases, statistics: Statistics
    ) -> Floats:
        learned = statistics.base
        if self.learners and self.weights[-1]:
            frame = lag_table(problem, panel, cases, statistics, self.known).frame
            rates = self.learners.predict_selected(self.learners.schema.read(frame))
            learned = learned + statistics.units * LagTable.unmirrored(rates)
        forecasts = np.column_stack([statistics.forecasts, learned]).clip(*panel.bounds)
        return np.asarray((forecasts * self.weights).sum(axis=1))


@stored("Forecaster")
class FittedForecaster:
    problem: ForecastProblem
    history: Panel
    future: Observations | None  # what is known of the periods after it, for want of another
    models: tuple[ForecastModel, ...]  # the first is used without a future, the last with one
    warnings: tuple[str, ...]

    @property
    def default_model(self) -> ForecastModel:
        """The one that `predict` uses when it is given no future."""
        return self.models[0 if self.future is None else -1]

    def predict(self, future: pd.DataFrame | None, coverage: float) -> pd.DataFrame:
        problem, history = self.problem, self.history
        rows = self.future if future is None else self._read_future(future)
        model = self.models[0 if rows is None else -1]
        if model.known and rows is None:
            raise InputError(f"The forecast needs {listed(model.known)}. Pass them in future.")
        if model.known and rows:
            problem.check_future(history, rows, model.known)
        panel = history.extended(problem.horizon, rows)
        cases = Cases.whole(panel.last_cells - problem.horizon, problem.horizon)

        forecasts, units = [], []
        step = max(_CASES_PER_CHUNK // problem.horizon, 1) * problem.horizon
        for first in range(0, len(cases.steps), step):
            some = cases.take(slice(first, first + step))
            statistics = classical_forecasts(
                panel,
                some,
                problem.seasons,
                problem.horizon,
                problem.regressors(model.known),
                count_cores(),
            )
            forecasts.append(model.predict(problem, panel, some, statistics))
            units.append(statistics.typical_misses)
        middles, widths = (
            np.concatenate(each).reshape(-1, problem.horizon) for each in (forecasts, units)
        )
        widths = _for_short_series(widths, np.abs(middles).mean(axis=1), np.diff(history.starts))
        middles, widths = middles.reshape(-1, 1), widths.reshape(-1, 1)
        limits = middles + widths * model.errors.interval(cases.steps, coverage)
        frame = problem.columns.as_frame(panel.series[cases.targets], panel.periods[cases.targets])
        frame[["prediction", "low", "high"]] = np.hstack([middles, limits]).clip(*panel.bounds)
        return frame

    def updated(self, frame: pd.DataFrame) -> FittedForecaster:
        problem = self.problem
        is_learned = any(model.weights[-1] or model.known for model in self.models)
        columns = problem.columns.with_series_of(frame)
        newer = columns.read(frame, problem.changing if is_learned else ())
        columns.check_units(newer)
        rows = self.history.observations.followed_by(newer.take(~np.isnan(newer.values)))
        history = Panel.of(rows, problem.horizon)
        history.check_gaps()
        ahead = history.after(self.future.followed_by(newer) if self.future else newer)
        is_enough = ahead and not len(history.uncovered(ahead, problem.horizon)[0])
        future = ahead if is_enough and self.models[-1].known else None
        return replace(
            self, problem=replace(problem, columns=columns), history=history, future=future
        )

    def check(self) -> None:
        """Of a file: all that a kernel will trust."""
        problem, starts = self.problem, self.history.starts
        check_array(starts, np.int64, problem.columns.n_series + 1)
        check_array(self.history.values, np.float64, starts[-1])
        is_laid_out = starts[0] == 0 and (np.diff(starts) > 0).all()
        require(is_laid_out and np.isfinite(self.history.values[starts[:-1]]).all(), "no series")
        require(0 < problem.horizon <= LONGEST_HORIZON, "its horizon is impossible")
        are_lengths = all(POSITIVE.accepts(each) and 2 <= each < 1e6 for each in problem.seasons)
        require(are_lengths and self.models, "it is incomplete")
        for model in self.models:
            if model.learners:
                file.check(model.learners)

    def _read_future(self, frame: pd.DataFrame) -> Observations | None:
        known = self.models[-1].known
        lacking = [name for name in known if not find_name(name, frame.columns.tolist())]
        if lacking and len(self.models) > 1:
            raise InputError(
                f"future lacks {listed(lacking)}. If only some columns are known in advance, name "
                f"them in the fit, as future={[name for name in known if name not in lacking]}."
            )
        rows = self.problem.columns.read(frame, known, has_target=False)
        self.problem.columns.check_units(rows)
        return rows


def _for_short_series(widths: Floats, sizes: Floats, lengths: Integers) -> Floats:
    """A few values do not show how much a series moves. It then borrows from the others.

    `widths` are (series, steps).
    """
    is_telling = (lengths > 3) & (sizes > 0)
    shares = np.median(widths[is_telling] / sizes[is_telling, None], 0) if is_telling.any() else 0.2
    n_values = lengths[:, None]
    borrowed = (widths * (n_values - 1) + shares * sizes[:, None]) / n_values * (1 + 1 / n_values)
    return np.where(n_values < _FEWEST_VALUES_FOR_A_WIDTH, np.maximum(widths, borrowed), widths)
