"""The target: which task it poses, and how its labels are coded."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import timedelta
from typing import Any, get_args

import numpy as np
import pandas as pd

from automl._core.arrays import AnyArray, Floats
from automl._core.errors import InputError, listed, unknown_name, warn
from automl._core.stored import stored
from automl.data.counts import classify_whole_numbers
from automl.data.exposure import ExposureColumn
from automl.parsing.cells import (
    Cells,
    case_variants,
    category_key,
    count_keys,
    factorise,
    holds_numbers,
    probe_of,
)
from automl.parsing.clocks import CLOCK
from automl.parsing.reader import Reader
from automl.parsing.spelling import UNKNOWN, Spelling
from automl.tasks import Task, TaskName, task_with
from automl.validation.targets import UNBOUNDED, Bounds

_FEW_CLASSES = 20
_SENTINELS = [sign * (10**digits - 1) for sign in (-1, 1) for digits in range(2, 10)] + [-9]
_FEWEST_ROWS_FOR_A_SENTINEL = 20
_RARE_SHARE = 0.4
_AFFIRMATIVE = re.compile("1|true|t|yes|y|positive|pos|ja|oui|sí|si|sim|да|是")
MOST_CLASSES = 2000
_ROWS_TO_PROBE = 20_000
# Beyond this, squared errors overflow.
_LARGEST_VALUE = 1e100
_MISSING_LABELS = {"NA", "N/A", "NaN", "nan", "NULL", "null", "#N/A", "?"}
_LARGEST_WEIGHT = 1e20  # gradients are in single precision


@stored("Target")
class TargetCoding:
    name: str
    classes: AnyArray  # in `numpy.unique` order; empty for regression
    positive: int = 1
    spelling: Spelling = UNKNOWN
    exposure: ExposureColumn | None = None

    @property
    def task(self) -> Task:
        return task_with(len(self.classes))

    @staticmethod
    def infer(
        cells: Cells,
        task: str | None,
        positive_class: object = None,
        reader: Reader | None = None,
        written: Cells | None = None,  # the cells as a file has them, if they were typed since
        *,
        may_count: bool = True,  # false for a metric that only scores classes
    ) -> TargetCoding:
        """`task` may also be "classification", which leaves the number of classes open."""
        name, reader = str(cells.name), reader or Reader(pd.DataFrame())
        if task not in (None, "classification", *get_args(TaskName)):
            raise unknown_name("task", task, get_args(TaskName))
        probe = cells.iloc[:_ROWS_TO_PROBE]
        may_be_values = holds_numbers(cells.dtype) and task in (None, "regression")
        if may_be_values and probe.nunique() > MOST_CLASSES:
            cells = probe  # it is plainly a regression, and a key per row would be slow
        positions, keys = factorise(cells)
        known = cells[np.array([key != "" for key in keys])[positions]].infer_objects()
        if variants := {} if holds_numbers(known.dtype) else case_variants(count_keys(known)):
            warn(f"Labels of {name!r} that differ only in letter case count as one class.")
            known = known.map(lambda label: variants.get(category_key(label), label))
        n_distinct = len(set(keys) - {"", *variants})
        if n_distinct < 2:
            found = f"only one class or value, {keys[0]!r}" if n_distinct else "no values"
            raise InputError(f"The target {name!r} has {found}, so there is nothing to learn.")
        if task == "regression" or (
            task is None and _looks_continuous(known, n_distinct, reader, may_count)
        ):
            if positive_class is not None:
                raise InputError("positive_class is for binary tasks, but this one is regression.")
            spelling = reader.require(known if written is None else written, "number").spelling
            return TargetCoding(name, np.empty(0), spelling=spelling)

        _check_classes(name, task, keys, n_distinct, len(known))
        classes = _classes(known)
        reading = None if written is None or written is cells else reader.guess(written)
        spelling = reading.spelling if reading else UNKNOWN
        target = TargetCoding(name, classes, spelling=spelling)
        if positive_class is not None:
            return target.with_positive_class(positive_class)
        if target.task.is_binary:
            share_of_first = float(np.mean(replace(target, spelling=UNKNOWN).encode(known) == 0))
            return replace(target, positive=_default_positive(classes, share_of_first))
        return target

    def with_positive_class(self, label: object) -> TargetCoding:
        if not self.task.is_binary:
            raise InputError(f"positive_class needs two classes, not {len(self.classes)}.")
        keys = [category_key(each) for each in self.classes]
        if category_key(label) not in keys:
            raise unknown_name("positive_class", label, keys)
        return replace(self, positive=keys.index(category_key(label)))

    def continuing(self, earlier: TargetCoding) -> TargetCoding:
        """This target with the task and the positive class of an earlier fit."""
        if earlier.task.is_regression or (earlier.task.is_multiclass and self.task.is_multiclass):
            return self
        known = {category_key(label).casefold() for label in earlier.classes}
        labels = self.classes.tolist()
        if new := [each for each in labels if category_key(each).casefold() not in known]:
            raise InputError(
                f"The model is for the classes {listed(earlier.classes.tolist())}, but the target "
                f"now has {listed(new)}. refit keeps the task, so use automl.fit."
            )
        return replace(earlier, name=self.name, spelling=self.spelling)

    def with_labels_of(self, cells: Cells) -> TargetCoding:
        """With labels that it never saw as further classes, unless most rows have those."""
        if self.task.is_regression:
            return self
        known = {category_key(label).casefold() for label in self.classes}
        counts = count_keys(cells)
        if self._spells_numbers(cells) and not all(map(str.isdecimal, filter(None, counts))):
            return self  # they are numbers in some spelling
        new = {key: count for key, count in counts.items() if key and key.casefold() not in known}
        if not 0 < sum(new.values()) < len(cells) / 2:
            return self
        warn(
            f"{sum(new.values()):,} rows have labels that the model never saw, and count as wrong.",
            f"They are {listed(new)}.",
        )
        return replace(self, classes=np.array([*self.classes.tolist(), *new], object))

    def _spells_numbers(self, cells: Cells) -> bool:
        return holds_numbers(self.classes.dtype) and not holds_numbers(cells.dtype)

    def encode(self, cells: Cells, reader: Reader | None = None) -> Floats:
        """Each row's value or class index, with NaN where it has none."""
        reader = reader or Reader(pd.DataFrame())
        if self.task.is_regression:
            values = reader.require(cells, "number", self.spelling).values
            if len(huge := np.flatnonzero(np.abs(values) > _LARGEST_VALUE)):
                raise InputError(
                    f"The target {self.name!r} is {values[huge[0]]} in row {huge[0] + 1}; "
                    f"its size must be under {_LARGEST_VALUE:g}."
                )
            return values
        if self._spells_numbers(cells) and reader.guess(cells):
            values = reader.require(cells, "number", self.spelling).values
            cells = pd.Series(values).astype("boolean" if self.classes.dtype == bool else "Float64")
        labels = [category_key(label) for label in self.classes]
        index_of: dict[str, float] = {label.casefold(): index for index, label in enumerate(labels)}
        index_of |= {"": np.nan} | {label: index for index, label in enumerate(labels)}
        positions, keys = factorise(cells)
        keys = [
            key if key in index_of or key.casefold() not in index_of else key.casefold()
            for key in keys
        ]
        if unknown := [key for key in keys if key not in index_of]:
            raise InputError(
                f"The target has labels that the model never saw: {listed(unknown)}. "
                f"It knows {listed(self.classes.tolist())}."
            )
        return np.array([index_of[key] for key in keys], np.float64)[positions]


