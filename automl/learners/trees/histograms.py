"""Gradient histograms.

Every cell is a candidate split: it holds the sums over the rows that this split sends left.

    a number       cell c: codes 0..c
    ... with NaN   followed by a second run of cells, where cell c holds codes 1..c
    a category     cell c: code c alone
    a bundle       cell c: from code c to the last code of the same member

So one flat loop scores all splits of all features, and a leaf's histogram is its parent's minus
its sibling's. Sums are integers, which makes that subtraction exact at any depth and size, and
the result the same however the rows are shared among threads.
"""

from typing import NamedTuple

import numpy as np

from automl._core import simd
from automl._core.arrays import AnyArray, Codes, Flags, Integers, Rows, Singles
from automl._core.jit import inlined, routine, vectorised

# The sums over some rows. The padding makes a cell one vector wide.
CELL = np.dtype([(name, np.int32) for name in ("gradient", "hessian", "count", "padding")])
FIELDS = 4
BLOCK = 16  # cells that are handled at once; a histogram is padded to a whole number of blocks
BLOCK_FIELDS = BLOCK * FIELDS
NUMBER, CATEGORY, BUNDLE = 0, 1, 2

# The magnitudes in a field add up to this, which leaves an int32 room for the rounding.
_FULL_SCALE = 2.0**30
_SMALLEST_TOTAL = 1e-25
_PREFETCH_DISTANCE = 12


class Layout(NamedTuple):
    """Where the features that a tree may use have their cells."""

    features: Rows
    starts: Rows  # the first cell of each of `features`, and the end
    n_codes: Integers  # the rest are indexed by feature
    kinds: Integers
    has_missing: Flags  # of numbers only
    member_ends: Integers  # for each code of a bundle, the last code of the same member
    directions: Integers  # empty unless some are constrained


class Samples(NamedTuple):
    """The training rows, as histograms read them."""

    codes: Codes  # (rows, features)
    gradients: Singles
    hessians: Singles
    scales: Singles  # per field: what turns a row into the integers of a cell
    order: Rows  # each leaf's rows are a slice of this


@vectorised
def choose_scales(samples: Samples) -> None:
    total_gradient = total_hessian = _SMALLEST_TOTAL
    for row in range(len(samples.gradients)):
        total_gradient += abs(samples.gradients[row])
        total_hessian += samples.hessians[row]
    samples.scales[0], samples.scales[1] = _FULL_SCALE / total_gradient, _FULL_SCALE / total_hessian
    samples.scales[2], samples.scales[3] = 1, 0


@inlined
def cell_of(gradient: np.float32, hessian: np.float32, scales: simd.Vector) -> simd.Vector:
    lanes = simd.lane_numbers(FIELDS)
    fields = simd.where(lanes == 1, hessian, simd.repeat(np.float32(1), FIELDS))
    return simd.round_to_int(simd.where(lanes == 0, gradient, fields) * scales)


@routine
def place_features(layout: Layout) -> int:
    """Fill `layout.starts` for the present choice of features, and count the cells."""
    for i in range(len(layout.features)):
        feature = layout.features[i]
        n_runs = 2 if layout.has_missing[feature] else 1
        layout.starts[i + 1] = layout.starts[i] + n_runs * layout.n_codes[feature]
    return padded(layout.starts[len(layout.features)])


@routine
def padded(n_cells: int) -> int:
    return (n_cells + BLOCK - 1) // BLOCK * BLOCK


@routine
def tally(histogram: AnyArray, layout: Layout, samples: Samples, start: int, end: int) -> None:
    """Sum a slice of the rows by code; `accumulate` then makes each cell a split."""
    for block in range(0, len(histogram), BLOCK):
        simd.store(histogram, block, simd.repeat(np.int32(0), BLOCK_FIELDS))
    features, starts, rows = layout.features, layout.starts, samples.order[start:end]
    uses_all, scales = len(features) == samples.codes.shape[1], simd.load(samples.scales, 0, FIELDS)
    for i in range(len(rows)):
        upcoming = rows[np.uint32(min(i + _PREFETCH_DISTANCE, len(rows) - 1))]
        simd.prefetch(samples.codes, upcoming)
        simd.prefetch(samples.gradients, upcoming)
        simd.prefetch(samples.hessians, upcoming)
        codes = samples.codes[rows[i]]
        row_sums = cell_of(samples.gradients[rows[i]], samples.hessians[rows[i]], scales)
        if uses_all:
            for j in range(len(codes)):
                cell = starts[j] + codes[j]
                simd.store(histogram, cell, simd.load(histogram, cell, FIELDS) + row_sums)
        else:
            for j in range(len(features)):
                cell = starts[j] + codes[features[j]]
                simd.store(histogram, cell, simd.load(histogram, cell, FIELDS) + row_sums)


@routine
def accumulate(histogram: AnyArray, layout: Layout) -> None:
    for j in range(len(layout.features)):
        feature, first = layout.features[j], np.int64(layout.starts[j])
        last = first + layout.n_codes[feature] - 1
        if layout.kinds[feature] == NUMBER:
            running = missing = simd.load(histogram, first, FIELDS)
            for cell in range(first + 1, last + 1):
                running = running + simd.load(histogram, cell, FIELDS)
                simd.store(histogram, cell, running)
            for code in range(layout.starts[j + 1] - last - 1):
                simd.store(
                    histogram, last + 1 + code, simd.load(histogram, first + code, FIELDS) - missing
                )
        elif layout.kinds[feature] == BUNDLE:
            for cell in range(last - 1, first, -1):
                if layout.member_ends[feature, cell - first] > cell - first:
                    above = simd.load(histogram, cell + 1, FIELDS)
                    simd.store(histogram, cell, simd.load(histogram, cell, FIELDS) + above)
            # The rows where no member is active are no split of any one member.
            simd.store(histogram, first, simd.repeat(np.int32(0), FIELDS))


@routine
def add(histogram: AnyArray, part: AnyArray) -> None:
    for block in range(0, len(histogram), BLOCK):
        total = simd.load(histogram, block, BLOCK_FIELDS) + simd.load(part, block, BLOCK_FIELDS)
        simd.store(histogram, block, total)


@routine
def subtract(histogram: AnyArray, part: AnyArray) -> None:
    for block in range(0, len(histogram), BLOCK):
        rest = simd.load(histogram, block, BLOCK_FIELDS) - simd.load(part, block, BLOCK_FIELDS)
        simd.store(histogram, block, rest)


@routine
def describe(layout: Layout, cell: int) -> tuple[int, int, int]:
    """The split that a cell stands for: a position in `layout.features`, low and high."""
    i = 0
    while layout.starts[i + 1] <= cell:
        i += 1
    feature, code = layout.features[i], cell - layout.starts[i]
    if layout.kinds[feature] == NUMBER:
        low, high = divmod(code, layout.n_codes[feature])
        return i, low, high
    return i, code, layout.member_ends[feature, code] if layout.kinds[feature] == BUNDLE else code
