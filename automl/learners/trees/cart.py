"""Depth-first growth of one CART, ID3 or C4.5 tree."""

from typing import NamedTuple

import numpy as np

from automl._core.arrays import AnyArray, Floats, Integers, Rows
from automl._core.jit import kernel, routine
from automl.features.binning import Bins
from automl.learners.trees.best_splits import (
    MULTIWAY,
    Tally,
    best_split,
    clear,
    count_codes,
    earns_branch,
)
from automl.learners.trees.nodes import LEFT, NO_PARENT, RIGHT, Trees, attach, partition
from automl.learners.trees.purity import (
    NO_SPLIT,
    VECTOR,
    CartRules,
    Node,
    gather,
    gather_values,
    gather_weights,
    purity,
    write_prediction,
)
from automl.learners.trees.random_splits import Lanes, Places, best_random_split
from automl.learners.trees.sampling import random_state
from automl.learners.trees.small_nodes import SmallNode, best_small_split, load_small_node

# In place of a gain, for the second and later nodes of a branch per category.
CONTINUES = -1.0


class Grown(NamedTuple):
    """A tree, and what pruning needs to know about each of its nodes."""

    tree: Trees
    gains: Floats  # the fall in weight times impurity
    predictions: Floats  # as if the node were a leaf; empty unless asked for

    def importances(self, n_features: int) -> Floats:
        """The gains by feature, as shares of their total."""
        gains = np.bincount(self.tree.nodes["feature"], np.maximum(self.gains, 0), n_features)
        return gains / (float(gains.sum()) or 1.0)


class _Rows(NamedTuple):
    target: Floats
    weights: Floats
    order: Rows  # each node's rows are a slice of this
    spill: Rows
    pending: Integers  # a stack of (start, end, depth, parent, side)
    pure_leaves: Integers  # most leaves of a deep tree are pure, and one per class serves them all


