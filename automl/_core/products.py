"""Matrix products inside kernels, for a right-hand side that is packed once and used often.

They are our own because how BLAS rounds a row depends on the batch that it came in.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from automl._core import simd
from automl._core.arrays import Matrix
from automl._core.jit import routine

# A tile is twelve registers of sums, which leaves four of AVX2's sixteen for the operands.
TILE_ROWS, _TILE_BYTES = 6, 2 * simd.REGISTER_BYTES


def tile_width(dtype: Any) -> int:
    return _TILE_BYTES // int(np.dtype(dtype).itemsize)


def in_whole_tiles(matrix: Matrix) -> Matrix:
    """With zeros as further columns."""
    return np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % tile_width(matrix.dtype))])


def as_panels(matrix: Matrix) -> Matrix:
    """Flat: all rows of the first tile of columns, then those of the next."""
    tiles = in_whole_tiles(matrix).reshape(len(matrix), -1, tile_width(matrix.dtype))
    return aligned([tiles.transpose(1, 0, 2)])


def aligned(parts: list[Matrix]) -> Matrix:
    """End to end, from the start of a cache line."""
    flat = simd.aligned_empty((sum(each.size for each in parts),), parts[0].dtype)
    return np.concatenate(parts, axis=None, out=flat)


def product_in(dtype: Any) -> Callable[[Matrix, int, int, Matrix, Matrix], None]:
    width, zero = tile_width(dtype), dtype(0)

    @routine
    def multiply(left: Matrix, n_rows: int, depth: int, panels: Matrix, product: Matrix) -> None:
        """Of `left[:n_rows, :depth]`. Both matrices have room for whole tiles."""
        zeros = simd.repeat(zero, width)
        for column in range(0, len(panels) // depth, width):
            panel = panels[column * depth :]
            if n_rows == 1:
                total = zeros
                for j in range(depth):
                    total = simd.multiply_add(simd.load(panel, j * width, width), left[0, j], total)
                simd.store(product[0], column, total)
                continue
            for row in range(0, n_rows, TILE_ROWS):
                first = second = third = fourth = fifth = sixth = zeros
                tile = left[row:]
                for j in range(depth):
                    factors = simd.load(panel, j * width, width)
                    first = simd.multiply_add(factors, tile[0, j], first)
                    second = simd.multiply_add(factors, tile[1, j], second)
                    third = simd.multiply_add(factors, tile[2, j], third)
                    fourth = simd.multiply_add(factors, tile[3, j], fourth)
                    fifth = simd.multiply_add(factors, tile[4, j], fifth)
                    sixth = simd.multiply_add(factors, tile[5, j], sixth)
                simd.store(product[row], column, first)
                simd.store(product[row + 1], column, second)
                simd.store(product[row + 2], column, third)
                simd.store(product[row + 3], column, fourth)
                simd.store(product[row + 4], column, fifth)
                simd.store(product[row + 5], column, sixth)

    return multiply


def rows_at_once(n_rows: int) -> int:
    """Whole tiles, as many as stay in the first cache beside a panel."""
    return TILE_ROWS * min(n_rows // TILE_ROWS + 1, 4)
