"""Compiled kernels on disk.

Numba's own cache cannot be read from a folder that cannot be written, raises on a damaged file, and
goes stale when an install is copied, as into a container image. Here each compiled version is one
file with a checksum, named after its argument types and the processor that it is for.
"""

import hashlib
import os
import pickle
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

_COMPILED_CODE = re.compile(rb"^from (automl._core.jit|numba)", re.MULTILINE)
_CHECKSUM_BYTES = 32


@cache
def cache_folder() -> Path:
    """A kernel holds routines from other files, so this is named after all compiled sources."""
    digest = hashlib.sha256(
        f"{numba.__version__} {numba.config.BOUNDSCHECK} {sys.implementation.cache_tag}".encode()
    )
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        if _COMPILED_CODE.search(source := path.read_bytes()):
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("automl")
    return Path(root, f"kernels-{digest.hexdigest()[:16]}")


def can_write_cache() -> bool:
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        return os.access(cache_folder(), os.W_OK)
    return False


class KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        """None if the file is missing or damaged, and the kernel is then compiled."""
        rtsys.initialize(context)  # of all that compiling imports, loading needs only this
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        its_signature, parts = pickle.loads(payload)
        return CompileResult._rebuild(context, *parts) if its_signature == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Two processes write the same, and a reader of half a file sees a wrong checksum."""
        if can_write_cache() and not compiled.library.has_dynamic_globals:
            payload = serialize.dumps((signature, compiled._reduce()))
            with suppress(OSError):
                self._path(signature, compiled.codegen).write_bytes(
                    hashlib.sha256(payload).digest() + payload
                )

    def _path(self, signature: Any, codegen: Any) -> Path:
        version = hashlib.sha256(repr((list(map(str, signature)), codegen.magic_tuple())).encode())
        return cache_folder() / f"{self._name}-{version.hexdigest()[:16]}"
