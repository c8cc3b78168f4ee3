"""The classical forecasts. Each is fitted anew at every origin, and is handed only its past."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Flags, Floats, Integers
from automl._core.jit import inlined, kernel, routine
from automl.forecasting.decomposition import Scratch, place_in_cycle, remove_season
from automl.forecasting.panel import Cases, Panel
from automl.forecasting.smoothing import Filters, extrapolate, smooth, without_trend
from automl.learners import warmup

METHODS = ("naive", "seasonal_naive", "drift", "exponential_smoothing", "theta")
SUMMARIES = ("unit", "level", "gain", "slope", "noise", "latest", "recent", "usual")
_CYCLES_TO_REMEMBER, _SHORTEST_WINDOW, _LONGEST_WINDOW = 10, 400, 2400
_CASES_PER_CALL = 4096


class Statistics(NamedTuple):
    """A row for each case."""

    forecasts: Floats  # by `METHODS`
    summaries: Floats  # of the history without its seasons, by `SUMMARIES`
    seasonal_effects: Floats  # that each season adds to a forecast

    @property
    def base(self) -> Floats:
        """What the learners correct."""
        return np.asarray(self.forecasts[:, -2:].mean(axis=1))

    @property
    def units(self) -> Floats:
        """How much the series has lately moved within a horizon."""
        return self.summaries[:, 0]


class _Workspace(NamedTuple):
    seasons: Floats
    horizon: int
    adjusted: Floats
    effects: Floats  # (seasons, places)
    are_relative: Flags
    scratch: Scratch
    filters: Filters


def window_for(seasons: tuple[float, ...], horizon: int) -> int:
    """How many of the latest periods a forecast is fitted to."""
    longest = max(seasons, default=1)
    wanted = min(max(_CYCLES_TO_REMEMBER * longest, 4 * horizon), max(_LONGEST_WINDOW, 4 * longest))
    return int(max(wanted, _SHORTEST_WINDOW))


def classical_forecasts(
    panel: Panel, cases: Cases, seasons: tuple[float, ...], horizon: int, n_threads: int = 1
) -> Statistics:
    window, n_cases = window_for(seasons, horizon), len(cases.steps)
    widths = len(METHODS), len(SUMMARIES), len(seasons)
    statistics = Statistics(*(np.empty((n_cases, width)) for width in widths))
    # A history starts and is searched within known values, however long a gap is.
    cells = np.arange(len(panel.values))
    last_known = np.maximum.accumulate(np.where(np.isnan(panel.values), 0, cells))
    oldest = np.maximum(
        last_known[cases.origins] - window + 1, cases.origins - panel.ages[cases.origins]
    )
    firsts, origins, steps = (each.astype(np.int64) for each in (last_known[oldest], *cases))
    values = np.array(panel.values)  # writable, as the kernel was compiled for

    def fill(some: slice) -> None:
        longest = int((origins[some] - firsts[some]).max()) + 1
        effects = np.zeros((len(seasons), round(max(seasons, default=1))))
        memory = np.empty(longest), effects, np.zeros(len(seasons), bool), Scratch.allocate(longest)
        work = _Workspace(np.array(seasons, float), int(horizon), *memory, Filters.allocate())
        own = Statistics(*(each[some] for each in statistics))
        _forecast(values, firsts[some], origins[some], steps[some], work, own)

    parts = (slice(first, first + _CASES_PER_CALL) for first in range(0, n_cases, _CASES_PER_CALL))
    with ThreadPoolExecutor(n_threads, "automl") as threads:
        list(threads.map(fill, parts))
    return statistics


def warm_up(on_compile: Callable[[], None]) -> float:
    """Run this kernel and the learners' once. Returns the seconds spent compiling."""
    one = np.zeros(1, np.int64)
    panel = Panel(np.zeros(1), np.empty((0, 1)), np.arange(2), one)
    with warmup.first_compile(on_compile) as compiling:
        warmup.warm_up(lambda: None)
        classical_forecasts(panel, Cases(one, one + 1), (), 1)
    return compiling.seconds


