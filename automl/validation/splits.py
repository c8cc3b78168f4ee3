"""The split plan: which rows train and which validate, decided once for every stage."""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import Floats, Integers, Rows, all_rows
from automl._core.errors import InputError
from automl.validation.structure import PLAIN, Fold, Structure
from automl.validation.targets import Targets

HOLDOUT_SHARE = 0.2
_FEWEST_ROWS = 4
_FEWEST_ROWS_WITH_HOLDOUT = 25
_COMBINER_FOLDS = 5
_PARTS = 4
_STOPPING_SHARE, _ENOUGH_ROWS_TO_STOP = 0.12, 30
_SHARE_OF_TIME_VALIDATED = 0.5
_ENOUGH_OF_THE_ROWS = 0.84  # with more, the mean of the folds is as good as a fit on all


class Split(NamedTuple):
    """The rows of one fit."""

    training: Rows
    validation: Rows  # scored; if they are few or in time order, they do not also stop the learner
    stopping: Rows  # the validation rows, part after part, or else rows taken from training
    part_starts: Integers

    @staticmethod
    def of_all(rows: Rows) -> "Split":
        return Split(rows, rows[:0], rows[:0], np.zeros(1, np.int64))


@dataclass(frozen=True, eq=False)
class SplitPlan:
    folds: tuple[Split, ...]
    holdout: Rows  # in no fold; empty unless blending or a second layer needs it
    combiner_rows: Rows  # what the combiners that ship are fitted on
    combiner_folds: tuple[Fold, ...]  # where they are validated
    is_given: bool  # the folds are the user's
    # Else the folds protect a structure that a random draw, such as a bootstrap, would ignore.
    is_random: bool
    # Under time order, the rows that each member is fitted on again, to learn from the latest.
    refit: Rows | None = None
    # Otherwise those that the selected members are fitted on again, if the folds lack enough.
    all_training: Rows | None = None

    @cached_property
    def scored(self) -> Rows:
        """The rows that some fold validates."""
        return _union([fold.validation for fold in self.folds])

    @cached_property
    def evaluated(self) -> Rows:
        """The rows that every entry of the leaderboard is scored on."""
        return _union([fold.validation for fold in self.combiner_folds])

    @property
    def validated_by(self) -> str:
        return "holdout" if len(self.holdout) or len(self.folds) == 1 else "cv"


def plan_splits(
    rows: Rows,
    targets: Targets,
    cv: int | list[Fold],
    rng: np.random.Generator,
    *,
    holdout_share: float = 0.0,
    is_blending: bool = False,
    given_validation: bool = False,
) -> SplitPlan:
    """`cv` is a list of folds, or their number, where 1 stands for a single holdout."""
    structure, strata, everything = targets.structure, targets.strata, rows
    _check_rows(len(rows), with_holdout=holdout_share > 0)
    holdout = rows[:0]
    if holdout_share:
        if isinstance(cv, list):
            raise InputError(
                "This ensemble draws its own holdout, which would ignore the folds given as cv or "
                'validation. Leave those out, or use ensemble="stacking".'
            )
        rows, holdout = structure.hold_out(rows, strata, holdout_share, rng)
    folds = (
        _restricted(cv, rows, structure) if isinstance(cv, list) else _deal(rows, targets, cv, rng)
    )
    _require(bool(folds) and bool(len(holdout) or not holdout_share), structure)
    scored = _union([fold.validation for fold in folds])

    combiner_rows = holdout if is_blending else scored
    combiner_folds: tuple[Fold, ...]
    if len(holdout) and not is_blending:
        combiner_folds = (Fold(scored, holdout),)
    elif isinstance(cv, list) and len(folds) > 1 and structure.is_plain:
        combiner_folds = _along(folds, scored)
    else:
        combiner_folds = structure.deal(combiner_rows, strata, _COMBINER_FOLDS, rng)
    if given_validation and not combiner_folds:
        combiner_folds = PLAIN.deal(combiner_rows, strata, _COMBINER_FOLDS, rng)
    _require(bool(combiner_folds), structure)

    is_timed = structure.times is not None and not given_validation
    is_apart = [
        is_timed or (not given_validation and _is_too_small(fold, structure)) for fold in folds
    ]
    splits = tuple(map(partial(_with_stopping_rows, targets, rng), folds, is_apart))
    trained = _union([fold.training for fold in folds]) if isinstance(cv, list) else everything
    lacks_rows = len(splits[0].training) < _ENOUGH_OF_THE_ROWS * len(trained)
    may_retrain = lacks_rows and not (is_timed or is_blending or given_validation)
    return SplitPlan(
        splits,
        holdout,
        combiner_rows,
        combiner_folds,
        is_given=isinstance(cv, list),
        is_random=structure.is_plain and not isinstance(cv, list) and len(folds) > 1,
        refit=everything if is_timed else None,
        all_training=trained if may_retrain else None,
    )


