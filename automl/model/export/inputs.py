"""What an exported model is fed: a column of doubles or of strings for each column that it uses."""

import numpy as np
import pandas as pd

from automl._core.arrays import AnyArray, Floats
from automl._core.errors import InputError
from automl.data.column import Column
from automl.data.schema import Table
from automl.model.fitted import FittedModel
from automl.parsing.cells import factorise

PREDICTION, PROBABILITIES = "prediction", "probabilities"


def exposure_name(fitted: FittedModel) -> str | None:
    column = fitted.target.exposure
    return column.name or "exposure" if column else None


def feed(
    fitted: FittedModel, cells: pd.DataFrame, table: Table, exposure: Floats
) -> dict[str, AnyArray]:
    """For rows that are given both as they came and as the schema reads them."""
    check_exportable(fitted)
    schema = fitted.schema
    values = dict(
        zip([*schema.numbers, *schema.dates], [*table.numbers, *table.dates], strict=True)
    )
    inputs: dict[str, AnyArray] = {}
    for column in schema.used:
        if column.kind == "category":
            positions, keys = factorise(cells[column.name])
            inputs[column.name] = np.array(keys, object)[positions]
        else:
            inputs[column.name] = values[column].astype(np.float64)
    if name := exposure_name(fitted):
        inputs[name] = exposure
    return {name: each.reshape(-1, 1) for name, each in inputs.items()}


def check_exportable(fitted: FittedModel) -> None:
    if fitted.schema.sparse_width:
        raise InputError("ONNX takes a column at a time, so it cannot take a large sparse matrix.")
    taken = {"", PREDICTION, PROBABILITIES, exposure_name(fitted)}
    obstacles = [
        f"Column {column.name!r} {why}."
        for column in fitted.schema.used
        if (why := _obstacle(column, taken))
    ]
    if obstacles:
        raise InputError(f"This model cannot be exported to ONNX. {' '.join(obstacles[:5])}")


def _obstacle(column: Column, taken: set[str | None]) -> str:
    def or_declare(kind: str) -> str:
        return f"fit again with column_types={{{column.name!r}: {kind!r}}}"

    if column.kind == "text":
        return (
            "is free text, whose hashed words no standard operator can compute: "
            f"{or_declare('ignore')} or 'category', or serve the model from Python"
        )
    if column.name in taken:
        return "has a name that is empty or is needed for something else: rename it and fit again"
    if column.origin:
        return (
            f"has whole numbers too long for a double: subtract a base, or {or_declare('category')}"
        )
    is_spelt = column.spelling.unit or column.spelling.decimal == ","
    if column.also == "date" or (column.also and is_spelt):
        return (
            f"mixes words with {column.also}s in a spelling that no standard operator reads: "
            f"empty the cells with words, or {or_declare('category')}"
        )
    return ""
