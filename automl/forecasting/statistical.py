"""The classical forecasts. Each is fitted anew at every origin, and is handed only its past."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Flags, Floats, Integers
from automl._core.jit import inlined, kernel, routine
from automl.forecasting.decomposition import Scratch, place_in_cycle, remove_season
from automl.forecasting.panel import Cases, Panel
from automl.forecasting.regression import effect_of, improve_slopes
from automl.forecasting.smoothing import Filters, extrapolate, smooth, without_trend
from automl.learners import warmup

METHODS = ("naive", "seasonal_naive", "drift", "exponential_smoothing", "theta")
SUMMARIES = ("unit", "level", "gain", "slope", "noise", "latest", "recent", "usual")
_CYCLES_TO_REMEMBER, _SHORTEST_WINDOW, _LONGEST_WINDOW = 10, 400, 2400
_CASES_PER_CALL = 4096
_TURNS = 4
_LEAST_OF_THE_USUAL = 0.25


class Statistics(NamedTuple):
    """A row for each case."""

    forecasts: Floats  # by `METHODS`
    summaries: Floats  # of the history without its seasons, by `SUMMARIES`
    effects: Floats  # that each season adds to a forecast, and then any regressors
    typical_misses: Floats  # in proportion, at this step

    def take(self, rows: Integers) -> Statistics:
        return Statistics._make(each[rows] for each in self)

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
    slopes: Floats  # these two are by regressor
    centres: Floats
    scratch: Scratch
    filters: Filters


def window_for(seasons: tuple[float, ...], horizon: int) -> int:
    """How many of the latest periods a forecast is fitted to."""
    longest = max(seasons, default=1)
    wanted = min(max(_CYCLES_TO_REMEMBER * longest, 4 * horizon), max(_LONGEST_WINDOW, 4 * longest))
    return int(max(wanted, _SHORTEST_WINDOW))


def classical_forecasts(
    panel: Panel,
    cases: Cases,
    seasons: tuple[float, ...],
    horizon: int,
    regressors: Sequence[int] = (),  # the covariates that are numbers, and known in advance
    n_threads: int = 1,
) -> Statistics:
    widths = len(METHODS), len(SUMMARIES), len(seasons) + bool(regressors)
    forecasts, summaries, effects = (np.empty((len(cases.steps), width)) for width in widths)
    # A history starts with a known value and holds the latest one, however long a gap is.
    cells = np.arange(len(panel.values))
    last_known = np.maximum.accumulate(np.where(np.isnan(panel.values), 0, cells))
    oldest = last_known[cases.origins] - window_for(seasons, horizon) + 1
    oldest = np.maximum(oldest, cases.origins - panel.ages[cases.origins])
    firsts, origins, steps = (each.astype(np.int64) for each in (last_known[oldest], *cases))
    # Writable copies, as the kernel was compiled for.
    values, covariates = np.array(panel.values), panel.covariates[list(regressors)].copy()

    def fill(some: slice) -> None:
        longest = int((origins[some] - firsts[some]).max()) + 1
        work = _Workspace(
            np.array(seasons, float),
            int(horizon),
            np.empty(longest),
            np.zeros((len(seasons), round(max(seasons, default=1)))),
            np.zeros(len(seasons), bool),
            np.zeros(len(regressors)),
            np.zeros(len(regressors)),
            Scratch.allocate(longest),
            Filters.allocate(),
        )
        places = firsts[some], origins[some], steps[some]
        _forecast(
            values, covariates, *places, work, forecasts[some], summaries[some], effects[some]
        )

    parts = (slice(at, at + _CASES_PER_CALL) for at in range(0, len(steps), _CASES_PER_CALL))
    with ThreadPoolExecutor(n_threads, "automl") as threads:
        list(threads.map(fill, parts))
    units, noise = (summaries[:, SUMMARIES.index(name)] for name in ("unit", "noise"))
    # From one step to half the horizon, a wandering series' misses grow and a noisy one's do not.
    growth = np.log((2 * units / (noise + 1e-300) - 1).clip(min=1)) / np.log(max(horizon / 2, 2))
    return Statistics(forecasts, summaries, effects, noise * steps ** growth.clip(max=1))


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
    covariates: Floats,
    firsts: Integers,
    origins: Integers,
    steps: Integers,
    work: _Workspace,
    all_forecasts: Floats,
    summaries: Floats,
    all_effects: Floats,
) -> None:
    for case in range(len(steps)):
        history, summary = values[firsts[case] : origins[case] + 1], summaries[case]
        if case and origins[case] == origins[case - 1]:
            for each in range(len(summary)):
                summary[each] = summaries[case - 1, each]
        else:
            _adjust(history, covariates, firsts[case], work)
            _summarise(work.adjusted[: len(history)], work, summary)
        step, forecasts, effects = steps[case], all_forecasts[case], all_effects[case]
        level, gain, slope = summary[1], summary[2], summary[3]
        last = _latest_known(history, len(history) - 1, 1)
        season = round(work.seasons[0]) if len(work.seasons) else 1
        same_place = _latest_known(history, len(history) - 1 - (-step) % season, season)
        rise = (history[last] - history[0]) / max(last, 1)
        theta = level + slope / 2 * (step - 1 + min(1 / gain, len(history) / 2))
        planned = effect_of(covariates, origins[case] + step, work.slopes, work.centres)
        if len(work.slopes):
            effects[-1] = planned
        forecasts[0] = history[last]
        forecasts[1] = history[same_place if same_place >= 0 else last]
        forecasts[2] = history[last] + rise * (len(history) - 1 - last + step)
        forecasts[3] = planned + _with_seasons(extrapolate(work.filters, step), step, work, effects)
        forecasts[4] = planned + _with_seasons(theta, step, work, effects)


@routine
def _adjust(history: Floats, covariates: Floats, first: int, work: _Workspace) -> None:
    """Takes out the seasons and the covariates' effects, each fitted in turn without the other."""
    adjusted, slopes = work.adjusted[: len(history)], work.slopes
    for each in range(len(slopes)):
        slopes[each] = 0.0
        work.centres[each] = _line(covariates[each, first : first + len(history)])[0]
    for _ in range(_TURNS if len(slopes) else 1):
        for at in range(len(history)):
            adjusted[at] = history[at] - effect_of(covariates, first + at, slopes, work.centres)
        for each in range(len(work.seasons)):
            length, effects = work.seasons[each], work.effects[each]
            work.are_relative[each] = remove_season(adjusted, length, effects, work.scratch)
        improve_slopes(adjusted, covariates, first, slopes, work.centres)
    for at in range(len(history)):  # near a long gap there may be no trend to adjust by
        adjusted[at] = history[at] if math.isnan(adjusted[at]) else adjusted[at]


