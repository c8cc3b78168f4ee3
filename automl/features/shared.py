"""One table's features, prepared once and shared by all the models that read them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl.arrays import Floats, Rows, Singles
from automl.features.binning import Binner, Bins
from automl.features.columns import Columns
from automl.features.target_statistics import (
    TargetStatistics,
    choose_sources,
    fit_target_statistics,
)
from automl.metrics import Truth


@dataclass(frozen=True, eq=False)
class _Learned:
    """The features that target statistics give."""

    statistics: TargetStatistics
    values: Singles

    @cached_property
    def bins(self) -> Bins:
        return self.statistics.binner.transform(self.values)


class Features:
    """Everything is made on first use. Two threads may both make it, and get the same."""

    def __init__(self, columns: Columns, binner: Binner | None = None) -> None:
        self.columns, self.binner = columns, binner
        self._learned: dict[TargetStatistics, _Learned] = {}
        self._by_fold: dict[tuple[int, bool], TargetStatistics] = {}

    @cached_property
    def _bins(self) -> Bins:
        assert self.binner is not None
        return self.binner.transform(self.columns.matrix)

    def bins(self, statistics: TargetStatistics | None) -> Bins:
        return Bins.join([self._bins, self._apply(statistics).bins]) if statistics else self._bins

    def with_statistics(self, statistics: TargetStatistics | None) -> Columns:
        if statistics is None:
            return self.columns
        values = self._apply(statistics).values
        matrix: Floats = np.hstack([self.columns.matrix, values])
        return Columns(matrix, np.pad(self.columns.n_levels, (0, values.shape[1])))

    def learn_statistics(
        self, truth: Truth, rows: Rows, fold_seed: int, *, with_pairs: bool
    ) -> TargetStatistics | None:
        """A fold's target statistics, if any column gets them. Its seed also names the fold.

        From here on, this table gives those rows the values that are safe to train on.
        """
        key, sources = (fold_seed, with_pairs), choose_sources(self.columns, with_pairs=with_pairs)
        if len(sources) and key not in self._by_fold:
            rng = np.random.default_rng(fold_seed)
            statistics, values = fit_target_statistics(self.columns, sources, truth, rows, rng)
            self._learned[statistics] = _Learned(statistics, values)
            self._by_fold[key] = statistics
        return self._by_fold.get(key)

    def _apply(self, statistics: TargetStatistics) -> _Learned:
        if statistics not in self._learned:
            self._learned[statistics] = _Learned(
                statistics, statistics.transform(self.columns.matrix)
            )
        return self._learned[statistics]
