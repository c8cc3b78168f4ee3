"""Everything that the user says about the rows, read and checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from automl._core.arrays import Floats, Integers, Rows, rows_where
from automl._core.errors import InputError, listed, warn
from automl.data.column import is_named_like_an_id
from automl.data.drift_checks import check_units
from automl.data.exposure import ExposureColumn
from automl.data.frames import Source, as_source, find_name, take_column
from automl.data.schema import Schema, Table
from automl.data.target import (
    TargetCoding,
    check_sentinels,
    natural_bounds,
    read_weights,
    weights_like,
)
from automl.io.typed_table import typed_column
from automl.parsing.cells import Cells, factorise, holds_numbers
from automl.parsing.reader import Reader
from automl.parsing.spelling import UNKNOWN, Spelling
from automl.tasks import Task
from automl.validation.structure import Structure
from automl.validation.targets import Exposure, Targets


class Roles(NamedTuple):
    """Each is None, a value per row, or the name of a column."""

    y: Any
    sample_weight: Any = None
    groups: Any = None
    time_order: Any = None
    exposure: Any = None

    def names(self) -> Roles:
        """Only those that another table can supply too."""
        return Roles(*(str(each) if isinstance(each, str | int) else None for each in self))


@dataclass(frozen=True, eq=False)
class Dataset:
    source: Source  # without the columns that have a role
    schema: Schema
    target: TargetCoding
    table: Table
    targets: Targets  # of every row; one without a target has no weight
    n_validation: int = 0  # rows at the end that only validate
    time_column: str = ""  # that gives the time order, if it is also one of the columns

    @property
    def rows(self) -> Rows:
        """The rows that count."""
        return rows_where(self.targets.weights > 0)

    def take(self, rows: Rows) -> Dataset:
        """The source stays whole, which spares a copy."""
        n_validation = int((rows >= self.table.n_rows - self.n_validation).sum())
        table, targets = self.table.take(rows), self.targets.take(rows)
        return replace(self, table=table, targets=targets, n_validation=n_validation)

    def of_known_classes(self) -> Dataset:
        """Without the rows whose labels the model never saw."""
        targets = self.targets
        classes = self.target.classes
        is_known = targets.values < len(classes) if targets.n_unseen else True
        values, weights = targets.values * is_known, targets.weights * is_known
        known = replace(targets, values=values, weights=weights, classes=classes, n_unseen=0)
        return replace(self, targets=known)

    def with_target(self, target: TargetCoding) -> Dataset:
        """The same classes, of which another may be the positive one."""
        return replace(self, target=target, targets=replace(self.targets, positive=target.positive))


class _Parts(NamedTuple):
    source: Source
    reader: Reader
    labels: Cells
    weights: Floats
    has_weights: bool
    groups: Cells | None
    times: Floats | None
    time_column: str  # if it is among the columns
    is_dated: bool
    exposure: Floats | None
    exposure_column: ExposureColumn | None

    def for_task(self, task: Task) -> _Parts:
        """A number that gives the order serves only a trend. A date also has its calendar."""
        if task.is_regression or self.is_dated or not self.time_column:
            return self
        assert isinstance(self.source, pd.DataFrame)
        return self._replace(source=self.source.drop(columns=self.time_column), time_column="")


def read_training_data(
    X: Any,
    roles: Roles,
    *,
    task: str | None = None,
    positive_class: object = None,
    column_types: Mapping[str, str] | None = None,
    validation: Any = None,
    may_count: bool = True,
    like: tuple[Schema, TargetCoding]
    | None = None,  # of an earlier fit, whose types and task are kept
) -> Dataset:
    named = [*filter(None, roles.names()), *map(str, column_types or ())]
    parts = _separate(as_source(X, only_as_text=None if like else named), roles)
    _mention_index(parts.source)
    labels = parts.labels
    if parts.reader.origin.is_untyped and isinstance(roles.y, str | int):
        labels, _ = typed_column(labels, parts.reader)
    target = TargetCoding.infer(
        labels, task, positive_class, parts.reader, parts.labels, may_count=may_count
    )
    target = target.continuing(like[1]) if like else target
    parts = parts.for_task(target.task)
    if parts.exposure_column and parts.exposure is not None:
        if target.task.is_classification:
            raise InputError("exposure is for counts and amounts, but the task is classification.")
        source, column = parts.exposure_column.or_its_copy(parts.source, parts.exposure)
        parts, target = parts._replace(source=source), replace(target, exposure=column)
        roles = roles._replace(exposure=column.name or roles.exposure)
    copies = [
        name for name in copies_of(parts.labels, parts.source) if name not in (column_types or {})
    ]
    if copies:
        warn(f"{listed(copies)} in X is the target itself, and is ignored.")
    declared = {**dict.fromkeys(copies, "ignore"), **(column_types or {})}
    if parts.time_column and not parts.is_dated:  # it may look like a row id
        declared = {parts.time_column: "number"} | declared
    if like:
        schema = like[0].inferred_again(parts.source, parts.time_column)
    else:
        schema = Schema.infer(parts.source, declared, parts.reader)
    others = (
        [] if validation is None else [_validation_rows(validation, roles).for_task(target.task)]
    )
    data = _typed([parts, *others], schema, target)
    values = data.targets.values[data.rows]
    if target.task.is_regression:
        check_sentinels(values, target.name)
        data = replace(data, targets=replace(data.targets, bounds=natural_bounds(values)))
        data = _as_rates(data, [parts, *others])
    elif holds_numbers(target.classes.dtype):
        check_sentinels(target.classes[values.astype(np.intp)].astype(float), target.name)
    return replace(data, time_column=parts.time_column)


def _mention_index(source: Source) -> None:
    if isinstance(source, pd.DataFrame):
        names = [
            str(name) for name in source.index.names if name is not None and name not in source
        ]
        if unused := [name for name in names if not is_named_like_an_id(name)]:
            warn(
                f"The index {listed(unused)} is not learned from. To use it, pass X.reset_index()."
            )


def _validation_rows(validation: Any, roles: Roles) -> _Parts:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError("validation must be a pair (X_val, y_val), where y_val may name a column.")
    for role in ("groups", "time_order"):
        if getattr(roles, role) is not None and getattr(roles.names(), role) is None:
            warn(f"The validation rows cannot be checked against {role}, unless it names a column.")
    if roles.exposure is not None and roles.names().exposure is None:
        raise InputError("With validation rows, exposure must name a column that they have too.")
    return _separate(validation[0], roles.names()._replace(y=validation[1]))


def read_test_data(
    X: Any, roles: Roles, schema: Schema, target: TargetCoding, weight_column: str = ""
) -> Dataset:
    """Rows with a target, typed as at fit. X may hold it and the weights under their names then."""
    source = as_source(X)
    names = source.columns.tolist() if isinstance(source, pd.DataFrame) else []
    if roles.sample_weight is None and weight_column and find_name(weight_column, names):
        roles = roles._replace(sample_weight=weight_column)
    if column := target.exposure:
        roles = roles._replace(exposure=column.find(source, roles.exposure))
        if roles.exposure is None:
            raise InputError("The model predicts rates, so scoring it needs the rows' exposure.")
    roles = roles._replace(y=target.name) if roles.y is None else roles
    parts = _separate(source, roles, column.spelling if column else UNKNOWN)
    wider = target.with_labels_of(parts.labels)
    data = _as_rates(_typed([parts], schema, wider), [parts])
    n_unseen = len(wider.classes) - len(target.classes)
    return replace(data, target=target, targets=replace(data.targets, n_unseen=n_unseen))


def _separate(X: Any, roles: Roles, spelling_of_exposure: Spelling = UNKNOWN) -> _Parts:
    source = as_source(X)
    if not source.shape[0]:
        raise InputError("The table has no rows.")
    reader = Reader(source if isinstance(source, pd.DataFrame) else pd.DataFrame())
    source, labels = take_column(source, roles.y, "target")
    weights = groups = times = None
    exposure = exposure_column = None
    time_column, is_dated, whole = "", False, source
    if roles.sample_weight is not None:
        source, cells = take_column(source, roles.sample_weight, "sample_weight")
        weights = reader.require(cells, "number").values
    if roles.groups is not None:
        source, groups = take_column(source, roles.groups, "groups")
        positions, keys = factorise(groups)
        _require_filled(groups, np.array(keys, object)[positions] == "", "groups", reader)
    if roles.time_order is not None:
        without, cells = take_column(source, roles.time_order, "time_order")
        reading = reader.guess(cells)
        is_dated = reading is None or reading.kind == "date"
        times = reader.require(cells, "date" if is_dated else "number").values
        if cells.dtype.kind in "iu" and np.abs(times[~np.isnan(times)]).max(initial=0) >= 2**53:
            # Nanoseconds have more digits than a float, and only their order matters.
            times = (cells - cells.min()).to_numpy(np.float64, na_value=np.nan)
        _require_filled(cells, np.isnan(times), "time_order", reader)
        time_column = str(cells.name) if without.shape != source.shape else ""
    checked = read_weights(weights, source.shape[0])
    if roles.exposure is not None:
        table = whole if isinstance(roles.exposure, str) else source  # it may be the weights too
        _, exposure, exposure_column = ExposureColumn.take(
            table, roles.exposure, reader, spelling_of_exposure
        )
        source = exposure_column.removed_from(source)
        checked *= exposure > 0
    has_weights = weights is not None
    return _Parts(
        source,
        reader,
        labels,
        checked,
        has_weights,
        groups,
        times,
        time_column,
        is_dated,
        exposure,
        exposure_column,
    )


def _as_rates(data: Dataset, parts: list[_Parts]) -> Dataset:
    if not (known := [part.exposure for part in parts if part.exposure is not None]):
        return data
    targets, amounts = data.targets, np.concatenate(known)
    if len(wrong := np.flatnonzero((amounts == 0) & (targets.values != 0))):
        raise InputError(
            f"Row {wrong[0] + 1} has {targets.values[wrong[0]]:g} as its {data.target.name!r}, but "
            "an exposure of 0. Correct its exposure, or drop the row."
        )
    amounts[amounts == 0] = 1  # those rows have no weight
    lowest, highest = targets.bounds  # a total's ceiling is none for a rate
    rates = replace(targets, values=targets.values / amounts, bounds=(lowest, highest and np.inf))
    return replace(data, targets=replace(rates, exposure=Exposure(amounts, targets.weights)))


def _require_filled(cells: Cells, is_missing: Any, role: str, reader: Reader) -> None:
    if is_missing.any():
        raise InputError(
            f"{role} has no value in row {reader.row_number(cells, int(is_missing.argmax()))}. "
            "Every row needs one, or it cannot be kept on its side of a split."
        )


def copies_of(labels: Cells, source: Source) -> list[str]:
    """The named columns that are the target over again, as when `y` was left in `X`."""
    if not isinstance(source, pd.DataFrame):
        return []
    first = str(labels.iloc[0])
    return [
        str(name)
        for name, cells in source.items()
        if not str(name).isdecimal()
        and str(cells.iloc[0]) == first  # which spares most the full test
        and cells.astype(object).equals(labels.astype(object).set_axis(source.index))
    ]


def _typed(parts: list[_Parts], schema: Schema, target: TargetCoding) -> Dataset:
    """One table of the training rows and, if there is a second part, the validation rows."""
    values = np.concatenate([target.encode(part.labels, part.reader) for part in parts])
    weights = np.concatenate([part.weights for part in parts])
    if n_unknown := np.count_nonzero(is_unknown := np.isnan(values)):
        weights[is_unknown] = values[is_unknown] = 0.0
        warn(f"{n_unknown} of {len(values)} rows have no target and are left out.")
    n_training = len(parts[0].weights)
    lacks_weights = parts[0].has_weights and not parts[-1].has_weights
    if lacks_weights and len(known := np.flatnonzero(weights[:n_training])):
        weights[n_training:] *= weights_like(weights[known], values[known], values[n_training:])
    for own in np.split(weights, [n_training])[: len(parts)]:
        if not own.any():
            raise InputError("No row has both a target and a weight above zero.")
        # With a mean of one, a penalty means the same whatever unit the weights are in.
        own *= np.count_nonzero(own) / own.sum()
    structure = Structure(_group_numbers(parts), _time_ranks(parts))
    targets = Targets(values, weights, target.classes, target.positive, len(schema.used), structure)
    table, *others = (schema.read(part.source, part.reader) for part in parts)
    for other in others:
        check_units(schema, other.numbers)
        terms = None if table.terms is None else sparse.vstack([table.terms, other.terms], "csr")
        numbers, dates, codes = (np.hstack(pair) for pair in zip(table[:3], other[:3], strict=True))
        table = Table(numbers, dates, codes, terms)
    return Dataset(parts[0].source, schema, target, table, targets, len(values) - n_training)


def _group_numbers(parts: list[_Parts]) -> Integers | None:
    if parts[0].groups is None:
        return None
    numbers: dict[object, int] = {}
    by_part = []
    for part in parts:  # validation rows whose groups are unknown are each on their own
        rows = np.arange(len(part.weights))
        positions, keys = (rows, rows.tolist()) if part.groups is None else factorise(part.groups)
        by_part.append(np.array([numbers.setdefault(key, len(numbers)) for key in keys])[positions])
    return np.concatenate(by_part)


def _time_ranks(parts: list[_Parts]) -> Integers | None:
    if parts[0].times is None:
        return None
    times = [
        np.full(len(part.weights), np.inf) if part.times is None else part.times for part in parts
    ]
    return np.unique_inverse(np.concatenate(times))[1]
