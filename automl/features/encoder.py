"""From a typed table to what learners read, prepared once and shared by all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from automl.data.schema import Table
from automl.data.splits import Fold
from automl.features.binning import Binner, Bins
from automl.features.columns import numeric_features
from automl.features.target_statistics import TargetStatistics, fit_target_statistics
from automl.metrics import Truth


@dataclass(frozen=True, eq=False)
class Features:
    shared: Bins
    per_fold: tuple[Bins, ...]  # those that were learned from a fold's targets

    @property
    def has_per_fold(self) -> bool:
        return self.per_fold[0].n_features > 0

    def view(self, fold: int | None) -> Bins:
        """The shared features, followed by those of a fold if one is named."""
        return self.shared if fold is None else Bins.join([self.shared, self.per_fold[fold]])


@dataclass(frozen=True, eq=False)
class Encoder:
    binner: Binner
    per_fold: tuple[TargetStatistics, ...]

    def transform(self, table: Table) -> Features:
        shared = self.binner.transform(numeric_features(table)[0])
        return Features(shared, tuple(statistics.transform(table) for statistics in self.per_fold))


def fit_encoder(
    table: Table, truth: Truth, folds: Sequence[Fold], rng: np.random.Generator
) -> tuple[Encoder, Features]:
    """The encoder for new rows, and the features of these rows as training may see them."""
    columns, is_category = numeric_features(table)
    binner = Binner.fit(columns, is_category=is_category)
    statistics, per_fold = zip(
        *(fit_target_statistics(table, truth, fold.training, rng) for fold in folds), strict=True
    )
    return Encoder(binner, statistics), Features(binner.transform(columns), per_fold)
