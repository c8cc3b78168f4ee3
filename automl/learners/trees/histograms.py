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
_PREFETCH_DISTANCE, _CELLS_IN_CACHE = 12, 2**19


class Packs(NamedTuple):
    """Where things lie in a tally, which has cells for each feature and then for each pack.

    See packing.py.
    """

    # (columns, 4): the first cell, the number of cells, and the slice of `members` if it is a pack
    columns: Integers
    members: (
        Integers  # (members, 2): the cell of the lowest code and the radix, highest digit first
    )
    column_of: Integers  # these two are by feature
    first_cells: Integers

    @property
    def n_cells(self) -> int:
        return int(max(self.columns[:, :2].sum(axis=1).max(), self.first_cells[-1]))


class Layout(NamedTuple):
    """Where the features that a tree may use have their cells."""

    features: Rows
    starts: Rows  # the first cell of each of `features`, and the end
    n_codes: Integers  # the rest are indexed by feature
    kinds: Integers
    has_missing: Flags  # of numbers only
    member_ends: Integers  # for each code of a bundle, the last code of the same member
    directions: Integers  # empty unless some are constrained
    packs: Packs
    # (2, columns + 1): the columns that hold `features` and their first cells in a tally; last,
    # how many those are.
    columns: Rows


class Samples(NamedTuple):
    """The training rows, as histograms read them."""

    codes: Codes  # (rows, columns), packed
    gradients: Singles
    hessians: Singles
    scales: Singles  # per field: what turns a row into the integers of a cell
    cells: AnyArray  # those of each row in the present tree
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
    """Fill `starts` and `columns` for the present choice of features, and count the cells."""
    columns, is_used, n_used = layout.columns[0], layout.columns[1], 0
    for column in range(len(is_used)):
        is_used[column] = False
    for i in range(len(layout.features)):
        feature = layout.features[i]
        is_used[layout.packs.column_of[feature]] = True
        n_runs = 2 if layout.has_missing[feature] else 1
        layout.starts[i + 1] = layout.starts[i] + n_runs * layout.n_codes[feature]
    for column in range(len(is_used) - 1):
        if is_used[column]:
            columns[n_used], layout.columns[1, n_used] = column, layout.packs.columns[column, 0]
            n_used += 1
    columns[-1] = n_used
    return padded(layout.starts[len(layout.features)])


@routine
def padded(n_cells: int) -> int:
    return (n_cells + BLOCK - 1) // BLOCK * BLOCK


@routine
def tally(tallies: AnyArray, layout: Layout, samples: Samples, start: int, end: int) -> None:
    """Add a slice of the rows to the cells of their codes, which `accumulate` makes splits of."""
    columns, starts = layout.columns[0, : layout.columns[0, -1]], layout.columns[1]
    rows = samples.order[start:end]
    codes, cells, n_in_fours = samples.codes, samples.cells, len(rows) & ~3
    is_large = codes.size > _CELLS_IN_CACHE
    for i in range(0, n_in_fours, 4):  # which share the work of finding a column and its cells
        if is_large and i + _PREFETCH_DISTANCE < n_in_fours:
            for k in range(4):
                simd.prefetch(codes, rows[np.uint64(i + _PREFETCH_DISTANCE + k)])
                simd.prefetch(cells, rows[np.uint64(i + _PREFETCH_DISTANCE + k)])
        a, b = rows[np.uint64(i)], rows[np.uint64(i + 1)]
        c, d = rows[np.uint64(i + 2)], rows[np.uint64(i + 3)]
        of_a, of_b = simd.load(cells, a, FIELDS), simd.load(cells, b, FIELDS)
        of_c, of_d = simd.load(cells, c, FIELDS), simd.load(cells, d, FIELDS)
        for j in range(len(columns)):
            at, first = columns[j], starts[j]
            to_a, to_b, to_c, to_d = codes[a, at], codes[b, at], codes[c, at], codes[d, at]
            _add_to(tallies, first + to_a, of_a)
            _add_to(tallies, first + to_b, of_b)
            _add_to(tallies, first + to_c, of_c)
            _add_to(tallies, first + to_d, of_d)
    for i in range(n_in_fours, len(rows)):
        for j in range(len(columns)):
            _add_to(
                tallies, starts[j] + codes[rows[i], columns[j]], simd.load(cells, rows[i], FIELDS)
            )


@inlined
def _add_to(histogram: AnyArray, cell: int, sums: simd.Vector) -> None:
    simd.store(histogram, cell, simd.load(histogram, cell, FIELDS) + sums)


@inlined
def _take(tallies: AnyArray, cell: int) -> simd.Vector:
    """Whatever reads a tally leaves it empty for the next."""
    sums = simd.load(tallies, cell, FIELDS)
    simd.store(tallies, cell, simd.repeat(np.int32(0), FIELDS))
    return sums


@routine
def move(tallies: AnyArray, others: AnyArray, layout: Layout) -> None:
    """Add another thread's tallies."""
    for column in layout.columns[0, : layout.columns[0, -1]]:
        first = layout.packs.columns[column, 0]
        for cell in range(first, first + layout.packs.columns[column, 1]):
            _add_to(tallies, cell, _take(others, cell))


@routine
def _unpack(tallies: AnyArray, layout: Layout) -> None:
    """Each digit's blocks of cells are summed for its member, and folded onto the first block."""
    columns, members = layout.packs.columns, layout.packs.members
    for column in layout.columns[0, : layout.columns[0, -1]]:
        first, size = columns[column, 0], columns[column, 1]
        for member in range(columns[column, 2], columns[column, 3]):
            size //= members[member, 1]
            for digit in range(members[member, 1]):
                total = simd.repeat(np.int32(0), FIELDS)
                for cell in range(first, first + size):
                    sums = _take(tallies, cell + digit * size)
                    _add_to(tallies, cell, sums)
                    total = total + sums
                simd.store(tallies, members[member, 0] + digit, total)
        if columns[column, 3]:
            _take(tallies, first)


@routine
def accumulate(histogram: AnyArray, tallies: AnyArray, layout: Layout) -> None:
    _unpack(tallies, layout)
    zeros = simd.repeat(np.int32(0), FIELDS)
    for j in range(len(layout.features)):
        feature, first = layout.features[j], np.int64(layout.starts[j])
        source, n_codes, running = layout.packs.first_cells[feature], layout.n_codes[feature], zeros
        if layout.kinds[feature] == NUMBER:
            for code in range(n_codes):
                running = running + _take(tallies, source + code)
                simd.store(histogram, first + code, running)
            missing = simd.load(histogram, first, FIELDS)
            for cell in range(first, layout.starts[j + 1] - n_codes):
                simd.store(histogram, cell + n_codes, simd.load(histogram, cell, FIELDS) - missing)
            continue
        is_bundle = layout.kinds[feature] == BUNDLE
        for code in range(n_codes - 1, -1, -1):
            goes_on = is_bundle and layout.member_ends[feature, code] > code
            running = (running if goes_on else zeros) + _take(tallies, source + code)
            simd.store(histogram, first + code, running)
        if is_bundle:  # the rows where no member is active are no split of any one member
            simd.store(histogram, first, zeros)
    for cell in range(layout.starts[len(layout.features)], len(histogram)):
        simd.store(histogram, cell, zeros)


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
