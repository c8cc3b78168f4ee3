"""Getting the kernels ready: compiled the first time, read from the cache after that."""

import gc
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

import numpy as np
from numba.core import event

from automl._core.arrays import all_rows
from automl._core.instructions import execute
from automl._core.kernel_cache import can_write_cache
from automl._core.machine import count_cores
from automl._core.processes import start_python
from automl.features.binning import MAX_BINS, Binner
from automl.features.cross_screening import screen_crosses
from automl.features.dense import Filler
from automl.features.matrix import Columns
from automl.features.neighbours import Points
from automl.features.target_statistics import fit_target_statistics
from automl.learners.algorithms.boosting import CELLS_WORTH_A_HELPER
from automl.learners.core import TrainingData, take
from automl.learners.registry import ALGORITHMS
from automl.validation.targets import Targets

_FEATURES = "features"  # a job like those that are named after an algorithm
# Compiling makes millions of objects that live on, and collecting would walk them again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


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
    specs = [spec for spec in ALGORITHMS.values() if spec.warm_up is not None]
    first, *others = [
        each.name for each in specs if each.name in algorithms or not each.only_when_named
    ]
    others, compiling_only = [_FEATURES, *others], ExitStack()

    def begin_compiling() -> None:
        on_compile()
        compiling_only.enter_context(_collecting_seldom())
        if can_write_cache() and count_cores() > 1 and not getattr(sys, "frozen", False):
            # It starts from the other end, so the two share the work however fast each is.
            compiling_only.enter_context(_in_another_process(others[::-1], exact=exact))

    with first_compile(begin_compiling) as compiling, compiling_only:
        _run([first, *others], exact=exact)
        if threaded:
            _fit(first, CELLS_WORTH_A_HELPER, n_threads=2)
    return compiling.seconds


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _in_another_process(jobs: list[str], *, exact: bool) -> subprocess.Popen[bytes]:
    """Numba compiles one function at a time per process, so a second core needs a second one."""
    program = f"import gc; gc.disable(); from {__name__} import _run; _run({jobs}, exact={exact})"
    return start_python(program, stderr=subprocess.DEVNULL)


def _run(jobs: list[str], *, exact: bool) -> None:
    for job in jobs:
        if job == _FEATURES:
            _make_features()
            continue
        _fit(job, 4)
        if exact and not ALGORITHMS[job].only_when_named:
            _fit(job, MAX_BINS + 1, MAX_BINS + 1)


def _fit(name: str, n_rows: int, n_values: int = 4, n_threads: int = 1) -> None:
    """A tiny fit that runs all of an algorithm's kernels."""
    spec, matrix = ALGORITHMS[name], np.arange(float(n_rows))[:, None] % n_values
    settings, inputs = spec.make_settings(**spec.warm_up or {}), matrix
    if spec.takes_bins(settings):
        inputs = cast(Any, Binner.fit(matrix, max_bins=None).transform(matrix))
    target, weights, rows = matrix[:, 0].copy(), np.ones(n_rows), all_rows(n_rows)
    training = TrainingData(inputs, target, weights, 0, rows, n_threads=n_threads)
    predictor = spec.fit(training, settings).predictor
    for some in (rows, rows[:1]):
        predictor.predict(take(inputs, some))


def _make_features() -> None:
    values, rng = np.arange(4.0)[:, None], np.random.default_rng(0)
    columns, rows = Columns(np.hstack([values, values]), np.full(2, 9)), all_rows(len(values))
    targets = Targets(values[:, 0].copy(), np.ones(len(values)), np.empty(0), 1, 1)
    if fitted := fit_target_statistics(columns, "pairs", targets, rows, rng):
        fitted[0].transform(columns)
    screen_crosses(columns.matrix, np.arange(2), values, values + 1, rng)
    Filler.fit(columns, clip_to_range=True).transform(columns.matrix)
    Points.of(values).nearest(values, 1)
    execute(np.empty((0, 4), np.uint32), np.empty(0), 0)
