"""The table that the learners get: a row for each origin and step ahead.

One model serves all series and steps. A value is given as its distance from the classical forecast
or from the level, in the series' own unit, so that series of any size look alike.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, Integers
from automl.forecasting.calendar import DAY
from automl.forecasting.panel import Cases, Panel
from automl.forecasting.problem import ForecastProblem
from automl.forecasting.statistical import METHODS, SUMMARIES, Statistics

_N_LAGS, _N_CYCLES = 4, 5
_MOST_SERIES_TO_NAME = 1000
_LONGEST_ROLL = 64  # a longer window is sampled at even steps
_FARTHEST = 50.0  # in units


class LagTable(NamedTuple):
    frame: pd.DataFrame
    column_types: dict[str, str]


def lag_table(
    problem: ForecastProblem,
    panel: Panel,
    cases: Cases,
    statistics: Statistics,
    known: tuple[str, ...],
) -> LagTable:
    """Only the covariates that are `known` in advance are read after an origin."""
    units = np.where(statistics.units > 0, statistics.units, np.inf)
    relative = dict(_of_statistics(statistics)) | dict(_of_lags(problem, panel, cases, statistics))
    numbers = {name: (each / units).clip(-_FARTHEST, _FARTHEST) for name, each in relative.items()}
    numbers |= {
        "step": cases.steps * 1.0,
        "gain": statistics.summaries[:, SUMMARIES.index("gain")],
        "steadiness": np.arcsinh(statistics.base / units),
    }
    categories = {}
    if 1 < problem.n_series <= _MOST_SERIES_TO_NAME:
        categories["series"] = panel.series[cases.origins] * 1.0
    for name, values, is_category in [
        *_of_the_calendar(problem, panel.periods[cases.targets]),
        *_of_covariates(problem, panel, cases, known),
    ]:
        (categories if is_category else numbers)[name] = values
    frame = pd.DataFrame(
        {name: each.astype(np.float32) for name, each in (numbers | categories).items()}
    )
    return LagTable(frame, dict.fromkeys(numbers, "number") | dict.fromkeys(categories, "category"))


def _of_statistics(statistics: Statistics) -> Iterator[tuple[str, Floats]]:
    for name, forecast in zip(METHODS[:-1], statistics.forecasts.T, strict=False):
        yield name, forecast - statistics.base
    summary = dict(zip(SUMMARIES, statistics.summaries.T, strict=True))
    adjusted = statistics.base - statistics.seasonal_effects.sum(axis=1)
    for name in ("level", "latest", "recent", "usual"):
        yield name, summary[name] - adjusted
    yield "noise", summary["noise"]
    yield "slope", 10 * summary["slope"]
    for number, effect in enumerate(statistics.seasonal_effects.T):
        yield f"season {number}", effect


def _of_lags(
    problem: ForecastProblem, panel: Panel, cases: Cases, statistics: Statistics
) -> Iterator[tuple[str, Floats]]:
    origins, of_case = np.unique(cases.origins, return_inverse=True)
    level, season = statistics.summaries[:, SUMMARIES.index("level")], problem.season
    lags = np.arange(_N_LAGS)
    latest = panel.past(panel.values, origins, lags)
    if season > 1:  # against a cycle earlier
        latest = latest - panel.past(panel.values, origins, lags + season)
    for lag in lags:
        yield f"lag {lag}", latest[of_case, lag] - (0 if season > 1 else level)
    for width in _widths(problem):
        window = panel.past(panel.values, origins, _spanning(width))
        yield f"mean of {width}", _mean(window)[of_case] - level
    yield "median", _median(window)[of_case] - level
    yield (
        "zeros",
        _mean(np.where(np.isnan(window), np.nan, window == 0))[of_case] * statistics.units,
    )

    for number, length in enumerate(problem.seasons):
        # A year of days is taken as whole weeks, so that the weekday is the same.
        stride = season if number else 1
        cycles = np.ceil(cases.steps / (length // stride * stride))[:, None] + np.arange(_N_CYCLES)
        lags = (np.rint(cycles * length / stride) * stride).astype(np.int64) - cases.steps[:, None]
        same = panel.past(panel.values, cases.origins, lags)
        yield f"cycle {number} ago", same[:, 0] - statistics.base
        yield f"cycle {number} median", _median(same) - statistics.base
        if length > 4 * stride * 6:  # a holiday stands out from the periods around it
            yield f"cycle {number} peak", _peak(panel, cases, lags[:, :3], stride)
            if stride > 1:
                exact = np.rint(cycles[:, :3] * length).astype(np.int64) - cases.steps[:, None]
                yield f"cycle {number} peak by date", _peak(panel, cases, exact, stride)


def _peak(panel: Panel, cases: Cases, lags: Integers, stride: int) -> Floats:
    """By how much the values at these lags exceeded those around them."""
    around = stride * np.array([-2, -1, 1, 2])
    peaks = [
        panel.past(panel.values, cases.origins, each[:, None])[:, 0]
        - _median(panel.past(panel.values, cases.origins, each[:, None] + around))
        for each in lags.T
    ]
    return _median(np.column_stack(peaks))


def _of_the_calendar(
    problem: ForecastProblem, periods: Integers
) -> Iterator[tuple[str, Floats, bool]]:
    calendar = problem.columns.calendar
    for number, length in enumerate(problem.seasons):
        if length not in calendar.seasons or calendar.unit == "month":
            yield f"place in cycle {number}", np.asarray(periods % length), length <= 12
    if calendar.unit in ("second", "day"):
        distinct, of_case = np.unique(periods, return_inverse=True)
        times = pd.to_datetime(calendar.local_times(distinct), unit="s")[of_case]
        if calendar.unit == "second":
            yield "time of day", calendar.local_times(distinct)[of_case] % DAY, False
        if calendar.unit == "second" or calendar.step < 7:
            yield "weekday", times.day_of_week.to_numpy(float), True
        if problem.n_days > 90:
            yield "day of month", times.day.to_numpy(float), False
        if problem.n_days > 550:  # with less, it would only tell the time
            yield "day of year", (31 * times.month + times.day).to_numpy(float), False


def _of_covariates(
    problem: ForecastProblem, panel: Panel, cases: Cases, known: tuple[str, ...]
) -> Iterator[tuple[str, Floats, bool]]:
    origins, of_case = np.unique(cases.origins, return_inverse=True)
    short, *_, long = _widths(problem)
    for number, column in enumerate(problem.columns.covariates):
        values, name = panel.covariates[number], f"covariate {number}"
        is_category = column.kind == "category" and len(column.levels) > 2
        latest = panel.past(values, origins, np.zeros(1, np.int64))[of_case, 0]
        if column.name in problem.static:
            yield name, _mean(panel.past(values, origins, _spanning(long)))[of_case], is_category
            continue
        ahead = values[cases.targets] if column.name in known else None
        if is_category:
            yield f"{name} latest", latest, True
            if ahead is not None:
                yield name, ahead, True
            continue
        # The classical forecast already holds the effect of its usual value.
        usual = _mean(panel.past(values, origins, _spanning(long)))[of_case]
        yield f"{name} latest", latest - usual, False
        yield (
            f"{name} recent",
            _mean(panel.past(values, origins, _spanning(short)))[of_case] - usual,
            False,
        )
        if ahead is None:
            aligned = (-cases.steps[:, None]) % problem.horizon
            yield (
                f"{name} a horizon before",
                panel.past(values, cases.origins, aligned)[:, 0] - usual,
                False,
            )
            continue
        yield name, ahead, False
        yield f"{name} change", ahead - usual, False
        yield (
            f"{name} ratio",
            np.arcsinh((ahead - usual) / np.where(usual, np.abs(usual), np.nan)),
            False,
        )
        yield f"{name} before", values[cases.targets - 1] - usual, False
        if problem.season > 1:
            lags = (-cases.steps[:, None]) % problem.season + problem.season * np.arange(_N_CYCLES)
            yield f"{name} by cycle", ahead - _mean(panel.past(values, cases.origins, lags)), False


def _widths(problem: ForecastProblem) -> list[int]:
    """Of rolling windows: whole cycles, if those are short."""
    width = problem.season if 4 <= problem.season <= 31 else 4
    return [width, 2 * width, 4 * width, 8 * width]


def _spanning(width: int) -> Integers:
    return np.unique(np.linspace(0, width - 1, min(width, _LONGEST_ROLL)).astype(np.int64))


def _mean(rows: Floats) -> Floats:
    """Of the known values of each, and NaN without any."""
    counts = (~np.isnan(rows)).sum(axis=1)
    return np.asarray(np.nansum(rows, axis=1) / np.where(counts, counts, np.nan))


def _median(rows: Floats) -> Floats:
    """Likewise. NumPy's own is slow on many short rows."""
    counts, ordered = (~np.isnan(rows)).sum(axis=1, keepdims=True), np.sort(rows, axis=1)
    middles = np.hstack([(counts - 1) // 2, counts // 2])
    return np.asarray(np.take_along_axis(ordered, middles, axis=1).mean(axis=1))
