"""Growing a symmetric tree, in which all leaves of a level take the same split."""

import numpy as np

from automl._core import simd
from automl._core.arrays import AnyArray, Floats
from automl._core.jit import inlined, routine
from automl.learners.trees import gains, histograms
from automl.learners.trees.gains import SplitRules
from automl.learners.trees.grower import (
    Grower,
    derive_histograms,
    draw_positions,
    place,
    plant,
    random_cell,
    share_totals,
)
from automl.learners.trees.histograms import FIELDS
from automl.learners.trees.nodes import LEFT, NO_PARENT, RIGHT, partition
from automl.learners.trees.sampling import random_below

MAX_SYMMETRIC_DEPTH = 12


@routine
def grow_by_levels(
    grower: Grower, n_rows: int, rules: SplitRules, nodes: AnyArray, node_gains: Floats
) -> tuple[int, int]:
    """Grow a tree on the first rows of the order. Returns its numbers of nodes and leaves."""
    totals, n_cells = grower.totals, plant(grower, n_rows)
    level_gains, depth = grower.level_gains[:n_cells], 0
    while depth < grower.shape.max_depth:
        for cell in range(n_cells):
            level_gains[cell] = 0
        n_parents = (1 << depth) // 2
        for larger in range(max(n_parents, 1)):
            smaller = larger + n_parents
            # Even a leaf that cannot gain needs its histogram, to share out its totals.
            if totals[smaller]["count"]:
                derive_histograms(grower, larger, smaller, n_cells)
            for leaf in range(larger, smaller + 1, max(n_parents, 1)):
                if totals[leaf]["count"] >= 2 * rules.min_rows:
                    gains.add_gains(
                        level_gains, grower.histograms[leaf][:n_cells], totals[leaf], rules
                    )
        cell = _best_cell(grower, n_rows, rules.min_gain * (1 << depth))
        if cell < 0:
            break
        position, low, high = histograms.describe(grower.layout, cell)
        node = nodes[depth]
        node["feature"], node["low"], node["high"] = grower.layout.features[position], low, high
        node["children"][LEFT] = node["children"][RIGHT] = 0
        node_gains[depth] = level_gains[gains.place_of(cell)]
        for larger in range(1 << depth):
            leaf, smaller = grower.leaves[larger], larger + (1 << depth)
            start, end, number = leaf["start"], leaf["end"], 2 * leaf["number"]
            rows = grower.samples.order[start:end]
            middle = start + partition(rows, grower.codes[node["feature"]], low, high, grower.spill)
            left, right = (smaller, larger) if middle - start <= end - middle else (larger, smaller)
            left_sums = simd.load(grower.histograms[larger], cell, FIELDS) * np.int32(end > start)
            share_totals(totals, larger, left, right, left_sums)
            place(grower.leaves[left], number + LEFT, start, middle, depth + 1, NO_PARENT, LEFT)
            place(grower.leaves[right], number + RIGHT, middle, end, depth + 1, NO_PARENT, RIGHT)
        depth += 1
    return depth, 1 << depth


@inlined
def _best_cell(grower: Grower, n_rows: int, min_gain: float) -> int:
    layout, best, best_gain = grower.layout, -1, min_gain
    draw_positions(grower.positions, grower.shape.features_per_node, grower.random)
    for position in grower.positions[: grower.shape.features_per_node]:
        first, step = int(layout.starts[position]), 1
        if grower.shape.random_thresholds:
            row = grower.samples.order[random_below(grower.random, n_rows)]
            first = random_cell(layout, position, grower.codes, row, grower.random)
            step = layout.n_codes[layout.features[position]]
        for cell in range(first, layout.starts[position + 1], step):
            gain = grower.level_gains[np.uint32(gains.place_of(cell))]
            if gain > best_gain:
                best, best_gain = cell, gain
    return best
