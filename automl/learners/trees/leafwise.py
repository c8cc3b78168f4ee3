"""Growing a tree one leaf at a time: the most promising first, or the shallowest."""

from typing import Any

import numpy as np

from automl._core import simd
from automl._core.arrays import AnyArray, Floats
from automl._core.jit import inlined, routine
from automl.features.binning import MISSING
from automl.learners.trees import gains, histograms
from automl.learners.trees.gains import SplitRules
from automl.learners.trees.grower import (
    DEPTHWISE,
    Grower,
    derive_histograms,
    draw_positions,
    place,
    plant,
    random_cell,
    share_totals,
)
from automl.learners.trees.histograms import CATEGORY, FIELDS, NUMBER, Layout
from automl.learners.trees.nodes import LEFT, RIGHT, partition
from automl.learners.trees.sampling import random_below

# With up to this many codes, one category against the rest covers nearly every set.
_MOST_CODES_WITHOUT_SETS = 5


@routine
def grow_by_leaves(
    grower: Grower, n_rows: int, rules: SplitRules, nodes: AnyArray, node_gains: Floats
) -> tuple[int, int]:
    """Grow a tree on the first rows of the order. Returns its numbers of nodes and leaves."""
    leaves, shape = grower.leaves, grower.shape
    n_cells = plant(grower, n_rows)
    n_nodes = larger = smaller = 0  # the root has no sibling
    while smaller + 1 < shape.max_leaves:
        for leaf in (larger, smaller):
            is_deepest = leaves[leaf]["depth"] >= shape.max_depth
            if is_deepest or grower.totals[leaf]["count"] < 2 * rules.min_rows:
                break
            if leaf == larger:
                derive_histograms(grower, larger, smaller, n_cells)
            _choose_split(grower, leaf, rules)
            if larger == smaller:
                break
        larger = _next_to_split(leaves[: smaller + 1], shape.growth == DEPTHWISE)
        if larger < 0:
            break
        smaller += 1
        n_nodes = _split(grower, larger, smaller, rules, nodes, node_gains, n_nodes)
    return n_nodes, smaller + 1


@routine
def _next_to_split(leaves: AnyArray, shallowest_first: bool) -> int:
    best, best_gain, best_depth = -1, 0.0, len(leaves)
    for index in range(len(leaves)):
        gain, depth = leaves[index]["gain"], leaves[index]["depth"] * shallowest_first
        if gain > 0 and (depth < best_depth or (depth == best_depth and gain > best_gain)):
            best, best_gain, best_depth = index, gain, depth
    return best


@inlined
def _choose_split(grower: Grower, index: int, rules: SplitRules) -> None:
    leaf, totals, histogram = grower.leaves[index], grower.totals[index], grower.histograms[index]
    layout, shape = grower.layout, grower.shape
    draw_positions(grower.positions, shape.features_per_node, grower.random)
    positions = grower.positions[: shape.features_per_node]
    scans_all = len(positions) == len(layout.features) and not shape.random_thresholds
    scans_all &= not len(layout.directions)
    if scans_all:
        cell = gains.best_cell(histogram, 0, int(layout.starts[len(positions)]), totals, rules)
        _consider(leaf, histogram, cell, totals, rules, 0)
        if not shape.category_sets:
            return
    for position in positions:
        feature = layout.features[position]
        first, last = int(layout.starts[position]), int(layout.starts[position + 1])
        direction = layout.directions[feature] if len(layout.directions) else 0
        if shape.random_thresholds:
            row = grower.samples.order[leaf["start"] + random_below(grower.random, totals["count"])]
            cell = random_cell(layout, position, grower.codes, row, grower.random)
            for each in range(cell, last, layout.n_codes[feature]):  # missing left, then right
                _consider(leaf, histogram, each, totals, rules, direction * (each > first))
        elif direction:
            for each in range(first, last):  # the first only tells missing values apart
                _consider(leaf, histogram, each, totals, rules, direction * (each > first))
        elif not scans_all:
            best = gains.best_cell(histogram, first, last, totals, rules)
            _consider(leaf, histogram, best, totals, rules, 0)
        has_sets = shape.category_sets and layout.kinds[feature] == CATEGORY
        if has_sets and last - first > _MOST_CODES_WITHOUT_SETS:
            cells, ranked = histogram[first:last], grower.ranked_categories
            n_ranked = gains.rank_categories(cells, rules, grower.category_keys, ranked)
            gain, start, end = gains.best_set(cells, ranked[:n_ranked], totals, rules)
            if gain > leaf["gain"]:
                leaf["gain"], leaf["cell"] = gain, first
                leaf["set_start"], leaf["set_end"] = start, end


