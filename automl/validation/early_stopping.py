"""Choosing on validation rows, such as when to stop, without biasing their score.

The option that ships is the best on all of those rows. But each part of them is scored with the
option that was best on the other parts, a choice that knew nothing of its targets.
"""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from automl._core.arrays import Floats, Integers

_Option = TypeVar("_Option")


class EarlyStopping(Generic[_Option]):
    """Keeps the best option so far. The learner decides how long to wait for a better one."""

    def __init__(self, weights: Floats, part_starts: Integers) -> None:
        """Both are of the validation rows."""
        self._weights = weights
        self.part_starts = np.append(part_starts, len(self._weights))
        if not len(self._weights):
            self.part_starts = np.zeros(2, np.int64)
        n_parts = len(self.part_starts) - 1
        # A row for the choice that ships, then one for each part: the parts that it may look at.
        self._sees = np.vstack([np.ones(n_parts), 1 - np.eye(n_parts)[: n_parts * (n_parts > 1)]])
        self._losses = np.full(len(self._sees), np.inf)
        self._options: list[_Option | None] = [None] * len(self._sees)

    @property
    def best(self) -> _Option | None:
        return self._options[0]

    @property
    def best_without_each_part(self) -> tuple[_Option, ...]:
        return tuple(option for option in self._options[1:] if option is not None)

    def consider(self, option: _Option, row_losses: Floats) -> None:
        by_part = np.add.reduceat(row_losses * self._weights, self.part_starts[:-1])
        self.consider_all([option], by_part[None])

    def consider_all(self, options: Sequence[_Option], losses_by_part: Floats) -> None:
        """The earliest of equally good options wins."""
        totals = np.nan_to_num(losses_by_part @ self._sees.T, nan=np.inf)
        for choice, first in enumerate(totals.argmin(axis=0).tolist()):
            if totals[first, choice] < self._losses[choice] or self._options[choice] is None:
                self._losses[choice] = totals[first, choice]
                self._options[choice] = options[first]
