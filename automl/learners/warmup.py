"""Getting the kernels ready: compiled the first time, read from the cache after that."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import event

from automl.arrays import all_rows
from automl.features.binning import Binner
from automl.learners.core import Training
from automl.learners.registry import ALGORITHMS


class _CompileTimer(event.TimingListener):  # type: ignore[misc]
    def __init__(self, on_first_compile: Callable[[], None]) -> None:
        super().__init__()
        self._announcements = [on_first_compile]

    def on_start(self, started: Any) -> None:
        while self._announcements:
            self._announcements.pop()()
        super().on_start(started)


def warm_up(on_compile: Callable[[], None]) -> float:
    """Run every kernel once. Returns the seconds spent compiling, which `on_compile` precedes."""
    timer = _CompileTimer(on_compile)
    with event.install_listener("numba:compile", timer):
        columns, rows = np.arange(8.0).reshape(2, 4), all_rows(4)
        bins = Binner.fit(columns).transform(columns)
        training = Training(bins, columns[0], np.ones(4), 0, rows)
        for algorithm in ALGORITHMS["tree"], ALGORITHMS["hist_booster"]:
            algorithm.fit(training, algorithm.settings_type()).predictor.predict(bins, rows)
    return float(timer.duration) if timer.done else 0.0
