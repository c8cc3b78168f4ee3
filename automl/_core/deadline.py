"""The signal that long work looks at between its steps."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class StopSignal(Protocol):
    """A `threading.Event` is one, and so is a `Deadline`."""

    def is_set(self) -> bool: ...


class Deadline:
    """A moment on this process's clock. Without `seconds` it never comes."""

    def __init__(self, seconds: float = math.inf, parent: StopSignal | None = None) -> None:
        self._start = time.perf_counter()
        self._end = self._start + seconds
        self._parent = parent

    @property
    def seconds_left(self) -> float:
        return self._end - time.perf_counter()

    @property
    def seconds_spent(self) -> float:
        return time.perf_counter() - self._start

    def is_set(self) -> bool:
        return self.seconds_left <= 0 or (self._parent is not None and self._parent.is_set())

    def share(self, fraction: float) -> Deadline:
        """A deadline after this fraction of the time that is left."""
        return Deadline(self.seconds_left * fraction, self)

    def portion(self, fraction: float, already_spent: float = 0.0) -> Deadline:
        """This fraction of the whole time, on the same clock, of which earlier runs spent some."""
        part = Deadline(0, self._parent)
        part._start = self._start - already_spent
        part._end = part._start + (self._end - self._start) * fraction
        return part

    def postpone(self, seconds: float) -> None:
        self._start += seconds
        self._end += seconds


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """A scheduler's request to stop then keeps the work so far. A program's own handler stays."""
    is_main = threading.current_thread() is threading.main_thread()
    is_ours = is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if is_ours:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
