"""Names for the array types that pass between modules."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automl._core.tracing import operation

Floats: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.floating[Any]]  # (rows, features), in either precision
Flags: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.integer[Any]]
# Where seven digits are enough, half the bytes are twice the speed.
Singles: TypeAlias = NDArray[np.float32]
# One byte per cell keeps a table in the cache; exact splits take four. Code 0 is a missing value.
Codes: TypeAlias = NDArray[np.uint8 | np.uint32]
# Unsigned, so that kernels index with them without a check for negative values.
Rows: TypeAlias = NDArray[np.uint32]
# Labels as the user gave them, or records.
AnyArray: TypeAlias = NDArray[Any]

SMALLEST_PROBABILITY = 2.0**-52
_CELLS_PER_BLOCK = 2**17
_SUMS_WITHOUT_BLAS = 8


def all_rows(n_rows: int) -> Rows:
    return np.arange(n_rows, dtype=np.uint32)


def rows_where(mask: Flags) -> Rows:
    return np.flatnonzero(mask).astype(np.uint32)


def blocks(length: int, width: int) -> Iterator[slice]:
    """Cut `length` items of `width` numbers each into pieces that fit in the cache."""
    step = max(_CELLS_PER_BLOCK // max(width, 1), 1)
    return (slice(first, first + step) for first in range(0, length, step))


def by_blocks(function: Callable[[Any], Floats], matrix: Matrix, width: int) -> Floats:
    """A function of the rows, applied to as many at a time as fit in the cache at this width."""
    if len(matrix) < 2 or len(matrix) * width <= _CELLS_PER_BLOCK:
        return function(matrix)
    first, *others = blocks(len(matrix), width)
    head = function(matrix[first])
    results = np.empty((len(matrix), head.shape[1]), head.dtype)
    results[first] = head
    for rows in others:
        results[rows] = function(matrix[rows])
    return results


def weighted_sums(matrix: Matrix, weights: Matrix) -> Floats:
    """`matrix @ weights.T`. For a few sums BLAS gains little, and its threads spin beside ours."""
    is_light = isinstance(matrix, np.ndarray) and len(weights) <= _SUMS_WITHOUT_BLAS
    sums: Floats = np.einsum("rf,sf->rs", matrix, weights) if is_light else matrix @ weights.T
    return sums


@operation
def softmax(scores: Floats) -> Floats:
    """Over the last axis, which is moved first meanwhile: NumPy reduces short rows slowly."""
    odds: Floats = np.array(scores.T, order="C")
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= reduce(np.add, odds)  # in the same order for one row as for many
    return np.ascontiguousarray(odds.T)