@routine
def _consider(
    leaf: Any, histogram: AnyArray, cell: int, totals: Any, rules: SplitRules, direction: int
) -> None:
    if cell >= 0:
        left = histogram[cell]
        gradient, hessian = np.int64(left["gradient"]), np.int64(left["hessian"])
        count = np.int64(left["count"])
        if direction * (gradient * totals["hessian"] - totals["gradient"] * hessian) < 0:
            return  # a higher gradient gives a lower value
        gain = gains.gain(gradient, hessian, count, totals, rules, rules.l2)
        if gain > leaf["gain"]:
            leaf["gain"], leaf["cell"], leaf["set_start"], leaf["set_end"] = gain, cell, 0, 0


@inlined
def _split(
    grower: Grower,
    larger: int,
    smaller: int,
    rules: SplitRules,
    nodes: AnyArray,
    node_gains: Floats,
    first_node: int,
) -> int:
    """Turn the leaf at `larger` into the leaves `larger` and `smaller`. Counts the nodes."""
    leaf, histogram, layout = grower.leaves[larger], grower.histograms[larger], grower.layout
    start, end, cell = leaf["start"], leaf["end"], leaf["cell"]
    position, low, high = histograms.describe(layout, cell)
    feature, is_set = layout.features[position], leaf["set_end"] > 0
    if is_set:
        cells = histogram[cell : cell + layout.n_codes[feature]]
        gains.rank_categories(cells, rules, grower.category_keys, grower.ranked_categories)
    elif layout.kinds[feature] == NUMBER:
        low, high = _settle(histogram, layout, position, cell, low, high, end - start)

    middle, left_sums = start, simd.repeat(np.int32(0), FIELDS)
    last_node = first_node + (leaf["set_end"] - leaf["set_start"] - 1 if is_set else 0)
    for index in range(first_node, last_node + 1):
        if is_set:
            low = high = grower.ranked_categories[leaf["set_start"] + index - first_node]
        left_sums = left_sums + simd.load(histogram, cell + low * is_set, FIELDS)
        middle += partition(
            grower.samples.order[middle:end], grower.codes[feature], low, high, grower.spill
        )
        nodes[index]["feature"], nodes[index]["low"], nodes[index]["high"] = feature, low, high
        node_gains[index] = leaf["gain"] if index == first_node else 0.0

    left, right = (smaller, larger) if middle - start <= end - middle else (larger, smaller)
    parent = leaf["parent"]
    while parent >= 0 and nodes[parent]["children"][leaf["side"]] == ~larger:  # all of a chain
        nodes[parent]["children"][leaf["side"]] = first_node
        parent -= 1
    for index in range(first_node, last_node + 1):
        nodes[index]["children"][LEFT] = ~left
        nodes[index]["children"][RIGHT] = ~right if index == last_node else index + 1
    share_totals(grower.totals, larger, left, right, left_sums)
    depth = leaf["depth"] + 1
    place(grower.leaves[left], left, start, middle, depth, last_node, LEFT)
    place(grower.leaves[right], right, middle, end, depth, last_node, RIGHT)
    return int(last_node + 1)


@routine
def _settle(
    histogram: AnyArray, layout: Layout, position: int, cell: int, low: int, high: int, n_rows: int
) -> tuple[int, int]:
    """Decide a threshold's (low, high) for the codes that no row in the leaf has."""
    n_left = histogram[cell]["count"]
    if histogram[layout.starts[position]]["count"] == 0:  # missing values follow the majority
        low = 0 if 2 * n_left >= n_rows else 1
    n_empty, n_above = 0, layout.n_codes[layout.features[position]] - 1 - high
    while (
        high != MISSING and n_empty < n_above and histogram[cell + n_empty + 1]["count"] == n_left
    ):
        n_empty += 1
    return low, high + n_empty // 2
