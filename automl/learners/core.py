"""The seam between a learner and its callers: what goes in and what comes out."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from automl.arrays import Floats, Rows, all_rows
from automl.features.binning import Bins
from automl.stopping import Deadline, StopSignal


@dataclass(frozen=True, eq=False)
class Training:
    """One fit. The table is shared and read-only; `rows` say which part of it to use."""

    bins: Bins
    target: Floats  # per row of the table: a class's index, or a value
    weights: Floats  # per row of the table; positive on `rows`
    n_classes: int  # 0 for regression
    rows: Rows
    validation_rows: Rows = field(default_factory=lambda: all_rows(0))  # for early stopping
    seed: int = 0
    # A stopped learner returns what it has, which is at least the result of one step.
    stop: StopSignal = field(default_factory=Deadline)
    n_threads: int = 1

    @property
    def n_outputs(self) -> int:
        return max(self.n_classes, 1)

    def training_weights(self) -> Floats:
        """Weights for the whole table that are zero outside the training rows."""
        weights = np.zeros(len(self.weights))
        weights[self.rows] = self.weights[self.rows]
        return weights


class Predictor(Protocol):
    """A fitted model: a dataclass of plain arrays and numbers."""

    def predict(self, bins: Bins, rows: Rows) -> Floats:
        """(rows, classes) probabilities, or (rows, 1) values."""


class Fitted(NamedTuple):
    predictor: Predictor
    # For each training row, the prediction of the trees that never saw it; NaN if all did.
    out_of_bag: Floats | None = None