@kernel
def _forecast(
    values: Floats,
    firsts: Integers,
    origins: Integers,
    steps: Integers,
    work: _Workspace,
    statistics: Statistics,
) -> None:
    for case in range(len(steps)):
        history, summary = values[firsts[case] : origins[case] + 1], statistics.summaries[case]
        if case and origins[case] == origins[case - 1]:
            for each in range(len(summary)):
                summary[each] = statistics.summaries[case - 1, each]
        else:
            _fit(history, work, summary)
        step, forecasts = steps[case], statistics.forecasts[case]
        level, gain, slope = summary[1], summary[2], summary[3]
        last = _latest_known(history, len(history) - 1, 1)
        season = round(work.seasons[0]) if len(work.seasons) else 1
        same_place = _latest_known(history, len(history) - 1 - (-step) % season, season)
        rise = (history[last] - history[0]) / max(last, 1)
        theta = level + slope / 2 * (step - 1 + min(1 / gain, len(history) / 2))
        effects = statistics.seasonal_effects[case]
        forecasts[0] = history[last]
        forecasts[1] = history[same_place if same_place >= 0 else last]
        forecasts[2] = history[last] + rise * (len(history) - 1 - last + step)
        forecasts[3] = _with_seasons(extrapolate(work.filters, step), step, work, effects)
        forecasts[4] = _with_seasons(theta, step, work, effects)


@routine
def _fit(history: Floats, work: _Workspace, summary: Floats) -> None:
    adjusted = work.adjusted[: len(history)]
    for at in range(len(history)):
        adjusted[at] = history[at]
    for each in range(len(work.seasons)):
        length, effects = work.seasons[each], work.effects[each]
        work.are_relative[each] = remove_season(adjusted, length, effects, work.scratch)
    for at in range(len(history)):  # near a long gap there may be no trend to adjust by
        adjusted[at] = history[at] if math.isnan(adjusted[at]) else adjusted[at]
    usual, slope = _line(adjusted)
    recent = max(len(adjusted) - max(_SHORTEST_WINDOW, 4 * work.horizon), 0)
    smooth(adjusted[max(_latest_known(adjusted, recent, 1), 0) :], slope, work.filters)
    summary[1], summary[2] = without_trend(work.filters)
    summary[3], summary[4] = slope, _movement(adjusted, 1, work.horizon)
    far = _movement(adjusted, (work.horizon + 1) // 2, work.horizon)
    summary[0] = (summary[4] + far) / 2 if far > 0 else summary[4]
    summary[5] = adjusted[_latest_known(adjusted, len(adjusted) - 1, 1)]
    summary[6], summary[7] = _line(adjusted[max(len(adjusted) - 2 * work.horizon, 0) :])[0], usual


@inlined
def _latest_known(values: Floats, at: int, stride: int) -> int:
    """Negative if there is none."""
    while at >= 0 and math.isnan(values[at]):
        at -= stride
    return at


@routine
def _line(values: Floats) -> tuple[float, float]:
    """The mean, and the slope by least squares."""
    count = places = squares = total = products = 0.0
    for at in range(len(values)):
        if not math.isnan(values[at]):
            count, places, squares = count + 1, places + at, squares + at * at
            total, products = total + values[at], products + at * values[at]
    if count < 3:
        return total / count if count else math.nan, 0.0
    return total / count, (products - places * total / count) / (squares - places * places / count)


@routine
def _movement(values: Floats, lag: int, horizon: int) -> float:
    """The mean absolute difference at this lag, with more weight on the latest."""
    memory, total, weight = 1 - 1 / (20 + 2 * horizon), 0.0, 0.0
    for at in range(lag, len(values)):
        if not math.isnan(values[at]):
            earlier = _latest_known(values, at - lag, 1)
            total = memory * total + abs(values[at] - values[earlier])
            weight = memory * weight + 1
    return total / weight if weight else 0.0


@inlined
def _with_seasons(forecast: float, step: int, work: _Workspace, added: Floats) -> float:
    for each in range(len(work.seasons) - 1, -1, -1):
        effect = work.effects[each, place_in_cycle(step - 1, work.seasons[each])]
        added[each] = effect * forecast if work.are_relative[each] else effect
        forecast += added[each]
    return forecast
