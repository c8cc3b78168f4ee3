"""The rows' targets as numbers, with their weights, groups and times."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from automl._core.arrays import AnyArray, Flags, Floats, Integers
from automl.tasks import Task, task_with
from automl.validation.structure import PLAIN, Structure

Bounds: TypeAlias = tuple[float, float]  # the lowest and the highest
UNBOUNDED: Bounds = (-np.inf, np.inf)


class Exposure(NamedTuple):
    """With an exposure, all that learns works on rates, and only a metric sees the totals.

    A loss of a total is that of its rate times a power of the exposure. With those powers in the
    weights, the exposure is an exact offset for every learner.
    """

    amounts: Floats
    sample_weights: Floats  # without those powers


@dataclass(frozen=True, eq=False)
class Targets:
    """What predictions are compared with."""

    values: Floats  # a class's index, or a value
    weights: Floats
    classes: AnyArray  # empty for regression
    positive: int  # the index of the positive class, if there are two
    n_columns: int  # of the input, which adjusted R² pays for
    structure: Structure = PLAIN
    bounds: Bounds = UNBOUNDED  # on what may be predicted
    n_unseen: int = 0  # the last classes, which the model never saw and so never predicts
    exposure: Exposure | None = None

    @property
    def task(self) -> Task:
        return task_with(len(self.classes))

    @property
    def is_binary(self) -> bool:
        return len(self.classes) - self.n_unseen == 2

    @property
    def labels(self) -> Integers:
        return self.values.astype(np.intp)

    @property
    def strata(self) -> Floats:
        return self.task.strata(self.values)

    @property
    def class_counts(self) -> Integers:
        """Values count as one class."""
        return np.bincount(self.strata.astype(np.intp), minlength=len(self.classes))

    @property
    def n_outside_commonest(self) -> int:
        return len(self.values) - int(self.class_counts.max())

    def take(self, rows: Integers) -> Targets:
        return replace(
            self,
            values=self.values[rows],
            weights=self.weights[rows],
            structure=self.structure.take(rows),
            exposure=self.exposure and Exposure(*(each[rows] for each in self.exposure)),
        )

    def in_totals(self) -> Targets:
        if not self.exposure:
            return self
        amounts, weights = self.exposure
        return replace(self, values=self.values * amounts, weights=weights, exposure=None)

    def totals(self, rates: Floats) -> Floats:
        """For predictions of these rows."""
        return rates * self.exposure.amounts[:, None] if self.exposure else rates

    def weighted_by_exposure(self, power: float) -> Targets:
        if not self.exposure:
            return self
        weights = self.exposure.sample_weights * self.exposure.amounts**power
        return replace(self, weights=weights * (np.count_nonzero(weights) / weights.sum()))

    def best_guess(self) -> Floats:
        return self.task.baseline(self.values, self.weights)

    def near_perfect(self) -> Floats:
        """Predictions that are right but for a tenth of the best guess, so that none is zero."""
        return 0.9 * self.task.as_predictions(self.values) + 0.1 * self.best_guess()

    def mean(self, per_row: Floats | Flags) -> float:
        return float((per_row * self.weights).sum() / self.weights.sum())
