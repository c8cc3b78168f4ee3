"""CART's search in a node of few rows, which most nodes of a deep tree are.

A histogram per feature would spend its time on loops whose ends the processor cannot predict. Here
eight features go at once, and each row in turn is the threshold that all rows are compared with.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automl._core import simd
from automl._core.arrays import Rows, Singles
from automl._core.jit import inlined
from automl.features.binning import MISSING, Bins
from automl.learners.trees.purity import (
    FIRST_SLOT,
    NO_SPLIT,
    VECTOR,
    WEIGHT,
    CartRules,
    Node,
    split_purity,
)
from automl.learners.trees.sampling import draw_next

_LANES, _MOST_ROWS = 8, 24
_LEAST_SHARE = 1e-3  # of a node's weight, that single precision can still take from the total
_ZERO, _ONE = np.float32(0), np.float32(1)


class SmallNode(NamedTuple):
    """Working memory."""

    codes: Singles  # (rows, LANES), and last whether each lane is a category
    weights: Singles  # as shares of the node's
    pulls: Singles  # weight times the distance from the node's mean, in a unit of the node's own
    results: Singles  # (3, LANES): the best score, and its low and high code

    @staticmethod
    def allocate() -> SmallNode:
        shapes = (_MOST_ROWS + 1, _LANES), _MOST_ROWS, _MOST_ROWS, (3, _LANES)
        return SmallNode(*(np.zeros(shape, np.float32) for shape in shapes))


@inlined
def load_small_node(small: SmallNode, node: Node, n_rows: int, n_sums: int) -> bool:
    """Whether this search suits the node. Two classes count as a target of 0 and 1."""
    if n_rows > _MOST_ROWS or n_sums > VECTOR:
        return False
    per_weight, size, least = 1 / node.totals[WEIGHT], 0.0, 1.0
    mean = node.totals[FIRST_SLOT] * per_weight
    for i in range(n_rows):
        size += abs(node.samples[i, FIRST_SLOT] - mean * node.samples[i, WEIGHT])
        least = min(least, node.samples[i, WEIGHT] * per_weight)
    for i in range(n_rows):
        small.weights[i] = node.samples[i, WEIGHT] * per_weight
        small.pulls[i] = (node.samples[i, FIRST_SLOT] - mean * node.samples[i, WEIGHT]) / size
    return least >= _LEAST_SHARE and size > 0


@inlined
def best_small_split(
    bins: Bins, rows: Rows, node: Node, rules: CartRules, small: SmallNode
) -> tuple[float, int, int, int]:
    """What `best_split` finds, by Gini impurity or squared error."""
    features, n_wanted = node.features, rules.features_per_split
    first, best, best_feature, low, high = 0, np.float32(-1), 0, 0, 0
    while first < len(features) and (first < n_wanted or best < 0):
        last = min(first + _LANES, n_wanted if first < n_wanted else len(features))
        has_missing = False
        for lane in range(last - first):
            draw_next(features, first + lane, node.random)
            column, is_category = (
                bins.codes[features[first + lane]],
                bins.is_category[features[first + lane]],
            )
            small.codes[_MOST_ROWS, lane] = is_category
            for i in range(len(rows)):
                small.codes[i, lane] = code = column[rows[i]]
                has_missing |= code == MISSING
        _score_lanes(small, len(rows), has_missing, rules, node.totals[WEIGHT])
        for lane in range(last - first):
            if small.results[0, lane] > best and (first < n_wanted or best < 0):
                best, best_feature = small.results[0, lane], int(features[first + lane])
                low, high = int(small.results[1, lane]), int(small.results[2, lane])
        first = last
    if best < 0:
        return NO_SPLIT, 0, 0, 0
    return _measure(bins, best_feature, low, high, rows, node, rules)


@inlined
def _score_lanes(
    small: SmallNode, n_rows: int, has_missing: bool, rules: CartRules, total_weight: float
) -> None:
    zeros = simd.repeat(_ZERO, _LANES)
    is_category = simd.load(small.codes, _MOST_ROWS, _LANES) > _ZERO
    best, best_low, best_high = zeros - _ONE, zeros, zeros
    fewest, lightest = np.float32(rules.min_rows_in_leaf), rules.min_weight_in_leaf / total_weight
    for lowest in range(1 + has_missing):  # missing values go left, and then right
        for threshold in range(n_rows):
            high = simd.load(small.codes, threshold, _LANES)
            low = simd.where(is_category, high, np.float32(lowest))
            count = weight = pull = zeros
            for i in range(n_rows):
                codes = simd.load(small.codes, i, _LANES)
                is_left = (codes >= low) & (high >= codes)
                count = count + simd.where(is_left, _ONE, zeros)
                weight = weight + simd.where(is_left, small.weights[i], zeros)
                pull = pull + simd.where(is_left, small.pulls[i], zeros)
            scores = pull * pull / (weight * (_ONE - weight))
            is_better = (
                (scores > best)
                & (simd.minimum(count, np.float32(n_rows) - count) >= fewest)
                & (simd.minimum(weight, _ONE - weight) >= np.float32(lightest * (1 - 1e-6)))
            )
            best = simd.where(is_better, scores, best)
            best_low = simd.where(is_better, low, best_low)
            best_high = simd.where(is_better, high, best_high)
    simd.store(small.results, 0, best)
    simd.store(small.results, 1, best_low)
    simd.store(small.results, 2, best_high)


@inlined
def _measure(
    bins: Bins, feature: int, low: int, high: int, rows: Rows, node: Node, rules: CartRules
) -> tuple[float, int, int, int]:
    """The chosen split in double precision, and settled for the codes that no row here has."""
    column, left = bins.codes[feature], simd.repeat(0.0, VECTOR)
    above, has_missing = int(bins.n_codes[feature]), False
    for i in range(len(rows)):
        code = int(column[rows[i]])
        left = left + simd.load(node.samples, i, VECTOR) * np.float64(
            (low <= code) & (code <= high)
        )
        above = min(above, code if code > high else above)
        has_missing |= code == MISSING
    simd.store(node.left, 0, left)
    if not bins.is_category[feature]:
        if above == bins.n_codes[feature]:  # only missing values go right, which is to say left
            low = high = MISSING
        elif high != MISSING:
            high = (high + above - 1) // 2
        low = low if has_missing else int(2 * node.left[WEIGHT] < node.totals[WEIGHT])
    return split_purity(node.left, node.totals[:VECTOR], rules), feature, low, high
