"""Depth-first growth of one CART tree.

Deep trees are mostly tiny nodes that each look at a few features, so a histogram is made per
feature on demand and only its occupied bins are visited.

A row adds an amount to one slot: its weight to the slot of its class or, in regression, its
weighted value to the only slot. Gini impurity and squared error are then the same criterion.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from automl.arrays import AnyArray, Codes, Floats, Integers, Rows, rows_where
from automl.features.binning import MAX_BINS, MISSING, Bins
from automl.jit import kernel, routine
from automl.learners.trees.nodes import LEFT, NO_PARENT, RIGHT, Trees, attach, partition
from automl.learners.trees.sampling import RandomState, draw_next, random_below, random_state
from automl.simd import lowest_bit

# Columns of a histogram row; the slots follow.
_COUNT, _WEIGHT, _FIRST_SLOT = 0, 1, 2
_N_CODES = MAX_BINS + 1
_NO_SPLIT = -np.inf
_SAMPLE = np.dtype([("weight", np.float64), ("amount", np.float64), ("slot", np.uint64)])


class CartRules(NamedTuple):
    n_classes: int  # 0 for regression
    use_entropy: bool
    max_depth: int
    min_rows_to_split: int
    min_rows_in_leaf: int
    features_per_split: int
    random_thresholds: bool


class _Scratch(NamedTuple):
    """Working memory for the search in one node."""

    samples: AnyArray  # the node's rows, gathered once for all features
    slot_of_class: Integers  # only the classes in the node have slots, to keep the scans short
    totals: Floats
    left: Floats
    histogram: Floats  # a row per code, flat; all zero between uses
    occupied_mask: Integers
    occupied: Rows
    features: Rows
    random: RandomState


def grow_tree(
    bins: Bins, target: Floats, weights: Floats, rules: CartRules, rng: np.random.Generator
) -> Trees:
    """Grow a tree on the rows of positive weight. Its leaves hold class shares or means."""
    rows = rows_where(weights > 0)
    width = max(rules.n_classes, 1)
    max_leaves = min(max(len(rows) // rules.min_rows_in_leaf, 1), 2 ** min(rules.max_depth, 32))
    tree = Trees.with_room_for(1, max_leaves, width)
    scratch = _Scratch(
        np.empty(len(rows), _SAMPLE),
        np.empty(width, np.int64),
        np.empty(_FIRST_SLOT + width),
        np.empty(_FIRST_SLOT + width),
        np.zeros(_N_CODES * (_FIRST_SLOT + width)),
        np.zeros(_N_CODES // 64, np.int64),
        np.empty(_N_CODES, np.uint32),
        np.arange(bins.n_features, dtype=np.uint32),
        random_state(rng),
    )
    pending = np.empty((max_leaves, 5), np.int64)
    pure_leaves = np.full(width, -1, np.int64)
    spill = np.empty_like(rows)
    _grow(bins, target, weights, rows, rules, scratch, pending, pure_leaves, spill, tree)
    return tree.head(1)


@kernel
def _grow(
    bins: Bins,
    target: Floats,
    weights: Floats,
    order: Rows,
    rules: CartRules,
    scratch: _Scratch,
    pending: Integers,
    pure_leaves: Integers,
    spill: Rows,
    tree: Trees,
) -> None:
    n_nodes = n_leaves = 0
    _push(pending[0], 0, len(order), 0, NO_PARENT, LEFT)
    n_pending = 1
    while n_pending:
        n_pending -= 1
        job = pending[n_pending]
        start, end, depth, parent, side = job[0], job[1], job[2], job[3], job[4]
        rows = order[start:end]
        stride, is_pure = _gather(rows, target, weights, rules.n_classes, scratch)

        feature, low, high = -1, 0, 0
        if not is_pure and depth < rules.max_depth and len(rows) >= rules.min_rows_to_split:
            feature, low, high = _best_split(bins, rows, stride, rules, scratch)
        if feature >= 0:
            node = tree.nodes[n_nodes]
            node["feature"], node["low"], node["high"] = feature, low, high
            attach(tree.nodes, parent, side, n_nodes)
            middle = start + partition(rows, bins.codes[feature], low, high, spill)
            _push(pending[n_pending], middle, end, depth + 1, n_nodes, RIGHT)
            _push(pending[n_pending + 1], start, middle, depth + 1, n_nodes, LEFT)
            n_pending += 2
            n_nodes += 1
            continue

        leaf = n_leaves
        if is_pure and rules.n_classes:  # most leaves of a deep tree; one per class serves all
            label = int(target[rows[0]])
            if pure_leaves[label] < 0:
                pure_leaves[label] = leaf
            leaf = pure_leaves[label]
        if leaf == n_leaves:
            _write_leaf(tree.values[leaf], target[rows[0]], rules.n_classes, scratch)
            n_leaves += 1
        attach(tree.nodes, parent, side, ~leaf)
    tree.node_starts[1], tree.leaf_starts[1] = n_nodes, n_leaves


@routine
def _push(job: Integers, start: int, end: int, depth: int, parent: int, side: int) -> None:
    job[0], job[1], job[2], job[3], job[4] = start, end, depth, parent, side


@routine
def _gather(
    rows: Rows, target: Floats, weights: Floats, n_classes: int, scratch: _Scratch
) -> tuple[int, bool]:
    """Fill a node's samples and totals. Returns the length of the totals and if it is pure."""
    totals, slot_of_class = scratch.totals, scratch.slot_of_class
    for k in range(len(slot_of_class)):
        slot_of_class[k] = 0
        totals[_FIRST_SLOT + k] = 0.0
    stride = _FIRST_SLOT if n_classes else _FIRST_SLOT + 1
    # Values count from the first row's, so that a large mean costs no precision.
    origin, total_weight, is_pure = target[rows[0]], 0.0, True
    for i in range(len(rows)):
        value, weight, sample = target[rows[i]], weights[rows[i]], scratch.samples[i]
        if n_classes:
            label = np.uint32(value)
            if slot_of_class[label] == 0:
                slot_of_class[label] = stride
                stride += 1
            sample["slot"], sample["amount"] = slot_of_class[label], weight
        else:
            sample["slot"], sample["amount"] = _FIRST_SLOT, weight * (value - origin)
        sample["weight"] = weight
        totals[sample["slot"]] += sample["amount"]
        total_weight += weight
        is_pure &= value == origin
    totals[_COUNT], totals[_WEIGHT] = len(rows), total_weight
    return stride, is_pure


