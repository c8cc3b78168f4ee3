"""The one way that trees are stored, and how rows find their leaves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from automl.arrays import AnyArray, Codes, Floats, Integers, Rows
from automl.jit import kernel, routine

# A row goes left if low <= its code <= high. That one test covers every kind of split:
#   a threshold, gaps go left    low = 0
#   a threshold, gaps go right   low = 1
#   one category against the rest  low = high
# A child is a node's index or, if negative, the complement (~) of a leaf's.
NODE = np.dtype(
    [("feature", np.uint32), ("low", np.uint16), ("high", np.uint16), ("children", np.int32, 2)]
)
LEFT, RIGHT = 0, 1
NO_PARENT = -1
_PREDICTION_BLOCK = 2048


class Trees(NamedTuple):
    """Trees laid end to end. Indices inside a tree count from that tree's own start."""

    nodes: AnyArray
    values: Floats  # (leaves, values per leaf)
    node_starts: Integers  # one per tree, and the end
    leaf_starts: Integers

    @property
    def n_trees(self) -> int:
        return len(self.node_starts) - 1

    def head(self, n_trees: int) -> Trees:
        """A copy of the first trees."""
        return Trees(
            self.nodes[: self.node_starts[n_trees]].copy(),
            self.values[: self.leaf_starts[n_trees]].copy(),
            self.node_starts[: n_trees + 1].copy(),
            self.leaf_starts[: n_trees + 1].copy(),
        )

    def leaf_sums(self, codes: Codes, rows: Rows, n_outputs: int) -> Floats:
        """Add up the leaves that each row reaches, as (rows, outputs).

        Trees with fewer values per leaf than there are outputs take the outputs in turn.
        """
        sums = np.zeros((len(rows), n_outputs))
        block = min(len(rows), _PREDICTION_BLOCK)
        _add_leaves(self, codes, rows, sums, np.empty(block, np.int32), np.empty(block, np.uint32))
        return sums

    @staticmethod
    def with_room_for(n_trees: int, max_leaves: int, width: int) -> Trees:
        """Memory for a kernel to grow trees into; `head` then takes what was used."""
        return Trees(
            np.empty(n_trees * max_leaves, NODE),
            np.empty((n_trees * max_leaves, width)),
            np.zeros(n_trees + 1, np.int64),
            np.zeros(n_trees + 1, np.int64),
        )

    @staticmethod
    def join(parts: Sequence[Trees]) -> Trees:
        def continued(starts: list[Integers]) -> Integers:
            return np.cumsum(np.concatenate([[0], *(each[1:] - each[:-1] for each in starts)]))

        return Trees(
            np.concatenate([part.nodes for part in parts], dtype=NODE),
            np.concatenate([part.values for part in parts]),
            continued([part.node_starts for part in parts]),
            continued([part.leaf_starts for part in parts]),
        )


@kernel
def _add_leaves(
    trees: Trees, codes: Codes, rows: Rows, sums: Floats, leaves: Integers, walking: Rows
) -> None:
    width, n_outputs = trees.values.shape[1], sums.shape[1]
    for first in range(0, len(rows), _PREDICTION_BLOCK):
        block, block_sums = rows[first : first + _PREDICTION_BLOCK], sums[first:]
        for tree in range(len(trees.node_starts) - 1):
            nodes = trees.nodes[trees.node_starts[tree] : trees.node_starts[tree + 1]]
            values = trees.values[trees.leaf_starts[tree] :]
            find_leaves(nodes, codes, block, leaves, walking)
            if width == 1:
                output = np.uint32(tree % n_outputs)
                for i in range(len(block)):
                    block_sums[i, output] += values[np.uint32(leaves[i]), 0]
            else:
                for i in range(len(block)):
                    for k in range(width):
                        block_sums[i, k] += values[np.uint32(leaves[i]), k]


@routine
def find_leaves(nodes: AnyArray, codes: Codes, rows: Rows, leaves: Integers, walking: Rows) -> None:
    """Write the leaf of each of `rows` to `leaves`.

    All rows descend a level at a time. Their steps do not depend on each other and hold no
    branch, so the processor overlaps them.
    """
    for i in range(len(rows)):
        leaves[i] = 0 if len(nodes) else ~0
        walking[i] = i
    n_walking = len(rows) if len(nodes) else 0
    while n_walking:
        n_inside = 0
        for i in walking[:n_walking]:
            node = nodes[np.uint32(leaves[i])]
            code = codes[node["feature"], rows[i]]
            child = node["children"][np.uint32(goes_right(code, node["low"], node["high"]))]
            leaves[i] = child
            walking[np.uint32(n_inside)] = i
            n_inside += child >= 0
        n_walking = n_inside
    for i in range(len(rows)):
        leaves[i] = ~leaves[i]


@routine
def goes_right(code: Any, low: Any, high: Any) -> Any:
    return (code < low) | (code > high)


@routine
def partition(rows: Rows, column: Codes, low: int, high: int, spill: Rows) -> int:
    """Put the rows that go left before the others, keeping their order, and count them.

    Each row is written to both sides and only one side advances, which spares a branch that
    the processor could not predict.
    """
    n_left = n_right = 0
    for row in rows:
        rows[np.uint32(n_left)] = spill[np.uint32(n_right)] = row
        is_right = goes_right(column[row], low, high)
        n_right += is_right
        n_left += 1 - is_right
    right_rows = rows[n_left:]
    for i in range(n_right):
        right_rows[i] = spill[i]
    return n_left


@routine
def attach(nodes: AnyArray, parent: int, side: int, child: int) -> None:
    if parent != NO_PARENT:
        nodes[parent]["children"][side] = child
