"""CART's search through all thresholds of a node's features.

Deep trees are mostly tiny nodes that each look at a few features, so a histogram is made per
feature on demand and only its occupied bins are visited.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from automl._core import simd
from automl._core.arrays import AnyArray, Codes, Floats, Integers, Rows
from automl._core.jit import inlined, routine
from automl.features.binning import MAX_BINS, MISSING, Bins
from automl.learners.trees.purity import (
    COUNT,
    FIRST_SLOT,
    NO_SPLIT,
    VECTOR,
    WEIGHT,
    CartRules,
    Node,
    purity,
    split_purity,
    x_log_x,
)
from automl.learners.trees.sampling import draw_next

MULTIWAY = -1  # in place of a split's low end
_N_WORDS = (MAX_BINS + 1) // 64
_SPLIT = np.dtype(
    [(name, np.float64) for name in ("purity", "entropy")]  # the entropy of the branch weights
    + [(name, np.int64) for name in ("low", "high")]
)


class Tally(NamedTuple):
    """Working memory for one feature at a time."""

    histogram: Floats  # the sums of each code, flat; all zero between uses
    occupied: Rows  # the codes that the node's rows have, ascending
    mask: Integers
    splits: AnyArray  # the best of each feature tried

    @staticmethod
    def allocate(bins: Bins, n_sums: int) -> Tally:
        n_codes = int(bins.n_codes.max())
        return Tally(
            np.zeros(n_codes * n_sums),
            np.empty(n_codes + 1, np.uint32),
            np.zeros(_N_WORDS, np.int64),
            np.empty(bins.n_features, _SPLIT),
        )


@inlined
def best_split(
    bins: Bins, rows: Rows, node: Node, n_sums: int, rules: CartRules, tally: Tally
) -> tuple[float, int, int, int]:
    """The best (purity, feature, low, high) among random features."""
    totals, splits, best, n_tried = node.totals[:n_sums], tally.splits, 0, 0
    while n_tried < len(splits):
        draw_next(node.features, n_tried, node.random)
        feature, split = np.int64(node.features[n_tried]), splits[n_tried]
        occupied = tally.occupied[: count_codes(bins, feature, rows, node, n_sums, tally)]
        split["purity"] = NO_SPLIT
        if bins.is_category[feature] and rules.multiway:
            _rate_branches(split, tally.histogram, occupied, totals, rules)
        elif len(occupied) > 1:
            is_category = bins.is_category[feature]
            _scan(split, tally.histogram, occupied, is_category, node.left, totals, rules)
        clear(tally.histogram, occupied, n_sums)
        if split["purity"] > splits[best]["purity"]:
            best = n_tried
        n_tried += 1
        if n_tried >= rules.features_per_split and splits[best]["purity"] > NO_SPLIT:
            break
    if rules.use_gain_ratio:
        best = _best_by_ratio(splits[:n_tried], best, purity(totals, rules.use_entropy))
    split = splits[best]
    return split["purity"], int(node.features[best]), split["low"], split["high"]


@inlined
def count_codes(bins: Bins, feature: Any, rows: Rows, node: Node, n_sums: int, tally: Tally) -> int:
    """Fill the histogram of a feature, list its occupied codes and count them."""
    column, histogram, samples = bins.codes[feature], tally.histogram, node.samples
    if n_sums == VECTOR:
        for i in range(len(rows)):
            cell = column[rows[i]] * VECTOR
            simd.store(
                histogram, cell, simd.load(histogram, cell, VECTOR) + simd.load(samples, i, VECTOR)
            )
    else:
        slot, slot_end = np.uint64(FIRST_SLOT), node.slot_ends[FIRST_SLOT]
        for i in range(len(rows)):
            if i == slot_end:
                slot += np.uint64(1)
                slot_end = node.slot_ends[slot]
            cell = np.uint64(column[rows[i]] * n_sums)
            simd.store(histogram, cell, simd.load(histogram, cell, 2) + simd.load(samples, i, 2))
            histogram[cell + slot] += samples[i, WEIGHT]

    occupied, n_occupied, n_codes = tally.occupied, 0, bins.n_codes[feature]
    if 2 * len(rows) >= n_codes:
        for code in range(n_codes):
            occupied[np.uint32(n_occupied)] = code
            n_occupied += histogram[np.uint64(code * n_sums + COUNT)] > 0
    elif n_codes <= MAX_BINS + 1:
        n_occupied = _sort_by_mask(column, rows, tally.mask, occupied)
    else:
        n_occupied = _sort_distinct(column, rows, occupied)
    return n_occupied


@inlined
def _sort_by_mask(column: Codes, rows: Rows, mask: Integers, occupied: Rows) -> int:
    for row in rows:
        mask[np.uint8(column[row] >> 6)] |= 1 << (column[row] & 63)
    n_occupied = 0
    for i in range(_N_WORDS):
        word: Any = mask[i]
        mask[i] = 0
        while word:
            occupied[np.uint32(n_occupied)] = 64 * i + simd.lowest_bit(word)
            n_occupied += 1
            word &= word - 1
    return n_occupied


@routine
def _sort_distinct(column: Codes, rows: Rows, occupied: Rows) -> int:
    """Shell's sort, for the wide codes of exact splits."""
    for i in range(len(rows)):
        occupied[i] = column[rows[i]]
    gap = len(rows)
    while gap > 1:
        gap = (gap + 2) // 3 | 1
        for i in range(gap, len(rows)):
            code, at = occupied[i], i
            while at >= gap and occupied[at - gap] > code:
                occupied[at] = occupied[at - gap]
                at -= gap
            occupied[at] = code
    n_distinct = 1
    for i in range(1, len(rows)):
        occupied[n_distinct] = occupied[i]
        n_distinct += occupied[i] != occupied[n_distinct - 1]
    return n_distinct


