"""One table's features, prepared once and shared by all the models that read them."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np

from automl._core.arrays import Rows, Singles, blocks
from automl.features.binning import Binner, Bins
from automl.features.crosses import Crosses
from automl.features.matrix import Columns
from automl.features.target_statistics import TargetStatistics
from automl.features.term_scores import TermScores

# What is fitted on a fold's training rows, and adds features to the table's own.
Encoder: TypeAlias = TargetStatistics | Crosses | TermScores

_Made = TypeVar("_Made")


@dataclass(frozen=True, eq=False)
class Encoded:
    """An encoder's features for one table. Those of its own training rows are safe to train on."""

    encoder: Encoder
    values: Singles

    @cached_property
    def bins(self) -> Bins:
        return self.encoder.binner.transform(self.values)


class Features:
    """Everything is made on first use, and once: other threads that want it wait."""

    def __init__(
        self, columns: Columns, binner: Binner | None = None, room: float = math.inf
    ) -> None:
        """`room` is for what was learned, in bytes. What exceeds it is learned again later."""
        self.columns, self.binner, self._room = columns, binner, room
        self._made: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        self._learned_bytes: dict[Hashable, int] = {}
        self.seconds_to_learn: dict[str, float] = {}  # the latest encoder of each kind

    def __reduce__(self) -> tuple[Any, ...]:
        return Features, (self.columns, self.binner, self._room)

    def bins(self, encoded: tuple[Encoded, ...] = (), rows: Rows | None = None) -> Bins:
        """The table's own features and then the encoders', for all rows or for these."""
        binner = self.binner
        assert binner is not None
        parts = [self.once("bins", lambda: binner.transform(self.columns.matrix))]
        parts += [each.bins for each in encoded]
        if rows is not None:
            parts = [part.take(rows) for part in parts]
        return Bins.join(parts) if encoded else parts[0]

    def values(self, encoded: tuple[Encoded, ...] = (), rows: Rows | None = None) -> Columns:
        parts: list[Any] = [self.columns.matrix, *(each.values for each in encoded)]
        if not encoded:
            return Columns(parts[0] if rows is None else parts[0][rows], self.columns.n_levels)
        n_levels = np.zeros(sum(part.shape[1] for part in parts), np.int64)
        n_levels[: len(self.columns.n_levels)] = self.columns.n_levels
        if rows is None:
            return Columns(np.hstack(parts), n_levels)
        matrix = np.empty((len(rows), len(n_levels)))
        for some in blocks(*matrix.shape):  # whole, the parts would be a second copy
            np.concatenate([part[rows[some]] for part in parts], axis=1, out=matrix[some])
        return Columns(matrix, n_levels)

    def encode(self, encoder: Encoder) -> Encoded:
        """For rows that the encoder did not learn from."""
        return self.once(encoder, lambda: Encoded(encoder, encoder.transform(self.columns)))

    def learn(
        self, name: tuple[str, int], fit: Callable[[], tuple[Encoder, Singles] | None]
    ) -> Encoded | None:
        """The encoder of this kind and seed, if the table has a use for it."""

        def make() -> Encoded | None:
            started, fitted = time.perf_counter(), fit()
            self.seconds_to_learn[name[0]] = time.perf_counter() - started
            return fitted and Encoded(*fitted)

        encoded = self.once(name, make)
        with self._locks.setdefault("room", threading.Lock()):
            self._learned_bytes.pop(name, None)  # so that it counts as the newest
            self._learned_bytes[name] = encoded.values.nbytes * 5 // 4 if encoded else 0
            while sum(self._learned_bytes.values()) > self._room:
                del self._learned_bytes[oldest := next(iter(self._learned_bytes))]
                self._made.pop(oldest, None)
        return encoded

    def once(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        with self._locks.setdefault(key, threading.Lock()):
            made: _Made = self._made.get(key, self)
            if made is self:
                made = self._made[key] = make()
        return made
