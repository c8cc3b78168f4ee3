"""Numbering each category's levels without a look at later rows or at the size of a group.

Levels are first numbered by their count in the whole table, and those seen once are merged. Under
time order that tells a first visit that more will follow. With groups it tells how large a held-out
group is. Neither is known of a new row, so the levels are then numbered again.
"""

from dataclasses import replace

import numpy as np

from automl._core.arrays import Integers
from automl.data.column import MISSING_LEVEL, UNNAMED
from automl.data.dataset import Dataset
from automl.validation.structure import Fold


def without_leakage(data: Dataset, folds: list[Fold] | None) -> Dataset:
    """`folds` are the user's own, which may keep together groups that were never named."""
    n_rows, structure = data.table.n_rows - data.n_validation, data.targets.structure
    units = structure.groups
    if units is None and structure.times is None and folds and len(folds) > 1:
        units = len(folds) + np.arange(n_rows)
        for number, fold in enumerate(folds):
            units[fold.validation] = number
    if units is None and structure.times is None:
        return data

    by_time = None
    if structure.times is not None:
        ties = np.random.default_rng(0).random(n_rows)  # a file may be sorted by its target
        by_time = np.lexsort([ties, structure.times[:n_rows]])
    codes, changed = data.table.categories.copy(), {}
    for column, own in zip(data.schema.categories, codes, strict=True):
        names = ["", *column.levels, UNNAMED]
        if by_time is not None:
            # Each value that was seen once is a level like any other, though its name is not kept.
            single = np.flatnonzero(own[:n_rows] == len(names) - 1)
            own[single] = len(names) + np.arange(len(single))
            names += [UNNAMED] * len(single)
            kept = _by_first_sight(own[by_time])
        else:
            assert units is not None
            kept = _by_spread(own[:n_rows], units[:n_rows], len(column.levels))
            kept = kept if structure.groups is not None else np.sort(kept)
        recoded = np.full(len(names), len(kept) + 1, np.int32)
        recoded[MISSING_LEVEL], recoded[kept] = MISSING_LEVEL, np.arange(1, len(kept) + 1)
        own[:] = recoded[own]
        other_share = max(float(np.mean(own[:n_rows] > len(kept))), column.other_share)
        changed[column] = replace(
            column, levels=tuple(names[code] for code in kept), other_share=other_share
        )
    schema = replace(
        data.schema, columns=tuple(changed.get(each, each) for each in data.schema.columns)
    )
    return replace(data, schema=schema, table=data.table._replace(categories=codes))


def _by_first_sight(codes: Integers) -> Integers:
    levels, firsts = np.unique(codes[codes != MISSING_LEVEL], return_index=True)
    return levels[np.argsort(firsts)]


def _by_spread(codes: Integers, units: Integers, n_levels: int) -> Integers:
    """The levels that at least two units have, those that most have first."""
    pairs = np.unique(units.astype(np.int64) * (n_levels + 2) + codes)
    n_units = np.bincount(pairs % (n_levels + 2), minlength=n_levels + 2)[1:-1]
    ties = np.random.default_rng(0).random(n_levels)  # their present order is that of their rows
    return 1 + np.lexsort([ties, -n_units])[: np.count_nonzero(n_units > 1)]