def _check_classes(
    name: str, task: str | None, keys: list[str], n_classes: int, n_rows: int
) -> None:
    if task is None and n_classes == 3 and (markers := _MISSING_LABELS.intersection(keys)):
        raise InputError(
            f"The target {name!r} has two classes and {listed(markers)}. If that marks a missing "
            "value, empty those cells; if it is a class, set the task to multiclass."
        )
    if task == "binary" and n_classes > 2:
        raise InputError(f"The task is binary, but {name!r} has {n_classes} classes.")
    if n_classes > _FEW_CLASSES and n_classes > n_rows / 2:
        raise InputError(
            f"The target {name!r} has {n_classes} different values in {n_rows} rows, "
            f"such as {listed(keys[:3])}: too many for classes. If they are amounts, "
            "make them plain numbers and the task regression."
        )
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"The target {name!r} has {n_classes:,} classes; the limit is {MOST_CLASSES:,}."
        )


def weights_like(weights: Floats, known: Floats, others: Floats) -> Floats:
    """For rows with the `others` as their targets and no weights of their own.

    Where weights go by the target, as class weights do, theirs do too. Else whatever is chosen on
    those rows, such as a calibration, would undo the weights.
    """
    edges = np.unique(known)[:-1]
    if len(edges) >= MOST_CLASSES or (edges % 1).any():
        edges = np.quantile(known, np.arange(1, 10) / 10)
    strata = np.searchsorted(edges, known)
    counts = np.bincount(strata, minlength=len(edges) + 1)
    means = np.where(
        counts, np.bincount(strata, weights, len(counts)) / counts.clip(min=1), weights.mean()
    )
    by_chance = np.count_nonzero(counts) / len(known)
    if not np.ptp(weights) or means[strata].var() <= min(0.1 + 2 * by_chance, 0.99) * weights.var():
        return np.ones(len(others))
    return np.asarray(means[np.searchsorted(edges, others)] / weights.mean())


