"""What the cells of one column mean as numbers, dates or categories, whatever their dtype."""

import re
from datetime import date
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from automl.arrays import Flags, Floats, Integers
from automl.errors import InputError

Cells: TypeAlias = "pd.Series[Any]"

# These mean "no value" among numbers and dates. Among categories only an empty cell does.
_GAP_WORDS = {"", "na", "n/a", "nan", "nat", "null", "none", "<na>", "#n/a", "?", "-"}
_TRUTH_VALUES = {"true": "1", "false": "0"}
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)\.0+")


def holds_numbers(dtype: Any) -> bool:
    return bool(dtype.kind in "biuf")


def gaps(cells: Cells) -> Flags:
    """Which cells hold no number or date."""
    is_gap = cells.isna()
    if cells.dtype.kind in "OU":
        is_gap |= _words(cells).isin(_GAP_WORDS)
    return is_gap.to_numpy(bool)


def parse_numbers(cells: Cells) -> Floats:
    """The cells as numbers, with NaN for those that are none."""
    if cells.dtype.kind == "m":
        cells = pd.to_timedelta(cells).dt.total_seconds()
    elif not holds_numbers(cells.dtype):
        cells = pd.to_numeric(_words(cells).replace(_TRUTH_VALUES), errors="coerce")
    return cells.to_numpy(np.float64, na_value=np.nan)


def parse_dates(cells: Cells) -> Floats:
    """The cells as seconds since 1970 in UTC, with NaN for those that are no ISO 8601 date."""
    if cells.dtype.kind != "M":
        text = cells.astype("string").str.strip()
        cells = text.where(text.str.match(_ISO_DATE, na=False))
    moments = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    instants = moments.dt.tz_localize(None).to_numpy("datetime64[us]")
    seconds: Floats = (instants - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return seconds


def all_parsed(cells: Cells, parsed: Floats) -> bool:
    return bool(gaps(cells[np.isnan(parsed)]).all())


def require_parsed(cells: Cells, parsed: Floats, kind: str) -> Floats:
    """The parsed values, unless a cell that holds something would be lost as a gap."""
    unparsed = np.flatnonzero(np.isnan(parsed))
    if len(lost := unparsed[~gaps(cells.iloc[unparsed])]):
        raise InputError(
            f"Column {cells.name!r} should hold {kind}, but row {lost[0] + 1} has "
            f"{str(cells.iloc[lost[0]])!r}"
            + (f", and {len(lost) - 1} more cells are like it." if len(lost) > 1 else ".")
        )
    return parsed


def factorise(cells: Cells) -> tuple[Integers, list[str]]:
    """Each cell's position in a list of category keys. A gap has the last, which is empty."""
    try:
        positions, distinct = cells.factorize()
    except (TypeError, NotImplementedError):
        raise InputError(
            f"Column {cells.name!r} holds lists or other containers. Give each cell one value, "
            "or set the column's type to 'ignore'."
        ) from None
    keys = [*map(category_key, distinct), ""]
    return positions % len(keys), keys


def category_key(value: object) -> str:
    """One spelling for all the ways that a category can arrive: 2, 2.0 and "2" are the same."""
    if isinstance(value, date):
        return pd.Timestamp(value).isoformat(" ").removesuffix(" 00:00:00")
    text = str(value).strip()
    if text.lower() in _TRUTH_VALUES:
        return text.lower()
    if isinstance(value, Real) and "e+" in text:
        return f"{value:.0f}"
    whole = _WHOLE_WITH_DECIMALS.fullmatch(text)
    return whole[1] if whole else text


def _words(cells: Cells) -> Cells:
    return cells.astype("string").str.strip().str.lower()
