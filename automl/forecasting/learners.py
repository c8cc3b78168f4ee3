"""The ordinary search, on the table of lags, for what the classical forecast misses."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats, Integers, rows_where
from automl._core.deadline import Deadline
from automl._core.errors import collecting_warnings, warn
from automl.data.dataset import Roles, read_training_data
from automl.forecasting.backtests import Backtests
from automl.forecasting.lags import LagTable
from automl.model.fitted import FittedModel
from automl.model.results import Entry
from automl.report.progress import Display, StatusOnly
from automl.search.space.search_space import Space, load_space, packaged
from automl.training.options import Options
from automl.training.stages import run

_FEWEST_VALUES_TO_LEARN = 24
_FARTHEST = 20.0  # in units; a first sale after a long calm would else set the learners' scale
_LEAST_SECONDS, _SECONDS_TO_COMBINE, _SHARE_FOR_THE_SEARCH = 0.3, 0.6, 0.98
_FEWEST_TRIALS, _VALUES_PER_TRIAL = 12, 40


class Learned(NamedTuple):
    model: FittedModel
    rates: Floats  # for each case that a fold tested, in the unit of its series; else NaN
    trials: list[tuple[Entry, Floats]]  # those that were kept, with their own rates

    def take(self, rows: Integers) -> Learned:
        return Learned(
            self.model, self.rates[rows], [(entry, own[rows]) for entry, own in self.trials]
        )

    @property
    def shares(self) -> dict[str, float]:
        results = self.model.results
        return {name: round(each, 4) for name, each in results.selected_combination.shares.items()}


def forecasting_space() -> Space:
    changes = packaged("forecasting")
    return load_space(list(changes), changes)


def search_learners(
    table: LagTable,
    misses: Floats,
    exposure: Floats,
    backtests: Backtests,
    options: Options,
    deadline: Deadline,
    display: Display,
) -> Learned | None:
    """None if there are too few values or seconds.

    The misses are in the metric's scale, and the exposure is a series' unit in that scale. So the
    learners work in units, and their scores are the forecast's.
    """
    misses = misses.clip(-_FARTHEST * exposure, _FARTHEST * exposure)
    misses, exposure = np.append(misses, -misses), np.tile(exposure, 2)
    rows = rows_where(exposure > 0)
    backtests = backtests.take(rows % len(backtests.is_tested))
    cells = backtests.cases.targets
    folds = [
        fold
        for fold in (backtests.folds() if backtests.is_tested.any() else [])
        if len(np.unique(cells[fold.training])) >= _FEWEST_VALUES_TO_LEARN
    ]
    seconds = _SHARE_FOR_THE_SEARCH * deadline.seconds_left - _SECONDS_TO_COMBINE
    if not folds or seconds < _LEAST_SECONDS or not np.ptp(misses[rows]):
        return None
    tested = np.concatenate([fold.validation for fold in folds])
    if len(np.unique(backtests.target_times[tested])) < 2:
        return None
    # A value is the target of many rows, so the search would overrate what they can tell.
    n_trials = _FEWEST_TRIALS + len(np.unique(cells[tested])) // _VALUES_PER_TRIAL
    options = replace(
        options,
        roles=Roles(misses[rows], time_order=backtests.target_times, exposure=exposure[rows]),
        column_types=table.column_types,
        cv=folds,
        time_budget=seconds if seconds < np.inf else None,
        max_trials=options.max_trials or n_trials,
        ensemble="weighted",
    )
    # Its warnings would be about derived columns, which the user has never seen.
    with collecting_warnings(silently=True):
        frame = table.frame.iloc[rows].reset_index(drop=True)
        data = read_training_data(
            frame, options.roles, task="regression", column_types=table.column_types
        )
        data = replace(data, targets=replace(data.targets, bounds=(-np.inf, np.inf)))
        model, state = run(data, options, Deadline(seconds), StatusOnly(display), [])
    if model.metadata.stop_reason == "interrupted":
        warn("The search was interrupted. This is the best forecast so far.")
    results, scored = model.results, state.problem.plan.scored

    def rates_of(name: str) -> Floats:
        rates = np.where(exposure > 0, np.nan, 0.0)
        rates[rows[state.rows[scored]]] = state.oof_predictions[name][scored, 0]
        return LagTable.unmirrored(rates)

    trials = [
        (each, rates_of(each.model)) for each in results.entries if each.model in results.members
    ]
    model = replace(model, results=results.keeping([results.selected]), error_model=None)
    return Learned(model, rates_of(results.selected), trials)
