"""The type of each column, decided once at fit and applied to every later table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from automl._core.arrays import Floats, Integers
from automl._core.errors import InputError, listed, unknown_name, warn
from automl._core.stored import stored
from automl.data.column import Column, Kind, infer_column
from automl.data.frames import Source, as_frame, find_name
from automl.data.sparse import as_sparse, as_terms, dense_columns, densest_columns
from automl.data.text import N_TERMS, read_text, side_by_side
from automl.parsing.cells import factorise, holds_numbers
from automl.parsing.reader import Reader

_FEW_ROWS = 16  # up to here, plain Python is quicker than a pandas call per column


class Table(NamedTuple):
    """Typed columns, in the order of the schema's lists. Each array is (columns, rows)."""

    numbers: Floats
    dates: Floats  # in seconds since 1970
    categories: Integers
    terms: sparse.csr_array | None  # (rows, terms): n-grams, or all columns of a sparse matrix

    @property
    def n_rows(self) -> int:
        return int(self.numbers.shape[1])

    def take(self, rows: Integers | slice) -> Table:
        terms = None if self.terms is None else self.terms[rows]
        return Table(self.numbers[:, rows], self.dates[:, rows], self.categories[:, rows], terms)

    def followed_by(self, other: Table) -> Table:
        arrays = map(np.hstack, zip(self[:3], other[:3], strict=True))
        terms = None if self.terms is None else sparse.vstack([self.terms, other.terms], "csr")
        return Table._make([*arrays, terms])