@inlined
def clear(histogram: Floats, occupied: Rows, n_sums: int) -> None:
    for k in range(0, n_sums, VECTOR):
        for code in occupied:
            simd.store(histogram, code * n_sums + k, simd.repeat(0.0, VECTOR))


@inlined
def _scan(
    split: Any,
    histogram: Floats,
    occupied: Rows,
    is_category: bool,
    left: Floats,
    totals: Floats,
    rules: CartRules,
) -> None:
    """Find the best threshold, or the best category to set against the rest."""
    n_sums, has_missing = len(totals), occupied[0] == MISSING
    n_candidates = len(occupied) if is_category and len(occupied) > 2 else len(occupied) - 1
    best, best_position, best_skipped, best_weight = NO_SPLIT, 0, 0, 0.0
    # The first pass sends missing values left. A second, which skips their bin, sends them right.
    for n_skipped in range(2 if has_missing and not is_category else 1):
        if n_sums == VECTOR and not is_category and not rules.use_entropy:
            score, position, weight = _scan_in_registers(
                histogram, occupied[n_skipped:], totals, rules
            )
            if score > best:
                best = score
                best_position = position + n_skipped
                best_skipped = n_skipped
                best_weight = weight
            continue
        for position in range(n_skipped, n_candidates):
            cell = occupied[np.uint32(position)] * n_sums
            carried = 0.0 if is_category or position == n_skipped else 1.0
            for k in range(0, n_sums, VECTOR):
                sums = simd.load(left, k, VECTOR) * carried + simd.load(histogram, cell + k, VECTOR)
                simd.store(left, k, sums)
            score = split_purity(left, totals, rules)
            if score > best:
                best = score
                best_position = position
                best_skipped = n_skipped
                best_weight = left[WEIGHT]
    low = high = int(occupied[best_position])
    if not is_category:
        if high != MISSING:  # codes that no row here has are shared out between the sides
            high = (high + occupied[best_position + 1] - 1) // 2
        # With no missing values here to learn from, they follow the majority.
        low = best_skipped if has_missing else int(2 * best_weight < totals[WEIGHT])
    split["purity"], split["low"], split["high"] = best, low, high
    if rules.use_gain_ratio:
        share = best_weight / totals[WEIGHT]
        split["entropy"] = -x_log_x(share) - x_log_x(1 - share)


@inlined
def _scan_in_registers(
    histogram: Floats, occupied: Rows, totals: Floats, rules: CartRules
) -> tuple[float, int, float]:
    """The common case, with at most two slots. Returns (purity, position, left weight)."""
    n_rows, all_weight, all_first, all_second = totals[0], totals[1], totals[2], totals[3]
    best, best_position, best_weight = NO_SPLIT, 0, 0.0
    count = weight = first = second = 0.0
    for position in range(len(occupied) - 1):
        cell = np.uint64(occupied[position] * VECTOR)
        count, weight = count + histogram[cell], weight + histogram[cell + np.uint64(1)]
        first += histogram[cell + np.uint64(2)]
        second += histogram[cell + np.uint64(3)]
        right_first, right_second = all_first - first, all_second - second
        score = (first * first + second * second) / weight
        score += (right_first * right_first + right_second * right_second) / (all_weight - weight)
        is_better = (
            (score > best)
            & (min(count, n_rows - count) >= rules.min_rows_in_leaf)
            & (min(weight, all_weight - weight) >= rules.min_weight_in_leaf)
        )
        best = score if is_better else best
        best_position = position if is_better else best_position
        best_weight = weight if is_better else best_weight
    return best, best_position, best_weight


@routine
def earns_branch(sums: Floats, rules: CartRules) -> bool:
    return bool(sums[COUNT] >= rules.min_rows_in_leaf and sums[WEIGHT] >= rules.min_weight_in_leaf)


@routine
def _rate_branches(
    split: Any, histogram: Floats, occupied: Rows, totals: Floats, rules: CartRules
) -> None:
    """Rate a branch per category. Categories too small for one keep the node's own prediction."""
    n_branches, score, entropy, rest = 0, 0.0, 0.0, 1.0
    for code in occupied:
        sums = histogram[code * len(totals) : (code + 1) * len(totals)]
        if earns_branch(sums, rules):
            n_branches += 1
            score += purity(sums, rules.use_entropy)
            entropy -= x_log_x(sums[WEIGHT] / totals[WEIGHT])
            rest -= sums[WEIGHT] / totals[WEIGHT]
    if n_branches > 1:
        split["purity"] = score + rest * purity(totals, rules.use_entropy)
        split["entropy"], split["low"] = entropy - x_log_x(rest), MULTIWAY


@routine
def _best_by_ratio(splits: AnyArray, best_by_gain: int, node_purity: float) -> int:
    """C4.5's choice: the highest gain ratio among the splits of at least average gain."""
    total_gain, n_splits = 0.0, 0
    for split in splits:
        if split["purity"] > NO_SPLIT:
            total_gain += split["purity"] - node_purity
            n_splits += 1
    best, best_ratio = best_by_gain, 0.0
    for i in range(len(splits)):
        gain = splits[i]["purity"] - node_purity
        if gain * n_splits >= total_gain * (1 - 1e-9) and gain / splits[i]["entropy"] > best_ratio:
            best, best_ratio = i, gain / splits[i]["entropy"]
    return best
