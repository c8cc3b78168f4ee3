"""Getting the kernels ready: compiled the first time, read from the cache after that."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numba.core import event

from automl._core.arrays import Floats, all_rows
from automl._core.kernel_cache import can_write_cache
from automl._core.machine import count_cores
from automl.features.binning import MAX_BINS, Binner
from automl.features.cross_screening import screen_crosses
from automl.features.matrix import Columns
from automl.features.target_statistics import fit_target_statistics
from automl.learners.algorithms.boosting import CELLS_WORTH_A_HELPER
from automl.learners.core import TrainingData
from automl.learners.registry import ALGORITHMS
from automl.validation.targets import Targets

# Tiny fits that between them run every kernel, in two halves that take about as long to compile.
_FITS = {name: spec.warm_up for name, spec in ALGORITHMS.items() if spec.warm_up is not None}
_FIRST_HALF = {name: _FITS[name] for name in ("hist_booster", "knn")}
_ON_DEMAND = ("additive",)  # slow to compile, and in no default search
_SECOND_HALF = {name: _FITS[name] for name in _FITS if name not in (*_FIRST_HALF, *_ON_DEMAND)}


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self.started_at: float | None = None

    def on_start(self, _: Any) -> None:
        if self.started_at is None:
            self.started_at = time.monotonic()
            self._action()

    def on_end(self, _: Any) -> None:
        pass

    @property
    def seconds(self) -> float:
        return 0.0 if self.started_at is None else time.monotonic() - self.started_at


@contextmanager
def first_compile(action: Callable[[], None]) -> Iterator[_FirstCompile]:
    """Calls the action if anything is compiled meanwhile, and counts the seconds from then."""
    with event.install_listener("numba:compile", listener := _FirstCompile(action)):
        yield listener


def warm_up(
    on_compile: Callable[[], None],
    algorithms: Collection[str] = (),
    *,
    exact: bool = False,
    threaded: bool = False,
) -> float:
    """Run the kernels once. Returns the seconds spent compiling, which `on_compile` precedes.

    Exact splits have wider codes and so kernels of their own, which a default search never needs.
    Nor does it need the thread pool of a single booster.
    """
    helpers = ExitStack()

    def begin_compiling() -> None:
        on_compile()
        if can_write_cache() and count_cores() > 1 and not getattr(sys, "frozen", False):
            helpers.enter_context(_compile_second_half(exact=exact))

    with first_compile(begin_compiling) as compiling, helpers:
        _run(_FIRST_HALF, exact=exact)
        _run({name: _FITS[name] for name in _ON_DEMAND if name in algorithms}, exact=False)
        if threaded:
            _run(_FIRST_HALF, exact=False, n_threads=2)
        helpers.close()  # waits; if the helper failed, its half is compiled here
        _run(_SECOND_HALF, exact=exact)
    return compiling.seconds


def _compile_second_half(*, exact: bool) -> subprocess.Popen[bytes]:
    """Numba compiles one function at a time per process, so a second core needs a second one."""
    program = f"from {__name__} import _run, _SECOND_HALF; _run(_SECOND_HALF, exact={exact})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program], env=environment, stderr=subprocess.DEVNULL
    )


def _run(fits: dict[str, Any], *, exact: bool, n_threads: int = 1) -> None:
    for n_values in [4, MAX_BINS + 1] if exact else [4]:
        n_rows = n_values if n_threads == 1 else CELLS_WORTH_A_HELPER
        matrix = np.arange(float(n_rows))[:, None] % n_values
        bins = Binner.fit(matrix, max_bins=None).transform(matrix)
        if fits is _SECOND_HALF:
            _run_encoders(matrix)
        for name, params in fits.items():
            settings = ALGORITHMS[name].make_settings(**params)
            inputs = bins if ALGORITHMS[name].takes_bins(settings) else matrix
            target, weights, rows = matrix[:, 0].copy(), np.ones(n_rows), all_rows(n_rows)
            training = TrainingData(inputs, target, weights, 0, rows, n_threads=n_threads)
            ALGORITHMS[name].fit(training, settings).predictor.predict(inputs)


def _run_encoders(matrix: Floats) -> None:
    columns, rows = Columns(np.hstack([matrix, matrix]), np.full(2, 9)), all_rows(len(matrix))
    targets = Targets(matrix[:, 0].copy(), np.ones(len(matrix)), np.empty(0), 1, 1)
    fit_target_statistics(columns, "pairs", targets, rows, np.random.default_rng(0))
    screen_crosses(columns.matrix, np.arange(2), matrix, matrix + 1, np.random.default_rng(0))
