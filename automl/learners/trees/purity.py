"""What CART knows about the rows in a node, and how pure a split leaves them.

Any set of rows is summed up as: its count, its weight, and slots. A row adds its weight to the
slot of its class or, in regression, its weighted value to the only slot. Gini impurity and
squared error are then the same criterion. Rows are kept in the order of their classes, and only
the classes in a node have slots, which keeps the sums of small nodes short.
"""

import math
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats, Rows
from automl._core.jit import inlined, routine, vectorised
from automl.learners.trees.sampling import RandomState

COUNT, WEIGHT, FIRST_SLOT = 0, 1, 2
# Sums are padded to whole vectors of this width. One holds a regression or two classes.
VECTOR = 4
NO_SPLIT = -np.inf


class CartRules(NamedTuple):
    n_classes: int  # 0 for regression
    use_entropy: bool
    multiway: bool  # a branch per category
    use_gain_ratio: bool
    max_depth: int
    min_rows_to_split: int
    min_rows_in_leaf: int
    min_weight_in_leaf: float
    min_gain: float
    features_per_split: int
    is_unweighted: bool = False  # every row weighs one, so counting is enough


class Node(NamedTuple):
    """The node being split. Its rows are gathered once for all features."""

    samples: Floats  # (rows, VECTOR): each row's own sums, as far as they fit
    slot_ends: Rows  # each slot's rows start where those of the one before it end
    slot_classes: Rows
    totals: Floats
    left: Floats  # the sums on one side of a candidate split
    features: Rows  # in the order that they were drawn
    random: RandomState


@inlined
def gather(
    node: Node, rows: Rows, target: Floats, weights: Floats, n_classes: int
) -> tuple[int, bool]:
    """Fill the node for these rows. Returns the length of its sums, and whether it is pure."""
    totals, samples = node.totals, node.samples
    slot, origin, is_pure = FIRST_SLOT, target[rows[0]], True
    label, total_weight, amount = origin, 0.0, 0.0
    for i in range(len(rows)):
        value, weight = target[rows[i]], weights[rows[i]]
        if n_classes and value != label:
            totals[slot], node.slot_ends[slot], node.slot_classes[slot] = amount, i, label
            slot, label, amount = slot + 1, value, 0.0
        # Values count from the first row's, so that a large mean costs no precision.
        own = weight if n_classes else weight * (value - origin)
        samples[i, COUNT], samples[i, WEIGHT] = 1.0, weight
        samples[i, FIRST_SLOT] = own if slot == FIRST_SLOT else 0.0
        samples[i, FIRST_SLOT + 1] = own if slot == FIRST_SLOT + 1 else 0.0
        total_weight += weight
        amount += own
        is_pure &= value == origin
    totals[slot], node.slot_ends[slot] = amount, len(rows)
    node.slot_classes[slot] = label if n_classes else 0
    return _close(node, slot, len(rows), total_weight), is_pure


@inlined
def gather_weights(
    node: Node, rows: Rows, target: Floats, weights: Floats, is_unweighted: bool
) -> tuple[int, bool]:
    """`gather` for classes under random thresholds, which need only the weights, end to end."""
    gathered, slot, start, total_weight = node.samples.reshape(-1), FIRST_SLOT - 1, 0, 0.0
    if not is_unweighted:
        for i in range(len(rows)):
            gathered[i] = weights[rows[i]]
    while start < len(rows):
        slot, label, end, n_left = slot + 1, target[rows[start]], start + 1, len(rows) - start
        while n_left > 1:  # bisect for the end of this class
            half = n_left // 2
            end += half * (target[rows[np.uint64(end + half - 1)]] == label)
            n_left -= half
        node.totals[slot] = float(end - start) if is_unweighted else _total(gathered[start:end])
        node.slot_ends[slot] = end
        node.slot_classes[slot], start = label, end
        total_weight += node.totals[slot]
    return _close(node, slot, len(rows), total_weight), slot == FIRST_SLOT


@inlined
def gather_values(node: Node, rows: Rows, target: Floats) -> tuple[int, bool]:
    """`gather` for unweighted values under random thresholds, which need them end to end."""
    gathered, origin, amount, is_pure = node.samples.reshape(-1), target[rows[0]], 0.0, True
    for i in range(len(rows)):
        gathered[i] = offset = target[rows[i]] - origin
        amount += offset
        is_pure &= offset == 0
    node.totals[FIRST_SLOT], node.slot_ends[FIRST_SLOT] = amount, len(rows)
    node.slot_classes[FIRST_SLOT] = 0
    return _close(node, FIRST_SLOT, len(rows), len(rows)), is_pure


@vectorised
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@inlined
def _close(node: Node, last_slot: int, n_rows: int, total_weight: float) -> int:
    """Complete a node's totals, and return their padded length."""
    node.totals[COUNT], node.totals[WEIGHT] = n_rows, total_weight
    n_sums = (last_slot + VECTOR) // VECTOR * VECTOR
    for padding in range(last_slot + 1, n_sums):
        node.totals[padding], node.slot_ends[padding] = 0.0, n_rows
    return n_sums


@inlined
def write_prediction(values: Floats, node: Node, n_sums: int, origin: float) -> None:
    """The class shares or, given the `origin` that values count from, their mean."""
    for k in range(len(values)):
        values[k] = origin
    for slot in range(FIRST_SLOT, n_sums):
        if node.totals[slot]:
            values[node.slot_classes[slot]] += node.totals[slot] / node.totals[WEIGHT]


@inlined
def purity(sums: Floats, use_entropy: bool) -> float:
    """Weight times impurity, negated, up to a term that no split changes."""
    total = 0.0
    for slot in range(FIRST_SLOT, len(sums)):
        total += x_log_x(sums[slot]) if use_entropy else sums[slot] * sums[slot]
    return total - x_log_x(sums[WEIGHT]) if use_entropy else total / sums[WEIGHT]


@inlined
def split_purity(left: Floats, totals: Floats, rules: CartRules) -> float:
    """The purity of a split's two sides together, or NO_SPLIT if the rules forbid it."""
    left_weight, right_weight = left[WEIGHT], totals[WEIGHT] - left[WEIGHT]
    if (min(left[COUNT], totals[COUNT] - left[COUNT]) < rules.min_rows_in_leaf) | (
        min(left_weight, right_weight) < rules.min_weight_in_leaf
    ):
        return NO_SPLIT
    if rules.use_entropy:
        score = -x_log_x(left_weight) - x_log_x(right_weight)
        for slot in range(FIRST_SLOT, len(totals)):
            score += x_log_x(left[slot]) + x_log_x(totals[slot] - left[slot])
        return score
    left_squares = right_squares = 0.0
    for pair in range(1, len(totals) // 2):
        first, second = left[2 * pair], left[2 * pair + 1]
        left_squares += first * first + second * second
        first, second = totals[2 * pair] - first, totals[2 * pair + 1] - second
        right_squares += first * first + second * second
    return float(left_squares / left_weight + right_squares / right_weight)


@routine
def x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0