@routine
def _summarise(adjusted: Floats, work: _Workspace, summary: Floats) -> None:
    usual, slope = _line(adjusted)
    recent = max(len(adjusted) - max(_SHORTEST_WINDOW, 4 * work.horizon), 0)
    smooth(adjusted[_latest_known(adjusted, recent, 1) :], slope, work.filters)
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
    """The mean absolute difference at this lag, with more weight on the latest.

    After a long calm it keeps a part of the plain mean, or the next move would be boundless.
    """
    memory = 1 - 1 / (20 + 2 * horizon)
    total = weight = plain_total = count = 0.0
    for at in range(lag, len(values)):
        if not math.isnan(values[at]):
            move = abs(values[at] - values[_latest_known(values, at - lag, 1)])
            total, weight = memory * total + move, memory * weight + 1
            plain_total, count = plain_total + move, count + 1
    return max(total / weight, _LEAST_OF_THE_USUAL * plain_total / count) if count else 0.0


@inlined
def _with_seasons(forecast: float, step: int, work: _Workspace, added: Floats) -> float:
    for each in range(len(work.seasons) - 1, -1, -1):
        effect = work.effects[each, place_in_cycle(step - 1, work.seasons[each])]
        added[each] = effect * forecast if work.are_relative[each] else effect
        forecast += added[each]
    return forecast
