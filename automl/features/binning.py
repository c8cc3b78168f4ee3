"""Numbers to one-byte codes, which are all that a tree needs to know of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from automl.arrays import Codes, Flags, Floats, Integers
from automl.jit import kernel, routine

MISSING = 0
MAX_BINS = 255
# Quantiles of this many rows are as good as those of all.
_SAMPLE_ROWS = 200_000
_SEARCH_BLOCK = 64


class Bins(NamedTuple):
    """A binned table."""

    codes: Codes  # (features, rows)
    n_codes: Integers  # per feature, MISSING included
    is_category: Flags  # per feature: the order of its codes means nothing

    @property
    def n_features(self) -> int:
        return len(self.codes)

    @property
    def n_rows(self) -> int:
        return int(self.codes.shape[1])

    @staticmethod
    def join(parts: Sequence[Bins]) -> Bins:
        """The features of all parts, side by side."""
        return Bins(*(np.concatenate(field) for field in zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Binner:
    """The edges between bins. A value's code is one more than the number of edges below it."""

    edges: Floats  # of all features, end to end
    starts: Integers  # feature f owns edges[starts[f] : starts[f + 1]]
    is_category: Flags

    @staticmethod
    def fit(columns: Floats, max_bins: int = MAX_BINS, is_category: Flags | None = None) -> Binner:
        """Give each of the (features, rows) columns bins of about equal size."""
        n_features, n_rows = columns.shape
        sample = columns
        if n_rows > _SAMPLE_ROWS:
            sample = columns[:, np.random.default_rng(0).integers(n_rows, size=_SAMPLE_ROWS)]
        ordered = np.array(sample, dtype=np.float64, order="C")
        ordered.sort(axis=1)
        edges = np.empty(n_features * max_bins)
        starts = np.zeros(n_features + 1, np.int64)
        _find_edges(ordered, max_bins, np.empty(ordered.shape[1], np.int64), edges, starts)
        if is_category is None:
            is_category = np.zeros(n_features, np.bool_)
        return Binner(edges[: starts[-1]].copy(), starts, is_category)

    def transform(self, columns: Floats) -> Bins:
        columns = np.require(columns, np.float64, ["C", "W"])  # one layout, so one compilation
        codes = np.empty(columns.shape, np.uint8)
        _assign_codes(columns, self.edges, self.starts, codes)
        return Bins(codes, np.diff(self.starts) + 2, self.is_category)


@kernel
def _find_edges(
    ordered: Floats, max_bins: int, counts: Integers, edges: Floats, starts: Integers
) -> None:
    n_edges = 0
    for feature in range(len(ordered)):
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
        starts[feature + 1] = n_edges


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
def _assign_codes(columns: Floats, edges: Floats, starts: Integers, codes: Codes) -> None:
    for feature in range(len(columns)):
        own_edges = edges[starts[feature] : starts[feature + 1]]
        for first in range(0, columns.shape[1], _SEARCH_BLOCK):
            last = first + _SEARCH_BLOCK
            _search_block(columns[feature][first:last], own_edges, codes[feature][first:last])


@routine
def _search_block(values: Floats, edges: Floats, codes: Codes) -> None:
    """Bisect for a block of values in step, so that no search waits for its last comparison."""
    for i in range(len(values)):
        codes[i] = 0
    n_places = len(edges) + 1
    while n_places > 1:
        half = n_places // 2
        pivots = edges[half - 1 :]
        for i in range(len(values)):
            codes[i] += half * (pivots[codes[i]] < values[i])
        n_places -= half
    for i in range(len(values)):
        codes[i] = MISSING if np.isnan(values[i]) else codes[i] + 1
