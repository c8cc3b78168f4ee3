"""Everything that the user says about the rows, read and checked."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automl.arrays import Floats, Rows, rows_where
from automl.data.cells import Cells, parse_numbers, require_parsed
from automl.data.files import read_table
from automl.data.frames import as_frame, take_column
from automl.data.schema import Schema, Table
from automl.data.target import Target, read_weights
from automl.errors import DataWarning, InputError, listed
from automl.metrics import Truth


@dataclass(frozen=True, eq=False)
class Dataset:
    frame: pd.DataFrame
    schema: Schema
    target: Target
    table: Table
    truth: Truth  # of every row; one without a target has no weight

    @property
    def rows(self) -> Rows:
        """The rows that count."""
        return rows_where(self.truth.weights > 0)


def read_training_data(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    task: str | None,
    positive_class: object,
    column_types: Mapping[str, str] | None,
) -> Dataset:
    frame, labels, weights = _separate(as_frame(X, read_table), y, sample_weight)
    target = Target.infer(labels, task, positive_class)
    if not isinstance(column_types, Mapping | None):
        raise InputError('column_types must be a dict such as {"zip": "category"}.')
    copies = [name for name in _copies_of(labels, frame) if name not in (column_types or {})]
    if copies:
        warnings.warn(
            f"{listed(copies)} in X is the target itself, and is ignored.",
            DataWarning,
            stacklevel=3,
        )
    schema = Schema.infer(frame, {**dict.fromkeys(copies, "ignore"), **(column_types or {})})
    return _typed(frame, schema, target, labels, weights)


def _copies_of(labels: Cells, frame: pd.DataFrame) -> list[str]:
    """The named columns that are the target over again, as when `y` was left in `X`."""
    target = labels.astype(object).set_axis(frame.index)
    return [
        name
        for name in frame.columns
        if not name.isdecimal()
        and str(frame[name].iloc[0]) == str(target.iloc[0])  # which spares most the full test
        and frame[name].astype(object).equals(target)
    ]


def read_test_data(X: Any, y: Any, sample_weight: Any, schema: Schema, target: Target) -> Dataset:
    """Rows to judge a model on. Without `y`, they hold the target under its name from the fit."""
    frame, labels, weights = _separate(as_frame(X), target.name if y is None else y, sample_weight)
    return _typed(frame, schema, target, labels, weights)


def _separate(frame: pd.DataFrame, y: Any, weight: Any) -> tuple[pd.DataFrame, Cells, Floats]:
    if not len(frame):
        raise InputError("The table has no rows.")
    frame, labels = take_column(frame, y, "target")
    if weight is not None:
        frame, cells = take_column(frame, weight, "sample_weight")
        weight = require_parsed(cells, parse_numbers(cells), "numbers")
    return frame, labels, read_weights(weight, len(frame))


def _typed(
    frame: pd.DataFrame, schema: Schema, target: Target, labels: Cells, weights: Floats
) -> Dataset:
    values = target.encode(labels)
    is_unknown = np.isnan(values)
    weights = np.where(is_unknown, 0.0, weights)
    if not weights.any():
        raise InputError("No row has both a target and a weight above zero.")
    if is_unknown.any():
        message = f"{is_unknown.sum()} of {len(values)} rows have no target and are left out."
        warnings.warn(message, DataWarning, stacklevel=4)
    # With a mean of one, a penalty means the same whatever unit the weights are in.
    weights /= weights[weights > 0].mean()
    truth = Truth(np.nan_to_num(values), weights, target.classes, target.positive, len(schema.used))
    return Dataset(frame, schema, target, schema.read(frame), truth)
