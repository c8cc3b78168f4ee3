"""How kernels are compiled and cached.

Kernels run without the GIL and without Numba's memory manager: they allocate nothing, so threads
that share a table never contend for its reference count. Callers hand in all working memory.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.extending import register_jitable

from automl.arrays import Matrix

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# Enough for sums to vectorise. Full fastmath would also assume that no value is NaN.
_REORDERING = {"reassoc", "contract", "nsz"}
_COMPILED_CODE = re.compile(
    rb"^(@kernel|@routine|@inlined|@vectorised|from numba.extending )", re.MULTILINE
)


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if folder := cache_folder():
        # Numba reads the setting once, here, so other users of Numba never see the change.
        setting, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = setting
    return cast(_Function, compiled)


def routine(function: _Function) -> _Function:
    """Let kernels call a function. Called from Python it stays plain Python."""
    return cast(_Function, register_jitable(**_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """A `routine` that is called so often that passing its arguments would show."""
    return cast(_Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def vectorised(function: _Function) -> _Function:
    """A `routine` whose floating-point sums may be reordered."""
    return cast(_Function, register_jitable(fastmath=_REORDERING, **_OPTIONS)(function))


@register_jitable(**_OPTIONS | {"_nrt": True})  # type: ignore[untyped-decorator]
def multiply(left: Matrix, right: Matrix, product: Matrix) -> None:
    """A product on BLAS. It allocates nothing, but Numba types it only with its memory manager."""
    np.dot(left, right, product)


@cache
def cache_folder() -> Path | None:
    """Where compiled kernels are kept, or None if that place cannot be written.

    Numba watches only a kernel's own file and would miss an edit to a routine in another, so the
    folder is named after all the sources that hold compiled code.
    """
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if _COMPILED_CODE.search(source):
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("automl")
    folder = Path(root, f"kernels-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
