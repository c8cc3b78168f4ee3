"""Series of consecutive periods, laid end to end."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from automl._core.arrays import Flags, Floats, Integers
from automl._core.errors import InputError, warn
from automl._core.stored import stored, tagged
from automl.validation.targets import UNBOUNDED, Bounds

_MANY_MISSING, _MOST_CELLS_PER_ROW = 0.1, 50


class Observations(NamedTuple):
    """The rows of a long table."""

    series: Integers
    periods: Integers
    values: Floats  # NaN where a row has no target
    covariates: Floats  # (columns, rows): numbers, and the codes of categories

    def take(self, rows: Integers | Flags) -> Observations:
        return Observations._make(each[..., rows] for each in self)

    def followed_by(self, newer: Observations) -> Observations:
        return Observations._make(map(np.hstack, zip(self, newer, strict=True)))


tagged("Observations", Observations)


class Cases(NamedTuple):
    """Forecasts to make. Those of one origin are adjacent."""

    origins: Integers  # the last cell that is known
    steps: Integers  # ahead of it, from 1

    @staticmethod
    def whole(origins: Integers, horizon: int) -> Cases:
        return Cases(np.repeat(origins, horizon), np.tile(np.arange(1, horizon + 1), len(origins)))

    @property
    def targets(self) -> Integers:
        return self.origins + self.steps

    def take(self, rows: Integers | Flags | slice) -> Cases:
        return Cases(self.origins[rows], self.steps[rows])


@stored("Panel")
class Panel:
    """A cell is one period of one series. A series' first cell has a value."""

    values: Floats  # NaN for a missing period
    covariates: Floats  # (columns, cells)
    starts: Integers  # the first cell of each series, and the end
    first_periods: Integers

    @staticmethod
    def of(rows: Observations, horizon: int) -> Panel:
        """Each series needs a value. Of rows for the same cell, the last counts.

        A series that ends early by no more than the gaps within series is taken to have one there.
        """
        known = pd.Series(rows.periods[(has_value := ~np.isnan(rows.values))])
        by_series = known.groupby(rows.series[has_value])
        firsts, lasts = by_series.min().to_numpy(), by_series.max().to_numpy()
        if (lasts - firsts).sum() > _MOST_CELLS_PER_ROW * len(rows.values):
            raise InputError("Nearly all periods are missing. Look for a mistyped year.")
        panel = Panel._empty(firsts, lasts, len(rows.covariates))._with(rows)
        longest_gap = np.diff(np.flatnonzero(~np.isnan(panel.values))).max(initial=1) - 1
        is_late = (lasts < lasts.max()) & (lasts.max() - lasts <= min(longest_gap, horizon))
        if not is_late.any():
            return panel
        return Panel._empty(
            firsts, np.where(is_late, lasts.max(), lasts), len(rows.covariates)
        )._with(rows)

    @property
    def n_series(self) -> int:
        return len(self.first_periods)

    @property
    def last_cells(self) -> Integers:
        return self.starts[1:] - 1

    @cached_property
    def series(self) -> Integers:
        return np.repeat(np.arange(self.n_series, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def ages(self) -> Integers:
        """For each cell, how many of its series come before it."""
        return np.arange(len(self.values)) - self.starts[self.series]

    @cached_property
    def periods(self) -> Integers:
        return self.first_periods[self.series] + self.ages

    @property
    def observations(self) -> Observations:
        return Observations(self.series, self.periods, self.values, self.covariates)

    @cached_property
    def bounds(self) -> Bounds:
        """A target that was never negative is not forecast to be."""
        return (0.0, np.inf) if np.nanmin(self.values) >= 0 else UNBOUNDED

    def check_gaps(self) -> None:
        if (missing := np.isnan(self.values).mean()) > _MANY_MISSING:
            warn(
                f"{missing:.0%} of the periods have no value, and are taken as unknown. If they "
                "mean that nothing happened, add rows with 0."
            )
        lasts = self.periods[self.last_cells]
        if n_early := np.count_nonzero(lasts < lasts.max()):
            warn(f"{n_early:,} series end before the others. Each is forecast from its own end.")

    def after(self, rows: Observations) -> Observations | None:
        """Those that come after the end of their series, if there are any."""
        is_later = rows.periods > self.periods[self.last_cells][rows.series]
        return rows.take(is_later) if is_later.any() else None

    def uncovered(
        self, future: Observations, horizon: int, columns: Any = ()
    ) -> tuple[Integers, Integers]:
        """The series and periods ahead that lack a row there, or a value in these covariates."""
        lasts = self.periods[self.last_cells]
        steps = future.periods - lasts[future.series]
        is_filled = ~np.isnan(future.covariates[list(columns)]).any(axis=0)
        is_ahead = (steps >= 1) & (steps <= horizon) & is_filled
        is_covered = np.zeros((self.n_series, horizon), bool)
        is_covered[future.series[is_ahead], steps[is_ahead] - 1] = True
        series, places = np.nonzero(~is_covered)
        return series, lasts[series] + places + 1

    def extended(self, horizon: int, future: Observations | None = None) -> Panel:
        """With cells to forecast after each series, which get the covariates of the future."""
        lasts = self.periods[self.last_cells]
        longer = Panel._empty(self.first_periods, lasts + horizon, len(self.covariates))
        if future:
            longer._with(future._replace(values=np.full(len(future.values), np.nan)))
        return longer._with(self.observations)

    def past(self, column: Floats, origins: Integers, lags: Integers) -> Floats:
        """(origins, lags) cells of a column. Features read through this, which cannot see ahead."""
        is_known = (lags >= 0) & (lags <= self.ages[origins, None])
        return np.where(is_known, column[origins[:, None] - lags * is_known], np.nan)

    @staticmethod
    def _empty(firsts: Integers, lasts: Integers, n_covariates: int) -> Panel:
        starts = np.append(0, np.cumsum(lasts - firsts + 1))
        blank = np.full((1 + n_covariates, starts[-1]), np.nan)
        return Panel(blank[0], blank[1:], starts, firsts)

    def _with(self, rows: Observations) -> Panel:
        """Filled in place, from those rows that it has cells for."""
        ages = rows.periods - self.first_periods[rows.series]
        fits = (ages >= 0) & (ages < np.diff(self.starts)[rows.series])
        cells = (self.starts[rows.series] + ages)[fits]
        self.values[cells], self.covariates[:, cells] = rows.values[fits], rows.covariates[:, fits]
        return self