class CartGrower:
    """Working memory for one thread's trees on some rows. With `places`, thresholds are random."""

    def __init__(
        self,
        bins: Bins,
        places: Places,
        target: Floats,
        rows: Rows,
        rules: CartRules,
        *,
        for_pruning: bool,
    ) -> None:
        self._bins, self._places = bins, places
        self._rows = rows[np.argsort(target[rows], kind="stable")] if rules.n_classes else rows
        width = max(rules.n_classes, 1)
        n_sums = VECTOR * (width // VECTOR + 2)
        size = max(len(rows) // rules.min_rows_in_leaf, 1)
        size = 2 * size if rules.multiway else min(size, 2 ** min(rules.max_depth, 32))
        room = Trees.with_room_for(bins.codes, trees=1, nodes=size, leaves=size, width=width)
        self._room = Grown(room, np.empty(size), np.empty((size * for_pruning, width)))
        pending, pure_leaves = np.empty((size, 5), np.int64), np.empty(width, np.int64)
        self._table = _Rows(target, np.empty(0), rows, np.empty_like(rows), pending, pure_leaves)
        self._node = Node(
            samples=np.empty((len(rows), VECTOR)),
            slot_ends=np.empty(n_sums, np.uint32),
            slot_classes=np.empty(n_sums, np.uint32),
            totals=np.empty(n_sums),
            left=np.zeros(n_sums),
            features=np.empty(bins.n_features, np.uint32),
            random=np.empty(1, np.uint64),
        )
        self._tally = Tally.allocate(bins, n_sums)
        self._lanes = Lanes.allocate(len(rows), n_sums, places)
        self._small = SmallNode.allocate()

    @property
    def weights(self) -> Floats:
        return self._table.weights

    def weigh(self, weights: Floats, rules: CartRules) -> None:
        """Have the next trees grow on the rows of positive weight."""
        self._rules, self._sample = rules, self._rows.compress(weights.take(self._rows) > 0)
        if not len(self._sample):
            raise ArithmeticError("no row has a positive weight")
        self._table = self._table._replace(weights=weights, order=np.empty_like(self._sample))

    def grow(self, rng: np.random.Generator) -> Grown:
        self._table.order[:], self._node.random[:] = self._sample, random_state(rng)
        working_memory = self._node, self._tally, self._lanes, self._small, self._room
        _grow(self._bins, self._places, self._table, self._rules, *working_memory)
        tree = self._room.tree.head(1)
        _, gains, predictions = self._room
        return Grown(tree, gains[: len(tree.nodes)].copy(), predictions[: len(tree.nodes)].copy())


@kernel
def _grow(
    bins: Bins,
    places: Places,
    table: _Rows,
    rules: CartRules,
    node: Node,
    tally: Tally,
    lanes: Lanes,
    small: SmallNode,
    grown: Grown,
) -> None:
    nodes, values, pending = grown.tree.nodes, grown.tree.values, table.pending
    for feature in range(len(node.features)):
        node.features[feature] = feature
    for label in range(len(table.pure_leaves)):
        table.pure_leaves[label] = -1
    n_nodes = n_leaves = 0
    may_be_small = not (rules.use_entropy or rules.multiway) and len(tally.occupied) < 2**24
    _push(pending[0], 0, len(table.order), 0, NO_PARENT, LEFT)
    n_pending = 1
    while n_pending:
        n_pending -= 1
        job = pending[n_pending]
        start, end, depth, parent, side = job[0], job[1], job[2], job[3], job[4]
        rows = table.order[start:end]
        first_value = table.target[rows[0]]
        # Rows are in the order of their classes, so the two ends tell whether a node is pure.
        is_one_class = rules.n_classes > 0 and first_value == table.target[rows[-1]]
        if is_one_class and table.pure_leaves[int(first_value)] >= 0:
            attach(nodes, parent, side, ~table.pure_leaves[int(first_value)])
            continue
        origin = 0.0 if rules.n_classes else first_value
        if rules.n_classes and len(places.starts):
            n_sums, is_pure = gather_weights(
                node, rows, table.target, table.weights, rules.is_unweighted
            )
        elif rules.is_unweighted and len(places.starts):
            n_sums, is_pure = gather_values(node, rows, table.target)
        else:
            n_sums, is_pure = gather(node, rows, table.target, table.weights, rules.n_classes)

        score, feature, low, high = NO_SPLIT, 0, 0, 0
        if not is_pure and depth < rules.max_depth and len(rows) >= rules.min_rows_to_split:
            if len(places.starts):
                score, feature, low, high = best_random_split(
                    bins.codes, places, rows, node, n_sums, rules, lanes
                )
            elif may_be_small and load_small_node(small, node, len(rows), n_sums):
                score, feature, low, high = best_small_split(bins, rows, node, rules, small)
            else:
                score, feature, low, high = best_split(bins, rows, node, n_sums, rules, tally)
        gain = -1.0
        if score > NO_SPLIT:
            gain = max(score - purity(node.totals[:n_sums], rules.use_entropy), 0.0)

        if gain >= rules.min_gain:
            if len(grown.predictions):
                write_prediction(grown.predictions[n_nodes], node, n_sums, origin)
            n_branches = 1
            if low == MULTIWAY:
                n_branches = _list_branches(bins, feature, rows, node, n_sums, rules, tally)
            for code in tally.occupied[:n_branches]:
                first, last = (int(code), int(code)) if low == MULTIWAY else (low, high)
                _write_node(nodes, n_nodes, feature, first, last, parent, side)
                grown.gains[n_nodes], gain = gain, CONTINUES
                n_left = partition(
                    table.order[start:end], bins.codes[feature], first, last, table.spill
                )
                _push(pending[n_pending], start, start + n_left, depth + 1, n_nodes, LEFT)
                start, parent, side = start + n_left, n_nodes, RIGHT
                n_pending += 1
                n_nodes += 1
            if low != MULTIWAY:
                _push(pending[n_pending], start, end, depth + 1, parent, side)
                n_pending += 1
                continue
            # Any other category falls through to a leaf with this node's prediction.

        if is_one_class:
            table.pure_leaves[int(first_value)] = n_leaves
        write_prediction(values[n_leaves], node, n_sums, origin)
        attach(nodes, parent, side, ~n_leaves)
        n_leaves += 1
    grown.tree.node_starts[1], grown.tree.leaf_starts[1] = n_nodes, n_leaves


@routine
def _push(job: Integers, start: int, end: int, depth: int, parent: int, side: int) -> None:
    job[0], job[1], job[2], job[3], job[4] = start, end, depth, parent, side


@routine
def _write_node(
    nodes: AnyArray, index: int, feature: int, low: int, high: int, parent: int, side: int
) -> None:
    nodes[index]["feature"], nodes[index]["low"], nodes[index]["high"] = feature, low, high
    attach(nodes, parent, side, index)


@routine
def _list_branches(
    bins: Bins, feature: int, rows: Rows, node: Node, n_sums: int, rules: CartRules, tally: Tally
) -> int:
    """Put the categories that get a branch first among the occupied codes, and count them."""
    occupied = tally.occupied[: count_codes(bins, feature, rows, node, n_sums, tally)]
    n_branches = 0
    for i in range(len(occupied)):
        if earns_branch(tally.histogram[occupied[i] * n_sums :], rules):
            occupied[i], occupied[n_branches] = occupied[n_branches], occupied[i]
            n_branches += 1
    clear(tally.histogram, occupied, n_sums)
    return n_branches
