"""What one row's prediction takes, and thinning models until it is little enough."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl._core.errors import warn
from automl.data.dataset import Dataset
from automl.data.frames import as_source
from automl.ensemble.member import Member
from automl.ensemble.selection import Pool
from automl.features.matrix import Columns, numeric_columns
from automl.features.shared import Features
from automl.model.results import Results
from automl.search.problem import Problem
from automl.training.candidates import Candidates

# Timed alone, a model has the processor's caches to itself. In an ensemble it has not.
_MARGIN = 1.5
_MILLISECONDS_TO_COMBINE = 0.1
_BEST_TO_TIME, _QUICKEST_TO_TIME = 40, 10


@dataclass(frozen=True, eq=False)
class Latency:
    limit: float  # in milliseconds, as are all times here
    to_prepare: float  # from a frame to its columns
    row: Features

    @staticmethod
    def of(limit: float, data: Dataset, problem: Problem) -> Latency:
        row = data.source.iloc[:1] if isinstance(data.source, pd.DataFrame) else data.source[:1]

        def prepare() -> Columns:
            return numeric_columns(data.schema, data.schema.read(as_source(row)))

        return Latency(
            limit, milliseconds_for(prepare), Features(prepare(), problem.features.binner)
        )

    def pool_of(self, problem: Problem, candidates: Candidates) -> Pool:
        """Those that meet the limit with the model of one fold, at what that takes."""
        by_speed = sorted(candidates, key=lambda name: candidates[name].entry.predict_ms)
        costs = {
            name: self._per_fold(each.outcome.member)
            for place, (name, each) in enumerate(candidates.items())
            if place < _BEST_TO_TIME or name in by_speed[:_QUICKEST_TO_TIME]
        }
        if not (names := [name for name in costs if costs[name] <= self._for_members]):
            names = [min(costs, key=costs.__getitem__)]
            warn(
                f"No model is sure to meet max_latency_ms={self.limit:g}. This is the quickest, "
                f"at about {self.to_prepare + costs[names[0]] / _MARGIN:.2g} ms, of which reading "
                f"the row takes {self.to_prepare:.2g}."
            )
        predictions = {name: candidates[name].outcome.predictions for name in names}
        own_costs = np.array([costs[name] for name in names])
        return Pool(predictions, problem.targets, problem.scorer, own_costs, self._for_members)

    def thin(self, results: Results, pool: Pool) -> Results:
        """Each member keeps one fold's model, and spare time buys more, by weight for cost."""
        shares, members = results.selected_combination.shares, results.members
        cost_of = dict(zip(pool.predictions, pool.costs, strict=True))
        n_folds = dict.fromkeys(shares, 1)
        spare = self._for_members - sum(cost_of[name] for name in shares)
        n_fitted = {name: len(members[name].pipelines) for name in shares}
        while open_to := [
            at for at in shares if cost_of[at] <= spare and n_folds[at] < n_fitted[at]
        ]:
            name = max(open_to, key=lambda at: (shares[at] / n_folds[at]) ** 2 / cost_of[at])
            n_folds[name] += 1
            spare -= cost_of[name]
        thinned = {name: _thinned(members[name], count) for name, count in n_folds.items()}
        return replace(results, members=members | thinned)

    @property
    def _for_members(self) -> float:
        return self.limit - _MARGIN * self.to_prepare - _MILLISECONDS_TO_COMBINE

    def _per_fold(self, member: Member) -> float:
        """What one of its fold models takes, with a share of the member's own work."""
        one = _thinned(member, 1)

        def predict() -> None:
            row = Features(self.row.columns, self.row.binner)
            one.combine([one.pipelines[0].predict(row)])

        return _MARGIN * milliseconds_for(predict)


def _thinned(member: Member, n_folds: int) -> Member:
    """One fold's model is what the score was measured on. The others only steady it."""
    return replace(member, pipelines=member.pipelines[-n_folds:])


def milliseconds_for(action: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return 1e3 * float(np.median(times))
