"""The split plan: which rows train and which judge, decided once for every stage."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from automl.arrays import Floats, Rows, all_rows
from automl.errors import InputError
from automl.metrics import Truth

HOLDOUT_SHARE = 0.2
_FEWEST_ROWS = 4
_FEWEST_ROWS_WITH_HOLDOUT = 25


class Fold(NamedTuple):
    training: Rows
    validation: Rows


@dataclass(frozen=True, eq=False)
class SplitPlan:
    folds: tuple[Fold, ...]
    scored: Rows  # the rows that some fold validates
    holdout: Rows  # in no fold; empty unless blending needs it
    # Else the folds are the user's, and protect a structure that a random draw would ignore.
    is_random: bool

    @property
    def judged(self) -> Rows:
        """The rows that combiners learn from and that the leaderboard is scored on."""
        return self.holdout if len(self.holdout) else self.scored


def plan_splits(
    rows: Rows, strata: Floats, cv: Any, *, with_holdout: bool, rng: np.random.Generator
) -> SplitPlan:
    """Split `rows`, spreading each stratum evenly. `cv` is a count, None, or a list of folds."""
    fewest = _FEWEST_ROWS_WITH_HOLDOUT if with_holdout else _FEWEST_ROWS
    if len(rows) < fewest:
        purpose = "Blending" if with_holdout else "Cross-validation"
        raise InputError(
            f"{purpose} needs at least {fewest} rows with a target (n_samples = {len(rows)})."
        )
    is_ours = cv is None or isinstance(cv, Integral)
    holdout = rows[:0]
    if with_holdout:
        if not is_ours:
            raise InputError(
                "Blending draws a random holdout, which would ignore the folds given as cv. "
                'Give cv as a count, or use ensemble="stacking".'
            )
        rows, holdout = hold_out(rows, strata, HOLDOUT_SHARE, rng)
    if not is_ours:
        folds = tuple(_restricted(fold, rows, number) for number, fold in enumerate(cv))
    elif cv is None:
        folds = deal_folds(rows, strata, min(8 if len(rows) < 5_000 else 5, len(rows)), rng)
    elif 2 <= cv <= len(rows):
        folds = deal_folds(rows, strata, cv, rng)
    else:
        raise InputError(f"cv must be a fold count from 2 to {len(rows)}, not {cv}.")
    scored = np.unique(np.concatenate([fold.validation for fold in folds]))
    return SplitPlan(folds, scored, holdout, is_random=is_ours)


def strata_of(truth: Truth) -> Floats:
    """Classes are spread evenly over folds; values are all one stratum."""
    return truth.values if len(truth.classes) else np.zeros(len(truth.values))


def read_folds(cv: Any, X: Any, y: Floats) -> Any:
    """A splitter or index pairs as a list of checked folds. A count or None passes through."""
    if cv is None or isinstance(cv, Integral):
        return cv
    try:
        pairs = cv.split(X, y) if hasattr(cv, "get_n_splits") else cv
        rows = all_rows(len(y))
        folds = [Fold(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except (TypeError, ValueError, IndexError) as cause:
        raise InputError(
            "cv must be a fold count, a scikit-learn splitter or (train, test) pairs of row "
            f"positions, such as GroupKFold().split(X, groups=groups): {cause}"
        ) from None
    if not folds:
        raise InputError("cv holds no folds.")
    return folds


def deal_folds(
    rows: Rows, strata: Floats, n_folds: int, rng: np.random.Generator
) -> tuple[Fold, ...]:
    """Deal the rows out like cards, one stratum after the other."""
    fold_of = _stratified_ranks(strata[rows], rng) % n_folds
    return tuple(Fold(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(n_folds))


def hold_out(rows: Rows, strata: Floats, share: float, rng: np.random.Generator) -> Fold:
    """Set aside about this share of each stratum, leaving at least one row on either side."""
    n_held = min(max(round(share * len(rows)), 1), len(rows) - 1)
    held_ranks = ((np.arange(n_held) + 0.5) * len(rows) / max(n_held, 1)).astype(np.int64)
    is_held = np.isin(_stratified_ranks(strata[rows], rng), held_ranks)
    return Fold(rows[~is_held], rows[is_held])


def _stratified_ranks(strata: Floats, rng: np.random.Generator) -> Rows:
    shuffled = rng.permutation(len(strata))
    ranks = np.empty(len(strata), np.uint32)
    ranks[shuffled[np.argsort(strata[shuffled], kind="stable")]] = all_rows(len(strata))
    return ranks


def _restricted(fold: Fold, rows: Rows, number: int) -> Fold:
    """The user's fold without the rows that have no target or no weight."""
    fold = Fold(np.intersect1d(fold.training, rows), np.intersect1d(fold.validation, rows))
    if not len(fold.training) or not len(fold.validation):
        raise InputError(f"Fold {number} of cv has no rows to train on or none to test on.")
    if len(np.intersect1d(*fold)):
        raise InputError(f"Fold {number} of cv tests on rows that it also trains on.")
    return fold
