"""Reading one row of plain Python values, without pandas."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from automl.data.drift_checks import check_drift, quiet_sizes
from automl.data.schema import Schema, Table
from automl.data.text import read_words, side_by_side
from automl.parsing.cells import category_key

_ABSENT = object()


class RowReader:
    """It gives what `Schema.read` gives, and the warnings of `check_drift`."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._numbers = [
            (column, column.name, column.kind == "number" and not column.origin, low, high)
            for column, (low, high) in zip(schema.numbers, quiet_sizes(schema), strict=True)
        ]

    def read(self, cells: Mapping[Any, Any]) -> Table | None:
        """None if a name or a cell is unusual, and the row needs the way of a table."""
        schema, values, terms, is_suspect = self._schema, list[float](), [], False
        for column, name, is_amount, low, high in self._numbers:
            value = cells.get(name, _ABSENT)
            if is_amount and type(value) is float:
                pass
            elif column.kind == "text" and (type(value) is str or value is None):
                own, (value,) = read_words(
                    [category_key(value or "")], keeps_marks=column.keeps_marks
                )
                terms.append(own)
            elif column.kind == "text" or (value := column.plain_value(value)) is None:
                return None
            if value and not low <= abs(value) <= high:
                is_suspect |= bool(column.also) or not math.isnan(value)
            values.append(value)
        dates = [column.plain_value(cells.get(column.name, _ABSENT)) for column in schema.dates]
        codes = [column.plain_code(cells.get(column.name, _ABSENT)) for column in schema.categories]
        if None in dates or None in codes or schema.sparse_width:
            return None
        row = Table(
            np.array(values, np.float64)[:, None],
            np.array(dates, np.float64)[:, None],
            np.array(codes, np.int32)[:, None],
            side_by_side(terms),
        )
        if is_suspect or (dates and any(map(math.isnan, row.dates[:, 0]))):
            check_drift(schema, row)
        return row
