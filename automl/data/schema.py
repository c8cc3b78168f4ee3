"""The type of each column, decided once at fit and applied to every later table."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd

from automl.arrays import Floats, Integers
from automl.data.cells import (
    Cells,
    all_parsed,
    factorise,
    holds_numbers,
    parse_dates,
    parse_numbers,
    require_parsed,
)
from automl.errors import DataWarning, InputError, listed, unknown_name

Kind: TypeAlias = Literal["number", "category", "date", "ignore"]

GAP = 0  # a category's code for a missing value; its levels follow, and then "any other"
_NUMBER_OBJECTS = {"boolean", "decimal", "floating", "integer", "mixed-integer-float"}
_CELLS_TO_PROBE = 100
_KEYS_TO_PROBE = 10_000
_FEW_VALUES = 4
_PLAIN_DECIMAL = re.compile(r"-?\d+\.?\d*")
# Digits with a mark or a month among them, and at most a short unit on either side.
_AMOUNT_OR_DATE = re.compile(
    r"\W{0,3}\d+([.,/-]|[ -][^\W\d]{3,9},?[ -])[\d.,/:\s-]*\d\D{0,4}|[$€£¥]\s?\d+|\d+\s?%"
)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind
    # Commonest first. A value that was seen only once teaches nothing and counts as "any other".
    levels: tuple[str, ...] = ()
    why_ignored: str = ""

    @cached_property
    def _code_of(self) -> dict[str, int]:
        codes = {level: code for code, level in enumerate(self.levels, start=GAP + 1)}
        # A code such as 02134 loses its zeros on the way through a number.
        bare = {
            level.lstrip("0") or "0": code
            for level, code in reversed(codes.items())
            if level.isdecimal()
        }
        return {"": GAP} | bare | codes

    def category_codes(self, cells: Cells) -> Integers:
        positions, keys = factorise(cells)
        other = len(self.levels) + 1
        return np.array([self._code_of.get(key, other) for key in keys], np.int32)[positions]


class Table(NamedTuple):
    """Typed columns. Each array is (columns, rows)."""

    numbers: Floats
    dates: Floats  # in seconds since 1970
    categories: Integers
    n_levels: Integers  # per category column

    @property
    def n_rows(self) -> int:
        return int(self.numbers.shape[1])


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]

    @staticmethod
    def infer(frame: pd.DataFrame, column_types: Mapping[str, str] | None = None) -> Schema:
        declared = _declared_kinds(frame, column_types)
        schema = Schema(
            tuple(_infer_column(frame[name], declared.get(name)) for name in frame.columns)
        )
        if not schema.used:
            reasons = listed(f"{column.name}: {column.why_ignored}" for column in schema.columns)
            raise InputError(f"X has no column to learn from. {reasons}".strip())
        return schema

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "ignore"]

    def of_kind(self, kind: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    def read(self, frame: pd.DataFrame) -> Table:
        frame = self._with_our_names(frame)
        number_names = [column.name for column in self.of_kind("number")]
        number_cells = frame[number_names]
        if all(map(holds_numbers, number_cells.dtypes)):  # one call, which wide tables need
            numbers = number_cells.to_numpy(np.float64, na_value=np.nan).T
        else:
            numbers = np.array([_numbers(frame[name]) for name in number_names])
        dates = [_dates(frame[column.name]) for column in self.of_kind("date")]
        categories = self.of_kind("category")
        codes = [column.category_codes(frame[column.name]) for column in categories]
        return Table(
            numbers,
            np.array(dates, np.float64).reshape(len(dates), len(frame)),
            np.array(codes, np.int32).reshape(len(codes), len(frame)),
            np.array([len(column.levels) for column in categories], np.int64),
        )

    def _with_our_names(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Columns match by name or, if either side has no names, by position."""
        ours, theirs = [column.name for column in self.columns], frame.columns.tolist()
        if _are_positions(theirs) or (_are_positions(ours) and set(ours).isdisjoint(theirs)):
            if len(theirs) == len(ours):
                return frame if set(ours) == set(theirs) else frame.set_axis(ours, axis=1)
            if _are_positions(ours) or not set(ours) <= set(theirs):
                raise InputError(
                    f"X has {len(theirs)} columns, but the model was fitted on {len(ours)}."
                )
        present = set(theirs)
        if missing := [column.name for column in self.used if column.name not in present]:
            raise InputError(f"X lacks columns that the model needs: {listed(missing)}.")
        return frame


