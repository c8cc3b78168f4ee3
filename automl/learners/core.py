"""The seam between a learner and its callers: what goes in and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, all_rows
from automl._core.deadline import Deadline
from automl.features.binning import Bins
from automl.tasks import Task, task_with
from automl.validation.structure import PLAIN, Fold, Structure


@dataclass(frozen=True, eq=False)
class TrainingData:
    """One fit. The table is shared and read-only; `rows` say which part of it to use."""

    inputs: Any  # `Bins` for the tree methods; else a finite (rows, features) matrix
    target: Floats  # per row of the table: a class's index, or a value
    weights: Floats  # per row of the table; positive on `rows`
    n_classes: int  # 0 for regression
    rows: Rows
    # For settling one number, such as when to stop. They are scored afterwards.
    validation_rows: Rows = field(default_factory=lambda: all_rows(0))
    part_starts: Integers = field(
        default_factory=lambda: np.zeros(1, np.int64)
    )  # see `EarlyStopping`
    seed: int = 0
    # A stopped learner returns what it has, which is at least the result of one step.
    stop: Deadline = field(default_factory=Deadline)
    n_threads: int = 1
    wants_out_of_bag: bool = False
    structure: Structure = PLAIN  # which a learner obeys if it splits its rows again
    directions: Integers | None = None  # per feature: 1 if the score must rise with it, -1 fall

    @property
    def task(self) -> Task:
        return task_with(self.n_classes)

    def hold_out(self, share: float, rng: np.random.Generator) -> Fold:
        return self.structure.hold_out(self.rows, self.task.strata(self.target), share, rng)

    def training_weights(self) -> Floats:
        """Weights for the whole table that are zero outside the training rows."""
        weights = np.zeros(len(self.weights))
        weights[self.rows] = self.weights[self.rows]
        return weights

    def target_scale(self) -> tuple[float, float]:
        return self.task.scale(take(self.target, self.rows), take(self.weights, self.rows))


class Predictor(Protocol):
    """A fitted model: a dataclass of plain arrays and numbers.

    To be saved, it needs a `stored` tag and a method `check_arrays(inputs)`: see checks.py.
    """

    def predict(self, inputs: Any) -> Floats:
        """(rows, classes) probabilities, or (rows, 1) values."""


class FitResult(NamedTuple):
    predictor: Predictor
    importances: Floats | None = None  # what the splits on each feature gained
    # For each training row, the prediction of the members that never saw it; NaN if all did.
    out_of_bag: Floats | None = None
    n_iter: int | None = None  # of a method that decides itself when it is done
    # For each part of the validation rows, the model as it would be had they not been looked at.
    cross_fitted: tuple[Predictor, ...] = ()
    # The settings that repeat what the validation rows chose, for a fit that has none.
    best_settings: Mapping[str, Any] = MappingProxyType({})


def take(table: Any, rows: Integers) -> Any:
    """Some rows of `Bins` or of an array. Asking for all of them, in order, copies nothing."""
    n_rows = table.n_rows if isinstance(table, Bins) else len(table)
    if len(rows) == n_rows and (rows[1:] > rows[:-1]).all():
        return table
    return table.take(rows) if isinstance(table, Bins) else table[rows]
