"""How rows find their leaves."""

from typing import Any

import numpy as np

from automl._core import simd
from automl._core.arrays import AnyArray, Codes, Floats, Integers, Rows
from automl._core.jit import inlined, kernel, routine
from automl._core.tracing import operation
from automl.learners.trees.nodes import LEFT, RIGHT, Trees, goes_right, partition

_LANES = 128
_MOST_NODES_TO_SCAN = 127  # so that every child fits in a signed byte
ROWS_PER_BLOCK = 16 * _LANES
_TREES_AT_ONCE = 64
_ROWS_WORTH_A_PARTITION = 24


@operation
def leaf_sums(trees: Trees, codes: Codes, n_outputs: int) -> Floats:
    """Add up the leaves that each row reaches, as (rows, outputs).

    Trees with fewer values per leaf than there are outputs take the outputs in turn.
    """
    sums = np.zeros((n_rows := codes.shape[1], n_outputs))
    if n_rows == 1:
        _add_leaves_of_row(*trees, codes, sums[0], np.empty(2 * _TREES_AT_ONCE, np.uint32))
    else:
        _add_leaves(trees, codes, sums, np.empty(n_rows, np.uint32), room_to_walk())
    return sums


def room_to_walk() -> Rows:
    return np.empty((6, ROWS_PER_BLOCK), np.uint32)


def leaf_numbers(trees: Trees, codes: Codes) -> Integers:
    """(rows, trees): the position in `trees.values` of each leaf that a row reaches."""
    numbered = trees._replace(values=np.arange(len(trees.values), dtype=np.float64)[:, None])
    return leaf_sums(numbered, codes, trees.n_trees).astype(np.int64)


@kernel
def _add_leaves(trees: Trees, codes: Codes, sums: Floats, leaves: Rows, walking: Rows) -> None:
    (n_rows, n_outputs), width = sums.shape, trees.values.shape[1]
    for first in range(0, n_rows, ROWS_PER_BLOCK):
        last = min(first + ROWS_PER_BLOCK, n_rows)
        block_leaves, block_sums = leaves[first:last], sums[first:last]
        for tree in range(len(trees.node_starts) - 1):
            nodes = trees.nodes[trees.node_starts[tree] : trees.node_starts[tree + 1]]
            values = trees.values[trees.leaf_starts[tree] :]
            find_leaves(nodes, trees.is_symmetric, codes, first, last, leaves, walking)
            _add_values(block_sums, tree * width % n_outputs, values, block_leaves)


@kernel
def _add_leaves_of_row(
    nodes: AnyArray,
    values: Floats,
    node_starts: Integers,
    leaf_starts: Integers,
    is_symmetric: bool,
    codes: Codes,
    sums: Floats,
    room: Rows,
) -> None:
    """As at the end of `_walk`, but trees go side by side, so their cache misses overlap."""
    n_trees, width, output = len(node_starts) - 1, values.shape[1], 0
    places, walking = room[:_TREES_AT_ONCE], room[_TREES_AT_ONCE:]
    for first in range(0, n_trees, _TREES_AT_ONCE):
        starts, n_now, n_walking = node_starts[first:], min(_TREES_AT_ONCE, n_trees - first), 0
        for tree in range(n_now):
            if is_symmetric or starts[tree + 1] == starts[tree]:
                places[tree] = ~_count_turns(nodes[starts[tree] : starts[tree + 1]], codes, 0)
            else:
                places[tree], walking[n_walking] = 0, tree
                n_walking += 1
        while n_walking:
            n_inside = 0
            for i in range(n_walking):
                tree = walking[i]
                child = _child(nodes[np.uint64(starts[tree] + places[tree])], codes, 0)
                places[tree], walking[np.uint32(n_inside)] = child, tree
                n_inside += child >= 0
            n_walking = n_inside
        for tree in range(n_now):
            leaf = np.uint64(leaf_starts[first + tree] + np.uint32(~places[tree]))
            for k in range(width):
                sums[output + k] += values[leaf, k]
            output = output + width if output + width < len(sums) else 0


@inlined
def _child(node: Any, codes: Codes, row: Any) -> Any:
    side = goes_right(codes[node["feature"], row], node["low"], node["high"])
    return node["children"][np.uint32(side)]


@inlined
def _count_turns(nodes: AnyArray, codes: Codes, row: Any) -> int:
    """The leaf of a symmetric tree."""
    leaf = 0
    for node in nodes:
        leaf = 2 * leaf + goes_right(codes[node["feature"], row], node["low"], node["high"])
    return leaf


