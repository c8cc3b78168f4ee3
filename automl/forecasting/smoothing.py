"""Exponential smoothing with a damped trend, as many filters side by side.

No parameter is optimised. Each filter is weighted by the likelihood of its one-step errors, which
costs one pass and is steadier on a short series.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats
from automl._core.jit import routine, vectorised

_GAINS = (0.02, 0.06, 0.12, 0.2, 0.32, 0.5, 0.75, 1.0)
# The trend's gain over the level's, its damping, and the parameters that it counts as. Under a
# negative gain, part of each surprise fades again.
_TRENDS = (
    (0.0, 0.0, 0.0),
    (0.0, 1.0, 1.5),
    (0.05, 0.98, 2.0),
    (0.15, 0.9, 2.0),
    (0.5, 0.8, 2.0),
    (-0.35, 0.7, 2.0),
    (-0.1, 0.9, 2.0),
    (-0.028, 0.97, 2.0),
)
N_WITHOUT_TREND = len(_GAINS)  # the first filters
_MOST_EVIDENCE = 200  # values' worth, since no filter is the true model


class Filters(NamedTuple):
    level_gains: Floats
    trend_gains: Floats
    dampings: Floats
    n_parameters: Floats
    levels: Floats
    trends: Floats
    errors: Floats
    weights: Floats

    @staticmethod
    def allocate() -> Filters:
        gains = np.tile(_GAINS, len(_TRENDS))
        shares, dampings, n_parameters = np.repeat(_TRENDS, len(_GAINS), axis=0).T.copy()
        return Filters(gains, shares * gains, dampings, n_parameters, *np.zeros((4, len(gains))))


@vectorised
def smooth(values: Floats, slope: float, filters: Filters) -> None:
    """Leaves the last states and the weights. The first value is known, and a trend starts as
    `slope`.
    """
    levels, trends, errors = filters.levels, filters.trends, filters.errors
    level_gains, trend_gains, dampings = filters.level_gains, filters.trend_gains, filters.dampings
    for each in range(len(levels)):
        levels[each], errors[each] = values[0], 0.0
        trends[each] = slope if trend_gains[each] >= 0 else 0.0
    count = 1
    for value in values[1:]:
        for each in range(len(levels)):
            trends[each] *= dampings[each]
            levels[each] += trends[each]
        if not math.isnan(value):
            count += 1
            least_gain = 1 / count  # which makes a slow level start as the plain mean
            for each in range(len(levels)):
                surprise = value - levels[each]
                errors[each] += abs(surprise)
                levels[each] += max(level_gains[each], least_gain) * surprise
                trends[each] += trend_gains[each] * surprise
    _weigh(filters, count)


@routine
def _weigh(filters: Filters, count: int) -> None:
    """By the likelihood of Laplace errors, less half of Akaike's price for parameters."""
    least, total = math.inf, 0.0
    for error in filters.errors:
        least = min(least, error + 1e-300)
    evidence, price = min(count - 1, _MOST_EVIDENCE), count / max(count - 4, 1) / 2
    for each in range(len(filters.weights)):
        misfit = evidence * math.log((filters.errors[each] + 1e-300) / least)
        filters.weights[each] = math.exp(-min(misfit, 600) - price * filters.n_parameters[each])
        total += filters.weights[each]
    for each in range(len(filters.weights)):
        filters.weights[each] /= total


@routine
def extrapolate(filters: Filters, step: int) -> float:
    """The weighted mean of their forecasts."""
    total = 0.0
    for first in range(0, len(filters.levels), N_WITHOUT_TREND):
        damping = filters.dampings[first]
        reach = step if damping == 1 else damping * (1 - damping**step) / (1 - damping)
        for each in range(first, first + N_WITHOUT_TREND):
            total += filters.weights[each] * (filters.levels[each] + reach * filters.trends[each])
    return total


@routine
def without_trend(filters: Filters) -> tuple[float, float]:
    """The level and the gain of simple exponential smoothing."""
    level = gain = total = 0.0
    for each in range(N_WITHOUT_TREND):
        level += filters.weights[each] * filters.levels[each]
        gain += filters.weights[each] * filters.level_gains[each]
        total += filters.weights[each]
    return level / total, gain / total
