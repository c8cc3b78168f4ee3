"""The split search of extra trees: one random threshold per feature, sixteen features at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automl._core import simd
from automl._core.arrays import Codes, Floats, Integers, Rows, Singles, all_rows, blocks
from automl._core.jit import inlined
from automl.features.binning import Bins, count_below
from automl.learners.trees.purity import (
    COUNT,
    FIRST_SLOT,
    NO_SPLIT,
    VECTOR,
    WEIGHT,
    CartRules,
    Node,
    split_purity,
)
from automl.learners.trees.sampling import draw_next, random_below

LANES = 16
_LOWEST_VALUE = 0.25  # missing values lie at 0, so a threshold below this sets them apart
_SHARE_OF_RANK = 0.02  # keeps neighbours apart, however far away an outlier lies
_N_SHARES = 2**13


class Places(NamedTuple):
    """Where each code lies between 0 and 1, so that thresholds are even in value, not in rank."""

    of_rows: Singles  # (rows, features), padded to whole vectors; no rows if nodes gather them
    of_codes: Singles  # of all features, end to end
    starts: Integers
    shares: Singles  # random numbers, of which a node takes a run from a random start

    @staticmethod
    def of(bins: Bins, features_per_split: int, rng: np.random.Generator) -> Places:
        starts = np.cumsum(np.append(0, bins.n_codes))
        of_codes = np.zeros(starts[-1], np.float32)
        _place_codes(bins.edges.clip(-1e300, 1e300), starts, of_codes)
        width = -(-bins.n_features // LANES) * LANES
        # If all features are wanted, or all fit in one vector, they are read where they lie.
        n_rows = bins.n_rows if bins.n_features <= max(LANES, features_per_split) else 0
        of_rows = simd.aligned_empty((n_rows, width), np.dtype(np.float32))
        of_rows[:, bins.n_features :] = 0
        for rows in blocks(*of_rows.shape):
            of_rows[rows, : bins.n_features] = of_codes[bins.codes[:, rows].T + starts[:-1]]
        return Places(of_rows, of_codes, starts, rng.random(_N_SHARES + LANES, np.float32))


NO_PLACES = Places(
    np.empty((0, 0), np.float32),
    np.empty(0, np.float32),
    np.empty(0, np.int64),
    np.empty(0, np.float32),
)


def _place_codes(edges: Floats, starts: Integers, places: Singles) -> None:
    n_bins = np.diff(starts) - 1
    feature = np.repeat(np.arange(len(n_bins)), n_bins)
    first_bin = np.cumsum(n_bins) - n_bins
    rank, last_rank = np.arange(len(feature)) - first_bin[feature], (n_bins - 1)[feature]
    edges, first_edge = np.append(edges, 0.0), first_bin[feature] - feature

    def middle(rank: Integers) -> Floats:
        """Halfway between a bin's edges. The outer bins are as wide as their neighbours."""
        inner = np.minimum(np.maximum(rank, 1), np.maximum(last_rank - 1, 0))
        below, above = edges[first_edge + np.maximum(inner - 1, 0)], edges[first_edge + inner]
        return np.where(last_rank > 1, below + (above - below) * (rank - inner + 0.5), rank)

    lowest, highest = middle(0 * rank), middle(last_rank)
    by_value = (middle(rank) - lowest) / np.where(highest > lowest, highest - lowest, 1)
    shares = (1 - _SHARE_OF_RANK) * by_value + _SHARE_OF_RANK * rank / np.maximum(last_rank, 1)
    places[starts[feature] + 1 + rank] = _LOWEST_VALUE + (1 - _LOWEST_VALUE) * shares


class Lanes(NamedTuple):
    """Working memory with a lane per feature."""

    gathered: Singles  # (rows, LANES): the places of the drawn features; empty if not needed
    positions: Rows  # 0, 1, 2, ...
    bounds: Singles  # two rows: the lowest place, and the threshold
    sums: Floats  # (sums, LANES), of the rows that go left
    scores: Floats  # NO_SPLIT where the rules forbid it, or no row goes left

    @staticmethod
    def allocate(n_rows: int, n_sums: int, places: Places) -> Lanes:
        if len(places.of_rows) or not len(places.starts):  # read where they lie, or not random
            n_rows = 0
        gathered = simd.aligned_empty((n_rows, LANES), np.dtype(np.float32))
        gathered.fill(0)  # lanes that stay unused must not hold denormal numbers, which are slow
        return Lanes(
            gathered,
            all_rows(n_rows),
            np.empty((2, LANES), np.float32),
            simd.aligned_empty((n_sums, LANES), np.dtype(np.float64)),
            simd.aligned_empty((LANES,), np.dtype(np.float64)),
        )


