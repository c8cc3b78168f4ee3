"""What the splits in a gradient histogram gain."""

from typing import Any, NamedTuple

import numpy as np

from automl._core import simd
from automl._core.arrays import AnyArray, Floats, Rows, Singles
from automl._core.jit import inlined, routine

MAX_SET_SIZE = 16
_LANES = 8
# Ranking categories by their own gradients overfits a set, so sets are held to more.
_MIN_ROWS_IN_SET_MEMBER = 10
_SET_PENALTY = 10.0  # in units of hessian, added to the L2 penalty


class SplitRules(NamedTuple):
    """What a split must meet and what it pays, in the units of the histograms."""

    min_rows: int
    min_hessian: int
    l1: int
    l2: float
    min_gain: float
    per_hessian: float


@inlined
def _block_scores(histogram: AnyArray, first: int, totals: Any, rules: SplitRules) -> simd.Vector:
    """The scores of a block of splits in the order of `_cells_of_lanes`; 0 for a forbidden one.

    Single precision is enough to choose; `gain` then measures the choice.
    """
    # Each load is two cells. These seven shuffles turn them into a vector per field.
    a, b = simd.load(histogram, first, _LANES), simd.load(histogram, first + 2, _LANES)
    c, d = simd.load(histogram, first + 4, _LANES), simd.load(histogram, first + 6, _LANES)
    early, late = simd.interleave(a, b, 1, 0), simd.interleave(c, d, 1, 0)
    gradient, hessian = simd.interleave(early, late, 2, 0), simd.interleave(early, late, 2, 1)
    count = simd.interleave(simd.interleave(a, b, 1, 1), simd.interleave(c, d, 1, 1), 2, 0)
    right_gradient, right_hessian = totals["gradient"] - gradient, totals["hessian"] - hessian
    left_pull = simd.maximum(simd.maximum(gradient, 0 - gradient) - rules.l1, 0)
    right_pull = simd.maximum(simd.maximum(right_gradient, 0 - right_gradient) - rules.l1, 0)
    left, right = simd.widen(left_pull, np.float32), simd.widen(right_pull, np.float32)
    left_mass = simd.widen(hessian, np.float32) + rules.l2
    right_mass = simd.widen(right_hessian, np.float32) + rules.l2
    scores = (left * left * right_mass + right * right * left_mass) / (left_mass * right_mass)
    has_rows = simd.minimum(count, totals["count"] - count) >= rules.min_rows
    return simd.where(
        has_rows & (simd.minimum(hessian, right_hessian) >= rules.min_hessian), scores, 0
    )


@routine
def best_cell(histogram: AnyArray, first: int, last: int, totals: Any, rules: SplitRules) -> int:
    """The first cell in first..last-1 whose split scores highest, or -1 if none is allowed."""
    best_cells = lanes = _cells_of_lanes()
    best_scores = simd.repeat(np.float32(0), _LANES)
    for block in range(first // _LANES * _LANES, last, _LANES):
        scores, cells = _block_scores(histogram, block, totals, rules), lanes + block
        if block < first or block + _LANES > last:
            scores = simd.where((cells >= first) & (last > cells), scores, 0)
        best_cells = simd.where(scores > best_scores, cells, best_cells)
        best_scores = simd.maximum(scores, best_scores)
    best_score = simd.largest(best_scores)
    best = -simd.largest(simd.where(best_scores == best_score, 0 - best_cells, -last))
    return int(best) if best_score > 0 else -1


@inlined
def _cells_of_lanes() -> simd.Vector:
    """The even cells of a block, then the odd ones: the order that takes fewest shuffles."""
    lanes = simd.lane_numbers(_LANES)
    return simd.where(lanes >= 4, lanes + lanes - 7, lanes + lanes)


@inlined
def place_of(cell: int) -> int:
    """Where `add_gains` keeps a cell's gain."""
    return cell & ~(_LANES - 1) | (cell & 1) * (_LANES // 2) | (cell & _LANES - 1) >> 1


@routine
def add_gains(gains: Singles, histogram: AnyArray, totals: Any, rules: SplitRules) -> None:
    """Add what each split gains in one leaf to what it gains in the others of its level."""
    before = _score(totals["gradient"], totals["hessian"], rules.l1, rules.l2)
    for block in range(0, len(histogram), _LANES):
        scores = _block_scores(histogram, block, totals, rules)
        gained = simd.where(scores > 0, scores - before, 0)
        simd.store(gains, block, simd.load(gains, block, _LANES) + gained)


@routine
def gain(
    gradient: Any, hessian: Any, count: Any, totals: Any, rules: SplitRules, l2: float
) -> float:
    """Twice the fall in loss from sending these sums left; 0 if that is not allowed or is noise."""
    is_small = min(count, totals["count"] - count) < rules.min_rows
    if is_small or min(hessian, totals["hessian"] - hessian) < rules.min_hessian:
        return 0.0
    before = _score(totals["gradient"], totals["hessian"], rules.l1, rules.l2)
    after = _score(gradient, hessian, rules.l1, l2) + _score(
        totals["gradient"] - gradient, totals["hessian"] - hessian, rules.l1, l2
    )
    return after - before if after > before * (1 + 1e-10) + rules.min_gain else 0.0


@routine
def _score(gradient: float, hessian: float, l1: int, l2: float) -> float:
    pull = max(abs(float(gradient)) - l1, 0.0)
    return pull * pull / (hessian + l2)


@routine
def rank_categories(cells: AnyArray, rules: SplitRules, keys: Floats, ranked: Rows) -> int:
    """Sort the common categories by their mean gradient into `ranked`, and count them.

    The best set of categories is then a run at one end of that order (Fisher, 1958).
    """
    n_ranked = 0
    for code in range(len(cells)):
        cell = cells[code]
        if cell["count"] >= _MIN_ROWS_IN_SET_MEMBER:
            key = cell["gradient"] / (cell["hessian"] + _SET_PENALTY * rules.per_hessian)
            at = n_ranked
            while at and keys[at - 1] > key:
                keys[at], ranked[at] = keys[at - 1], ranked[at - 1]
                at -= 1
            keys[at], ranked[at] = key, code
            n_ranked += 1
    return n_ranked


@routine
def best_set(
    cells: AnyArray, ranked: Rows, totals: Any, rules: SplitRules
) -> tuple[float, int, int]:
    """The gain of the best set of categories, and its slice of `ranked`."""
    best_gain, first, last = 0.0, 0, 0
    l2 = rules.l2 + _SET_PENALTY * rules.per_hessian
    for from_top in range(2):
        gradient = hessian = count = 0
        for size in range(1, min((len(ranked) + 1) // 2, MAX_SET_SIZE) + 1):
            at = len(ranked) - size if from_top else size - 1
            cell = cells[ranked[at]]
            gradient += cell["gradient"]
            hessian += cell["hessian"]
            count += cell["count"]
            found = gain(gradient, hessian, count, totals, rules, l2)
            if found > best_gain:
                best_gain = found
                first, last = (at, len(ranked)) if from_top else (0, size)
    return best_gain, first, last
