"""Categories, and pairs of them, as the mean target and the size of their level.

A training row must not see its own target, or a learner reads it back. Each one therefore gets
the mean over the rows before it in a random order (Prokhorenkova et al., CatBoost), or in time,
leaving out its own group. The size of its level counts no later row and none of its group either.
All other rows get the mean and the size over all training rows.
"""

from functools import cached_property
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from automl._core.arrays import AnyArray, Floats, Integers, Rows, Singles, by_blocks
from automl._core.jit import kernel
from automl._core.stored import stored
from automl._core.tracing import operation
from automl.features.binning import Binner
from automl.features.levels import LevelTable, level_keys, pairs_of
from automl.features.matrix import FEW_LEVELS, Columns
from automl.features.pairs import choose_pairs
from automl.features.signals import target_signals
from automl.validation.targets import Targets

Sources: TypeAlias = Literal["categories", "codes", "pairs", "pairs_with_codes"]

_PRIOR_WEIGHT = 2.0  # in rows
_MOST_CLASSES = 8
_MOST_SOURCES, _MOST_CANDIDATES = 30, 100
_MOST_CELLS = 2_000_000  # in the features of all pairs, or of all codes
# Few bins, because finer steps in a noisy mean only invite overfitting.
_N_BINS = 32


@stored("TargetStatistics")
class TargetStatistics:
    sources: Integers  # (sources, 2): a pair of columns, or one column twice
    keys: AnyArray  # of the levels of all sources
    values: Singles  # per level, and last for one never seen: the means, then the log of its size
    binner: Binner

    @cached_property
    def _table(self) -> LevelTable:
        return LevelTable.of(self.keys)

    def transform(self, columns: Columns) -> Singles:
        return self.values_of(columns.matrix)

    @operation
    def values_of(self, matrix: Floats) -> Singles:
        """(rows, features). A level that training never saw gets the overall mean, 0."""

        def of_block(rows: Floats) -> Any:
            return self._table.look_up(pairs_of(rows, self.sources), self.values)

        return cast(Singles, by_blocks(of_block, matrix, self.sources.size))


def _choose_sources(columns: Columns, which: Sources, rows: Rows, signals: Floats) -> Integers:
    """Single columns with many levels, or the pairs that promise most."""
    most = min(_MOST_SOURCES, max(_MOST_CELLS // (len(columns.matrix) * signals.shape[1]), 2))
    n_levels = columns.n_levels
    if "codes" in which:
        n_levels = columns.count_codes() + (n_levels if which == "pairs_with_codes" else 0)
    richest = np.argsort(-n_levels, kind="stable")[: np.count_nonzero(n_levels)]
    if "pairs" in which:
        return choose_pairs(columns.matrix, richest[:_MOST_CANDIDATES], rows, signals, most)
    singles = richest[n_levels[richest] > FEW_LEVELS][: most if which == "codes" else None]
    return np.repeat(np.sort(singles), 2).reshape(-1, 2)


def fit_target_statistics(
    columns: Columns, which: Sources, targets: Targets, rows: Rows, rng: np.random.Generator
) -> tuple[TargetStatistics, Singles] | None:
    """Learn from `rows`. Also returns the features of the whole table, safe for training."""
    groups, times = targets.structure.groups, targets.structure.times
    rows = rng.permutation(rows) if times is None else rows[np.argsort(times[rows], kind="stable")]
    moments = np.arange(len(rows)) if times is None else times[rows].astype(np.int64)
    known = targets.take(rows)
    signals = target_signals(known, _MOST_CLASSES)
    if not len(sources := _choose_sources(columns, which, rows, signals)):
        return None
    amounts = np.column_stack([signals * known.weights[:, None], known.weights, np.ones(len(rows))])

    features = np.empty((len(sources), len(columns.matrix), signals.shape[1] + 1), np.float32)
    level_values, distinct_keys = [], []
    for own, keys in zip(features, level_keys(columns.matrix, sources), strict=True):
        table = LevelTable.of(keys[rows])
        levels = table.find(keys)
        earlier, totals = _running_sums(levels[rows], moments, amounts)
        n_own: int | Integers = 1
        if groups is not None:
            in_group = np.unique_inverse(levels[rows] * (groups.max() + 1) + groups[rows])[1]
            earlier -= _running_sums(in_group, moments, amounts)[0]
            n_own = np.bincount(in_group)[in_group]
        values = _as_features(totals)
        if times is None:
            earlier[:, -1] = totals[levels[rows], -1] - n_own
        else:  # the model stores no level of one row, so one earlier row counts for nothing
            earlier[earlier[:, -1] < 2] = values[totals[:, -1] < 2] = 0
        level_values.append(values)
        distinct_keys.append(table.keys)
        own[:] = np.pad(values, [(0, 1), (0, 0)])[levels]
        own[rows] = _as_features(earlier)
    matrix = features.transpose(1, 0, 2).reshape(len(columns.matrix), -1)
    values = np.pad(np.concatenate(level_values), [(0, 1), (0, 0)])
    binner = Binner.fit(matrix[rows[:: len(rows) // 10_000 + 1]], _N_BINS)
    return TargetStatistics(sources, np.concatenate(distinct_keys), values, binner), matrix


def _as_features(sums: Floats) -> Singles:
    """From the sums of the signals, of the weights and of the rows."""
    features = (sums[:, :-1] / (sums[:, -2:-1] + _PRIOR_WEIGHT)).astype(np.float32)
    features[:, -1] = np.log1p(sums[:, -1])
    return features


def _running_sums(levels: Integers, moments: Integers, amounts: Floats) -> tuple[Floats, Floats]:
    """For each row the sums over its level at earlier moments, and for each level in all."""
    earlier, totals = np.empty(amounts.shape), np.zeros((levels.max() + 1, amounts.shape[1]))
    _add_in_order(levels, moments, np.ascontiguousarray(amounts), earlier, totals)
    return earlier, totals


@kernel
def _add_in_order(
    levels: Integers, moments: Integers, amounts: Floats, earlier: Floats, totals: Floats
) -> None:
    n_added = 0
    for row in range(len(levels) + 1):
        while n_added < row and (row == len(levels) or moments[n_added] < moments[row]):
            for k in range(amounts.shape[1]):
                totals[levels[n_added], k] += amounts[n_added, k]
            n_added += 1
        for k in range(amounts.shape[1] if row < len(levels) else 0):
            earlier[row, k] = totals[levels[row], k]