@inlined
def best_random_split(
    codes: Codes,
    places: Places,
    rows: Rows,
    node: Node,
    n_sums: int,
    rules: CartRules,
    lanes: Lanes,
) -> tuple[float, int, int, int]:
    """The best (purity, feature, low, high) among random features and thresholds."""
    totals, left, features = node.totals[:n_sums], node.left, node.features
    best, best_feature, best_threshold, missing_goes_right = NO_SPLIT, 0, np.float32(0), False
    first, n_wanted, gathers = 0, rules.features_per_split, len(lanes.gathered) > 0
    while first < len(features) and (first < n_wanted or best == NO_SPLIT):
        last = min(first + LANES, n_wanted if gathers and first < n_wanted else len(features))
        source, positions, offset = places.of_rows, rows, first
        if gathers:
            _gather_places(codes, places, rows, node, first, last, lanes.gathered)
            source, positions, offset = lanes.gathered, lanes.positions[: len(rows)], 0
        shares = simd.load(places.shares, random_below(node.random, _N_SHARES), LANES)
        _sum_left_sides(source, positions, offset, shares, lanes, node, n_sums, rules)
        _score_by_squares(lanes, totals, rules)

        best_lane = -1
        for tried in range(first, last):
            if tried >= n_wanted and best > NO_SPLIT:
                break
            if not gathers and n_wanted < len(features):
                draw_next(features, tried, node.random)
            lane = np.uint32(tried - first if gathers else features[tried] - first)
            score = lanes.scores[lane]
            if rules.use_entropy and score > NO_SPLIT:
                for k in range(n_sums):
                    left[k] = lanes.sums[k, lane]
                score = split_purity(left, totals, rules)
            best_lane, best = (int(lane) if score > best else best_lane), max(best, score)
        if best_lane >= 0:
            best_feature = features[first + best_lane] if gathers else first + best_lane
            lowest, best_threshold = lanes.bounds[0, best_lane], lanes.bounds[1, best_lane]
            # With no missing values here to learn from, they follow the majority.
            missing_goes_right = (lowest > 0) & (2 * lanes.sums[WEIGHT, best_lane] < totals[WEIGHT])
        first = last
    of_codes = places.of_codes[places.starts[best_feature] : places.starts[best_feature + 1]]
    high = count_below(of_codes, best_threshold) - 1
    return best, int(best_feature), int(missing_goes_right), high


@inlined
def _gather_places(
    codes: Codes, places: Places, rows: Rows, node: Node, first: int, last: int, gathered: Singles
) -> None:
    """Draw these features. Their bytes stay in the cache where a table of all places would not."""
    for lane in range(last - first):
        draw_next(node.features, first + lane, node.random)
        feature = node.features[first + lane]
        column, of_codes = codes[feature], places.of_codes[places.starts[feature] :]
        for i in range(len(rows)):
            gathered[i, lane] = of_codes[column[rows[i]]]


@inlined
def _sum_left_sides(
    source: Singles,
    positions: Rows,
    offset: int,
    shares: simd.Vector,
    lanes: Lanes,
    node: Node,
    n_sums: int,
    rules: CartRules,
) -> None:
    """Set thresholds at these shares of each range and sum the rows below them."""
    samples, cells, width = node.samples.reshape(-1), source.reshape(-1)[offset:], source.shape[1]
    lowest = highest = simd.load(cells, positions[0] * width, LANES)
    for i in range(len(positions)):
        places = simd.load(cells, positions[i] * width, LANES)
        lowest, highest = simd.minimum(lowest, places), simd.maximum(highest, places)
    thresholds = lowest + shares * (highest - lowest)
    thresholds = simd.where(thresholds > lowest, thresholds, highest)
    simd.store(lanes.bounds, 0, lowest)
    simd.store(lanes.bounds, 1, thresholds)

    count, zeros, start = simd.repeat(np.int32(0), LANES), simd.repeat(0.0, LANES), np.uint32(0)
    weight = zeros
    for slot in range(FIRST_SLOT, n_sums):
        amount, own = zeros, positions[start : node.slot_ends[slot]]
        amounts = samples[start:]  # weights for classes, or else values
        if rules.n_classes and rules.is_unweighted:
            before = count
            for i in range(len(own)):
                is_left = thresholds > simd.load(cells, own[i] * width, LANES)
                count = simd.where(is_left, count + 1, count)
            amount = simd.widen(count - before, np.float64)
            weight = weight + amount
        elif rules.n_classes or rules.is_unweighted:
            for i in range(len(own)):
                is_left = thresholds > simd.load(cells, own[i] * width, LANES)
                count = simd.where(is_left, count + 1, count)
                amount = simd.where(is_left, amount + amounts[i], amount)
            weight = weight + amount if rules.n_classes else simd.widen(count, np.float64)
        else:
            for i in range(len(own)):
                is_left = thresholds > simd.load(cells, own[i] * width, LANES)
                count = simd.where(is_left, count + 1, count)
                weight = simd.where(
                    is_left, weight + samples[np.uint64(i * VECTOR + WEIGHT)], weight
                )
                amount = simd.where(
                    is_left, amount + samples[np.uint64(i * VECTOR + FIRST_SLOT)], amount
                )
        simd.store(lanes.sums, slot, amount)
        start = node.slot_ends[slot]
    simd.store(lanes.sums, COUNT, simd.widen(count, np.float64))
    simd.store(lanes.sums, WEIGHT, weight)


@inlined
def _score_by_squares(lanes: Lanes, totals: Floats, rules: CartRules) -> None:
    """`split_purity` under Gini impurity or squared error, for all lanes at once."""
    left_squares = right_squares = simd.repeat(0.0, LANES)
    for slot in range(FIRST_SLOT, len(totals)):
        left = simd.load(lanes.sums, slot, LANES)
        right = totals[slot] - left
        left_squares, right_squares = left_squares + left * left, right_squares + right * right
    count, weight = simd.load(lanes.sums, COUNT, LANES), simd.load(lanes.sums, WEIGHT, LANES)
    other_count, other_weight = totals[COUNT] - count, totals[WEIGHT] - weight
    is_allowed = (simd.minimum(count, other_count) >= rules.min_rows_in_leaf) & (
        simd.minimum(weight, other_weight) >= rules.min_weight_in_leaf
    )
    scores = left_squares / weight + right_squares / other_weight
    simd.store(lanes.scores, 0, simd.where(is_allowed, scores, NO_SPLIT))
