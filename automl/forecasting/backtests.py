"""Rolling origins: which forecasts of the past train the learners, and which ones test all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automl._core.arrays import Flags, Integers, rows_where
from automl.forecasting.panel import Cases, Panel
from automl.forecasting.problem import ForecastProblem
from automl.validation.structure import Fold

N_SERIES_SHOWN, _N_ORIGINS_SHOWN = 6, 3
_N_FOLDS = 3
_SHARE_TESTED, _ENOUGH_PERIODS = 0.35, 5000  # of the history; of all series together
_SHARE_OF_CASES_FOR_TESTS = 0.4
_FEWEST_STEPS = 4  # of an origin, whose classical forecasts cost more than a row does


class Backtests(NamedTuple):
    cases: Cases
    origin_times: Integers
    is_tested: Flags
    is_shown: Flags  # in the report, with every step

    @property
    def target_times(self) -> Integers:
        return self.origin_times + self.cases.steps

    def take(self, rows: Integers) -> Backtests:
        flags = self.is_tested[rows], self.is_shown[rows]
        return Backtests(self.cases.take(rows), self.origin_times[rows], *flags)

    def folds(self) -> list[Fold]:
        """Each learns only from values that were known at all the origins that it is tested on."""
        tested = self.origin_times[self.is_tested]
        cuts = np.unique(np.quantile(tested, np.arange(_N_FOLDS) / _N_FOLDS, method="lower"))
        fold_of = np.searchsorted(cuts, self.origin_times, side="right") - 1
        return [
            Fold(rows_where(self.target_times <= cut), rows_where(self.is_tested & (fold_of == at)))
            for at, cut in enumerate(cuts)
        ]


def plan_backtests(
    problem: ForecastProblem,
    panel: Panel,
    is_usable: Flags,
    most_cases: int,
    most_origins: int,
    rng: np.random.Generator,
) -> Backtests:
    """`is_usable` says which cells may be origins."""
    horizon, times = problem.horizon, _times(panel, problem.horizon)
    length, end = int(np.median(np.diff(panel.starts))), int(times.max())
    wanted = min(
        _SHARE_TESTED * length, _ENOUGH_PERIODS / panel.n_series + max(problem.seasons, default=0)
    )
    span = max(int(min(max(3 * horizon, wanted), length // 2)), 1)
    # Only a short history is also tested from origins that lack the last steps.
    last_tested = end - (horizon if span >= 2 * horizon else 1)
    is_usable = is_usable & (panel.ages >= min(2 * problem.season, length // 4))
    is_usable[panel.last_cells] = False
    is_recent = times >= end - span

    shown = _shown_origins(panel, horizon)
    shown = shown[is_usable[shown] & is_recent[shown] & (times[shown] <= last_tested)]
    is_usable[shown] = False
    parts = [Cases.whole(shown, horizon)]
    for part, share in [
        (is_recent, _SHARE_OF_CASES_FOR_TESTS),
        (~is_recent, 1 - _SHARE_OF_CASES_FOR_TESTS),
    ]:
        origins = np.flatnonzero(is_usable & part)
        parts.append(_sample(origins, horizon, share * most_cases, share * most_origins, rng))
    cases = Cases(*map(np.concatenate, zip(*parts, strict=True)))
    cases = cases.take(cases.targets <= panel.last_cells[panel.series[cases.origins]])
    cases = cases.take(~np.isnan(panel.values[cases.targets]))
    origin_times = times[cases.origins]
    is_tested = (origin_times >= end - span) & (origin_times <= last_tested)
    return Backtests(cases, origin_times, is_tested, np.isin(cases.origins, shown))


def shown_series(panel: Panel) -> Integers:
    """From the largest to the smallest, of those that are not far shorter than most."""
    lengths = np.diff(panel.starts)
    sizes = np.bincount(panel.series, np.abs(np.nan_to_num(panel.values))) / lengths
    by_size = np.argsort(-sizes, kind="stable")
    ranked: Integers = by_size[lengths[by_size] >= np.median(lengths) / 2]
    if len(ranked) <= N_SERIES_SHOWN:
        return ranked
    shares = np.linspace(0, 0.9, N_SERIES_SHOWN) ** 2
    return np.asarray(
        ranked[(shares * (len(ranked) - N_SERIES_SHOWN)).astype(int) + np.arange(N_SERIES_SHOWN)]
    )


def _shown_origins(panel: Panel, horizon: int) -> Integers:
    last = panel.last_cells[shown_series(panel), None]
    lags = horizon * np.arange(1, _N_ORIGINS_SHOWN + 1)
    return np.asarray((last - lags)[lags <= panel.ages[last]])


def _times(panel: Panel, horizon: int) -> Integers:
    """Each cell's period. Series that mostly end at different times are lined up by their ends."""
    lasts = panel.periods[panel.last_cells]
    if np.median(lasts) >= lasts.max() - horizon / 2:
        return panel.periods
    return panel.periods - lasts[panel.series]


def _sample(
    origins: Integers,
    horizon: int,
    most_cases: float,
    most_origins: float,
    rng: np.random.Generator,
) -> Cases:
    """Many origins with a few steps each tell more than a few with all."""
    n_origins = int(min(len(origins), most_origins, most_cases / min(_FEWEST_STEPS, horizon)))
    origins = np.sort(rng.choice(origins, n_origins, replace=False))
    n_steps = int(np.clip(most_cases / max(n_origins, 1), 1, horizon))
    if n_steps == horizon:
        return Cases.whole(origins, horizon)
    places = (np.arange(n_steps) + rng.random((n_origins, 1))) * horizon / n_steps
    return Cases(np.repeat(origins, n_steps), 1 + places.astype(np.int64).ravel())
