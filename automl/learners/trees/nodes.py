"""The one way that trees are stored."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import AnyArray, Codes, Floats, Integers, Rows
from automl._core.jit import routine
from automl._core.stored import tagged

LEFT, RIGHT = 0, 1
NO_PARENT = -1


@cache
def node_type(code_type: np.dtype[Any]) -> np.dtype[Any]:
    """A row goes left if low <= its code <= high. That one test covers every kind of split.

        a threshold, missing left      low = 0
        a threshold, missing right     low = 1
        one category against the rest  low = high
        a set of categories            a chain of those, all with the same left child
        a branch per category          a chain of those, each with its own

    A child is the index of a later node or, if negative, the complement (~) of a leaf's.
    """
    bound = np.promote_types(code_type, np.uint16)
    return np.dtype(
        [("feature", np.uint32), ("low", bound), ("high", bound), ("children", np.int32, 2)]
    )


class Trees(NamedTuple):
    """Trees laid end to end. Indices inside a tree count from that tree's own start."""

    nodes: AnyArray
    values: Floats  # (leaves, values per leaf)
    node_starts: Integers  # one per tree, and the end
    leaf_starts: Integers
    # A symmetric tree has one node per level; the turns, as binary digits, number its leaves.
    is_symmetric: bool = False

    @property
    def n_trees(self) -> int:
        return len(self.node_starts) - 1

    def head(self, n_trees: int) -> Trees:
        """A copy of the first trees."""
        return Trees(
            self.nodes[: self.node_starts[n_trees]].view(np.uint8).copy().view(self.nodes.dtype),
            self.values[: self.leaf_starts[n_trees]].copy(),
            self.node_starts[: n_trees + 1].copy(),
            self.leaf_starts[: n_trees + 1].copy(),
            self.is_symmetric,
        )

    @staticmethod
    def with_room_for(codes: Codes, *, trees: int, nodes: int, leaves: int, width: int) -> Trees:
        """Memory for a kernel to grow trees of up to this size into; `head` takes what was used."""
        return Trees(
            np.empty(trees * nodes, node_type(codes.dtype)),
            np.empty((trees * leaves, width)),
            np.zeros(trees + 1, np.int64),
            np.zeros(trees + 1, np.int64),
        )

    @staticmethod
    def join(parts: Sequence[Trees]) -> Trees:
        def continued(starts: list[Integers]) -> Integers:
            return np.cumsum(np.concatenate([[0], *(each[1:] - each[:-1] for each in starts)]))

        return Trees(
            # As bytes, because NumPy copies records field by field.
            np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(
                parts[0].nodes.dtype
            ),
            np.concatenate([part.values for part in parts]),
            continued([part.node_starts for part in parts]),
            continued([part.leaf_starts for part in parts]),
            parts[0].is_symmetric,
        )


@routine
def goes_right(code: Any, low: Any, high: Any) -> Any:
    return np.uint32(code - low) > np.uint32(high - low)  # below `low` wraps around


@routine
def partition(rows: Rows, column: Codes, low: int, high: int, spill: Rows) -> int:
    """Put the rows that go left before the others, keeping their order, and count them.

    Each row is written to both sides and only one side advances, which spares a branch that
    the processor could not predict.
    """
    first, span = np.uint64(low), np.uint64(high - low)
    n_left = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        rows[n_left] = spill[np.uint64(i) - n_left] = row
        n_left += np.uint64(np.uint64(column[row]) - first <= span)  # below `first` wraps around
    right_rows = rows[np.int64(n_left) :]
    for i in range(len(right_rows)):
        right_rows[i] = spill[i]
    return len(rows) - len(right_rows)


@routine
def attach(nodes: AnyArray, parent: int, side: int, child: int) -> None:
    if parent != NO_PARENT:
        nodes[parent]["children"][side] = child


tagged("Trees", Trees)