@stored("Schema")
class Schema:
    columns: tuple[Column, ...]
    # Of a sparse matrix too large to make dense. Only its commonest columns are listed above.
    sparse_width: int = 0
    clock: str = ""  # for a regression under time order: the column that says when a row is

    @staticmethod
    def infer(
        source: Source, column_types: Mapping[str, str] | None = None, reader: Reader | None = None
    ) -> Schema:
        frame = source if isinstance(source, pd.DataFrame) else densest_columns(source)
        sparse_width = source.shape[1] if source.shape != frame.shape else 0
        declared, reader = _declared_kinds(frame, column_types), reader or Reader(frame)
        by_name = {str(name): cells for name, cells in frame.items()}
        reader.factorise_words([cells for name, cells in by_name.items() if name not in declared])
        columns = [
            infer_column(cells, declared.get(name), reader) for name, cells in by_name.items()
        ]
        schema = Schema(tuple(columns), sparse_width)
        if not schema.used:
            reasons = listed(f"{column.name}: {column.why_ignored}" for column in schema.columns)
            raise InputError(f"X has no column to learn from. {reasons}".strip())
        return schema

    def inferred_again(self, source: Source, time_column: str) -> Schema:
        """For other rows: the same columns of the same types, with the levels that these have."""
        if not isinstance(source, pd.DataFrame) or self.sparse_width:
            return Schema.infer(source)
        frame = self.as_frame(source)
        reader, columns = Reader(frame), []
        for column in self.columns:
            if column.kind != "ignore":
                again = infer_column(frame[column.name], column.kind, reader, column)
                column = replace(again, direction=column.direction)
            columns.append(column)
        if time_column and all(column.name != time_column for column in columns):
            columns.append(infer_column(source[time_column], None, reader))
        return Schema(tuple(columns))

    def changing(self, name: str, **changes: Any) -> Schema:
        """With other values in some fields of one column."""
        columns = (replace(each, **changes) if each.name == name else each for each in self.columns)
        return replace(self, columns=tuple(columns))

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "ignore"]

    @cached_property
    def numbers(self) -> list[Column]:
        """Those that give a number, categories first. A text gives its length."""
        both = [each for each in self.used if each.also == "number"]
        return both + [each for each in self.used if each.kind in ("number", "text")]

    @cached_property
    def dates(self) -> list[Column]:
        return [each for each in self.used if "date" in (each.kind, each.also)]

    @cached_property
    def categories(self) -> list[Column]:
        return self.of_kind("category")

    @cached_property
    def magnitudes(self) -> Floats:
        """(2, numbers, 1): the lowest and the highest usual size. Time is meant to leave them."""
        ranges = [
            each.magnitudes if each.magnitudes and each.name != self.clock else (0, np.inf)
            for each in self.numbers
        ]
        return np.array(ranges, np.float64).reshape(-1, 2).T[..., None]

    @cached_property
    def constrained(self) -> list[Column]:
        return [column for column in self.used if column.direction]

    def blank_table(self, n_rows: int) -> Table:
        """Zeros, with no category and no word."""
        n_terms = self.sparse_width + N_TERMS * len(self.of_kind("text"))
        numbers, dates = (np.zeros((len(each), n_rows)) for each in (self.numbers, self.dates))
        terms = sparse.csr_array((n_rows, n_terms), dtype=np.float32) if n_terms else None
        return Table(numbers, dates, np.zeros((len(self.categories), n_rows), np.int32), terms)

    def of_kind(self, kind: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    def read(self, source: Source, reader: Reader | None = None) -> Table:
        """`reader` may be the one that inferred the schema from this very table."""
        terms = []
        if self.sparse_width:
            source = as_sparse(source, self.sparse_width)
            terms.append(as_terms(source))
        frame = self.as_frame(source)
        reader, n_rows = reader or Reader(frame), len(frame)
        is_few = n_rows <= _FEW_ROWS and not reader.origin.decimal
        cells = frame.to_numpy(object).T.tolist() if is_few else []
        by_name: dict[str, list[Any]] = dict(zip(frame.columns.tolist(), cells, strict=False))

        def values_of(column: Column) -> Floats | list[float]:
            if column.kind == "text":
                own, lengths = read_text(frame[column.name], keeps_marks=column.keeps_marks)
                terms.append(own)
                return lengths
            values = column.plain_values(by_name[column.name]) if by_name else None
            return column.values(frame[column.name], reader) if values is None else values

        def codes_of(column: Column) -> Integers | list[Any]:
            if factorised := reader.factorised.pop(column.name, None):
                return column.category_codes(*factorised)
            if by_name and None not in (
                codes := list(map(column.plain_code, by_name[column.name]))
            ):
                return codes
            return column.category_codes(*factorise(frame[column.name]))

        numbers = None if cells else self._plain_numbers(frame)
        if numbers is None:
            numbers = np.array([values_of(column) for column in self.numbers], np.float64)
        dates = np.array([values_of(column) for column in self.dates])
        codes = np.array([codes_of(column) for column in self.categories], np.int32)
        return Table(
            numbers.reshape(len(self.numbers), n_rows),
            dates.reshape(len(self.dates), n_rows),
            codes.reshape(len(self.categories), n_rows),
            side_by_side(terms),
        )

    def as_frame(self, source: Source) -> pd.DataFrame:
        if self.sparse_width:
            positions = [int(column.name) for column in self.columns]
            return dense_columns(as_sparse(source, self.sparse_width), positions)
        frame = source if isinstance(source, pd.DataFrame) else as_frame(source)
        return self._with_our_names(self._with_a_time(frame))

    def _with_a_time(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A number that only gave the time order may be left out."""
        if not self.clock or self.clock in frame.columns:
            return frame
        at = [column.name for column in self.columns].index(self.clock)
        theirs, latest = frame.columns.tolist(), self.columns[at].latest
        is_unnamed = _are_positions(theirs)
        has_other_width = is_unnamed and len(theirs) != len(self.columns) - 1
        if latest is None or find_name(self.clock, theirs) or has_other_width:
            return frame
        warn(f"X lacks {self.clock!r}, so its rows are predicted as of the latest time of the fit.")
        frame = frame.copy(deep=False)
        frame.insert(at if is_unnamed else 0, self.clock, latest)
        positions = list(map(str, range(len(self.columns))))
        return frame.set_axis(positions, axis=1) if is_unnamed else frame

    def _with_our_names(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Columns match by name or, if either side has no names, by position."""
        ours, theirs = [column.name for column in self.columns], frame.columns.tolist()
        if (theirs and _are_positions(theirs)) or (
            _are_positions(ours) and set(ours).isdisjoint(theirs)
        ):
            if len(theirs) == len(ours):
                return frame if set(ours) == set(theirs) else frame.set_axis(ours, axis=1)
            if _are_positions(ours) or not set(ours) <= set(theirs):
                raise InputError(
                    f"X has {len(theirs)} columns, but the model was fitted on {len(ours)}."
                )
        present = set(theirs)
        if not (absent := [column.name for column in self.used if column.name not in present]):
            return frame
        spare = list(present.difference(ours))
        found = {name: find_name(name, spare) for name in absent}
        if missing := [name for name in absent if found[name] is None]:
            raise InputError(f"X lacks columns that the model needs: {listed(missing)}.")
        return frame.rename(columns={theirs: name for name, theirs in found.items()})

    def _plain_numbers(self, frame: pd.DataFrame) -> Floats | None:
        """In one call, which wide tables need, and without a copy where pandas can."""
        if any(column.kind != "number" or column.origin for column in self.numbers):
            return None
        names = [column.name for column in self.numbers]
        cells = frame if names == frame.columns.tolist() else frame[names]
        if not all(map(holds_numbers, dtypes := set(cells.dtypes))):
            return None
        if all(isinstance(dtype, np.dtype) for dtype in dtypes):
            return cells.to_numpy(np.float32 if dtypes == {np.dtype("f4")} else np.float64).T
        return cells.to_numpy(np.float64, na_value=np.nan).T


def _are_positions(names: list[str]) -> bool:
    return all(name == str(position) for position, name in enumerate(names))


def _declared_kinds(frame: pd.DataFrame, column_types: Mapping[str, str] | None) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
    declared = {}
    for name, kind in (column_types or {}).items():
        if (found := find_name(str(name), frame.columns.tolist())) is None:
            raise unknown_name("column in column_types", name, frame.columns)
        if kind not in kinds:
            raise unknown_name("column type", kind, kinds)
        declared[found] = kinds[kind]
    return declared
