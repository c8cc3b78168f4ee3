"""Whatever the user passes as a table or a column, as a DataFrame or a Series."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from automl.data.cells import Cells
from automl.data.files import FilePath, read_cells
from automl.errors import InputError, listed, unknown_name


def as_frame(X: Any, read: Callable[[FilePath], pd.DataFrame] = read_cells) -> pd.DataFrame:
    """A frame with distinct text headers. Columns without names are called "0", "1" and so on."""
    if isinstance(X, str | os.PathLike):
        frame = read(X)
    elif isinstance(X, pd.DataFrame):
        frame = X
    elif isinstance(X, pd.Series) and X.index.inferred_type == "string":  # one row of a frame
        frame = _built([X.to_dict()])
    elif isinstance(X, Mapping):
        is_one_row = all(np.ndim(value) == 0 for value in X.values())
        frame = _built([dict(X)] if is_one_row else dict(X))
    elif isinstance(X, list) and X and isinstance(X[0], Mapping):
        frame = _built(X)
    else:
        cells = X.toarray() if hasattr(X, "toarray") else X
        # As objects, numbers that share a row with text stay numbers.
        cells = np.asarray(cells, dtype=object if isinstance(cells, list | tuple) else None)
        if cells.ndim != 2:
            raise InputError(
                f"X must be a table of rows and columns, but it has {cells.ndim} dimensions. "
                "Reshape your data, or pass one row as a dict."
            )
        frame = pd.DataFrame(cells, columns=getattr(X, "columns", None), copy=False)

    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is called {listed(repeated)}. Rename them.")
    return frame.set_axis(names, axis=1)


def take_column(frame: pd.DataFrame, given: Any, role: str) -> tuple[pd.DataFrame, Cells]:
    """A value per row, given as such or as a column's name, and the frame without that column."""
    if isinstance(given, str | int):
        name = str(given)
        if name not in frame.columns:
            raise unknown_name(f"{role} column", name, frame.columns)
        return frame.drop(columns=name), frame[name]

    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if not isinstance(given, pd.Series | pd.Categorical):
        given = np.asarray(given, dtype=object if isinstance(given, list | tuple) else None)
        given = given[:, 0] if given.shape[1:] == (1,) else given
    if given.ndim != 1:
        raise InputError(f"The {role} must be one value per row, or the name of a column.")
    if len(given) != len(frame):
        raise InputError(f"X has {len(frame)} rows but the {role} has {len(given)}.")
    if not isinstance(given, pd.Series):
        return frame, pd.Series(given, name=role).infer_objects()

    if not given.index.equals(frame.index) and given.index.isin(frame.index).all():
        raise InputError(
            f"The {role} has X's index labels in another order. Align it with .loc[X.index], "
            "or pass .to_numpy() to match rows by position."
        )
    name = str(given.name)
    if name in frame.columns and frame[name].equals(given):  # it would give itself away
        frame = frame.drop(columns=name)
    return frame, given.rename(role) if given.name is None else given


def _built(data: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(data)
    except ValueError as cause:
        raise InputError(f"X is not a table: {cause}") from None
