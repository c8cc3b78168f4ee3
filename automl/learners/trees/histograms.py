"""Gradient histograms, and the search for the best split in them.

Every cell is a candidate split: it holds the sums over the rows that this split sends left.

    a number       cell c: codes 0..c
    ... with gaps  followed by a second run of cells, where cell c holds codes 1..c
    a category     cell c: code c alone

So one flat loop scores all splits of all features, and a leaf's histogram is its parent's minus
its sibling's. Sums are integers, which makes that subtraction exact at any depth and size.
"""

from typing import Any, NamedTuple

import numpy as np

from automl import simd
from automl.arrays import AnyArray, Codes, Flags, Floats, Integers, Rows
from automl.jit import routine, vectorised

# The sums over some rows. The padding makes a cell one vector wide.
CELL = np.dtype([(name, np.int32) for name in ("gradient", "hessian", "count", "padding")])
FIELDS = 4
BLOCK = 16  # cells that are handled at once; a histogram is padded to a whole number of blocks
_BLOCK_FIELDS = BLOCK * FIELDS
# The magnitudes in a field add up to this, which leaves an int32 room for the rounding.
_FULL_SCALE = 2.0**30
_PREFETCH_DISTANCE = 12


class Layout(NamedTuple):
    """Where the features that a tree may use have their cells."""

    features: Rows
    starts: Rows  # the first cell of each of `features`, and the end
    n_codes: Integers  # these three are indexed by feature
    is_category: Flags
    has_gaps: Flags


class SplitRules(NamedTuple):
    """What a split must meet and what it pays, in the units of the histograms."""

    min_rows: int
    min_hessian: int
    l1: int
    l2: float


@vectorised
def quantise(gradients: Floats, hessians: Floats, statistics: AnyArray) -> tuple[float, float]:
    """Write each row's cell. Returns the factors for gradients and for hessians."""
    total_gradient = total_hessian = 1e-200
    for row in range(len(gradients)):
        total_gradient += abs(gradients[row])
        total_hessian += hessians[row]
    per_gradient, per_hessian = _FULL_SCALE / total_gradient, _FULL_SCALE / total_hessian
    for row in range(len(gradients)):
        cell = statistics[row]
        cell["gradient"] = np.rint(gradients[row] * per_gradient)
        cell["hessian"] = np.rint(hessians[row] * per_hessian)
        cell["count"], cell["padding"] = 1, 0
    return per_gradient, per_hessian


@routine
def place_features(layout: Layout) -> int:
    """Fill `layout.starts` for the present choice of features, and count the cells."""
    for i in range(len(layout.features)):
        feature = layout.features[i]
        n_runs = 2 if layout.has_gaps[feature] and not layout.is_category[feature] else 1
        layout.starts[i + 1] = layout.starts[i] + n_runs * layout.n_codes[feature]
    return padded(layout.starts[len(layout.features)])


@routine
def padded(n_cells: int) -> int:
    return (n_cells + BLOCK - 1) // BLOCK * BLOCK


@routine
def build(
    histogram: AnyArray, layout: Layout, codes_by_row: Codes, statistics: AnyArray, rows: Rows
) -> None:
    for block in range(0, len(histogram), BLOCK):
        simd.store(histogram, block, simd.lane_numbers(_BLOCK_FIELDS) * 0)
    features, starts = layout.features, layout.starts
    for i in range(len(rows)):
        upcoming = rows[np.uint32(min(i + _PREFETCH_DISTANCE, len(rows) - 1))]
        simd.prefetch(codes_by_row, upcoming)
        simd.prefetch(statistics, upcoming)
        codes, row_sums = codes_by_row[rows[i]], simd.load(statistics, rows[i], FIELDS)
        for j in range(len(features)):
            cell = starts[j] + codes[features[j]]
            simd.store(histogram, cell, simd.load(histogram, cell, FIELDS) + row_sums)
    for j in range(len(features)):
        if not layout.is_category[features[j]]:
            _accumulate(histogram[starts[j] : starts[j + 1]], layout.n_codes[features[j]])


