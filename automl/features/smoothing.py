"""The level and slope of one noisy series, by discounted least squares.

A candidate is a memory for the level, a memory for the slope, and a share of that slope to carry
on. Candidates forecast from many origins, and are averaged by how well they did.
"""

from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats

# In points of the series. The last is so long that all points count alike.
_HALF_LIVES = np.array([0.3, 1, 2, 4, 8, 16, 32, 64, 128, 1e6])
_SHORTEST_FOR_A_SLOPE = 2
_DAMPINGS = (0.5, 1.0)
# A candidate whose error is a tenth above the best gets 1/e of its weight.
_SHARPNESS = 10.0
_LEAST_GAIN, _GAIN_BY_CHANCE = 0.05, 8.0  # the latter is divided by the number of origins


class Smoothed(NamedTuple):
    levels: Floats  # at each time
    slope: float  # after the last, per unit of time


def smooth_series(times: Floats, values: Floats, weights: Floats) -> Smoothed | None:
    """None if the mean of all earlier values forecasts about as well as anything."""
    n_points, span = len(times), times[-1] - times[0]
    times = (times - times[-1]) / span
    ages = np.arange(n_points)[:, None] - np.arange(n_points)
    kernels = (0.5 ** (np.arange(n_points) / _HALF_LIVES[:, None]))[:, np.abs(ages)] * weights
    past = kernels * (ages >= 0)
    past /= past.sum(axis=2, keepdims=True)
    # Each of these is (half-lives, origins).
    centres, means = past @ times, past @ values
    variances = past @ times**2 - centres**2
    slopes = (past @ (times * values) - centres * means) / np.maximum(variances, 1e-12)

    memories, trends = _candidates(slopes)
    intercepts = means[memories] - trends * centres[memories]
    origins = np.arange(max(n_points // 4, 1), n_points - 1)
    errors = _backtest(intercepts, trends, origins, times, values, weights)
    of_the_mean = errors[len(_HALF_LIVES) - 1]
    least_gain = np.clip(_GAIN_BY_CHANCE / len(origins), _LEAST_GAIN, 0.6)
    if not errors.min() < (1 - least_gain) * of_the_mean:
        return None

    shares = np.exp(-_SHARPNESS * (errors / (errors.min() + 1e-12 * of_the_mean) - 1).clip(min=0))
    # Between the ends a level has neighbours on both sides. At the last it is the forecast's.
    kernels /= kernels.sum(axis=2, keepdims=True)
    offsets = times - (kernels @ times)[memories]
    levels = (kernels @ values)[memories] + trends[:, -1:] * offsets
    shares /= shares.sum()
    return Smoothed(shares @ levels, float(shares @ trends[:, -1] / span))


def _candidates(slopes: Floats) -> tuple[list[int], Floats]:
    """Each one's half-life for the level, and its slope at every origin. Flat ones come first."""
    memories, trends = list(range(len(slopes))), list(np.zeros_like(slopes))
    for level in range(len(slopes)):
        for slope in range(max(level, _SHORTEST_FOR_A_SLOPE), len(slopes)):
            memories += [level] * len(_DAMPINGS)
            trends += [damping * slopes[slope] for damping in _DAMPINGS]
    return memories, np.array(trends)


def _backtest(
    intercepts: Floats,
    slopes: Floats,
    origins: np.ndarray,
    times: Floats,
    values: Floats,
    weights: Floats,
) -> Floats:
    """Squared errors at horizons that double, since that of the user is unknown."""
    errors = np.zeros(len(slopes))
    for horizon in 2 ** np.arange(max(len(times) // 4, 1).bit_length()):
        starts = origins[origins + horizon < len(times)]
        ends = starts + horizon
        misses = intercepts[:, starts] + slopes[:, starts] * times[ends] - values[ends]
        errors += np.square(misses) @ weights[ends] / weights[ends].sum()
    return errors