def read_folds(
    cv: Any, X: Any, y: Floats, groups: Integers | None = None
) -> int | list[Fold] | None:
    """A splitter or index pairs as a list of folds. A count or None passes through."""
    if cv is None:
        return None
    if isinstance(cv, Integral):
        _check_rows(len(y), with_holdout=False)
        if not 2 <= int(cv) <= len(y):
            raise InputError(f"cv must be a fold count from 2 to {len(y)}, not {cv}.")
        return int(cv)
    try:
        with warnings.catch_warnings():  # the folds are checked against the groups all the same
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs = list(cv.split(X, y, groups) if hasattr(cv, "get_n_splits") else cv)
        rows = all_rows(len(y))
        folds = [Fold(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except (TypeError, ValueError, IndexError) as cause:
        raise InputError(
            "cv must be a fold count, a scikit-learn splitter or (train, test) pairs of row "
            f"positions: {cause}"
        ) from None
    if not folds:
        raise InputError("cv holds no folds.")
    return folds


def _check_rows(n_rows: int, *, with_holdout: bool) -> None:
    fewest = _FEWEST_ROWS_WITH_HOLDOUT if with_holdout else _FEWEST_ROWS
    if n_rows < fewest:
        purpose = "An ensemble with a holdout" if with_holdout else "Cross-validation"
        raise InputError(
            f"{purpose} needs at least {fewest} rows with a target (n_samples = {n_rows})."
        )


def _require(could_split: bool, structure: Structure) -> None:
    if not could_split:
        needs = {"groups": structure.groups, "distinct values of time_order": structure.times}
        lacking = " or ".join(name for name, given in needs.items() if given is not None)
        raise InputError(
            f"There are too few {lacking or 'rows'} to keep the validation rows apart from those "
            "that train the models and their ensemble."
        )


def _deal(rows: Rows, targets: Targets, n_folds: int, rng: np.random.Generator) -> tuple[Fold, ...]:
    if n_folds == 1:
        share = float(np.clip(5000 / len(rows), 0.05, 0.15))
        fold = targets.structure.hold_out(rows, targets.strata, share, rng)
        if len(targets.structure.deal(fold.validation, targets.strata, 2, rng)):
            return (fold,)
        n_folds = 2  # the holdout is one group or one moment, where no combiner could be scored
    if targets.structure.times is not None:
        shares = 1 - _SHARE_OF_TIME_VALIDATED * np.arange(n_folds, 0, -1) / n_folds
        return targets.structure.forward(rows, shares, rng)
    return targets.structure.deal(rows, targets.strata, n_folds, rng)


def _is_too_small(fold: Fold, structure: Structure) -> bool:
    """For its validation rows to choose each other's stopping round, as a lone row or group is."""
    if structure.groups is not None and not np.ptp(structure.groups[fold.validation]):
        return True
    enough = np.clip(_STOPPING_SHARE * len(fold.training) / 2, _PARTS, _ENOUGH_ROWS_TO_STOP)
    return bool(len(fold.validation) < enough)


def _with_stopping_rows(
    targets: Targets, rng: np.random.Generator, fold: Fold, apart: bool
) -> Split:
    structure, strata, (training, validation) = targets.structure, targets.strata, fold
    if apart:
        # Rows that stop a learner have influenced it, so they come from its own side.
        for each in (structure, Structure(structure.groups), PLAIN):
            earlier, stopping = each.hold_out(training, strata, _STOPPING_SHARE, rng)
            if 0 < len(stopping) <= len(earlier):
                return Split(earlier, validation, stopping, np.zeros(1, np.int64))
        return Split(training, validation, training[:0], np.zeros(1, np.int64))
    dealt = Structure(structure.groups).deal(validation, strata, _PARTS, rng)
    parts = [part.validation for part in dealt or PLAIN.deal(validation, strata, _PARTS, rng)]
    ordered = np.concatenate(parts or [validation])
    return Split(training, ordered, ordered, np.cumsum([0, *map(len, parts[:-1])]))


def _along(folds: tuple[Fold, ...], scored: Rows) -> tuple[Fold, ...]:
    """Folds of the scored rows in which what the user's own folds keep together stays so."""
    fold_of = np.zeros(len(scored), np.int64)
    for number, fold in enumerate(folds):
        fold_of[np.searchsorted(scored, fold.validation)] = number % _COMBINER_FOLDS
    if not np.ptp(fold_of):
        fold_of = np.arange(len(scored)) % _COMBINER_FOLDS
    return tuple(Fold(scored[fold_of != each], scored[fold_of == each]) for each in set(fold_of))


def _restricted(folds: list[Fold], rows: Rows, structure: Structure) -> tuple[Fold, ...]:
    """The user's folds, checked, and without the rows that have no target or no weight."""
    kept = tuple(Fold(*(np.intersect1d(side, rows) for side in fold)) for fold in folds)
    for number, fold in enumerate(kept):
        if fault := structure.fault_of(fold):
            raise InputError(f"Fold {number} of cv or validation {fault}.")
    return kept


def _union(parts: list[Rows]) -> Rows:
    is_in = np.zeros(max(int(part.max()) for part in parts) + 1, np.bool_)
    for part in parts:
        is_in[part] = True
    return np.flatnonzero(is_in).astype(np.uint32)