def _are_positions(names: list[str]) -> bool:
    return all(name == str(position) for position, name in enumerate(names))


def _numbers(cells: Cells) -> Floats:
    return require_parsed(cells, parse_numbers(cells), "numbers")


def _dates(cells: Cells) -> Floats:
    return require_parsed(cells, parse_dates(cells), "dates such as 2024-03-05")


def _declared_kinds(frame: pd.DataFrame, column_types: Mapping[str, str] | None) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
    declared = {}
    for name, kind in (column_types or {}).items():
        if str(name) not in frame.columns:
            raise unknown_name("column in column_types", name, frame.columns)
        if kind not in kinds:
            raise unknown_name("column type", kind, kinds)
        declared[str(name)] = kinds[kind]
    return declared


def _infer_column(cells: Cells, declared: Kind | None) -> Column:
    name, kind = str(cells.name), declared or infer_kind(cells)
    if kind == "ignore":
        return Column(name, kind, why_ignored="marked ignore")
    if kind != "category":
        values = _numbers(cells) if kind == "number" else _dates(cells)
        if np.isnan(values).all() or (values == values[0]).all():
            return Column(name, "ignore", why_ignored="constant")
        return Column(name, kind)

    counts = _count_keys(cells)
    if not declared and not isinstance(cells.dtype, pd.CategoricalDtype):
        _doubt_spelling(name, counts)
    if len(counts) == 1:
        return Column(name, "ignore", why_ignored="constant")
    if max(counts.values()) == 1 and not counts[""]:
        return Column(name, "ignore", why_ignored="no value repeats")
    return Column(name, kind, _commonest_first(counts, 2))


def _doubt_spelling(name: str, counts: Counter[str]) -> None:
    """Warn of text that looks like amounts or dates, whose order a category would lose."""
    probe = list(islice(filter(None, counts), _KEYS_TO_PROBE))
    odd = [key for key in probe if not key.isdecimal()]
    spelt = [key for key in odd if _AMOUNT_OR_DATE.fullmatch(key)]
    if len(probe) > _FEW_VALUES and odd and len(odd) - len(spelt) <= len(probe) / 5:
        example = next((key for key in odd if not _PLAIN_DECIMAL.fullmatch(key)), odd[0])
        warnings.warn(
            f"Column {name!r} looks like numbers or dates, but is text, such as {example!r}. "
            "Write every cell like 1234.5 or 2024-03-05, or give its type in column_types.",
            DataWarning,
            stacklevel=2,
        )


def category_levels(cells: Cells) -> tuple[str, ...]:
    """Every category in the cells, commonest first."""
    return _commonest_first(_count_keys(cells), 1)


def _count_keys(cells: Cells) -> Counter[str]:
    positions, keys = factorise(cells)
    counts: Counter[str] = Counter()
    for key, count in zip(keys, np.bincount(positions).tolist(), strict=False):
        counts[key] += count
    return counts


def _commonest_first(counts: Counter[str], fewest: int) -> tuple[str, ...]:
    ranked = sorted((-count, key) for key, count in counts.items() if key and count >= fewest)
    return tuple(key for _, key in ranked)


def infer_kind(cells: Cells) -> Kind:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    if holds_numbers(cells.dtype) or cells.dtype.kind == "m":
        return "number"
    if cells.dtype.kind == "M":
        return "date"
    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {cells.name!r}.")
    if pd.api.types.infer_dtype(cells) in _NUMBER_OBJECTS:
        return "number"
    probe = cells.dropna().iloc[:_CELLS_TO_PROBE]
    if not np.isnan(parse_dates(probe)).all() and all_parsed(cells, parse_dates(cells)):
        return "date"
    return "category"
