"""Rows that a model did not learn from, to be predicted again with some columns exchanged."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl._core.arrays import Floats, Integers
from automl.data.column import Column
from automl.data.mixing import mixed, parts_of
from automl.data.schema import Schema, Table
from automl.validation.structure import PLAIN
from automl.validation.targets import Targets

Predict = Callable[[Table], Floats]


@dataclass(frozen=True, eq=False)
class HeldOut:
    schema: Schema
    table: Table
    targets: Targets
    models: list[Predict]
    model_of: Integers  # for each row, the one that did not see it

    @property
    def columns(self) -> list[Column]:
        return parts_of(self.schema)

    @cached_property
    def seconds_per_row(self) -> float:
        rows, started = np.resize(np.arange(self.table.n_rows), 256), time.perf_counter()
        self.predict(rows)
        return (time.perf_counter() - started) / len(rows)

    def affordable_rows(self, seconds: float, n_passes: int, fewest: int, most: int) -> Integers:
        """A sample that can be predicted this often in the time. Rows repeat if there are few."""
        size = int(np.clip(seconds / (n_passes * self.seconds_per_row), fewest, most))
        rows, rng = np.arange(self.table.n_rows, dtype=np.uint32), np.random.default_rng(0)
        rows = PLAIN.sample(rows, self.targets.strata, size, rng)
        return np.tile(rows, int(np.clip(size // len(rows), 1, 5)))

    def predict(
        self, rows: Integers, columns: Iterable[Column] = (), donors: Integers | None = None
    ) -> Floats:
        """For these rows, with the cells of some columns taken from the donor rows."""
        table = self.table.take(rows)
        if donors is not None:
            chosen = set(columns)
            is_given = np.array([each in chosen for each in self.columns])[:, None]
            table = mixed(self.schema, table, self.table.take(donors), is_given)
        predictions = np.empty((len(rows), self.targets.task.n_outputs))
        for number in np.unique(self.model_of[rows]):
            own = np.flatnonzero(self.model_of[rows] == number)
            predictions[own] = self.models[number](table.take(own))
        return predictions
