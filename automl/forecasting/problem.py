"""What is decided about the series before any forecast, and holds for later rows too."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from automl._core.arrays import Floats
from automl._core.errors import InputError
from automl._core.stored import stored
from automl.forecasting.calendar import DAY
from automl.forecasting.columns import SeriesColumns, is_quantity
from automl.forecasting.panel import Observations, Panel
from automl.forecasting.seasons import find_seasons
from automl.metrics.scorers import SCORERS, Scorer

ForecastMetric: TypeAlias = Literal["mase", "rmsse"]

LONGEST_HORIZON = 10_000
_MOST_REGRESSORS = 12
_MOSTLY_ZEROS = 0.5
_LEAST_SCALE = 0.25  # at an origin, over that of the whole series


@stored("ForecastProblem")
class ForecastProblem:
    columns: SeriesColumns
    horizon: int
    seasons: tuple[float, ...]  # in periods, shortest first
    metric: ForecastMetric
    static: tuple[str, ...]  # the covariates that never change within a series
    n_series: int  # these two are of the table that was searched on
    n_days: float

    @staticmethod
    def of(
        columns: SeriesColumns,
        panel: Panel,
        horizon: int,
        seasons: list[float] | None,
        metric: ForecastMetric | None,
    ) -> ForecastProblem:
        calendar = columns.calendar
        if seasons is None:
            seasons = find_seasons(panel, calendar.seasons)
        if metric is None:  # the median of such series is zero, which nobody can plan by
            is_sparse = np.mean(panel.values[~np.isnan(panel.values)] == 0) > _MOSTLY_ZEROS
            metric = "rmsse" if is_sparse else "mase"
        by_series = pd.DataFrame(panel.covariates.T).groupby(panel.series)
        varies = (by_series.max() > by_series.min()).any()
        static = tuple(each.name for at, each in enumerate(columns.covariates) if not varies[at])
        span = np.ptp(calendar.times(np.array([panel.periods.min(), panel.periods.max()])))
        lengths = tuple(sorted(float(each) for each in seasons if each >= 2))
        return ForecastProblem(
            columns, horizon, lengths, metric, static, panel.n_series, span / DAY
        )

    @property
    def season(self) -> int:
        """That of the seasonal naive forecast."""
        return round(min(self.seasons, default=1))

    @property
    def changing(self) -> tuple[str, ...]:
        """The covariates that could be known in advance."""
        return tuple(each.name for each in self.columns.covariates if each.name not in self.static)

    def regressors(self, known: tuple[str, ...]) -> list[int]:
        """The positions of those that can have a linear effect."""
        covariates = enumerate(self.columns.covariates)
        return [at for at, each in covariates if each.name in known and is_quantity(each)][
            :_MOST_REGRESSORS
        ]

    @property
    def scorer(self) -> Scorer:
        """Of errors that were divided by their `scales`."""
        return SCORERS["mae" if self.metric == "mase" else "rmse"]

    def describe(self, history: Panel) -> str:
        seasons = " and ".join(f"{each:.4g}" for each in self.seasons)
        return (
            f"{history.n_series:,} series by the {self.columns.calendar.period_name}, "
            f"{self.horizon:,} ahead, with {f'seasons of {seasons}' if seasons else 'no season'}"
        )

    def check_future(self, history: Panel, future: Observations, known: tuple[str, ...]) -> None:
        """A column may be empty there only if it sometimes was in the past."""
        n_gaps = np.isnan(history.covariates[:, ~np.isnan(history.values)]).sum(axis=1)
        needs: dict[str, list[int]] = {"a row": []}
        for at, column in enumerate(self.columns.covariates):
            if column.name in known and not n_gaps[at]:
                needs[repr(column.name)] = [at]
        for what, columns in needs.items():
            series, periods = history.uncovered(future, self.horizon, columns)
            if len(series):
                where = self.columns.describe(series, self.columns.calendar.times(periods))
                raise InputError(f"future lacks {what} for {where}.")

    def scales(self, panel: Panel) -> Floats:
        """For each cell, the seasonal naive forecast's error so far. NaN for a constant series."""
        power, cells = 1 if self.metric == "mase" else 2, np.arange(len(panel.values))
        scales = np.full(len(cells), np.nan)
        for lag in dict.fromkeys([self.season, 1]):  # the second is for short or periodic series
            earlier = panel.past(panel.values, cells, np.array([lag]))[:, 0]
            errors = np.abs(panel.values - earlier) ** power
            sums = pd.DataFrame({"total": np.nan_to_num(errors), "count": 1.0 - np.isnan(errors)})
            sums = sums.groupby(panel.series).cumsum()
            so_far = (sums["total"] / sums["count"]).to_numpy() ** (1 / power)
            whole = so_far[panel.last_cells][panel.series]
            own = np.where(np.isnan(so_far), whole, np.maximum(so_far, _LEAST_SCALE * whole))
            scales = np.where(np.isnan(scales) & (own > 0), own, scales)
        return scales
