"""Best-first growth of one regression tree on gradient histograms."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from automl import simd
from automl.arrays import AnyArray, Codes, Rows
from automl.features.binning import MISSING, Bins
from automl.jit import routine
from automl.learners.trees import histograms
from automl.learners.trees.histograms import CELL, FIELDS, Layout, SplitRules
from automl.learners.trees.nodes import LEFT, NO_PARENT, RIGHT, attach, partition
from automl.learners.trees.sampling import RandomState, draw_in_order, random_below

LEAF = np.dtype(
    [
        ("start", np.int64),  # the leaf's rows are order[start:end]
        ("end", np.int64),
        ("depth", np.int64),
        ("parent", np.int64),
        ("side", np.int64),
        ("cell", np.int64),  # its best split ...
        ("gain", np.float64),  # ... and what that gains; 0 if it stays a leaf
    ]
)


class Grower(NamedTuple):
    """The rows of one fit in both layouts, and working memory that serves all its trees."""

    codes: Codes  # (features, rows), for partitioning
    codes_by_row: Codes  # (rows, features), for histograms
    statistics: AnyArray  # a cell per row
    order: Rows
    spill: Rows
    leaves: AnyArray
    totals: AnyArray  # a cell per leaf
    histograms: AnyArray  # (leaves, cells)
    features: Rows  # those of the present tree, which the layout views, then the others
    layout: Layout
    random: RandomState
    max_depth: int
    random_thresholds: bool

    @staticmethod
    def allocate(
        bins: Bins,
        n_training_rows: int,
        *,
        max_leaves: int,
        max_depth: int,
        features_per_tree: int,
        random_thresholds: bool,
        random: RandomState,
    ) -> Grower:
        """For `bins` whose first rows are the training rows."""
        training_codes = bins.codes[:, :n_training_rows]
        has_gaps = training_codes.min(axis=1) == MISSING
        most_cells = np.sort(bins.n_codes * (1 + has_gaps))[-features_per_tree:].sum()
        features = np.arange(bins.n_features, dtype=np.uint32)
        layout = Layout(
            features[:features_per_tree],
            np.zeros(features_per_tree + 1, np.uint32),
            bins.n_codes,
            bins.is_category,
            has_gaps,
        )
        return Grower(
            bins.codes,
            np.ascontiguousarray(training_codes.T),
            np.empty(n_training_rows, CELL),
            np.arange(bins.n_rows, dtype=np.uint32),
            np.empty(bins.n_rows, np.uint32),
            np.empty(max_leaves, LEAF),
            np.empty(max_leaves, CELL),
            simd.aligned_empty((max_leaves, histograms.padded(int(most_cells))), CELL),
            features,
            layout,
            random,
            max_depth,
            random_thresholds,
        )


@routine
def grow(grower: Grower, n_rows: int, rules: SplitRules, nodes: AnyArray) -> int:
    """Grow a tree on `grower.order[:n_rows]` into `nodes`, and return its number of leaves.

    When a leaf is split, its larger child keeps its index and histogram, and the smaller child
    takes the next index. Only the smaller one's rows are read; the larger's sums follow by
    subtraction.
    """
    leaves, totals, layout = grower.leaves, grower.totals, grower.layout
    draw_in_order(grower.features, len(grower.features), len(layout.features), grower.random)
    n_cells = histograms.place_features(layout)
    _place(leaves[0], 0, n_rows, 0, NO_PARENT, LEFT)
    sums = simd.lane_numbers(FIELDS) * 0
    for row in grower.order[:n_rows]:
        sums = sums + simd.load(grower.statistics, row, FIELDS)
    simd.store(totals, 0, sums)

    larger = smaller = 0  # the root has no sibling
    while smaller + 1 < len(leaves):
        if _can_split(leaves[larger], totals[larger], grower.max_depth, rules):
            rows = grower.order[leaves[smaller]["start"] : leaves[smaller]["end"]]
            histogram = grower.histograms[smaller][:n_cells]
            histograms.build(histogram, layout, grower.codes_by_row, grower.statistics, rows)
            if larger != smaller:
                histograms.subtract(grower.histograms[larger][:n_cells], histogram)
                _choose_split(grower, larger, n_cells, rules)
            if _can_split(leaves[smaller], totals[smaller], grower.max_depth, rules):
                _choose_split(grower, smaller, n_cells, rules)
        larger = 0
        for leaf in range(1, smaller + 1):
            if leaves[leaf]["gain"] > leaves[larger]["gain"]:
                larger = leaf
        if leaves[larger]["gain"] == 0:
            break
        smaller += 1
        _split(grower, larger, smaller, nodes)
    return smaller + 1


@routine
def _place(leaf: Any, start: int, end: int, depth: int, parent: int, side: int) -> None:
    leaf["start"], leaf["end"], leaf["depth"] = start, end, depth
    leaf["parent"], leaf["side"], leaf["gain"] = parent, side, 0.0


@routine
def _can_split(leaf: Any, totals: Any, max_depth: int, rules: SplitRules) -> bool:
    return bool(leaf["depth"] < max_depth and totals["count"] >= 2 * rules.min_rows)


@routine
def _choose_split(grower: Grower, index: int, n_cells: int, rules: SplitRules) -> None:
    leaf, totals = grower.leaves[index], grower.totals[index]
    histogram = grower.histograms[index][:n_cells]
    if not grower.random_thresholds:
        leaf["cell"] = histograms.best_cell(histogram, totals, rules)
        if leaf["cell"] >= 0:
            leaf["gain"] = histograms.gain(histogram[leaf["cell"]], totals, rules)
        return
    layout = grower.layout
    for i in range(len(layout.features)):
        # A threshold just above or below a random row lies where the leaf's rows are.
        row = grower.order[leaf["start"] + random_below(grower.random, totals["count"])]
        code = grower.codes_by_row[row, layout.features[i]]
        n_codes = layout.n_codes[layout.features[i]]
        first = layout.starts[i] + code
        if code and not layout.is_category[layout.features[i]]:
            first -= random_below(grower.random, 2)
        for cell in range(first, layout.starts[i + 1], n_codes):  # gaps left, then gaps right
            left = histogram[cell]
            if (
                min(left["count"], totals["count"] - left["count"]) >= rules.min_rows
                and min(left["hessian"], totals["hessian"] - left["hessian"]) >= rules.min_hessian
            ):
                gain = histograms.gain(left, totals, rules)
                if gain > leaf["gain"]:
                    leaf["cell"], leaf["gain"] = cell, gain


@routine
def _split(grower: Grower, larger: int, smaller: int, nodes: AnyArray) -> None:
    """Turn the leaf at `larger` into a node with the leaves `larger` and `smaller`."""
    leaf, totals, histogram = grower.leaves[larger], grower.totals, grower.histograms[larger]
    start, end, cell = leaf["start"], leaf["end"], leaf["cell"]
    feature, low, high = histograms.describe_split(histogram, grower.layout, cell, end - start)
    n_left = partition(grower.order[start:end], grower.codes[feature], low, high, grower.spill)
    left, right = (smaller, larger) if 2 * n_left <= end - start else (larger, smaller)

    index = smaller - 1
    attach(nodes, leaf["parent"], leaf["side"], index)
    node = nodes[index]
    node["feature"], node["low"], node["high"] = feature, low, high
    node["children"][LEFT], node["children"][RIGHT] = ~left, ~right

    left_sums = simd.load(histogram, cell, FIELDS)
    simd.store(totals, right, simd.load(totals, larger, FIELDS) - left_sums)
    simd.store(totals, left, left_sums)
    depth = leaf["depth"] + 1
    _place(grower.leaves[left], start, start + n_left, depth, index, LEFT)
    _place(grower.leaves[right], start + n_left, end, depth, index, RIGHT)
