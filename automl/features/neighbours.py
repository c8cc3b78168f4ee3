"""Exact nearest neighbours by brute force, many points per instruction."""

from __future__ import annotations

import numpy as np

from automl._core import simd
from automl._core.arrays import Floats, Integers, Singles
from automl._core.jit import kernel, routine
from automl._core.stored import stored

_LANES = 32
_QUERIES_PER_PASS = 256
_CELLS_PER_TILE = 8192  # of points, which stay in the cache while a block of queries passes
_ROWS_FOR_MEDIANS = 100
_LARGEST = 1e15  # so that squares fit in single precision


@stored("Points")
class Points:
    centres: Floats  # subtracted before single precision drops the digits that a large mean hides
    unit: float
    blocks: Singles  # (blocks, features, lanes), padded with infinity
    n_points: int

    @staticmethod
    def of(matrix: Floats) -> Points:
        # Medians, so that one outlier does not cost all other points their digits.
        sample = matrix[:: len(matrix) // _ROWS_FOR_MEDIANS + 1]
        centres = np.median(sample, axis=0)
        unit = float(np.median(np.abs(sample - centres).max(axis=1))) or 1.0
        padded = np.full((-(-len(matrix) // _LANES) * _LANES, matrix.shape[1]), np.inf, np.float32)
        padded[: len(matrix)] = _in_units(matrix, centres, unit)
        blocks = padded.reshape(-1, _LANES, matrix.shape[1]).transpose(0, 2, 1).copy()
        return Points(centres, unit, blocks, len(matrix))

    def has_shape(self, n_points: int, n_features: int) -> bool:
        shape = -(-n_points // _LANES), n_features, _LANES
        is_sound = self.blocks.dtype == np.float32 and self.blocks.shape == shape
        return is_sound and self.centres.shape == (n_features,) and self.n_points == n_points > 0

    def nearest(self, matrix: Floats, n_neighbours: int, p: int = 2) -> tuple[Integers, Floats]:
        """Each row's nearest points and their Minkowski distances, nearest first."""
        queries = _in_units(matrix, self.centres, self.unit)
        shape = len(queries), min(n_neighbours, self.n_points)
        found, distances = np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32)
        _search(self.blocks, queries, p == 2, found, distances, np.empty(_LANES, np.float32))
        return found, distances.astype(np.float64) ** (1 / p) * self.unit


def _in_units(matrix: Floats, centres: Floats, unit: float) -> Singles:
    return ((matrix - centres) / unit).clip(-_LARGEST, _LARGEST).astype(np.float32, order="C")


@kernel
def _search(
    blocks: Singles,
    queries: Singles,
    squares: bool,
    found: Integers,
    distances: Singles,
    spare: Singles,
) -> None:
    n_features = queries.shape[1]
    per_tile = _CELLS_PER_TILE // (n_features * _LANES) + 1
    for first_query in range(0, len(queries), _QUERIES_PER_PASS):
        for first_block in range(0, len(blocks), per_tile):
            for row in range(first_query, min(first_query + _QUERIES_PER_PASS, len(queries))):
                query, nearest = queries[row], distances[row]
                for block in range(first_block, min(first_block + per_tile, len(blocks))):
                    sums = _distances(blocks[block], query, squares)
                    closer = simd.as_bits(nearest[-1] > sums)
                    if closer:
                        simd.store(spare, 0, sums)
                    while closer:
                        lane = simd.lowest_bit(closer)
                        closer &= closer - 1
                        _insert(found[row], nearest, block * _LANES + lane, spare[lane])


@routine
def _distances(points: Singles, query: Singles, squares: bool) -> simd.Vector:
    # Two sums take turns, so that neither addition waits for the one before it.
    sums = other_sums = simd.repeat(np.float32(0), _LANES)
    for feature in range(len(query)):
        missing = simd.load(points, feature, _LANES) - query[feature]
        terms = missing * missing if squares else simd.maximum(missing, 0 - missing)
        sums, other_sums = other_sums, sums + terms
    return sums + other_sums


@routine
def _insert(found: Integers, distances: Singles, point: int, distance: float) -> None:
    at = len(found) - 1
    if distance < distances[at]:
        while at and distances[at - 1] > distance:
            found[at], distances[at] = found[at - 1], distances[at - 1]
            at -= 1
        found[at], distances[at] = point, distance