@routine
def _write_leaf(values: Floats, origin: float, n_classes: int, scratch: _Scratch) -> None:
    totals = scratch.totals
    if n_classes == 0:
        values[0] = origin + totals[_FIRST_SLOT] / totals[_WEIGHT]
    for label in range(n_classes):
        slot = scratch.slot_of_class[label]
        values[label] = totals[slot] / totals[_WEIGHT] if slot else 0.0


@routine
def _best_split(
    bins: Bins, rows: Rows, stride: int, rules: CartRules, scratch: _Scratch
) -> tuple[int, int, int]:
    """The best (feature, low, high) among random features; the feature is -1 if none splits."""
    best_score, best_feature, best_low, best_high = _NO_SPLIT, -1, 0, 0
    totals, left, histogram = scratch.totals[:stride], scratch.left, scratch.histogram
    for n_tried in range(len(scratch.features)):
        if n_tried >= rules.features_per_split and best_feature >= 0:
            break
        draw_next(scratch.features, n_tried, scratch.random)
        feature = int(scratch.features[n_tried])
        _fill_histogram(bins.codes[feature], rows, scratch.samples, stride, histogram)
        n_occupied = _list_occupied(
            bins.codes[feature], rows, bins.n_codes[feature], stride, scratch
        )
        occupied, is_category = scratch.occupied[:n_occupied], bins.is_category[feature]
        has_gaps = occupied[0] == MISSING

        n_candidates = n_occupied if is_category and n_occupied > 2 else n_occupied - 1
        first, last = 0, n_candidates
        if rules.random_thresholds and n_candidates:
            first = random_below(scratch.random, n_candidates)
            last = first + 1
        # The first pass sends gaps left. A second, which skips their bin, sends them right.
        for n_skipped in range(2 if has_gaps and not is_category else 1):
            for k in range(stride):
                left[k] = 0.0
            for position in range(n_skipped, last):
                cell = histogram[occupied[position] * stride :]
                for k in range(stride):
                    left[k] = cell[k] if is_category else left[k] + cell[k]
                if position < first:
                    continue
                score = _score(left, totals, rules)
                if score > best_score:
                    best_score, best_feature = score, feature
                    best_low = best_high = int(occupied[position])
                    if not is_category:
                        if best_high != MISSING:
                            best_high = (best_high + occupied[position + 1] - 1) // 2
                        # With no gaps here to learn from, they follow the majority.
                        is_lighter = 2 * left[_WEIGHT] < totals[_WEIGHT]
                        best_low = n_skipped if has_gaps else int(is_lighter)

        for code in occupied:
            cell = histogram[code * stride :]
            for k in range(stride):
                cell[k] = 0.0
    return best_feature, best_low, best_high


