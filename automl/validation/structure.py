"""Which rows belong together and which come first. Every split of rows, at any stage, is made here.

With groups, no group has rows on both sides. With times, the validation rows are all later than
the training rows. With both, the validation rows are later and of other groups.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, all_rows

# Of the groups with rows on both sides of a moment, the share whose later rows validate.
_SHARE_OF_LASTING_GROUPS = 1 / 3


class Fold(NamedTuple):
    training: Rows
    validation: Rows


@dataclass(frozen=True, eq=False)
class Structure:
    """`strata`, in each method, has a value per row of the table, to be spread evenly."""

    groups: Integers | None = None  # a number per row, from 0
    times: Integers | None = None  # a rank per row

    @property
    def is_plain(self) -> bool:
        return self.groups is None and self.times is None

    def take(self, rows: Integers) -> Structure:
        return Structure(
            *(None if each is None else each[rows] for each in (self.groups, self.times))
        )

    def deal(
        self, rows: Rows, strata: Floats, n_folds: int, rng: np.random.Generator
    ) -> tuple[Fold, ...]:
        """Up to `n_folds` folds; none if the rows are all of one group or one moment."""
        if self.times is not None:
            return self.forward(rows, np.arange(1, n_folds + 1) / (n_folds + 1), rng)
        fold_of = self._ranks(rows, strata, rng) % n_folds
        folds = (Fold(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(n_folds))
        return tuple(fold for fold in folds if len(fold.training) and len(fold.validation))

    def hold_out(self, rows: Rows, strata: Floats, share: float, rng: np.random.Generator) -> Fold:
        """Set aside about this share of the rows; none only if they cannot be split."""
        if self.times is not None:
            return next(iter(self.forward(rows, np.array([1 - share]), rng)), Fold(rows, rows[:0]))
        ranks = self._ranks(rows, strata, rng)
        n_units = int(ranks.max()) + 1
        n_held = min(max(round(share * n_units), 1), n_units - 1)
        is_held = np.zeros(n_units, np.bool_)
        is_held[((np.arange(n_held) + 0.5) * n_units / max(n_held, 1)).astype(np.int64)] = True
        return Fold(rows[~is_held[ranks]], rows[is_held[ranks]])

    def forward(self, rows: Rows, shares: Floats, rng: np.random.Generator) -> tuple[Fold, ...]:
        """A fold that starts to validate after each of these shares of the rows, in time order."""
        assert self.times is not None
        times = self.times[rows]
        moments, counts = np.unique(times, return_counts=True)
        if len(moments) < 2:
            return ()
        places = np.searchsorted(counts.cumsum(), shares * len(rows), side="right")
        if len(np.unique(places.clip(1, len(moments) - 1))) < len(shares):  # few, large moments
            places = np.maximum(min(places[0], len(moments) - len(shares)), 1) + np.arange(
                len(shares)
            )
        starts = moments[np.unique(places.clip(1, len(moments) - 1))]
        spans = zip(starts, [*starts[1:], moments[-1] + 1], strict=True)
        cuts = (
            Fold(rows[times < start], rows[(times >= start) & (times < end)])
            for start, end in spans
        )
        folds = (self._groups_apart(fold, rng) for fold in cuts)
        return tuple(fold for fold in folds if len(fold.training) and len(fold.validation))

    def sample(self, rows: Rows, strata: Floats, size: int, rng: np.random.Generator) -> Rows:
        """About `size` of the rows, the latest if they have an order, and some of every stratum."""
        if size >= len(rows):
            return rows
        keys = rng.random(len(rows), np.float32) if self.times is None else -self.times[rows]
        is_kept = np.zeros(len(rows), np.bool_)
        is_kept[np.argpartition(keys, size)[:size]] = True
        if self.times is not None and np.ptp(self.times[rows[is_kept]]) < 10:  # too few to split
            return Structure().sample(rows, strata, size, rng)
        labels = strata[rows].astype(np.intp)
        counts = np.bincount(labels)
        wanted = np.minimum(counts, max(size // (10 * len(counts)), 1))
        for label in np.flatnonzero(np.bincount(labels[is_kept], None, len(counts)) < wanted):
            # Only up to what chance would give, or one row: more would distort the class shares.
            own = np.flatnonzero(labels == label)
            is_kept[own[np.argsort(keys[own])[: -(-len(own) * size // len(rows))]]] = True
        return rows[is_kept]

    def fault_of(self, fold: Fold) -> str:
        """Of a fold that the user made; empty if it is sound."""
        (training, validation), groups, times = fold, self.groups, self.times
        if not len(training) or not len(validation):
            return "has no rows to train on or none to test on"
        if len(np.intersect1d(training, validation)):
            return "tests on rows that it also trains on"
        if groups is not None and len(np.intersect1d(groups[training], groups[validation])):
            return "tests on groups that it also trains on"
        if times is not None and times[training].max() >= times[validation].min():
            return "tests on rows that are not later than all it trains on"
        return ""

    def units(self, n_rows: int) -> Integers:
        """For each row, a number that it shares with the rows that it is not independent of."""
        if self.times is not None:
            # Blocks of time. With about the root of the rows in each, they are both long and many.
            n_blocks = int(np.clip(n_rows**0.5 / 2, 2, 30))
            n_earlier = np.searchsorted(np.sort(self.times), self.times)
            return np.unique(n_earlier * n_blocks // n_rows, return_inverse=True)[1]
        if self.groups is not None:
            return np.unique(self.groups, return_inverse=True)[1]
        return np.arange(n_rows)

    def _ranks(self, rows: Rows, strata: Floats, rng: np.random.Generator) -> Rows:
        """The place of each row, or of its group, in a random order with like next to like."""
        if self.groups is None:
            return _places(rng, strata[rows])
        _, group_of, sizes = np.unique(self.groups[rows], return_inverse=True, return_counts=True)
        _, stratum_of, counts = np.unique(strata[rows], return_inverse=True, return_counts=True)
        rarest = np.full(len(sizes), len(rows))  # a group goes with the rarest class that it has
        np.minimum.at(rarest, group_of, counts[stratum_of])
        return _places(rng, np.log2(sizes).round(), rarest)[group_of]

    def _groups_apart(self, fold: Fold, rng: np.random.Generator) -> Fold:
        if self.groups is None:
            return fold
        earlier, later = self.groups[fold.training], self.groups[fold.validation]
        lasting = rng.permutation(np.intersect1d(earlier, later))
        validating, training = np.split(lasting, [round(len(lasting) * _SHARE_OF_LASTING_GROUPS)])
        return Fold(
            fold.training[~np.isin(earlier, validating)], fold.validation[~np.isin(later, training)]
        )


PLAIN = Structure()


def _places(rng: np.random.Generator, *keys: Floats | Integers) -> Rows:
    """Each item's place when they are shuffled and then sorted, by the last key first."""
    shuffled = rng.permutation(len(keys[0]))
    places = np.empty(len(shuffled), np.uint32)
    places[shuffled[np.lexsort([key[shuffled] for key in keys])]] = all_rows(len(shuffled))
    return places
