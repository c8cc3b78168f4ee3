"""What one row's prediction takes, and thinning models until it is little enough."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from automl.data.dataset import Dataset
from automl.data.frames import as_source
from automl.ensemble.member import Member
from automl.features.columns import Columns, numeric_columns
from automl.features.shared import Features
from automl.search.problem import Problem

# Timed alone, a model has the processor's caches to itself. In an ensemble it has not.
_MARGIN = 1.5
_MILLISECONDS_TO_COMBINE = 0.1


@dataclass(frozen=True, eq=False)
class Latency:
    limit: float  # in milliseconds, as are all times here
    to_prepare: float
    row: Features

    @property
    def for_members(self) -> float:
        return self.limit - _MARGIN * self.to_prepare - _MILLISECONDS_TO_COMBINE

    def in_all(self, cost: float) -> float:
        return self.to_prepare + cost / _MARGIN

    def per_fold(self, member: Member) -> float:
        """What one of its fold models takes, with a share of the member's own work."""
        one = thinned(member, 1)

        def predict() -> None:
            row = Features(self.row.columns, self.row.binner)
            one.combine([one.pipelines[0].predict(row)])

        return _MARGIN * _timed(predict)


def thinned(member: Member, n_folds: int) -> Member:
    """One fold's model is what the score was measured on. The others only steady it."""
    return replace(member, pipelines=member.pipelines[-n_folds:])


def milliseconds_for(data: Dataset, problem: Problem) -> tuple[float, Features]:
    """The time that a row takes from a frame to its columns, and those columns."""
    row = data.source.iloc[:1] if isinstance(data.source, pd.DataFrame) else data.source[:1]

    def prepare() -> Columns:
        return numeric_columns(data.schema, data.schema.read(as_source(row)))

    return _timed(prepare), Features(prepare(), problem.features.binner)


def _timed(action: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return 1e3 * float(np.median(times))
