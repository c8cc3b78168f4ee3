"""From the candidates' backtests to a model: its weights, intervals and leaderboard."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from automl._core.arrays import Floats
from automl._core.errors import warn
from automl.ensemble.expected_score import Estimate
from automl.forecasting import combination
from automl.forecasting.backtests import Backtests
from automl.forecasting.fitted import CANDIDATES, LEARNERS, BacktestSummary, ForecastModel
from automl.forecasting.learners import Learned
from automl.forecasting.panel import Panel
from automl.forecasting.problem import ForecastProblem
from automl.forecasting.statistical import METHODS, Statistics
from automl.model.results import Entry

# What the candidates are worth before any backtest, by `CANDIDATES`.
_PRIOR = np.array([0.1, 0.6, 0.1, 1.0, 1.0, 1.5])


@dataclass(frozen=True, eq=False)
class Tests:
    """The cases that every candidate has forecast without knowing the outcome."""

    problem: ForecastProblem
    history: Panel
    backtests: Backtests
    statistics: Statistics
    scales: Floats
    learned: Learned | None

    def model(self, known: tuple[str, ...]) -> ForecastModel:
        errors = self._errors(self.statistics.forecasts)
        if self.learned:
            errors = np.hstack([errors, self._errors_of_learners(self.learned.rates)])
        weights, combined, expected = self._combine(errors)
        widths, steps = self.statistics.typical_misses, self.backtests.cases.steps
        misses = -(combined * self.scales)[widths > 0] / widths[widths > 0]
        distribution = combination.ErrorDistribution.of(
            misses, steps[widths > 0], self.problem.horizon, self._n_horizons
        )
        summary = BacktestSummary(
            len(np.unique(self.backtests.origin_times)),
            self._entries(errors, combined, weights),
            expected,
            np.array(
                [self._by_step(combined), self._by_step(errors[:, METHODS.index("seasonal_naive")])]
            ),
            self._examples(combined),
        )
        weights = np.pad(weights, (0, len(CANDIDATES) - len(weights)))
        learners = self.learned.model if self.learned else None
        return ForecastModel(known, learners, weights, distribution, summary)

    @cached_property
    def _actual(self) -> Floats:
        return self.history.values[self.backtests.cases.targets]

    @cached_property
    def _n_horizons(self) -> float:
        """How many fit in the tested time. A surprise that hits all series counts only once."""
        times = self.backtests.origin_times
        return float(1 + np.ptp(times) / self.problem.horizon) if len(times) else 1.0

    def _errors(self, forecasts: Floats) -> Floats:
        """(cases, candidates), in the metric's scale."""
        misses = forecasts.clip(*self.history.bounds) - self._actual[:, None]
        return np.asarray(misses / self.scales[:, None])

    def _errors_of_learners(self, rates: Floats) -> Floats:
        return self._errors((self.statistics.base + self.statistics.units * rates)[:, None])

    def _combine(self, errors: Floats) -> tuple[Floats, Floats, Estimate]:
        """The weights, each case's error under weights that did not see it, and their score."""
        prior, scorer = _PRIOR[: errors.shape[1]], self.problem.scorer
        if not len(errors):
            warn("The series are too short or constant to backtest. The intervals are a guess.")
            return prior / prior.sum(), np.empty(0), Estimate(np.nan, 0.0, np.inf)
        n_windows = self._n_horizons * self.problem.n_series**0.5  # series partly move together
        blocks = combination.time_blocks(self.backtests.origin_times, self.problem.horizon)
        crossed = combination.cross_fitted_weights(errors, blocks, prior, n_windows, scorer)
        combined = (errors * crossed).sum(axis=1)
        weights = combination.fit_weights(errors, prior, n_windows, scorer)
        return weights, combined, combination.expected_score(combined, blocks, scorer)

    def _score(self, errors: Floats) -> float:
        targets = combination.as_targets(np.zeros(len(errors)))
        return self.problem.scorer.score(targets, errors.reshape(-1, 1)) if len(errors) else np.nan

    def _by_step(self, errors: Floats) -> list[float]:
        steps = self.backtests.cases.steps
        return [self._score(errors[steps == step + 1]) for step in range(self.problem.horizon)]

    def _entries(self, errors: Floats, combined: Floats, weights: Floats) -> tuple[Entry, ...]:
        by_name = zip(CANDIDATES, weights.round(4).tolist(), strict=False)
        shares = {name: weight for name, weight in by_name if weight}
        entries = [Entry("ensemble", "ensemble", self._score(combined), params=shares)]
        for name, own in zip(CANDIDATES, errors.T, strict=False):
            params = self.learned.shares if self.learned and name == LEARNERS else {}
            entries.append(Entry(name, name, self._score(own), params=params))
        for entry, rates in self.learned.trials if self.learned else ():
            entries.append(replace(entry, score=self._score(self._errors_of_learners(rates))))
        return tuple(entries)

    def _examples(self, combined: Floats) -> Floats:
        (origins, steps), history = self.backtests.cases, self.history
        forecasts = self._actual + combined * self.scales
        rows = np.column_stack(
            [history.series[origins], history.periods[origins], steps, forecasts]
        )
        return rows[self.backtests.is_shown]