@routine
def _add_values(sums: Floats, first_output: int, values: Floats, leaves: Rows) -> None:
    n_outputs, width = sums.shape[1], values.shape[1]
    targets, sources = sums.reshape(-1)[first_output:], values.reshape(-1)
    if n_outputs == 1:
        for i in range(len(leaves)):
            targets[i] += sources[leaves[i]]
        return
    for i in range(len(leaves)):
        at, source, k = i * n_outputs, leaves[i] * width, 0
        while k + 4 <= width:
            simd.store(
                targets, at + k, simd.load(targets, at + k, 4) + simd.load(sources, source + k, 4)
            )
            k += 4
        if width & 2:
            simd.store(
                targets, at + k, simd.load(targets, at + k, 2) + simd.load(sources, source + k, 2)
            )
        if width & 1:
            targets[np.uint64(at + width - 1)] += sources[np.uint64(source + width - 1)]


@routine
def find_leaves(
    nodes: AnyArray,
    is_symmetric: bool,
    codes: Codes,
    first: int,
    last: int,
    leaves: Rows,
    walking: Rows,
) -> None:
    """Fill `leaves[first:last]`. Entries before `first` may get their own leaves too."""
    if last >= _LANES and 0 < len(nodes) <= _MOST_NODES_TO_SCAN:
        for start in range(first, last, _LANES):
            row = min(start, last - _LANES)  # the last vector overlaps the one before it
            if is_symmetric:
                _scan_levels(nodes, codes, row, leaves)
            else:
                _scan_nodes(nodes, codes, row, leaves)
    elif is_symmetric or len(nodes) == 0:
        for row in range(first, last):
            leaves[row] = _count_turns(nodes, codes, row)
    else:
        _walk(nodes, codes, first, last, leaves, walking)


@routine
def _scan_nodes(nodes: AnyArray, codes: Codes, row: int, leaves: Rows) -> None:
    """Visit every node of a small tree in order, moving on the rows that stand at it."""
    at = simd.repeat(np.int8(0), _LANES)
    for index in range(len(nodes)):
        node = nodes[index]
        offsets = simd.load(codes[node["feature"]], row, _LANES) - node["low"]
        left = simd.repeat(np.int8(node["children"][LEFT]), _LANES)
        children = simd.where(offsets > node["high"] - node["low"], node["children"][RIGHT], left)
        at = simd.where(at == index, children, at)
    simd.store(leaves, row, simd.widen(-1 - at, np.int32))


@routine
def _scan_levels(nodes: AnyArray, codes: Codes, row: int, leaves: Rows) -> None:
    turns = simd.repeat(np.int16(0), _LANES)
    for node in nodes:
        offsets = simd.load(codes[node["feature"]], row, _LANES) - node["low"]
        turns = turns + turns
        turns = simd.where(offsets > node["high"] - node["low"], turns + 1, turns)
    simd.store(leaves, row, simd.widen(turns, np.int32))


@routine
def _walk(
    nodes: AnyArray, codes: Codes, first: int, last: int, leaves: Rows, walking: Rows
) -> None:
    """A large tree's upper nodes share out their rows. Small groups then descend a level at a time.

    Those steps do not depend on each other and hold no branch, so the processor overlaps them.
    """
    rows, spill, descending = walking[0], walking[1], walking[2]
    pending_nodes, starts, ends = walking[3], walking[4], walking[5]
    for i in range(last - first):
        rows[i] = first + i
    pending_nodes[0], starts[0], ends[0] = 0, 0, last - first
    n_pending, n_descending = int(last > first), 0
    while n_pending:
        n_pending -= 1
        at, start, end = np.int32(pending_nodes[n_pending]), starts[n_pending], ends[n_pending]
        while at >= 0 and end > start + _ROWS_WORTH_A_PARTITION:
            node = nodes[at]
            column = codes[node["feature"]]
            middle = start + partition(rows[start:end], column, node["low"], node["high"], spill)
            pending_nodes[n_pending] = node["children"][RIGHT]
            starts[n_pending], ends[n_pending] = middle, end
            n_pending += middle < end
            at, end = node["children"][LEFT], np.uint32(middle)
        for i in range(start, end):
            leaves[rows[i]], descending[np.uint32(n_descending)] = at, rows[i]
            n_descending += int(at >= 0)
    while n_descending:
        n_inside = 0
        for i in range(n_descending):
            row = descending[i]
            leaves[row] = child = _child(nodes[leaves[row]], codes, row)
            descending[np.uint32(n_inside)] = row
            n_inside += child >= 0
        n_descending = n_inside
    found = leaves[first:last]
    for i in range(len(found)):
        found[i] = ~found[i]
