"""Exposure: how much of something, such as years of cover, a row's target is the total of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from automl._core.arrays import Floats
from automl._core.errors import InputError, warn
from automl._core.settings import is_number
from automl._core.stored import stored
from automl.data.frames import Source, find_name, take_column
from automl.parsing.reader import Reader
from automl.parsing.spelling import UNKNOWN, Spelling


@stored("ExposureColumn")
class ExposureColumn:
    name: str  # empty if the values came without one
    was_in_the_table: bool
    spelling: Spelling = UNKNOWN

    @staticmethod
    def take(
        source: Source, given: Any, reader: Reader, spelling: Spelling = UNKNOWN
    ) -> tuple[Source, Floats, ExposureColumn]:
        """The table without it, and its amounts. `given` is a column's name or a value per row."""
        without, cells = take_column(source, given, "exposure")
        if cells.dtype.kind == "m":
            raise InputError(
                f"Give the exposure {cells.name!r} as a number, such as days or years."
            )
        reading = reader.require(cells, "number", spelling)
        if len(wrong := np.flatnonzero(~(np.isfinite(reading.values) & (reading.values >= 0)))):
            raise InputError(
                f"The exposure {cells.name!r} is {reading.values[wrong[0]]} in row "
                f"{reader.row_number(cells, wrong[0])}. Each row needs a number of at least 0."
            )
        is_named = isinstance(given, str | int) or getattr(given, "name", None) is not None
        name = str(cells.name) if is_named else ""
        column = ExposureColumn(name, without.shape != source.shape, reading.spelling)
        return without, reading.values, column

    def or_its_copy(self, source: Source, amounts: Floats) -> tuple[Source, ExposureColumn]:
        """If the amounts were left in the table, that column is the exposure and no feature."""
        if self.was_in_the_table or not isinstance(source, pd.DataFrame) or not np.ptp(amounts):
            return source, self
        for name, cells in source.select_dtypes("number").items():
            if np.array_equal(cells.to_numpy(np.float64, na_value=np.nan), amounts):
                found = replace(self, name=str(name), was_in_the_table=True)
                return source.drop(columns=name), found
        return source, self

    def find(self, source: Source, given: Any) -> Any:
        """What to take from new rows: what is given, or this column if they have it."""
        if is_number(given):
            return np.full(source.shape[0], given)
        if given is not None:
            return given
        names = source.columns.tolist() if isinstance(source, pd.DataFrame) else []
        if not self.name or not find_name(self.name, names):
            if self.was_in_the_table:
                raise InputError(
                    f"X lacks the exposure {self.name!r}. Add that column, or pass exposure=1 "
                    "for the rate."
                )
            return None
        return self.name

    def read(self, source: Source, given: Any) -> tuple[Source, Floats]:
        """Rows to predict, without this column, and their amounts."""
        reader = Reader(source if isinstance(source, pd.DataFrame) else pd.DataFrame())
        if (found := self.find(source, given)) is None:
            warn("These are rates, for one unit of exposure. Pass exposure= to get totals.")
            found = np.ones(source.shape[0])
        without, amounts, _ = ExposureColumn.take(source, found, reader, self.spelling)
        return self.removed_from(without), amounts

    def plain_amount(self, cells: Mapping[Any, Any], given: Any) -> float | None:
        """Of one row, if it is plainly given."""
        amount: Any = cells.get(self.name) if given is None and self.name else given
        return float(amount) if is_number(amount) and 0 <= amount < np.inf else None

    def removed_from(self, source: Source) -> Source:
        if self.was_in_the_table and isinstance(source, pd.DataFrame):
            return source.drop(columns=self.name, errors="ignore")
        return source
