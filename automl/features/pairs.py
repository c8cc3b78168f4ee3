"""Which pairs of categories say something about the target that neither says alone."""

from functools import partial
from itertools import combinations

import numpy as np

from automl._core.arrays import Floats, Integers
from automl.features.levels import LevelTable, level_keys

_MOST_COLUMNS = 14
_MOST_ROWS = 60_000
_SHRINKAGE = 3.0  # in rows
# With fewer, taking a column's own effect out would take the pairs' with it.
_ROWS_PER_LEVEL = 30


def choose_pairs(
    matrix: Floats, candidates: Integers, rows: Integers, signals: Floats, most: int
) -> Integers:
    """(pairs, 2) columns, the best first. `signals` has the target of each of the rows."""
    rows, residuals = rows[-_MOST_ROWS:], np.array(signals[-_MOST_ROWS:].T)
    values = matrix[np.ix_(rows, candidates)]
    levels = [_levels(values, at, at) for at in range(len(candidates))]
    by_gain = np.argsort([-_gain(each, residuals) for each in levels], kind="stable")
    strongest = by_gain[:_MOST_COLUMNS]
    for own in (levels[at] for at in strongest):
        if len(rows) >= _ROWS_PER_LEVEL * (own.max() + 1):
            sizes = np.bincount(own) + _SHRINKAGE
            residuals -= [(np.bincount(own, each) / sizes)[own] for each in residuals]
    pairs = np.array(list(combinations(strongest, 2)), np.int64).reshape(-1, 2)
    gains = np.array([_gain(_levels(values, *pair), residuals) for pair in pairs])
    return candidates[pairs[np.argsort(-gains, kind="stable")[:most]]]


def _levels(values: Floats, first: int, second: int) -> Integers:
    keys = level_keys(values, np.array([[first, second]]))[0]
    return LevelTable.of(keys).find(keys)


def _gain(levels: Integers, residuals: Floats) -> float:
    """How well the rows of a level predict each other: the products of different ones, shrunk."""
    by_level = partial(np.bincount, levels)
    products = sum(np.square(by_level(each)) - by_level(each * each) for each in residuals)
    return float(np.sum(products / (np.bincount(levels) + _SHRINKAGE)))
