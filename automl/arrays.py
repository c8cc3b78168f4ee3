"""Names for the array types that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.integer[Any]]
# One byte per cell keeps a table in the cache. Code 0 is a missing value.
Codes: TypeAlias = NDArray[np.uint8]
# Unsigned, so that kernels index with them without a check for negative values.
Rows: TypeAlias = NDArray[np.uint32]
# Labels as the user gave them, or records.
AnyArray: TypeAlias = NDArray[Any]


def all_rows(n_rows: int) -> Rows:
    return np.arange(n_rows, dtype=np.uint32)


def rows_where(mask: Flags) -> Rows:
    return np.flatnonzero(mask).astype(np.uint32)
