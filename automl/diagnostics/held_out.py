"""Rows that a model did not learn from, to be predicted again with some columns exchanged."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from automl._core.arrays import Floats, Integers
from automl.data.column import Column
from automl.data.schema import Schema, Table
from automl.data.text import N_TERMS
from automl.validation.structure import PLAIN
from automl.validation.targets import Targets

Predict = Callable[[Table], Floats]

# Stands for the columns of a large sparse matrix, as far as they act through their term scores.
SPARSE_COLUMNS = Column("(all sparse columns)", "text")


@dataclass(frozen=True, eq=False)
class HeldOut:
    schema: Schema
    table: Table
    targets: Targets
    models: list[Predict]
    model_of: Integers  # for each row, the one that did not see it

    @property
    def columns(self) -> list[Column]:
        return self.schema.used + [SPARSE_COLUMNS] * bool(self.schema.sparse_width)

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
            table = self._exchanged(table, self.table.take(donors), set(columns))
        predictions = np.empty((len(rows), self.targets.task.n_outputs))
        for number in np.unique(self.model_of[rows]):
            own = np.flatnonzero(self.model_of[rows] == number)
            predictions[own] = self.models[number](table.take(own))
        return predictions

    def _exchanged(self, table: Table, donors: Table, columns: set[Column]) -> Table:
        schema, terms = self.schema, table.terms
        for own, theirs, owners in zip(
            table, donors, [schema.numbers, schema.dates, schema.categories], strict=False
        ):
            chosen = [at for at, column in enumerate(owners) if column in columns]
            own[chosen] = theirs[chosen]  # type: ignore[index]
        widths = {SPARSE_COLUMNS: schema.sparse_width} | dict.fromkeys(
            schema.of_kind("text"), N_TERMS
        )
        if terms is not None and not columns.isdisjoint(widths):
            is_given = np.repeat([column in columns for column in widths], list(widths.values()))
            terms = sparse.csr_array(terms * ~is_given + donors.terms * is_given)
        return table._replace(terms=terms)
