"""Taking one season out of a series, as in classical decomposition.

The effect of each place in the cycle is a mean of the deviations from a moving average. How to take
that mean is chosen by how well earlier cycles foretell later ones, and so is how far to trust it.
Missing values are NaN throughout.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats
from automl._core.jit import inlined, routine

FEWEST_CYCLES = 1.25
_MEMORIES = (0.8, 0.93, 0.7, 0.6)  # the weight of a cycle, over that of the next
_BANDWIDTHS = (0.015, 0.05)  # of a long cycle: neighbouring places share their effect
_LONG_CYCLE = 30
_OUTLIER, _FEWEST_FOR_OUTLIERS = 2.5, 10  # in standard deviations; in values


class Scratch(NamedTuple):
    trend: Floats
    deviations: Floats
    sums: Floats  # running ones, from 0
    counts: Floats
    totals: Floats  # these two are by place in the cycle
    weights: Floats

    @staticmethod
    def allocate(n_values: int) -> Scratch:
        return Scratch(*np.empty((6, n_values + 1)))


class _Estimator(NamedTuple):
    is_relative: bool  # effects are in proportion to the trend
    memory: float
    reach: int  # of the neighbours


@inlined
def place_in_cycle(offset: int, length: float) -> int:
    """`offset` is 0 for the period after the last value."""
    turns = (offset + 0.5) / length
    return min(int((turns - math.floor(turns)) * round(length)), round(length) - 1)


@routine
def remove_season(values: Floats, length: float, effects: Floats, scratch: Scratch) -> bool:
    """In place. Writes the effect of each place, and returns whether they are relative."""
    n_values, n_places = len(values), round(length)
    for place in range(n_places):
        effects[place] = 0.0
    if n_values < FEWEST_CYCLES * length + 3:
        return False
    may_be_relative = _detrend(values, n_places, scratch)
    _accumulate(scratch.deviations[:n_values], scratch)

    best = _Estimator(False, _MEMORIES[0], 0)
    best_gain, trust = _backtest(best, n_values, length, scratch)
    for attempt in range(0 if may_be_relative else 1, 6 if length >= _LONG_CYCLE else 4):
        other = _Estimator(
            best.is_relative or attempt == 0,
            _MEMORIES[attempt] if 0 < attempt < 4 else best.memory,
            math.ceil(_BANDWIDTHS[attempt - 4] * length) if attempt >= 4 else 0,
        )
        gain, its_trust = _backtest(other, n_values, length, scratch)
        if gain > best_gain:
            best, best_gain, trust = other, gain, its_trust

    _backtest(best, n_values, length, scratch)
    mean = 0.0
    for place in range(n_places):
        weight = scratch.weights[place]
        effects[place] = trust * scratch.totals[place] / weight if weight > 0 else 0.0
        mean += effects[place] / n_places
    for place in range(n_places):
        effects[place] -= mean
    for at in range(n_values):
        effect = effects[place_in_cycle(at - n_values, length)]
        values[at] -= effect * scratch.trend[at] if best.is_relative else effect
    return best.is_relative


@routine
def _accumulate(values: Floats, scratch: Scratch) -> None:
    scratch.sums[0] = scratch.counts[0] = 0.0
    for at in range(len(values)):
        is_known = not math.isnan(values[at])
        scratch.sums[at + 1] = scratch.sums[at] + (values[at] if is_known else 0.0)
        scratch.counts[at + 1] = scratch.counts[at] + is_known


@inlined
def _mean(first: int, end: int, scratch: Scratch) -> float:
    count = scratch.counts[end] - scratch.counts[first]
    return float((scratch.sums[end] - scratch.sums[first]) / count) if count else math.nan


@routine
def _detrend(values: Floats, width: int, scratch: Scratch) -> bool:
    """By a centred mean over one cycle, continued in a line at both ends.

    Returns whether the values are never negative.
    """
    _accumulate(values, scratch)
    n_values, trend, half = len(values), scratch.trend, width // 2
    first, last = half, n_values - 1 - half
    for at in range(first, last + 1):
        earlier = _mean(at - half, at - half + width, scratch)
        trend[at] = (earlier + _mean(at + half + 1 - width, at + half + 1, scratch)) / 2
    span = min(width, last - first)
    rise_at_start = (trend[first + span] - trend[first]) / width
    rise_at_end = (trend[last] - trend[last - span]) / width
    is_positive = True
    for at in range(n_values):
        is_positive &= not values[at] < 0
    for at in range(n_values):
        if not first <= at <= last:
            edge, rise = (first, rise_at_start) if at < first else (last, rise_at_end)
            trend[at] = trend[edge] + (0.0 if math.isnan(rise) else rise * (at - edge))
            trend[at] = max(trend[at], trend[edge] / 2) if is_positive else trend[at]
        scratch.deviations[at] = values[at] - trend[at]
    return is_positive


@routine
def _backtest(
    estimator: _Estimator, n_values: int, length: float, scratch: Scratch
) -> tuple[float, float]:
    """The squared deviation that its effects would have explained, and the factor to give them.

    It leaves the totals and weights of the latest effects.
    """
    totals, weights, reach = scratch.totals, scratch.weights, estimator.reach
    for place in range(round(length)):
        totals[place] = weights[place] = 0.0
    agreement = foretold = observed = persistence = last_guess = count = 0.0
    for at in range(n_values):
        deviation, place = scratch.deviations[at], place_in_cycle(at - n_values, length)
        basis = scratch.trend[at] if estimator.is_relative else 1.0
        if not math.isnan(deviation) and weights[place] > 0:
            guess = basis * totals[place] / weights[place]
            agreement, foretold = agreement + guess * deviation, foretold + guess * guess
            observed, persistence = (
                observed + deviation * deviation,
                persistence + guess * last_guess,
            )
            last_guess, count = guess, count + 1
            if count > _FEWEST_FOR_OUTLIERS:  # a holiday would else mark its weekday for long
                limit = _OUTLIER * (max(observed - 2 * agreement + foretold, 0.0) / count) ** 0.5
                deviation = guess + min(max(deviation - guess, -limit), limit)
        if reach:
            deviation = _mean(max(at - reach, 0), min(at + reach + 1, n_values), scratch)
        if not math.isnan(deviation * basis):
            totals[place] = estimator.memory * totals[place] + deviation
            weights[place] = estimator.memory * weights[place] + basis
    if agreement <= 0:
        return 0.0, 0.0
    slope = agreement / foretold
    gain = min(slope, 1.0) * (2 * agreement - min(slope, 1.0) * foretold)
    # Smooth guesses agree with any wandering series more often by chance.
    smoothness = min(max(persistence / foretold, 0.0), 0.95) ** 2
    chance = max(observed - gain, 0.0) / count * (1 + smoothness) / (1 - smoothness)
    # The effects that are used have seen more cycles than those that were tested.
    return gain, min(slope**0.5, 1.0) * max(1 - chance / gain, 0.0)
