"""The signal that long work looks at between its steps."""

from __future__ import annotations

import math
import time
from typing import Protocol


class StopSignal(Protocol):
    """A `threading.Event` is one, and so is a `Deadline`."""

    def is_set(self) -> bool: ...


class Deadline:
    """A moment on this process's clock. Without `seconds` it never comes."""

    def __init__(self, seconds: float = math.inf, parent: StopSignal | None = None) -> None:
        self._end = time.monotonic() + seconds
        self._parent = parent

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def is_set(self) -> bool:
        return self.seconds_left <= 0 or (self._parent is not None and self._parent.is_set())

    def share(self, fraction: float) -> Deadline:
        """A deadline after this fraction of the time that is left."""
        return Deadline(self.seconds_left * fraction, self)

    def postpone(self, seconds: float) -> None:
        self._end += seconds
