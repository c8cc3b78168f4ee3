"""Categories, and pairs of them, as the mean target of their level. This is fitted per fold.

A training row must not see its own target, or a learner reads it back. Each one therefore gets
the mean over the rows before it in a random order (Prokhorenkova et al., CatBoost). All other
rows get the mean over all training rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from automl.arrays import Floats, Integers, Rows, Singles
from automl.features.binning import Binner
from automl.features.columns import FEW_LEVELS, Columns
from automl.metrics import Truth

_PRIOR_WEIGHT = 2.0  # in rows
_MOST_CLASSES = 8
_MOST_PAIRS = 36
_MOST_PAIR_CELLS = 1_500_000
# Few bins, because finer steps in a noisy mean only invite overfitting.
_N_BINS = 32


@dataclass(frozen=True, eq=False)
class TargetStatistics:
    sources: Integers  # (sources, 2): a pair of columns, or one column twice
    base: int  # more than any code, so that (source, code, code) makes one key
    keys: Integers  # ascending, and last a key that nothing has
    means: Singles  # (keys, signals)
    binner: Binner

    def transform(self, matrix: Floats) -> Singles:
        """(rows, sources x signals). A level that training never saw gets the overall mean, 0."""
        keys = _keys(matrix, self.sources, self.base)
        found = np.searchsorted(self.keys, keys)
        means = self.means[np.where(self.keys[found] == keys, found, -1).T]
        return means.reshape(len(matrix), len(self.binner.n_codes))


def choose_sources(columns: Columns, *, with_pairs: bool) -> Integers:
    """The columns with many levels and, if wanted, pairs of those with the most."""
    n_levels = columns.n_levels
    sources = [(column, column) for column in np.flatnonzero(n_levels > FEW_LEVELS)]
    if with_pairs:
        richest = np.argsort(-n_levels, kind="stable")[
            : min(np.count_nonzero(n_levels), _MOST_PAIRS)
        ]
        ranks = sorted(combinations(range(len(richest)), 2), key=max)
        n_pairs = min(_MOST_PAIRS, max(_MOST_PAIR_CELLS // len(columns.matrix), 1))
        sources += [(richest[first], richest[second]) for first, second in ranks[:n_pairs]]
    return np.array(sources, np.int64).reshape(-1, 2)


def fit_target_statistics(
    columns: Columns, sources: Integers, truth: Truth, rows: Rows, rng: np.random.Generator
) -> tuple[TargetStatistics, Singles]:
    """Learn from `rows`. Also returns the features of the whole table, safe for training."""
    rows = rng.permutation(rows)
    signals, weights = _signals(truth.take(rows)), truth.weights[rows]
    base = int(columns.n_levels.max()) + 2
    keys, running, final = zip(
        *(
            _level_means(each[rows], signals, weights)
            for each in _keys(columns.matrix, sources, base)
        ),
        strict=True,
    )
    ordered = np.concatenate(running, dtype=np.float32).T
    statistics = TargetStatistics(
        sources,
        base,
        np.concatenate([*keys, [np.iinfo(np.int64).max]]),
        np.concatenate([*final, np.zeros((1, len(signals)))], dtype=np.float32),
        Binner.fit(ordered, _N_BINS),
    )
    features = np.empty((len(columns.matrix), ordered.shape[1]), np.float32)
    others = np.setdiff1d(np.arange(len(features)), rows, assume_unique=True)
    features[rows], features[others] = ordered, statistics.transform(columns.matrix[others])
    return statistics, features


def _keys(matrix: Floats, sources: Integers, base: int) -> Integers:
    """(sources, rows)."""
    first, second = (matrix.T[side].astype(np.int64) for side in sources.T)
    keys: Integers = (np.arange(len(sources))[:, None] * base + first) * base + second
    return keys


def _signals(truth: Truth) -> Floats:
    """What is averaged, as standardised (signals, rows): the value, or being in a class."""
    signals = truth.values[None]
    if len(truth.classes) > 2:
        commonest = np.argsort(-np.bincount(truth.labels), kind="stable")[:_MOST_CLASSES]
        signals = (truth.values == commonest[:, None]).astype(np.float64)
    centred: Floats = signals - np.average(signals, axis=1, weights=truth.weights, keepdims=True)
    return centred / (float(centred.std()) or 1.0)


def _level_means(
    keys: Integers, signals: Floats, weights: Floats
) -> tuple[Integers, Floats, Floats]:
    """The levels, and shrunken means: (signals, rows) so far, and (levels, signals) in all."""
    order = np.argsort(keys, kind="stable")
    amounts = np.vstack([signals * weights, weights])[:, order]
    sums = np.hstack([np.zeros((len(amounts), 1)), amounts.cumsum(axis=1)])
    bounds = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    earlier = np.empty_like(amounts)
    earlier[:, order] = sums[:, :-1] - sums[:, np.repeat(bounds[:-1], np.diff(bounds))]
    overall = np.diff(sums[:, bounds], axis=1)
    return (
        keys[order[bounds[:-1]]],
        earlier[:-1] / (earlier[-1] + _PRIOR_WEIGHT),
        (overall[:-1] / (overall[-1] + _PRIOR_WEIGHT)).T,
    )
