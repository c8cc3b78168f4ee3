"""The target: which task it poses, and how its labels are coded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from automl.arrays import AnyArray, Floats
from automl.data.cells import (
    Cells,
    case_variants,
    category_key,
    count_keys,
    factorise,
    holds_numbers,
)
from automl.data.reading import Reader
from automl.data.spelling import UNKNOWN, Spelling
from automl.errors import InputError, listed, unknown_name, warn

Task: TypeAlias = Literal["binary", "multiclass", "regression"]

# Whole numbers are taken for classes if there are at most this many, each with a few rows.
_MOST_INFERRED_CLASSES = 20
_FEWEST_ROWS_PER_INFERRED_CLASS = 3
MOST_CLASSES = 2000
_ROWS_TO_PROBE = 20_000
# Beyond this, squared errors overflow.
_LARGEST_VALUE = 1e100
_GAP_LABELS = {"NA", "N/A", "NaN", "nan", "NULL", "null", "#N/A", "?"}
_LARGEST_WEIGHT = 1e20  # gradients are in single precision


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    task: Task
    classes: AnyArray  # in `numpy.unique` order; empty for regression
    positive: int = 1
    spelling: Spelling = UNKNOWN

    @staticmethod
    def infer(
        cells: Cells,
        task: str | None,
        positive_class: object = None,
        reader: Reader | None = None,
        written: Cells | None = None,  # the cells as a file has them, if they were typed since
    ) -> Target:
        """`task` may also be "classification", which leaves the number of classes open."""
        name, reader = str(cells.name), reader or Reader(pd.DataFrame())
        if task not in (None, "classification", *get_args(Task)):
            raise unknown_name("task", task, get_args(Task))
        probe = cells.iloc[:_ROWS_TO_PROBE]
        if (
            holds_numbers(cells.dtype)
            and task in (None, "regression")
            and probe.nunique() > MOST_CLASSES
        ):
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
        if task == "regression" or (task is None and _looks_continuous(known, n_distinct, reader)):
            if positive_class is not None:
                raise InputError("positive_class is for binary tasks, but this one is regression.")
            spelling = reader.require(known if written is None else written, "number").spelling
            return Target(name, "regression", np.empty(0), spelling=spelling)

        _check_classes(name, task, keys, n_distinct, len(known))
        classes = _classes(known)
        task_found: Task = "binary" if len(classes) == 2 else "multiclass"
        reading = None if written is None or written is cells else reader.guess(written)
        spelling = reading.spelling if reading else UNKNOWN
        return Target(name, task_found, classes, _positive_index(classes, positive_class), spelling)

    def encode(self, cells: Cells, reader: Reader | None = None) -> Floats:
        """Each row's value or class index, with NaN where it has none."""
        reader = reader or Reader(pd.DataFrame())
        if self.task == "regression":
            values = reader.require(cells, "number", self.spelling).values
            if len(huge := np.flatnonzero(np.abs(values) > _LARGEST_VALUE)):
                raise InputError(
                    f"The target {self.name!r} is {values[huge[0]]} in row {huge[0] + 1}; "
                    f"its size must be under {_LARGEST_VALUE:g}."
                )
            return values
        if (
            holds_numbers(self.classes.dtype)
            and not holds_numbers(cells.dtype)
            and reader.guess(cells)
        ):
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
    if task is None and n_classes == 3 and (gap := _GAP_LABELS.intersection(keys)):
        raise InputError(
            f"The target {name!r} has two classes and {listed(gap)}. If that marks a missing "
            "value, empty those cells; if it is a class, set the task to multiclass."
        )
    if task == "binary" and n_classes > 2:
        raise InputError(f"The task is binary, but {name!r} has {n_classes} classes.")
    if n_classes > _MOST_INFERRED_CLASSES and n_classes > n_rows / 2:
        raise InputError(
            f"The target {name!r} has {n_classes} different values in {n_rows} rows, "
            f"such as {listed(keys[:3])}: too many for classes. If they are amounts, "
            "make them plain numbers and the task regression."
        )
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"The target {name!r} has {n_classes:,} classes; the limit is {MOST_CLASSES:,}."
        )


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


def _looks_continuous(known: Cells, n_distinct: int, reader: Reader) -> bool:
    is_few = n_distinct <= (2 if holds_numbers(known.dtype) else _MOST_INFERRED_CLASSES)
    reading = (
        None if is_few or isinstance(known.dtype, pd.CategoricalDtype) else reader.guess(known)
    )
    if reading is None or reading.kind != "number" or reading.is_code or reading.is_plain:
        return False
    values = reading.values
    most_classes = min(_MOST_INFERRED_CLASSES, len(values) / _FEWEST_ROWS_PER_INFERRED_CLASS)
    return n_distinct > most_classes or bool((values != np.rint(values)).any())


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


def _positive_index(classes: AnyArray, positive_class: object) -> int:
    if positive_class is None:
        return 1
    if len(classes) != 2:
        raise InputError(f"positive_class needs two classes, but there are {len(classes)}.")
    keys = [category_key(label) for label in classes]
    if category_key(positive_class) not in keys:
        raise unknown_name("positive_class", positive_class, keys)
    return keys.index(category_key(positive_class))