def read_weights(given: Any, n_rows: int) -> Floats:
    """Checked sample weights; all ones if none are given."""
    if given is None:
        return np.ones(n_rows)
    try:
        weights = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as cause:
        raise InputError(f"sample_weight must hold numbers: {cause}") from None
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if len(wrong := np.flatnonzero(~((weights >= 0) & (weights < _LARGEST_WEIGHT)))):
        raise InputError(
            f"sample_weight is {weights[wrong[0]]} in row {wrong[0] + 1}; "
            f"weights must be numbers that are not negative and under {_LARGEST_WEIGHT:g}."
        )
    if not weights.any():
        raise InputError("sample_weight is zero in every row.")
    return weights


def natural_bounds(values: Floats) -> Bounds:
    """A target keeps to its sign. Shares stop at 1, and percentages that reach 100 stop there."""
    lowest, highest = values.min(), values.max()
    if lowest < 0:
        return (-np.inf, 0.0) if highest <= 0 else UNBOUNDED
    n_at_the_top = np.count_nonzero(values == highest)
    is_ceiling = highest in (1, 100) and n_at_the_top > 1 + 0.01 * len(values)
    is_share = 0.9 < highest <= 1 and lowest < 0.1
    return 0.0, (float(highest) if is_ceiling else 1.0 if is_share else np.inf)


def _looks_continuous(known: Cells, n_distinct: int, reader: Reader, may_count: bool) -> bool:
    if n_distinct > 2 and _holds_durations(known):
        return True
    is_few = n_distinct <= (2 if holds_numbers(known.dtype) else _FEW_CLASSES)
    is_labelled = isinstance(known.dtype, pd.CategoricalDtype)
    reading = None if is_few or is_labelled else reader.guess(known)
    if reading is None or reading.kind != "number" or reading.is_code or reading.is_plain:
        return False
    if (reading.values != np.rint(reading.values)).any():
        return True
    is_regression, caveat = classify_whole_numbers(reading.values, may_count=may_count)
    if caveat:
        taken, other = ("regression", "multiclass")[:: 1 if is_regression else -1]
        warn(
            f"The {n_distinct} values of {known.name!r} {caveat}. The task is taken to be {taken}; "
            f"if it is not, pass task={other!r}."
        )
    return is_regression


def _holds_durations(known: Cells) -> bool:
    """As text, only with seconds: a few times such as 9:00 may well be classes."""
    return known.dtype.kind == "m" or all(
        isinstance(cell, timedelta) or (re.match(CLOCK, str(cell)) and str(cell).count(":") == 2)
        for cell in probe_of(known)
    )


def check_sentinels(values: Floats, name: str) -> None:
    """A code for "missing" that lies far from all other values."""
    for sentinel in np.intersect1d(_SENTINELS, [values.min(), values.max()]):
        others = values[values != sentinel]
        has_enough = len(others) >= _FEWEST_ROWS_FOR_A_SENTINEL
        if has_enough and np.abs(others - sentinel).min() > np.ptp(others) > 0:
            warn(
                f"The target {name!r} is {sentinel:.0f} in {len(values) - len(others):,} rows, far "
                "from its other values. If that marks a missing value, empty those cells."
            )


def _classes(known: Cells) -> AnyArray:
    """One label for each category key, in the type that the labels came in."""
    labels = np.array(known.drop_duplicates().to_numpy())
    if len({type(label) for label in labels}) == 1 and labels.dtype == object:
        labels = np.array([str(label) for label in labels], object)  # such as intervals
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        raise InputError(
            f"The target {known.name!r} mixes types, as in {listed(labels[:5])}. "
            "Make its labels all text or all numbers."
        )
    first_of_key = {category_key(label): at for at, label in reversed(list(enumerate(labels)))}
    return np.sort(labels[list(first_of_key.values())])


def _default_positive(classes: AnyArray, share_of_first: float) -> int:
    """The label that says yes, or else the rare event, or else the last."""
    keys = [category_key(label).casefold() for label in classes]
    says_yes = [bool(_AFFIRMATIVE.fullmatch(key)) for key in keys]
    if says_yes[0] != says_yes[1] and not (keys[0] == "1" and keys[1].isdecimal()):  # as in 1 and 2
        return says_yes.index(True)
    return 0 if share_of_first < _RARE_SHARE else 1
