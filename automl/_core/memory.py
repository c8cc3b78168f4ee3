"""How a run shares out its memory, and what things take."""

import math
import os
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from automl._core.errors import InputError
from automl._core.machine import available_bytes

_MEGABYTE = 2**20
_BASE_BUDGET, _BASE_CORE_SECONDS = 550 * _MEGABYTE, 120


@dataclass(frozen=True)
class MemoryBudget:
    """In bytes, beyond the table itself. It does not depend on the number of trials."""

    total: float

    @staticmethod
    def for_run(table_bytes: int, seconds: float, n_slots: int) -> "MemoryBudget":
        """More time makes larger models, and each slot works on its own copy of the table.

        Without a clock it ignores the slots, so that a run is the same with any number of them.
        """
        wanted = _BASE_BUDGET + table_bytes
        if seconds < math.inf:
            growth = max(seconds * n_slots / _BASE_CORE_SECONDS, 1) ** 0.5
            wanted = int(_BASE_BUDGET * growth) + table_bytes * 2 * n_slots
        if (given := os.environ.get("AUTOML_MEMORY_MB")) is None:
            return MemoryBudget(min(wanted, available_bytes() * 0.6))
        if not given.isdecimal() or not int(given):
            raise InputError(f"AUTOML_MEMORY_MB must be a whole number above 0, not {given!r}.")
        return MemoryBudget(int(given) * _MEGABYTE)

    @property
    def for_running_trials(self) -> float:
        return 0.55 * self.total

    @property
    def for_one_trial(self) -> float:
        return 0.27 * self.total

    @property
    def for_kept_models(self) -> float:
        return 0.3 * self.total

    @property
    def for_caches(self) -> float:
        return 0.15 * self.total


def size_of(value: Any) -> int:
    """The bytes in the arrays of a model or of any part of one."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        return sum(size_of(getattr(value, field.name)) for field in fields(value))
    return sum(map(size_of, value)) if isinstance(value, tuple) else 0
