"""A forecast, stage by stage: read the series, backtest the candidates, combine them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automl._core.arrays import rows_where
from automl._core.deadline import Deadline
from automl._core.errors import InputError, listed, unknown_name, warn
from automl._core.settings import seed_from
from automl.data.frames import find_name
from automl.forecasting.assessment import Tests
from automl.forecasting.backtests import plan_backtests
from automl.forecasting.columns import SeriesColumns, long_table
from automl.forecasting.fitted import FittedForecaster, ForecastModel
from automl.forecasting.lags import lag_table
from automl.forecasting.learners import search_learners
from automl.forecasting.panel import Observations, Panel
from automl.forecasting.problem import ForecastMetric, ForecastProblem
from automl.forecasting.statistical import classical_forecasts, warm_up, window_for
from automl.report.leaderboard import number_text
from automl.report.progress import Display
from automl.report.summary import COMPILING
from automl.search.backends.workers import count_slots
from automl.training.options import DEFAULT_TIME_BUDGET, Options

_CASES_PER_CORE_SECOND, _FEWEST_CASES, _MOST_CASES = 500, 3000, 200_000
_SHARE_FOR_CLASSICAL, _SECONDS_PER_VALUE = 0.08, 8e-8
_FEWEST_ORIGINS = 100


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
    history = Panel.of(rows := columns.read(frame), options.horizon)
    problem = ForecastProblem.of(columns, history, options.horizon, options.seasons, options.metric)
    variants, future = _known_in_advance(
        problem, history, rows, options.future, frame.columns.tolist()
    )
    del frame, rows
    _describe(problem, history, variants, display)
    history.check_gaps()

    deadline.postpone(warm_up(lambda: display.say(COMPILING)))
    models = []
    for n_done, known in enumerate(variants):
        share = deadline.share(1 / (len(variants) - n_done))
        models.append(_fit_model(problem, history, known, options.search, share, display))
        _announce(problem, models[-1], display)
    return FittedForecaster(problem, history, future, tuple(models), tuple(dict.fromkeys(warnings)))


def _fit_model(
    problem: ForecastProblem,
    history: Panel,
    known: tuple[str, ...],
    options: Options,
    deadline: Deadline,
    display: Display,
) -> ForecastModel:
    scales, n_threads = problem.scales(history), count_slots(options.n_jobs)
    regressors, rng = (
        problem.regressors(known),
        np.random.default_rng(seed_from(options.random_state)),
    )
    limits = _affordable(problem, history, options, len(regressors))
    backtests = plan_backtests(problem, history, ~np.isnan(scales), *limits, rng)
    cases, scales = backtests.cases, scales[backtests.cases.origins]
    statistics = classical_forecasts(
        history, cases, problem.seasons, problem.horizon, regressors, n_threads
    )
    learned, is_tested = None, backtests.is_tested
    if is_tested.any():
        learned = search_learners(
            lag_table(problem, history, cases, statistics, known),
            (history.values[cases.targets] - statistics.base) / scales,
            statistics.units / scales,
            backtests,
            replace(options, metric=problem.scorer),
            deadline,
            display,
        )
    if not learned and len(regressors) < len(known):
        used = [problem.columns.covariates[at].name for at in regressors]
        unused = listed(name for name in known if name not in used)
        warn(f"The history or the time budget is too short to learn the effect of {unused}.")
    rows = rows_where(is_tested & ~np.isnan(learned.rates) if learned else is_tested)
    tested = backtests.take(rows), statistics.take(rows), scales[rows]
    return Tests(problem, history, *tested, learned and learned.take(rows)).model(known)


def _affordable(
    problem: ForecastProblem, history: Panel, options: Options, n_regressors: int
) -> tuple[int, int]:
    """How many cases, and how many origins. Without a clock, that does not depend on the cores."""
    core_seconds = options.budget * min(count_slots(options.n_jobs), 8)
    core_seconds = core_seconds if core_seconds < np.inf else 2 * DEFAULT_TIME_BUDGET
    window = min(window_for(problem.seasons, problem.horizon), history.ages.mean() + 1)
    n_passes = 1 + len(problem.seasons) * (4 if n_regressors else 1) + n_regressors / 4
    n_origins = _SHARE_FOR_CLASSICAL * core_seconds / (_SECONDS_PER_VALUE * window * n_passes)
    n_cases = np.clip(_CASES_PER_CORE_SECOND * core_seconds, _FEWEST_CASES, _MOST_CASES)
    return int(n_cases), max(int(n_origins), _FEWEST_ORIGINS)


def _known_in_advance(
    problem: ForecastProblem,
    history: Panel,
    rows: Observations,
    given: Any,
    in_the_table: list[str],
) -> tuple[list[tuple[str, ...]], Observations | None]:
    """The sets of covariates to build a model for, and their values if there are any yet.

    Unless the user says which are known, there is one model for none and one for all.
    """
    future, undecided = history.after(rows), list(dict.fromkeys([(), problem.changing]))
    if isinstance(given, str) and find_name(given, in_the_table):
        given = [given]
    if isinstance(given, list | tuple) and all(isinstance(each, str) for each in given):
        names = list(given)
        for name in names:
            if not find_name(name, in_the_table):
                raise unknown_name("column in future", name, in_the_table)
        if useless := [name for name in names if not find_name(name, list(problem.changing))]:
            warn(f"No effect of {listed(useless)} is learned: it is ignored, or has never changed.")
    elif given is not None:
        frame = long_table(given)
        names, future = frame.columns.tolist(), problem.columns.read(frame, has_target=False)
    elif future and problem.changing:
        pairs = zip(problem.columns.covariates, future.covariates, strict=True)
        names = [column.name for column, values in pairs if not np.isnan(values).all()]
        if len(history.uncovered(future, problem.horizon)[0]):
            warn("The last rows have no target. They do not cover the horizon, so are no future.")
            return undecided, None
    else:
        return undecided, None
    known = tuple(name for name in problem.changing if find_name(name, names))
    if future and known:
        problem.check_future(history, future, known)
    return [known], future if known else None


def _describe(
    problem: ForecastProblem, history: Panel, variants: Sequence[tuple[str, ...]], display: Display
) -> None:
    columns = problem.columns
    if clashes := {"prediction", "low", "high"} & {columns.time, *columns.keys}:
        raise InputError(f"Rename {listed(clashes)}: the forecast has a column of that name.")
    display.say(f"Forecasting {columns.target.name!r}: {problem.describe(history)}.")
    display.say(f"Metric: {problem.metric}, lower is better.")
    if past_only := [name for name in problem.changing if name not in variants[0]]:
        unless = ", unless predict gets a future" * (len(variants) > 1)
        display.say(f"Used only through their past{unless}: {listed(past_only)}.")
    if variants[0]:
        display.say(f"Known in advance: {listed(variants[0])}.")


def _announce(problem: ForecastProblem, model: ForecastModel, display: Display) -> None:
    if (summary := model.backtests).n_origins:
        naive = next(each.score for each in summary.entries if each.model == "seasonal_naive")
        given = f" with {listed(model.known)} known in advance"
        display.say(
            f"Expected {problem.metric}{given * bool(model.known)}: "
            f"{number_text(summary.expected_score.value, 3)}, where seasonal naive has "
            f"{number_text(naive, 3)}. Origins: {summary.n_origins:,}."
        )
