"""The working memory in which a booster grows its trees, and the steps that all growth shares.

When a leaf is split, its larger child keeps its index and histogram and the smaller child takes
a new index. Only the smaller one's rows are read; the larger's sums follow by subtraction.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from automl._core import simd
from automl._core.arrays import AnyArray, Codes, Floats, Integers, Rows, Singles
from automl._core.errors import InputError
from automl._core.jit import inlined, routine
from automl.features.binning import MISSING
from automl.learners.trees import histograms, thread_pool
from automl.learners.trees.bundling import Bundled
from automl.learners.trees.histograms import BUNDLE, CATEGORY, CELL, FIELDS, NUMBER, Layout, Samples
from automl.learners.trees.nodes import LEFT, NO_PARENT
from automl.learners.trees.packing import pack
from automl.learners.trees.sampling import RandomState, draw_in_order, draw_next, random_below
from automl.learners.trees.thread_pool import ThreadPool

LEAFWISE, DEPTHWISE, SYMMETRIC = 0, 1, 2

_MOST_HISTOGRAM_BYTES = 8e9

LEAF = np.dtype(
    [
        ("start", np.int64),  # the leaf's rows are order[start:end]
        ("end", np.int64),
        ("depth", np.int64),
        ("parent", np.int64),
        ("side", np.int64),
        ("number", np.int64),  # of its value in the stored tree
        ("gain", np.float64),  # of its best split; 0 if it stays a leaf
        ("cell", np.int64),  # that split, or the first cell of the feature if it is a set ...
        ("set_start", np.int64),  # ... and then its slice of the ranked categories
        ("set_end", np.int64),
    ]
)


class Shape(NamedTuple):
    """How the trees grow."""

    growth: int
    max_leaves: int
    max_depth: int
    features_per_tree: int
    features_per_node: int
    random_thresholds: bool
    category_sets: bool


class Grower(NamedTuple):
    codes: Codes  # (features, rows): the training rows, and then the validation rows
    samples: Samples
    spill: Rows
    leaves: AnyArray
    totals: AnyArray  # a cell per leaf
    histograms: AnyArray  # (leaves, cells)
    level_gains: Singles
    features: Rows  # those of the present tree, which the layout views, then the others
    positions: Rows  # in the layout: those that the present node may use, then the others
    layout: Layout
    category_keys: Floats
    ranked_categories: Rows
    pool: ThreadPool
    random: RandomState
    shape: Shape

    @staticmethod
    def allocate(
        table: Bundled,
        n_training_rows: int,
        shape: Shape,
        n_helpers: int,
        random: RandomState,
        directions: Integers | None,
    ) -> Grower:
        n_features, most_codes = len(table.codes), int(table.n_codes.max())
        training_codes = table.codes[:, :n_training_rows]
        has_missing = (training_codes.min(axis=1) == MISSING) & (table.kinds == NUMBER)
        sizes = np.sort(table.n_codes * (1 + has_missing))[-shape.features_per_tree :]
        n_cells = histograms.padded(int(sizes.sum()))
        if (n_bytes := shape.max_leaves * n_cells * CELL.itemsize) > _MOST_HISTOGRAM_BYTES:
            raise InputError(
                f"Histograms for {shape.max_leaves:,} leaves would take {n_bytes / 1e9:.0f} GB. "
                "Lower max_leaf_nodes, max_depth, max_features or max_bins."
            )
        features = np.arange(n_features, dtype=np.uint32)
        packs, packed = pack(training_codes, table.n_codes, shape.max_leaves)
        return Grower(
            codes=table.codes,
            samples=Samples(
                packed,
                np.empty(n_training_rows, np.float32),
                np.empty(n_training_rows, np.float32),
                np.empty(FIELDS, np.float32),
                np.empty(n_training_rows, CELL),
                np.empty(n_training_rows, np.uint32),
            ),
            spill=np.empty(table.codes.shape[1], np.uint32),
            leaves=np.empty(shape.max_leaves, LEAF),
            totals=np.empty(shape.max_leaves, CELL),
            histograms=simd.aligned_empty((shape.max_leaves, n_cells), CELL),
            level_gains=np.empty(n_cells, np.float32),
            features=features,
            positions=np.arange(shape.features_per_tree, dtype=np.uint32),
            layout=Layout(
                features[: shape.features_per_tree],
                np.zeros(shape.features_per_tree + 1, np.uint32),
                table.n_codes,
                table.kinds,
                has_missing,
                table.member_ends,
                np.zeros(0, np.int64) if directions is None else directions,
                packs,
                np.empty((2, len(packs.columns) + 1), np.uint32),
            ),
            category_keys=np.empty(most_codes),
            ranked_categories=np.empty(most_codes, np.uint32),
            pool=ThreadPool.allocate(n_helpers, packs.n_cells),
            random=random,
            shape=shape,
        )


@inlined
def plant(grower: Grower, n_rows: int) -> int:
    """Choose a tree's features and put the first rows of the order in its root. Counts cells."""
    layout, samples = grower.layout, grower.samples
    draw_in_order(grower.features, len(grower.features), len(layout.features), grower.random)
    place(grower.leaves[0], 0, 0, n_rows, 0, NO_PARENT, LEFT)
    sums, scales = simd.repeat(np.int32(0), FIELDS), simd.load(samples.scales, 0, FIELDS)
    for i in range(n_rows):
        row = samples.order[i]
        cell = histograms.cell_of(samples.gradients[row], samples.hessians[row], scales)
        simd.store(samples.cells, row, cell)
        sums = sums + cell
    simd.store(grower.totals, 0, sums)
    return histograms.place_features(layout)


@routine
def place(leaf: Any, number: int, start: int, end: int, depth: int, parent: int, side: int) -> None:
    leaf["number"], leaf["start"], leaf["end"], leaf["depth"] = number, start, end, depth
    leaf["parent"], leaf["side"], leaf["gain"] = parent, side, 0.0


@inlined
def derive_histograms(grower: Grower, larger: int, smaller: int, n_cells: int) -> None:
    """The histograms of two siblings, or of the root if both indices are its own."""
    leaf, histogram = grower.leaves[smaller], grower.histograms[smaller][:n_cells]
    thread_pool.build(
        histogram, grower.layout, grower.samples, leaf["start"], leaf["end"], grower.pool
    )
    if larger != smaller:
        histograms.subtract(grower.histograms[larger][:n_cells], histogram)


@inlined
def share_totals(
    totals: AnyArray, parent: int, left: int, right: int, left_sums: simd.Vector
) -> None:
    simd.store(totals, right, simd.load(totals, parent, FIELDS) - left_sums)
    simd.store(totals, left, left_sums)


@routine
def draw_positions(positions: Rows, n_wanted: int, random: RandomState) -> None:
    """Put first the positions in the layout of the features that one node or level may use."""
    if n_wanted < len(positions):
        for i in range(n_wanted):
            draw_next(positions, i, random)


@inlined
def random_cell(layout: Layout, position: int, codes: Codes, row: int, random: RandomState) -> int:
    """A split just above or below a random row, which lies where the rows are."""
    feature = layout.features[position]
    cell = np.int64(layout.starts[position]) + np.int64(codes[feature, row])
    if layout.kinds[feature] == BUNDLE:  # few rows are active in one, so any cell will do
        cell = layout.starts[position] + random_below(random, layout.n_codes[feature])
    elif layout.kinds[feature] != CATEGORY and codes[feature, row] != MISSING:
        cell -= random_below(random, 2)
    return int(cell)
