"""Numbers to one-byte codes, which are all that a tree needs to know of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from automl._core import simd
from automl._core.arrays import Codes, Flags, Floats, Integers, Matrix, blocks
from automl._core.jit import inlined, kernel, routine
from automl._core.stored import stored
from automl._core.tracing import operation

MISSING = 0
MAX_BINS = 255
# Quantiles of this many rows are as good as those of all.
_SAMPLE_ROWS = 200_000
_LANES = 16


class Bins(NamedTuple):
    """A binned table."""

    codes: Codes  # (features, rows)
    n_codes: Integers  # per feature, MISSING included
    is_category: Flags  # per feature: the order of its codes means nothing
    edges: Floats  # as in `Binner`

    @property
    def n_features(self) -> int:
        return len(self.codes)

    @property
    def n_rows(self) -> int:
        return int(self.codes.shape[1])

    def take(self, rows: Integers) -> Bins:
        return self._replace(codes=self.codes.take(rows, axis=1))

    @staticmethod
    def join(parts: Sequence[Bins]) -> Bins:
        """The features of all parts, side by side."""
        return Bins(*(np.concatenate(field) for field in zip(*parts, strict=True)))


@stored("Binner")
class Binner:
    """The edges between a number's bins. Its code is one more than the count of edges below it.

    A category keeps its code. One without a bin of its own takes the path of a missing value.
    """

    edges: Floats  # of all features, end to end: two fewer than a feature has codes
    n_codes: Integers
    is_category: Flags

    @staticmethod
    def fit(
        matrix: Matrix, max_bins: int | None = MAX_BINS, n_levels: Integers | None = None
    ) -> Binner:
        """Bins of about equal size or, without `max_bins`, one for every distinct value."""
        n_rows, n_features = matrix.shape
        n_levels = np.zeros(n_features, np.int64) if n_levels is None else n_levels
        sample: slice | Integers = slice(None)
        if max_bins and n_rows > _SAMPLE_ROWS:
            sample = np.sort(np.random.default_rng(0).integers(n_rows, size=_SAMPLE_ROWS))
        max_bins = int(max_bins or max(n_rows, n_levels.max(initial=0)))
        n_codes, edges = np.empty(n_features, np.int64), [np.empty(0)]
        for group in blocks(n_features, min(n_rows, _SAMPLE_ROWS)):
            ordered = np.array(matrix[sample, group].T, dtype=np.float64, order="C")
            if not n_levels[group].all():  # a category needs no edges
                ordered.sort(axis=1)
            counts, found = np.empty(ordered.shape[1], np.int64), np.empty(len(ordered) * max_bins)
            n_edges = _find_edges(ordered, n_levels[group], max_bins, counts, found, n_codes[group])
            edges.append(found[:n_edges].copy())
        return Binner(np.concatenate(edges), n_codes, n_levels > 0)

    def transform(self, matrix: Matrix) -> Bins:
        return Bins(self.codes_of(matrix), self.n_codes, self.is_category, self.edges)

    @operation
    def codes_of(self, matrix: Matrix) -> Codes:
        """(features, rows)."""
        codes: Codes = np.empty(matrix.shape[::-1], self._code_type)
        tables = self.edges, self.n_codes, self.is_category, np.empty(_LANES * (_LANES + 1))
        if len(matrix) == 1:
            _assign_codes(matrix.astype(np.float64).ravel(), 1, 1, 0, 1, codes, *tables)
            return codes
        for rows in blocks(*matrix.shape):
            # Flat, with its steps, so that one compiled kernel serves either memory order.
            block = np.array(matrix[rows], np.float64)  # the copy also brings it into the cache
            by_row = block.strides[0] >= block.strides[1]
            row_step, feature_step = (block.shape[1], 1) if by_row else (1, len(block))
            cells = block.ravel("C" if by_row else "F")
            _assign_codes(cells, row_step, feature_step, rows.start, len(block), codes, *tables)
        return codes

    @cached_property
    def _code_type(self) -> type:
        return np.uint8 if self.n_codes.max(initial=0) <= MAX_BINS + 1 else np.uint32


def edges_by_feature(edges: Floats, n_codes: Integers) -> list[Floats]:
    return np.split(edges, np.cumsum(n_codes - 2)[:-1])


@kernel
def _find_edges(
    ordered: Floats,
    n_levels: Integers,
    max_bins: int,
    counts: Integers,
    edges: Floats,
    n_codes: Integers,
) -> int:
    n_edges = 0
    for feature in range(len(ordered)):
        if n_levels[feature]:
            n_codes[feature] = min(n_levels[feature], max_bins) + 1
            for level in range(1, n_codes[feature] - 1):
                edges[n_edges] = level + 0.5
                n_edges += 1
            continue
        values = ordered[feature]
        n_distinct = _collapse_repeats(values, counts)
        bin_size, rows_left = _even_bin_size(counts[:n_distinct], max_bins)
        bins_left, filled = max_bins, 0.0
        for i in range(n_distinct - 1):
            filled += min(counts[i], bin_size)
            is_full = filled + min(counts[i + 1], bin_size) / 2 > rows_left / bins_left
            if bins_left > 1 and (is_full or n_distinct - i <= bins_left):
                middle = values[i] / 2 + values[i + 1] / 2
                # Between infinities or neighbouring floats there is no middle.
                edges[n_edges] = middle if values[i] <= middle < values[i + 1] else values[i]
                n_edges += 1
                rows_left -= filled
                bins_left -= 1
                filled = 0.0
        n_codes[feature] = max_bins - bins_left + 2
    return n_edges


@routine
def _collapse_repeats(ordered: Floats, counts: Integers) -> int:
    """Move the distinct values to the front and count each. Sorting has put NaNs last."""
    n_distinct = 0
    for value in ordered:
        if np.isnan(value):
            break
        if n_distinct == 0 or value != ordered[n_distinct - 1]:
            ordered[n_distinct] = value
            counts[n_distinct] = 0
            n_distinct += 1
        counts[n_distinct - 1] += 1
    return n_distinct


@routine
def _even_bin_size(counts: Integers, max_bins: int) -> tuple[float, float]:
    """Rows per bin and in all, where a value that is commoner than that counts as one bin."""
    bin_size, total = np.inf, 0.0
    for _ in range(8):
        total = 0.0
        for count in counts:
            total += min(count, bin_size)
        bin_size = max(total / max_bins, 1.0)
    return bin_size, total


@kernel
def _assign_codes(
    cells: Floats,
    row_step: int,
    feature_step: int,
    first_row: int,
    n_rows: int,
    all_codes: Codes,
    all_edges: Floats,
    n_codes: Integers,
    is_category: Flags,
    padded: Floats,
) -> None:
    first_edge = 0
    for feature in range(len(all_codes)):
        values, codes = cells[feature * feature_step :], all_codes[feature][first_row:]
        edges = all_edges[first_edge : first_edge + n_codes[feature] - 2]
        first_edge += len(edges)
        n_runs = len(edges) // _LANES + 1
        is_padded = n_runs <= min(_LANES, n_rows)
        if is_padded:
            _pad(edges, padded)
        run_ends = simd.load(padded, _LANES * _LANES, _LANES)
        for i in range(n_rows):
            value = values[np.uint64(i * row_step)]
            if is_category[feature]:
                code = int(value) if 1 <= value < len(edges) + 2 else MISSING
            elif is_padded:  # find the run of edges, then the place in it
                first = _LANES * _count(value > run_ends) if n_runs > 1 else 0
                code = 1 + first + _count(value > simd.load(padded, first, _LANES))
            else:
                code = 1 + count_below(edges, value)
            codes[i] = MISSING if np.isnan(value) else code


@inlined
def _count(mask: simd.Vector) -> int:
    return simd.count_bits(simd.as_bits(mask))


@routine
def _pad(edges: Floats, padded: Floats) -> None:
    """The edges in whole runs, and at the end the last edge of each run."""
    simd.store(padded, len(edges) // _LANES * _LANES, simd.repeat(np.inf, _LANES))
    simd.store(padded, _LANES * _LANES, simd.repeat(np.inf, _LANES))
    for i in range(len(edges)):
        padded[i] = edges[i]
    for run in range(len(edges) // _LANES):
        padded[_LANES * _LANES + run] = edges[_LANES * run + _LANES - 1]


@routine
def count_below(ascending: Matrix, limit: Any) -> int:
    """Bisection without a branch to mispredict."""
    count, n_places = 0, len(ascending) + 1
    while n_places > 1:
        half = n_places // 2
        count += half * (ascending[np.uint64(count + half - 1)] < limit)
        n_places -= half
    return count
