"""Reading the `monotone` option into the schema."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from automl._core.errors import InputError, unknown_name, warn
from automl.data.column import Column
from automl.data.dataset import Dataset
from automl.data.frames import find_name

SIGNS = {"increasing": 1, "decreasing": -1}


def with_constraints(data: Dataset, monotone: Any) -> Dataset:
    if monotone is not None and not isinstance(monotone, Mapping):
        raise InputError('monotone must be a dict such as {"income": "increasing"}.')
    if not monotone:
        return data
    if data.target.task.is_multiclass:
        raise InputError("monotone is for a value or for two classes, but the task is multiclass.")
    schema, columns = data.schema, {column.name: column for column in data.schema.columns}
    if schema.sparse_width:
        raise InputError(
            "monotone needs a dense table: all columns of this one feed linear scores."
        )
    for name, direction in monotone.items():
        if (found := find_name(str(name), list(columns))) is None:
            raise unknown_name("column in monotone", name, columns)
        if not isinstance(direction, str) or direction not in SIGNS:
            raise unknown_name(f"direction for {found!r}:", direction, SIGNS)
        _check_order(columns[found])
        sign = SIGNS[direction] * (1 if data.target.positive else -1)
        schema = schema.changing(found, direction=sign)
    return replace(data, schema=schema)


def _check_order(column: Column) -> None:
    if column.kind == "ignore":
        warn(
            f"{column.name!r} is ignored ({column.why_ignored}), so it has no effect to constrain."
        )
    if column.kind == "text" or (column.kind == "category" and not column.order):
        raise InputError(
            f"{column.name!r} is read as {column.kind}, which has no order to be monotone in. "
            "Make it a number or, in a DataFrame, an ordered Categorical."
        )