@routine
def _accumulate(cells: AnyArray, n_codes: int) -> None:
    running = gaps = simd.load(cells, 0, FIELDS)
    for code in range(1, n_codes):
        running = running + simd.load(cells, code, FIELDS)
        simd.store(cells, code, running)
    for code in range(len(cells) - n_codes):
        simd.store(cells, n_codes + code, simd.load(cells, code, FIELDS) - gaps)


@routine
def subtract(histogram: AnyArray, part: AnyArray) -> None:
    for block in range(0, len(histogram), BLOCK):
        rest = simd.load(histogram, block, _BLOCK_FIELDS) - simd.load(part, block, _BLOCK_FIELDS)
        simd.store(histogram, block, rest)


@routine
def best_cell(histogram: AnyArray, totals: Any, rules: SplitRules) -> int:
    """The first cell whose split scores highest, or -1 if the rules allow none.

    Single precision is enough to choose; `gain` then measures the choice.
    """
    total_gradient, total_hessian, n_rows = totals["gradient"], totals["hessian"], totals["count"]
    lanes = simd.lane_numbers(BLOCK)
    best_cells, best_scores = lanes, simd.to_float(lanes * 0)
    for block in range(0, len(histogram), BLOCK):
        fields = simd.load(histogram, block, _BLOCK_FIELDS)
        gradient, hessian = simd.every(fields, 0, FIELDS), simd.every(fields, 1, FIELDS)
        count = simd.every(fields, 2, FIELDS)
        right_gradient, right_hessian = total_gradient - gradient, total_hessian - hessian
        left_pull = simd.to_float(simd.maximum(simd.maximum(gradient, 0 - gradient) - rules.l1, 0))
        right_pull = simd.to_float(
            simd.maximum(simd.maximum(right_gradient, 0 - right_gradient) - rules.l1, 0)
        )
        left_mass = simd.to_float(hessian) + rules.l2
        right_mass = simd.to_float(right_hessian) + rules.l2
        scores = (left_pull * left_pull * right_mass + right_pull * right_pull * left_mass) / (
            left_mass * right_mass
        )
        is_better = (
            (scores > best_scores)
            & (count >= rules.min_rows)
            & (n_rows - rules.min_rows >= count)
            & (hessian >= rules.min_hessian)
            & (total_hessian - rules.min_hessian >= hessian)
        )
        best_scores = simd.where(is_better, scores, best_scores)
        best_cells = simd.where(is_better, lanes + block, best_cells)
    best_score = simd.largest(best_scores)
    first = -simd.largest(simd.where(best_scores == best_score, 0 - best_cells, -len(histogram)))
    return int(first) if best_score > 0 else -1


@routine
def gain(left: Any, totals: Any, rules: SplitRules) -> float:
    """How much a split lowers the loss, or 0 if that is within rounding error."""
    before = _score(totals["gradient"], totals["hessian"], rules)
    after = _score(left["gradient"], left["hessian"], rules) + _score(
        totals["gradient"] - left["gradient"], totals["hessian"] - left["hessian"], rules
    )
    return after - before if after > before * (1 + 1e-10) else 0.0


@routine
def _score(gradient: float, hessian: float, rules: SplitRules) -> float:
    pull = max(abs(float(gradient)) - rules.l1, 0.0)
    return pull * pull / (hessian + rules.l2)


@routine
def describe_split(
    histogram: AnyArray, layout: Layout, cell: int, n_rows: int
) -> tuple[int, int, int]:
    """The (feature, low, high) that a cell stands for, in a leaf of `n_rows`."""
    i = 0
    while layout.starts[i + 1] <= cell:
        i += 1
    feature, first = int(layout.features[i]), int(layout.starts[i])
    if layout.is_category[feature]:
        return feature, cell - first, cell - first
    low, high = divmod(cell - first, int(layout.n_codes[feature]))
    n_left = histogram[cell]["count"]
    if histogram[first]["count"] == 0:  # no gaps here to learn from: they follow the majority
        low = 0 if 2 * n_left >= n_rows else 1
    # Codes that no row here has are shared out evenly between the two sides.
    n_empty = 0
    while (
        0 < high < layout.n_codes[feature] - 1 - n_empty
        and histogram[cell + n_empty + 1]["count"] == n_left
    ):
        n_empty += 1
    return feature, low, high + n_empty // 2
