"""Categories as the mean target of their level. This reads the target, so it is fitted per fold.

A training row must not see its own target, or trees learn to read it back. Each one therefore
gets the mean over the rows before it in a random order (Prokhorenkova et al., CatBoost). All
other rows get the mean over all training rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from automl.arrays import Codes, Floats, Integers, Rows
from automl.data.schema import Table
from automl.features.binning import Binner, Bins
from automl.features.columns import FEW_LEVELS
from automl.metrics import Truth

_PRIOR_WEIGHT = 2.0  # in rows
_MOST_CLASSES = 8
# Few bins, because finer steps in a noisy mean only invite overfitting.
_N_BINS = 32


@dataclass(frozen=True, eq=False)
class TargetStatistics:
    """For each feature, the bin of each level of one category column."""

    columns: Integers
    starts: Integers  # of each feature's entries in `level_codes`
    level_codes: Codes
    n_codes: Integers

    def transform(self, table: Table) -> Bins:
        codes = self.level_codes[self.starts[:, None] + table.categories[self.columns]]
        return Bins(codes, self.n_codes, np.zeros(len(codes), np.bool_))


def has_many_levels(table: Table) -> Integers:
    """The category columns that get target statistics."""
    return np.flatnonzero(table.n_levels > FEW_LEVELS)


def fit_target_statistics(
    table: Table, truth: Truth, rows: Rows, rng: np.random.Generator
) -> tuple[TargetStatistics, Bins]:
    """Learn from `rows`. Also returns the features of the whole table, safe for training."""
    rows = rng.permutation(rows)
    truth = truth.take(rows)
    signals = _signals(truth)
    columns, level_codes, training_codes, n_codes = [], [], [], []
    for column in has_many_levels(table):
        levels = table.categories[column, rows]
        running, final = _level_means(levels, table.n_levels[column] + 2, signals, truth.weights)
        binner = Binner.fit(running, _N_BINS)
        binned = binner.transform(running)
        columns += [column] * len(signals)
        level_codes += list(binner.transform(final).codes)
        training_codes += list(binned.codes)
        n_codes += list(binned.n_codes)
    statistics = TargetStatistics(
        np.array(columns, np.int64),
        np.cumsum([0, *map(len, level_codes)])[:-1],
        np.concatenate([np.empty(0, np.uint8), *level_codes]),
        np.array(n_codes, np.int64),
    )
    bins = statistics.transform(table)
    bins.codes[:, rows] = np.reshape(training_codes, (len(columns), len(rows)))
    return statistics, bins


def _signals(truth: Truth) -> Floats:
    """What is averaged, as (signals, rows) centred on zero: the value, or being in a class."""
    signals = truth.values[None]
    if len(truth.classes) > 2:
        commonest = np.argsort(-np.bincount(truth.labels), kind="stable")[:_MOST_CLASSES]
        signals = (truth.values == commonest[:, None]).astype(np.float64)
    centred: Floats = signals - np.average(signals, axis=1, weights=truth.weights, keepdims=True)
    return centred


def _level_means(
    levels: Integers, n_levels: int, signals: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Means shrunk to zero: per row over the earlier rows of its level, and per level over all."""
    order = np.argsort(levels, kind="stable")
    amounts = np.vstack([signals * weights, weights])[:, order]
    sums = np.hstack([np.zeros((len(amounts), 1)), amounts.cumsum(axis=1)])
    level_starts = np.searchsorted(levels[order], np.arange(n_levels + 1))
    earlier = np.empty_like(amounts)
    earlier[:, order] = sums[:, :-1] - sums[:, level_starts[levels[order]]]
    overall = np.diff(sums[:, level_starts], axis=1)
    return earlier[:-1] / (earlier[-1] + _PRIOR_WEIGHT), overall[:-1] / (
        overall[-1] + _PRIOR_WEIGHT
    )
