"""The table that the learners get: a row for each origin and step ahead.

One model serves all series and steps. A value is given as its distance from the classical forecast
or from the level, in the series' own unit, so that series of any size look alike.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, Integers
from automl.forecasting.calendar import DAY
from automl.forecasting.columns import is_quantity
from automl.forecasting.panel import Cases, Panel
from automl.forecasting.problem import ForecastProblem
from automl.forecasting.statistical import METHODS, SUMMARIES, Statistics

_N_LAGS, _N_CYCLES = 4, 5
_LONG_CYCLE = 24
_MOST_SERIES_TO_NAME = 1000
_LONGEST_ROLL = 64  # a longer window is sampled at even steps
_FARTHEST = 50.0  # in units


class LagTable(NamedTuple):
    """A row for each case, and then for each case in the mirror image of its series.

    The errors of neighbouring origins are alike, so a history holds few independent ones, and their
    signs are soon learned by chance. What also holds upside down is more likely to last.
    """

    frame: pd.DataFrame
    column_types: dict[str, str]

    @staticmethod
    def unmirrored(predictions: Floats) -> Floats:
        upright, mirrored = predictions.reshape(2, -1)
        return np.asarray((upright - mirrored) / 2)


class _Feature(NamedTuple):
    name: str
    values: Floats
    kind: Literal["signed", "number", "category"] = "signed"  # the first turns in the mirror


def lag_table(
    problem: ForecastProblem,
    panel: Panel,
    cases: Cases,
    statistics: Statistics,
    known: tuple[str, ...],
) -> LagTable:
    """Only the covariates that are `known` in advance are read after an origin."""
    units = np.where(statistics.units > 0, statistics.units, np.inf)
    of_values = chain(_of_statistics(statistics), _of_lags(problem, panel, cases, statistics))
    features = [
        *(
            each._replace(values=(each.values / units).clip(-_FARTHEST, _FARTHEST))
            for each in of_values
        ),
        _Feature("upright", np.ones(len(units))),
        _Feature("step", cases.steps.astype(float), "number"),
        _Feature("gain", statistics.summaries[:, SUMMARIES.index("gain")], "number"),
        _Feature("steadiness", np.arcsinh(statistics.base / units), "number"),
        *_of_the_calendar(problem, panel.periods[cases.targets]),
        *_of_covariates(problem, panel, cases, known),
    ]
    if 1 < problem.n_series <= _MOST_SERIES_TO_NAME:
        features.append(_Feature("series", panel.series[cases.origins].astype(float), "category"))
    matrix = np.empty((len(features), 2, len(units)), np.float32)
    for own, (_, values, kind) in zip(matrix, features, strict=True):
        own[:] = values, -values if kind == "signed" else values
    types = {name: "category" if kind == "category" else "number" for name, _, kind in features}
    frame = pd.DataFrame(matrix.reshape(len(features), -1).T, columns=list(types), copy=False)
    return LagTable(frame, types)


def _of_statistics(statistics: Statistics) -> Iterator[_Feature]:
    for name, forecast in zip(METHODS[:-1], statistics.forecasts.T, strict=False):
        yield _Feature(name, forecast - statistics.base)
    summary = dict(zip(SUMMARIES, statistics.summaries.T, strict=True))
    adjusted = statistics.base - statistics.effects.sum(axis=1)
    for name in ("level", "latest", "recent", "usual"):
        yield _Feature(name, summary[name] - adjusted)
    yield _Feature("noise", summary["noise"], "number")
    yield _Feature("slope", 10 * summary["slope"])
    for number, effect in enumerate(statistics.effects.T):
        yield _Feature(f"effect {number}", effect)


def _of_lags(
    problem: ForecastProblem, panel: Panel, cases: Cases, statistics: Statistics
) -> Iterator[_Feature]:
    origins, of_case = np.unique(cases.origins, return_inverse=True)
    level, season = statistics.summaries[:, SUMMARIES.index("level")], problem.season
    lags = np.arange(_N_LAGS)
    latest = panel.past(panel.values, origins, lags)[of_case]
    # Against a cycle earlier, if there is a season.
    latest -= (
        panel.past(panel.values, origins, lags + season)[of_case] if season > 1 else level[:, None]
    )
    for lag in lags:
        yield _Feature(f"lag {lag}", latest[:, lag])
    for width in _widths(problem):
        window = panel.past(panel.values, origins, _spanning(width))
        yield _Feature(f"mean of {width}", _mean(window)[of_case] - level)
    yield _Feature("median", _median(window)[of_case] - level)
    zeros = _mean(np.where(np.isnan(window), np.nan, window == 0))[of_case]
    yield _Feature("zeros", zeros * statistics.units, "number")

    for number, length in enumerate(problem.seasons):
        # A year of days is taken as whole weeks, so that the weekday is the same.
        stride, name, steps = season if number else 1, f"cycle {number}", cases.steps[:, None]
        cycles = np.ceil(steps / max(length // stride * stride, 1)) + np.arange(_N_CYCLES)
        lags = (np.rint(cycles * length / stride) * stride).astype(np.int64) - steps
        same = panel.past(panel.values, cases.origins, lags)
        yield _Feature(f"{name} ago", same[:, 0] - statistics.base)
        yield _Feature(f"{name} median", _median(same) - statistics.base)
        if length > _LONG_CYCLE * stride:  # a holiday stands out from the periods around it
            yield _Feature(f"{name} peak", _peak(panel, cases, lags[:, :3], stride))
            if stride > 1:
                exact = np.rint(cycles[:, :3] * length).astype(np.int64) - steps
                yield _Feature(f"{name} peak by date", _peak(panel, cases, exact, stride))


def _peak(panel: Panel, cases: Cases, lags: Integers, stride: int) -> Floats:
    """By how much the values at these lags exceeded those around them."""
    around = stride * np.array([-2, -1, 1, 2])
    peaks = [
        panel.past(panel.values, cases.origins, each[:, None])[:, 0]
        - _median(panel.past(panel.values, cases.origins, each[:, None] + around))
        for each in lags.T
    ]
    return _median(np.column_stack(peaks))


def _of_the_calendar(problem: ForecastProblem, periods: Integers) -> Iterator[_Feature]:
    calendar = problem.columns.calendar
    for number, length in enumerate(problem.seasons):
        if length not in calendar.seasons or calendar.unit == "month":
            places = np.asarray(periods % length, np.float64)
            yield _Feature(
                f"place in cycle {number}", places, "category" if length <= 12 else "number"
            )
    if calendar.unit not in ("second", "day"):
        return
    distinct, of_case = np.unique(periods, return_inverse=True)
    seconds = calendar.local_times(distinct)
    times = pd.to_datetime(seconds, unit="s")
    if calendar.unit == "second":
        yield _Feature("time of day", seconds[of_case] % DAY, "number")
    if calendar.unit == "second" or calendar.step < 7:
        yield _Feature("weekday", times.day_of_week.to_numpy(float)[of_case], "category")
    if problem.n_days > 90:
        yield _Feature("day of month", times.day.to_numpy(float)[of_case], "number")
    if problem.n_days > 550:  # with less, it would only tell the time
        dates = (31 * times.month + times.day).to_numpy(float)
        yield _Feature("day of year", dates[of_case], "number")


def _of_covariates(
    problem: ForecastProblem, panel: Panel, cases: Cases, known: tuple[str, ...]
) -> Iterator[_Feature]:
    origins, of_case = np.unique(cases.origins, return_inverse=True)
    (short, *_, long), steps = _widths(problem), cases.steps[:, None]
    for number, column in enumerate(problem.columns.covariates):
        values, name = panel.covariates[number], f"covariate {number}"
        latest, recent, usual = (
            _mean(panel.past(values, origins, _spanning(width)))[of_case]
            for width in (1, short, long)
        )
        is_category = not is_quantity(column)
        ahead = values[cases.targets] if column.name in known else None
        if column.name in problem.static or ahead is not None:
            yield _Feature(
                name, usual if ahead is None else ahead, "category" if is_category else "number"
            )
        if column.name in problem.static:
            continue
        if is_category:
            yield _Feature(f"{name} latest", latest, "category")
            continue
        # The classical forecast already holds the effect of its usual value.
        yield _Feature(f"{name} latest", latest - usual)
        yield _Feature(f"{name} recent", recent - usual)
        if ahead is None:
            earlier = panel.past(values, cases.origins, problem.horizon - steps)[:, 0]
            yield _Feature(f"{name} a horizon before", earlier - usual)
            continue
        yield _Feature(f"{name} change", ahead - usual)
        yield _Feature(
            f"{name} ratio", np.arcsinh((ahead - usual) / np.where(usual, np.abs(usual), np.nan))
        )
        yield _Feature(f"{name} before", values[cases.targets - 1] - usual)
        if problem.season > 1:
            lags = -steps % problem.season + problem.season * np.arange(_N_CYCLES)
            yield _Feature(
                f"{name} by cycle", ahead - _mean(panel.past(values, cases.origins, lags))
            )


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