@routine
def _fill_histogram(
    column: Codes, rows: Rows, samples: AnyArray, stride: int, histogram: Floats
) -> None:
    for i in range(len(rows)):
        sample, cell = samples[i], np.uint64(column[rows[i]] * stride)
        histogram[cell + np.uint64(_COUNT)] += 1.0
        histogram[cell + np.uint64(_WEIGHT)] += sample["weight"]
        histogram[cell + sample["slot"]] += sample["amount"]


@routine
def _list_occupied(column: Codes, rows: Rows, n_codes: int, stride: int, scratch: _Scratch) -> int:
    """Write the codes that the rows have to `scratch.occupied`, ascending, and count them."""
    occupied, mask, n_occupied = scratch.occupied, scratch.occupied_mask, 0
    if 2 * len(rows) >= n_codes:
        for code in range(n_codes):
            occupied[np.uint32(n_occupied)] = code
            n_occupied += scratch.histogram[np.uint32(code * stride + _COUNT)] > 0
        return n_occupied
    for row in rows:
        mask[np.uint8(column[row] >> 6)] |= 1 << (column[row] & 63)
    for i in range(len(mask)):
        word: Any = mask[i]
        mask[i] = 0
        while word:
            occupied[np.uint32(n_occupied)] = 64 * i + lowest_bit(word)
            n_occupied += 1
            word &= word - 1
    return n_occupied


@routine
def _score(left: Floats, totals: Floats, rules: CartRules) -> float:
    """The purity of a split's two sides; higher is better."""
    left_weight, right_weight = left[_WEIGHT], totals[_WEIGHT] - left[_WEIGHT]
    smaller_count = min(left[_COUNT], totals[_COUNT] - left[_COUNT])
    if smaller_count < rules.min_rows_in_leaf or right_weight <= 0:
        return _NO_SPLIT
    if rules.use_entropy:
        score = -_x_log_x(left_weight) - _x_log_x(right_weight)
        for slot in range(_FIRST_SLOT, len(totals)):
            score += _x_log_x(left[slot]) + _x_log_x(totals[slot] - left[slot])
        return score
    left_squares = right_squares = 0.0
    for slot in range(_FIRST_SLOT, len(totals)):
        right = totals[slot] - left[slot]
        left_squares += left[slot] * left[slot]
        right_squares += right * right
    return float(left_squares / left_weight + right_squares / right_weight)


@routine
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 else 0.0
