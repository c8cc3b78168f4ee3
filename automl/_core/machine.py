"""The cores and the memory that this process may use, in a container or a batch job too."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

_OWN_GROUPS, _ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LEAST_BYTES = 64 * 2**20


@cache
def count_cores() -> int:
    """joblib sees the limit of a container, but not that of a control group within it."""
    import joblib  # a slow import, which predicting one row does not need

    cores = [joblib.cpu_count()]
    for folder in _control_groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # the other version's files, or no limit
                quota, period = map(int, " ".join(_read(folder / name) for name in names).split())
                cores += [math.ceil(quota / period)] * (quota > 0)
    return int(min(cores))


def count_threads(n_jobs: int) -> int:
    """For work on this machine. A negative `n_jobs` counts back from all cores, as in joblib."""
    return max(min(n_jobs if n_jobs > 0 else count_cores() + 1 + n_jobs, count_cores()), 1)


def one_blas_thread() -> Any:
    """From now on or, as a context manager, meanwhile."""
    from threadpoolctl import threadpool_limits

    import_module("scipy.linalg")  # its own copy of BLAS can be limited only once it is loaded
    return threadpool_limits(1)


def available_bytes() -> int:
    available = [psutil.virtual_memory().available]
    for folder in _control_groups("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limit = int(_read(folder / name))
                use = dict(map(str.split, _read(folder / "memory.stat").splitlines()))
                # Cached files count toward the limit, but give way.
                available.append(limit - int(use.get("anon", use.get("total_rss", 0))))
    return max(min(available), _LEAST_BYTES)


def _control_groups(controller: str) -> Iterator[Path]:
    """On Linux, this process's own and all above it, each of whose limits holds."""
    with suppress(OSError):
        for line in _read(_OWN_GROUPS).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root, own = _ROOT / (controllers and controller), Path(path.lstrip("/"))
                yield from (root / each for each in [own, *own.parents])


def _read(path: Path) -> str:
    return path.read_text("utf-8")
