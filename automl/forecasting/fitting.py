"""A forecast, stage by stage: read the series, backtest the candidates, combine them."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from automl._core.arrays import Floats, rows_where
from automl._core.deadline import Deadline
from automl._core.errors import InputError, listed, unknown_name, warn
from automl._core.settings import seed_from
from automl.data.frames import find_name
from automl.ensemble.expected_score import Estimate
from automl.forecasting import combination
from automl.forecasting.backtests import Backtests, plan_backtests
from automl.forecasting.columns import SeriesColumns, check_values, long_table
from automl.forecasting.fitted import CANDIDATES, BacktestSummary, FittedForecaster, ForecastModel
from automl.forecasting.lags import lag_table
from automl.forecasting.learners import Learned, search_learners
from automl.forecasting.panel import Observations, Panel
from automl.forecasting.problem import ForecastMetric, ForecastProblem
from automl.forecasting.statistical import Statistics, classical_forecasts, warm_up, window_for
from automl.model.results import Entry
from automl.report.leaderboard import number_text
from automl.report.progress import Display
from automl.report.summary import COMPILING
from automl.search.backends.workers import count_slots
from automl.training.options import DEFAULT_TIME_BUDGET, Options

# What the candidates are worth before any backtest, by `CANDIDATES`.
_PRIOR = np.array([0.1, 0.6, 0.1, 1.0, 1.0, 1.5])
_CASES_PER_CORE_SECOND, _FEWEST_CASES, _MOST_CASES = 500, 3000, 200_000
_SHARE_FOR_CLASSICAL, _SECONDS_PER_VALUE = 0.08, 8e-8
_MANY_MISSING = 0.1


@dataclass(frozen=True, kw_only=True)
class ForecastOptions:
    """As `forecast` describes them."""

    target: str
    time: str | None
    series: list[str]
    horizon: int
    future: Any
    seasons: list[float] | None
    metric: ForecastMetric | None
    column_types: Mapping[str, str]
    search: Options


def run(
    table: Any, options: ForecastOptions, deadline: Deadline, display: Display, warnings: list[str]
) -> FittedForecaster:
    frame = long_table(table)
    roles = options.target, options.time, options.series, options.column_types
    columns = SeriesColumns.infer(frame, *roles)
    check_values(rows := columns.read(frame), columns.target.name)
    history = Panel.of(rows, options.horizon)
    problem = ForecastProblem.of(columns, history, options.horizon, options.seasons, options.metric)
    variants, future = _known_in_advance(problem, history, rows, options.future)
    del frame, rows
    _describe(problem, history, variants, display)

    deadline.postpone(warm_up(lambda: display.say(COMPILING)))
    trial = _Trial(problem, history, options.search, display)
    models = [
        trial.model(known, deadline.share(1 / (len(variants) - at)))
        for at, known in enumerate(variants)
    ]
    return FittedForecaster(problem, history, future, tuple(models), tuple(dict.fromkeys(warnings)))


def _known_in_advance(
    problem: ForecastProblem, history: Panel, rows: Observations, given: Any
) -> tuple[list[tuple[str, ...]], Observations | None]:
    """The sets of covariates to build a model for, and their values if there are any yet.

    Unless the user says which are known, there is one model for none and one for all.
    """
    names = [each.name for each in problem.columns.covariates]
    is_list = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
    future = history.after(rows)
    if is_list:
        for name in given:
            if not find_name(name, names):
                raise unknown_name("column that is known in advance", name, names)
        known = tuple(name for name in problem.changing if find_name(name, list(given)))
    elif given is not None:
        frame = long_table(given)
        known = tuple(name for name in problem.changing if find_name(name, frame.columns.tolist()))
        future = problem.columns.read(frame, has_target=False)
    else:
        filled: Any = (
            ~np.isnan(future.covariates).all(axis=1) if future else np.zeros(len(names), bool)
        )
        known = tuple(name for name in problem.changing if filled[names.index(name)])
        if not known or not future or len(history.uncovered(future, problem.horizon)[0]):
            return [(), problem.changing] if problem.changing else [()], None
    if future and known:
        problem.check_future(history, future, known)
    return [known], future if known else None


def _describe(
    problem: ForecastProblem, history: Panel, variants: Sequence[tuple[str, ...]], display: Display
) -> None:
    columns, lasts = problem.columns, history.periods[history.last_cells]
    if clashes := {"prediction", "low", "high"} & {columns.time, *columns.keys}:
        raise InputError(f"Rename {listed(clashes)}: the forecast has a column of that name.")
    display.say(f"Forecasting {columns.target.name!r}: {problem.describe(history)}.")
    display.say(f"Metric: {problem.metric}, lower is better.")
    if past_only := [name for name in problem.changing if name not in variants[0]]:
        unless = ", unless predict gets a future" * (len(variants) > 1)
        display.say(f"Used only through their past{unless}: {listed(past_only)}.")
    if variants[0]:
        display.say(f"Known in advance: {listed(variants[0])}.")
    if (missing := np.isnan(history.values).mean()) > _MANY_MISSING:
        warn(
            f"{missing:.0%} of the periods have no value, and are taken as unknown. If they mean "
            "that nothing happened, add rows with 0."
        )
    if n_early := np.count_nonzero(lasts < lasts.max()):
        warn(f"{n_early:,} series end before the others. Each is forecast from its own end.")


@dataclass
class _Trial:
    """The backtests, which all models share."""

    problem: ForecastProblem
    history: Panel
    options: Options
    display: Display

    def __post_init__(self) -> None:
        problem, history, options = self.problem, self.history, self.options
        n_threads, scales = count_slots(options.n_jobs), problem.scales(history)
        is_timed = options.budget < np.inf
        core_seconds = options.budget * min(n_threads, 8) if is_timed else 2 * DEFAULT_TIME_BUDGET
        most_cases = int(np.clip(_CASES_PER_CORE_SECOND * core_seconds, _FEWEST_CASES, _MOST_CASES))
        window = min(window_for(problem.seasons, problem.horizon), history.ages.mean() + 1)
        per_origin = _SECONDS_PER_VALUE * window * (1 + len(problem.seasons))
        most_origins = max(int(_SHARE_FOR_CLASSICAL * core_seconds / per_origin), 100)
        rng = np.random.default_rng(seed_from(options.random_state))
        self.backtests: Backtests = plan_backtests(
            problem, history, ~np.isnan(scales), most_cases, most_origins, rng
        )
        cases, started = self.backtests.cases, time.perf_counter()
        self.statistics: Statistics = classical_forecasts(
            history, cases, problem.seasons, problem.horizon, n_threads
        )
        self.classical_seconds = time.perf_counter() - started
        self.actual, self.scales = history.values[cases.targets], scales[cases.origins]

    def model(self, known: tuple[str, ...], deadline: Deadline) -> ForecastModel:
        problem, statistics, scorer = self.problem, self.statistics, self.problem.scorer
        learned = self._learned(known, deadline)
        corrected = statistics.base + (statistics.units * learned.rates if learned else 0)
        tested = rows_where(self.backtests.is_tested & ~np.isnan(corrected))
        n_candidates = len(CANDIDATES) - (learned is None)
        forecasts = np.column_stack([statistics.forecasts, corrected])[tested, :n_candidates]
        errors = (forecasts.clip(*self.history.bounds) - self.actual[tested, None]) / self.scales[
            tested, None
        ]
        prior, steps = _PRIOR[:n_candidates], self.backtests.cases.steps[tested]
        weights, combined, expected = (
            prior / prior.sum(),
            np.empty(0),
            Estimate(np.nan, 0.0, np.inf),
        )
        if len(tested):
            blocks = combination.time_blocks(self.backtests.origin_times[tested], problem.horizon)
            weights = combination.fit_weights(errors, prior, self._n_windows, scorer)
            crossed = combination.cross_fitted_weights(
                errors, blocks, prior, self._n_windows, scorer
            )
            combined = (errors * crossed).sum(axis=1)
            expected = combination.expected_score(combined, blocks, scorer)
        else:
            warn("The series are too short or constant to backtest. The intervals are a guess.")
        misses, units = -combined * self.scales[tested], statistics.units[tested]
        distribution = combination.ErrorDistribution.of(
            misses[units > 0] / units[units > 0],
            steps[units > 0],
            problem.horizon,
            self._n_horizons,
        )
        summary = self._summary(tested, errors, combined, weights, expected, learned)
        self._announce(known, summary)
        weights = np.pad(weights, (0, len(CANDIDATES) - n_candidates))
        return ForecastModel(
            known, learned.model if learned else None, weights, distribution, summary
        )

    @cached_property
    def _n_horizons(self) -> float:
        """How many fit in the tested time. A surprise that hits all series counts only once."""
        times = self.backtests.origin_times[self.backtests.is_tested]
        return float(1 + np.ptp(times) / self.problem.horizon) if len(times) else 1.0

    @property
    def _n_windows(self) -> float:
        """How many independent horizons the tests are worth. Series partly move together."""
        return float(self._n_horizons * self.problem.n_series**0.5)

    def _learned(self, known: tuple[str, ...], deadline: Deadline) -> Learned | None:
        if not self.backtests.is_tested.any():
            return None
        table = lag_table(self.problem, self.history, self.backtests.cases, self.statistics, known)
        misses = (self.actual - self.statistics.base) / self.scales
        exposure = self.statistics.units / self.scales
        options = replace(self.options, metric=self.problem.scorer)
        return search_learners(
            table, misses, exposure, self.backtests, options, deadline, self.display
        )

    def _summary(
        self,
        tested: Any,
        errors: Floats,
        combined: Floats,
        weights: Floats,
        expected: Estimate,
        learned: Learned | None,
    ) -> BacktestSummary:
        history, cases = self.history, self.backtests.cases.take(tested)

        def score(own: Floats) -> float:
            targets = combination.as_targets(np.zeros(len(own)))
            return self.problem.scorer.score(targets, own[:, None]) if len(own) else np.nan

        shares = {
            name: round(float(each), 4)
            for name, each in zip(CANDIDATES, weights, strict=False)
            if each
        }
        entries = [Entry("ensemble", "ensemble", score(combined), params=shares)]
        entries += [
            Entry(name, name, score(own)) for name, own in zip(CANDIDATES, errors.T, strict=False)
        ]
        if learned:
            entries[-1] = replace(entries[-1], params=learned.shares)
            for entry, rates in learned.trials:
                own = (self.statistics.base + self.statistics.units * rates).clip(*history.bounds)
                entries.append(
                    replace(entry, score=score(((own - self.actual) / self.scales)[tested]))
                )
        by_step = [
            [score(own[cases.steps == step]) for step in range(1, self.problem.horizon + 1)]
            for own in (combined, errors[:, CANDIDATES.index("seasonal_naive")])
        ]
        values = self.actual[tested] + combined * self.scales[tested]
        examples = [
            history.series[cases.origins],
            history.periods[cases.origins],
            cases.steps,
            values,
        ]
        n_origins = len(np.unique(self.backtests.origin_times[tested]))
        shown = np.column_stack(examples)[self.backtests.is_shown[tested]]
        return BacktestSummary(n_origins, tuple(entries), expected, np.array(by_step), shown)

    def _announce(self, known: tuple[str, ...], summary: BacktestSummary) -> None:
        if summary.n_origins:
            naive = next(each.score for each in summary.entries if each.model == "seasonal_naive")
            self.display.say(
                f"Expected {self.problem.metric}{' with a future' * bool(known)}: "
                f"{number_text(summary.expected_score.value, 3)}, where seasonal naive has "
                f"{number_text(naive, 3)}. Origins: {summary.n_origins:,}."
            )
