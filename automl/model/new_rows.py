"""Reading the rows that a fitted model is asked about, by the rules of its fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from automl._core.arrays import Floats
from automl._core.errors import InputError
from automl.data.dataset import Dataset, Roles, read_test_data
from automl.data.drift_checks import check_drift, check_units
from automl.data.exposure import ExposureColumn
from automl.data.frames import Source, as_one_row, as_source
from automl.data.schema import Table
from automl.model.fitted import FittedModel
from automl.parsing.reader import Reader


def read_rows(fitted: FittedModel, X: Any, exposure: Any = None) -> tuple[Table, Floats]:
    """With each row's exposure, which is 1 for a model that has none."""
    if (cells := as_one_row(X)) is not None and (row := _read_plain(fitted, cells, exposure)):
        return row
    source = as_source(X, keep_empty=True)
    amounts = np.ones(source.shape[0])
    if column := _exposure_column(fitted, exposure):
        source, amounts = column.read(source, exposure)
    table = fitted.schema.read(source)
    check_drift(fitted.schema, table)
    return table, amounts


def read_labelled_rows(fitted: FittedModel, X: Any, roles: Roles) -> Dataset:
    _exposure_column(fitted, roles.exposure)
    weights = str(fitted.metadata.given.get("sample_weight", ""))
    data = read_test_data(X, roles, fitted.schema, fitted.target, weights)
    check_units(fitted.schema, data.table.numbers)
    return data


def without_exposure(fitted: FittedModel, source: Source) -> Source:
    column = fitted.target.exposure
    return column.removed_from(source) if column else source


def cells_of(fitted: FittedModel, source: Source) -> pd.DataFrame:
    """Under the model's names. A file's numbers become numbers."""
    frame = fitted.schema.as_frame(without_exposure(fitted, source))
    if not (reader := Reader(frame)).origin.is_untyped:
        return frame
    plain = (each for each in fitted.schema.of_kind("number") if not each.origin)
    numbers = {each.name: each.values(frame[each.name], reader) for each in plain}
    return frame.reset_index(drop=True).assign(**numbers)


def _read_plain(
    fitted: FittedModel, cells: Mapping[Any, Any], exposure: Any
) -> tuple[Table, Floats] | None:
    column = _exposure_column(fitted, exposure)
    amount = column.plain_amount(cells, exposure) if column else 1.0
    row = None if amount is None else fitted.row_reader.read(cells)
    return None if row is None else (row, np.array([amount]))


def _exposure_column(fitted: FittedModel, given: Any) -> ExposureColumn | None:
    if given is not None and not fitted.target.exposure:
        raise InputError("This model was fitted without an exposure, so it cannot use one.")
    return fitted.target.exposure
