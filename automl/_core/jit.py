"""How kernels are compiled.

Kernels run without the GIL and without Numba's memory manager: they allocate nothing, so threads
that share a table never contend for its reference count. Callers hand in all working memory.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from automl._core.arrays import Matrix
from automl._core.kernel_cache import KernelCache
from automl._core.linking import RoutineCompiler

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_OF_ROUTINES = _OPTIONS | {"pipeline_class": RoutineCompiler}
# Enough for sums to vectorise. Full fastmath would also assume that no value is NaN.
_REORDERING = {"reassoc", "contract", "nsz"}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
    return cast(_Function, compiled)


def routine(function: _Function) -> _Function:
    """Let kernels call a function. Called from Python it stays plain Python."""
    return cast(_Function, register_jitable(**_OF_ROUTINES)(function))


def inlined(function: _Function) -> _Function:
    """A `routine` that is called so often that passing its arguments would show."""
    return cast(_Function, register_jitable(forceinline=True, **_OF_ROUTINES)(function))


def vectorised(function: _Function) -> _Function:
    """A `routine` whose floating-point sums may be reordered."""
    return cast(_Function, register_jitable(fastmath=_REORDERING, **_OF_ROUTINES)(function))


@register_jitable(**_OF_ROUTINES | {"_nrt": True})  # type: ignore[untyped-decorator]
def multiply(left: Matrix, right: Matrix, product: Matrix) -> None:
    """A product on BLAS. It allocates nothing, but Numba types it only with its memory manager."""
    np.dot(left, right, product)
