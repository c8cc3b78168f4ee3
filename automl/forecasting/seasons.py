"""Which seasons the series have: those of their calendar, and any other that the values show."""

import numpy as np

from automl._core.arrays import Floats
from automl.forecasting.panel import Panel

_MOST_CELLS, _LONGEST_SERIES, _LONGEST_LAG = 60_000, 3000, 400
_FEWEST_CYCLES = 3
_LEAST_DIP, _CLEARLY_BETTER = 0.06, 0.8


def find_seasons(panel: Panel, of_the_calendar: list[float]) -> list[float]:
    """Their lengths in periods, shortest first."""
    distances, n_pairs = _distances_by_lag(panel)
    # Values a season apart are closer than those of some shorter lag.
    dips = 1 - distances / np.maximum.accumulate(distances.clip(min=1e-300))
    if not len(dips) or not distances.any() or dips.max() < _LEAST_DIP + 3 / np.sqrt(n_pairs):
        return of_the_calendar
    lag = int(np.argmax(dips > 0.8 * dips.max()))
    lag += int(distances[lag : lag + lag // 3 + 1].argmin())
    known = [round(each) - 1 for each in of_the_calendar if round(each) <= len(distances)]
    is_explained = any(distances[lag] >= _CLEARLY_BETTER * distances[each] for each in known)
    is_near_one = any(abs((lag + 1) / each - 1) < 0.1 for each in of_the_calendar)
    return of_the_calendar if is_explained or is_near_one else sorted([lag + 1.0, *of_the_calendar])


def _distances_by_lag(panel: Panel) -> tuple[Floats, int]:
    """The mean absolute difference at lags from 1, less its trend. Also counts the values."""
    lengths = np.diff(panel.starts)
    length = int(min(np.quantile(lengths, 0.75), _LONGEST_SERIES))
    chosen = np.flatnonzero(lengths >= length)
    chosen = chosen[:: len(chosen) * length // _MOST_CELLS + 1]
    values = np.ma.masked_invalid(
        panel.past(panel.values, panel.last_cells[chosen], np.arange(length))
    )
    values /= (
        np.abs(values[:, 1:] - values[:, :-1]).mean(axis=1, keepdims=True) if length > 1 else 1
    )
    distances = []
    for lag in range(1, min(length // _FEWEST_CYCLES, _LONGEST_LAG) + 1):
        differences = values[:, lag:] - values[:, :-lag]
        sizes = np.abs(differences - differences.mean(axis=1, keepdims=True))
        distances.append(sizes.mean() if sizes.count() else 0.0)
    return np.array(distances, float), max(int(values.count()), 1)
