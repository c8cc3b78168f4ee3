"""Whatever the user passes as a table or a column, as a DataFrame or a Series."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from automl._core.errors import InputError, listed, unknown_name
from automl.io.arrow import frame_of, without_arrow_types
from automl.io.blocks import MOST_COLUMNS
from automl.io.files import TableFile
from automl.parsing.cells import Cells
from automl.parsing.spelling import Origin

# A sparse matrix stays one until the schema has chosen which of its columns to make dense.
Source: TypeAlias = pd.DataFrame | sparse.csr_array

MOST_SPARSE_COLUMNS = 2**24


def as_source(
    X: Any, *, only_as_text: Collection[str] | None = None, keep_empty: bool = False
) -> Source:
    """The options are those of `TableFile.read`."""
    if isinstance(X, str | os.PathLike | TableFile):
        file = X if isinstance(X, TableFile) else TableFile(X)
        X = file.read(only_as_text=only_as_text, keep_empty=keep_empty)
    if not sparse.issparse(X):
        return as_frame(X)
    if X.ndim != 2 or X.dtype.kind == "c":
        raise InputError("A sparse X must have rows and columns of real numbers.")
    if X.shape[1] > MOST_SPARSE_COLUMNS:
        raise InputError(f"X has {X.shape[1]:,} columns; the limit is {MOST_SPARSE_COLUMNS:,}.")
    return sparse.csr_array(X)


def as_frame(X: Any) -> pd.DataFrame:
    """A frame with distinct text headers. Columns without names are called "0", "1" and so on."""
    if isinstance(X, str | os.PathLike | TableFile):
        frame = (X if isinstance(X, TableFile) else TableFile(X)).read()
    elif isinstance(X, pd.DataFrame):
        frame = without_arrow_types(X)
    elif isinstance(X, pd.Series) and X.index.inferred_type == "string":  # one row of a frame
        frame = _one_row(X.to_dict())
    elif isinstance(X, Mapping):
        # Beside a single value, a list is one cell, of tags.
        is_one_row = not X or not all(map(pd.api.types.is_list_like, X.values()))
        frame = _one_row(X) if is_one_row else _built(dict(X))
    elif (isinstance(X, list) and X and isinstance(X[0], Mapping)) or _has_fields(X):
        frame = _built(X)
    elif hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):  # polars and Arrow
        frame = frame_of(pa.table(X))
    else:
        frame = _from_cells(X.toarray() if sparse.issparse(X) else X)

    given = frame.columns.tolist()
    if len(given) > MOST_COLUMNS:
        raise InputError(
            f"X has {len(given):,} columns; the limit is {MOST_COLUMNS:,}. "
            "Pass a sparse matrix if most cells are zero."
        )
    names = [str(name) for name in given]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is called {listed(repeated)}. Rename them.")
    return frame if names == given else frame.set_axis(names, axis=1)


def as_one_row(X: Any) -> Mapping[Any, Any] | None:
    """The cells by name, if X plainly is one row. A dict may yet turn out to hold columns."""
    if type(X) is list and len(X) == 1:
        return X[0] if type(X[0]) is dict else None
    if type(X) is dict:
        return X
    if not isinstance(X, pd.DataFrame) or len(X) != 1 or Origin.of(X).decimal:
        return None
    cells = dict(zip(X.columns.tolist(), X.iloc[0].tolist(), strict=True))
    return cells if len(cells) == X.shape[1] else None


def take_column(source: Source, given: Any, role: str) -> tuple[Source, Cells]:
    """A value per row, given as such or as a column's name, and the table without that column."""
    if isinstance(given, str | int):
        if not isinstance(source, pd.DataFrame):
            raise InputError(f"A sparse matrix has no named columns; give the {role}'s values.")
        name = find_name(str(given), source.columns.tolist())
        if name is None and given in source.index.names:
            return take_column(source.reset_index(given), given, role)
        if name is None:
            raise unknown_name(f"{role} column", given, source.columns)
        return source.drop(columns=name), source[name]

    cells = _as_cells(given, role)
    if len(cells) != source.shape[0]:
        raise InputError(
            f"X has {source.shape[0]} rows but the {role} has {len(cells)}. "
            "Give a value per row, or the name of one column."
        )
    check_alignment(source, given, role)
    name = str(cells.name)
    if isinstance(source, pd.DataFrame) and name in source and source[name].equals(cells):
        source = source.drop(columns=name)  # as in fit(table, table.churn)
    return source, cells


def find_name(name: str, names: list[str]) -> str | None:
    """The name itself, or the only one that differs from it just by case and padding."""
    if name in names:
        return name
    alike = [each for each in names if each.strip().casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def check_alignment(X: Any, given: Any, role: str) -> None:
    if not isinstance(X, pd.DataFrame) or not isinstance(given, pd.Series | pd.DataFrame):
        return
    if len(X) == len(given) and not given.index.equals(X.index) and given.index.isin(X.index).all():
        raise InputError(
            f"The {role} has X's index labels in another order. Align it with .loc[X.index], "
            "or pass .to_numpy() to match rows by position."
        )


def _as_cells(given: Any, role: str) -> Cells:
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if isinstance(given, pd.Series):
        return given.rename(role) if given.name is None else given
    name = getattr(given, "name", None) or role
    if isinstance(given, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(given, name=name)
    if hasattr(given, "__arrow_c_stream__") and not hasattr(given, "columns"):
        return frame_of(pa.table({"cells": pa.chunked_array(given)}))["cells"].rename(name)
    values = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        raise InputError(f"The {role} must be one value per row, or the name of a column.")
    return pd.Series(values, name=name, copy=False).infer_objects()


def _has_fields(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.names is not None


def _one_row(cells: Mapping[Any, Any]) -> pd.DataFrame:
    return pd.DataFrame([list(cells.values())], columns=list(cells), dtype=object)


def _from_cells(X: Any) -> pd.DataFrame:
    # As objects, numbers that share a row with text stay numbers.
    cells = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if cells.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but this {type(X).__name__} has "
            f"{cells.ndim} dimensions. "
            "Reshape your data, or pass one row as a dict."
        )
    return pd.DataFrame(cells, columns=getattr(X, "columns", None), copy=False)


def _built(data: Any) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(data)
        # A missing value makes floats of whole numbers, and rounds the long ones.
        floats = ((name, cells) for name, cells in frame.items() if cells.dtype.kind == "f")
        if rounded := [
            name for name, cells in floats if cells.hasnans and cells.abs().max() >= 2**53
        ]:
            whole = pd.DataFrame(data, dtype=object)
            for name in rounded:
                frame[name] = whole[name]
        return frame
    except ValueError as cause:
        raise InputError(f"X is not a table: {cause}") from None
