"""A table at a glance: a row of summaries for each column."""

from typing import Any

import numpy as np
import pandas as pd

from automl._core.arrays import Floats
from automl._core.errors import InputError
from automl.data.column import Column, infer_column, is_named_like_an_id
from automl.data.frames import as_frame
from automl.parsing.cells import Cells, case_variants, count_keys
from automl.parsing.reader import Reader

FEWEST_ROWS_TO_NAME = 5  # a rarer value might identify someone
HIGH_INFLATION = 10.0
_N_COMMONEST, _N_BINS = 3, 16
_MOST_COLUMNS_FOR_INFLATION, _ROWS_FOR_INFLATION = 2000, 10_000
_FIELDS = ["column", "type", "note", "gaps", "distinct", "commonest", "mean", "std"]
_FIELDS += ["q25", "median", "q75", "histogram", "vif", "repeats"]


def profile(X: Any) -> pd.DataFrame:
    """A row per column: its type, missing share, distribution, and the columns that it repeats."""
    if not len(frame := as_frame(X)):
        raise InputError("The table has no rows.")
    reader = Reader(frame)
    return profile_of(frame, [infer_column(cells, None, reader) for _, cells in frame.items()])


def is_private(column: Column) -> bool:
    """Whether no value of the column may be shown."""
    is_numeric_id = column.kind == "number" and is_named_like_an_id(column.name)
    return column.kind in ("text", "ignore") or column.is_id or is_numeric_id


def profile_of(frame: pd.DataFrame, columns: list[Column]) -> pd.DataFrame:
    reader, rows, numbers = Reader(frame), [], {}
    for column in columns:
        if column.name not in frame:
            continue
        row = dict[str, Any](column=column.name, type=column.kind, note=column.why_ignored)
        row |= {"commonest": {}, "histogram": [], "repeats": []}
        if column.kind in ("number", "date"):
            values = column.values(frame[column.name], reader)
            row |= _of_values(values, column)
            numbers[column.name] = values[:: len(values) // _ROWS_FOR_INFLATION + 1]
        else:
            row |= _of_keys(frame[column.name], column)
        rows.append(row)
    inflation = _inflation(numbers)
    return pd.DataFrame([row | inflation.get(row["column"], {}) for row in rows], columns=_FIELDS)


def _of_values(values: Floats, column: Column) -> dict[str, Any]:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    row: dict[str, Any] = {"gaps": float(np.isnan(values).mean()), "distinct": len(distinct)}
    if is_private(column) or not len(finite := values[np.isfinite(values)]):
        return row

    def shown(value: float) -> Any:
        is_date = column.kind == "date"
        return pd.Timestamp(round(value), unit="s") if is_date else float(value) + column.origin

    low, q25, median, q75, high = np.quantile(finite / 2, [0.005, 0.25, 0.5, 0.75, 0.995]) * 2
    by_count = np.argsort(-counts, kind="stable")[:_N_COMMONEST]
    commonest = by_count[counts[by_count] >= FEWEST_ROWS_TO_NAME]
    unit = np.abs(finite).max() or 1.0  # so that huge values do not overflow
    shares = (finite.clip(low, high) / unit - low / unit) / ((high / unit - low / unit) or 1.0)
    histogram = np.bincount((shares * (_N_BINS - 1)).round().astype(int))
    has_spread = column.kind != "date" and len(finite) > 1
    return row | {
        "commonest": {shown(distinct[at]): int(counts[at]) for at in commonest},
        "mean": shown(np.mean(finite / unit) * unit),
        "std": np.std(finite / unit, ddof=1) * unit if has_spread else np.nan,
        "q25": shown(q25),
        "median": shown(median),
        "q75": shown(q75),
        "histogram": (counts if len(counts) <= _N_BINS else histogram).tolist(),
    }


def _of_keys(cells: Cells, column: Column) -> dict[str, Any]:
    try:
        counts = count_keys(cells)
    except InputError:  # an ignored column may hold anything
        return {"gaps": float(cells.isna().mean())}
    for variant, usual in case_variants(counts).items():
        counts[usual] += counts.pop(variant)
    row: dict[str, Any] = {"gaps": counts.pop("", 0) / len(cells), "distinct": len(counts)}
    if is_private(column):
        return row
    ranked = counts.most_common(_N_BINS)
    commonest = {key: count for key, count in ranked[:_N_COMMONEST] if count >= FEWEST_ROWS_TO_NAME}
    return row | {"commonest": commonest, "histogram": [count for _, count in ranked]}


def _inflation(numbers: dict[str, Floats]) -> dict[str, dict[str, Any]]:
    """Each variance inflation factor and, where it is high, the columns that explain the most."""
    names = [
        name for name, values in numbers.items() if len(np.unique(values[np.isfinite(values)])) > 1
    ]
    is_affordable = 1 < len(names) <= _MOST_COLUMNS_FOR_INFLATION
    if not is_affordable or len(numbers[names[0]]) < 1.2 * len(names) + 2:
        return {}
    matrix = np.array([numbers[name] for name in names], np.float64)
    matrix[~np.isfinite(matrix)] = np.nan
    matrix /= np.nanmax(np.abs(matrix), axis=1, keepdims=True)
    matrix = np.nan_to_num(matrix - np.nanmean(matrix, axis=1, keepdims=True))
    precision = np.linalg.inv(np.corrcoef(matrix) + 1e-9 * np.eye(len(names)))
    found = {}
    for at, name in enumerate(names):
        factor = precision[at, at]
        slopes = np.abs(precision[at] / factor) * (np.arange(len(names)) != at)  # of its regression
        # As in adjusted R²: with few rows per column, any of them seems to follow from the others.
        factor = max(factor * (matrix.shape[1] - len(names)) / (matrix.shape[1] - 1), 1.0)
        partners = np.argsort(-slopes, kind="stable")[: 5 if factor > HIGH_INFLATION else 0]
        repeats = [names[other] for other in partners if slopes[other] > 0.15 * slopes.max()]
        found[name] = {"vif": np.inf if factor > 1e6 else float(factor), "repeats": repeats}
    return found
