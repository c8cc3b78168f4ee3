"""Features with few codes share a column, as the digits of one number.

A row then costs one addition for the whole pack. Folding the pack's cells gives each member's sums
exactly, at a cost that does not depend on the rows.
"""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from automl._core.arrays import Codes, Integers
from automl.learners.trees.histograms import Packs

_MOST_CELLS = 256
_ROWS_PER_CELL = 2.5  # whose additions take as long as clearing and folding one cell of a pack


def pack(codes: Codes, n_codes: Integers, n_leaves: int) -> tuple[Packs, Codes]:
    """Also returns the (rows, columns) codes."""
    lowest, first_cells = codes.min(axis=1).astype(np.int64), np.cumsum(np.append(0, n_codes))
    radices = n_codes - lowest
    rows_per_leaf = codes.shape[1] * (1 + math.log2(n_leaves) / 3) / n_leaves
    groups = _groups(radices.tolist(), rows_per_leaf / _ROWS_PER_CELL)
    packed, column_of = np.empty((len(groups), codes.shape[1]), codes.dtype), np.empty_like(n_codes)
    columns, members, n_cells = [], list[int](), int(first_cells[-1])
    for column, (own, group) in enumerate(zip(packed, groups, strict=True)):
        column_of[group], own[:] = column, codes[group[0]]
        if len(group) == 1:
            columns.append((first_cells[group[0]], n_codes[group[0]], 0, 0))
            continue
        own -= int(lowest[group[0]])
        for feature in group[1:]:
            own *= int(radices[feature])
            own += codes[feature] - int(lowest[feature])
        size = int(radices[group].prod())
        columns.append((n_cells, size, len(members), len(members) + len(group)))
        members += group
        n_cells += size
    places = np.column_stack([first_cells[:-1] + lowest, radices])[members]
    packs = Packs(np.array(columns, np.int64), places, column_of, first_cells)
    return packs, np.ascontiguousarray(packed.T)


def _groups(radices: list[int], most_added: float) -> list[list[int]]:
    """The feature with most codes takes in those with fewest, while few cells are added by each."""
    left, groups = deque(sorted(range(len(radices)), key=radices.__getitem__)), []
    while left:
        group = [left.pop()]
        size = radices[group[0]]
        while left and (grown := size * radices[left[0]]) <= min(size + most_added, _MOST_CELLS):
            group.append(left.popleft())
            size = grown
        groups.append(group)
    return groups
