"""The type of each column, decided once at fit and applied to every later table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from automl.arrays import Floats, Integers
from automl.data.cells import category_key, holds_numbers
from automl.data.column import GAP, Column, Kind, infer_column
from automl.data.frames import Source, as_frame, find_name
from automl.data.reading import Reader
from automl.data.text import read_text
from automl.errors import InputError, listed, unknown_name, warn

_FEW_ROWS = 16  # up to here, plain Python is quicker than a pandas call per column
_FEWEST_ROWS_TO_DOUBT = 20
_SURPRISING_SHARE = 0.25
_MOST_DENSE_CELLS = 20_000_000  # from a sparse matrix
_FEWEST_DENSE_COLUMNS, _MOST_DENSE_COLUMNS = 20, 2000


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


@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    # Of a sparse matrix too large to make dense. Only its commonest columns are listed above.
    sparse_width: int = 0

    @staticmethod
    def infer(
        source: Source,
        column_types: Mapping[str, str] | None = None,
        time_column: str | None = None,
    ) -> Schema:
        frame, sparse_width = (source, 0) if isinstance(source, pd.DataFrame) else _densest(source)
        declared, reader = _declared_kinds(frame, column_types), Reader(frame)
        columns = [
            infer_column(cells, declared.get(str(name)), reader) for name, cells in frame.items()
        ]
        schema = Schema(
            tuple(replace(each, orders_rows=each.name == time_column) for each in columns),
            sparse_width,
        )
        if not schema.used:
            reasons = listed(f"{column.name}: {column.why_ignored}" for column in schema.columns)
            raise InputError(f"X has no column to learn from. {reasons}".strip())
        return schema

    def inferred_again(self, source: Source, time_column: str | None) -> Schema:
        """For other rows: the same columns of the same types, with the levels that these have."""
        if not isinstance(source, pd.DataFrame) or self.sparse_width:
            return Schema.infer(source)
        frame = self.as_frame(source)
        reader, columns = Reader(frame), []
        for column in self.columns:
            if column.kind != "ignore":
                column = infer_column(frame[column.name], column.kind, reader, column)
            columns.append(replace(column, orders_rows=column.name == time_column))
        return Schema(tuple(columns))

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

    def of_kind(self, kind: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    def read(self, source: Source) -> Table:
        terms = []
        if self.sparse_width:
            source = self._as_sparse(source)
            terms.append(_as_terms(source))
        frame = self.as_frame(source)
        reader, n_rows = Reader(frame), len(frame)
        cells = frame.to_numpy(object).T.tolist() if n_rows <= _FEW_ROWS else []
        by_name: dict[str, list[Any]] = dict(zip(frame.columns.tolist(), cells, strict=False))

        def values_of(column: Column) -> Floats | list[float]:
            if column.kind == "text":
                own, lengths = read_text(frame[column.name])
                terms.append(own)
                return lengths
            values = column.plain_values(by_name[column.name]) if by_name else None
            return column.values(frame[column.name], reader) if values is None else values

        def codes_of(column: Column) -> Integers | list[int]:
            few = by_name.get(column.name)
            if few and all(
                type(cell) in (str, int) or cell is np.nan or cell is pd.NA for cell in few
            ):
                return [
                    column.code_of(category_key(cell)) if type(cell) in (str, int) else GAP
                    for cell in few
                ]
            return column.category_codes(frame[column.name])

        numbers = None if cells else self._plain_numbers(frame)
        if numbers is None:
            numbers = np.array([values_of(column) for column in self.numbers], np.float64)
        dates = np.array([values_of(column) for column in self.dates])
        codes = np.array([codes_of(column) for column in self.categories], np.int32)
        return Table(
            numbers.reshape(len(self.numbers), n_rows),
            dates.reshape(len(self.dates), n_rows),
            codes.reshape(len(self.categories), n_rows),
            sparse.hstack(terms, "csr") if len(terms) > 1 else next(iter(terms), None),
        )

    def doubt_novelty(self, table: Table) -> None:
        """Warn of unreadable cells, and of many more gaps or unseen categories than at fit."""
        for column, codes in zip(self.categories, table.categories, strict=True):
            if column.also:
                owners, values = (
                    (self.dates, table.dates)
                    if column.also == "date"
                    else (self.numbers, table.numbers)
                )
                is_lost = np.isnan(values[owners.index(column)]) & (codes > len(column.levels))
                if is_lost.any():
                    warn(
                        f"Column {column.name!r} has {is_lost.sum()} cells that are neither known "
                        f"categories nor {column.also}s as spelt at fit, "
                        f"first in row {is_lost.argmax() + 1}."
                    )
        if table.n_rows < _FEWEST_ROWS_TO_DOUBT:
            return
        others = np.array([len(column.levels) + 1 for column in self.categories])[:, None]
        findings = [
            ("gaps", self.numbers, np.isnan(table.numbers), "gap_share"),
            ("gaps", self.dates, np.isnan(table.dates), "gap_share"),
            ("gaps", self.categories, table.categories == GAP, "gap_share"),
            ("unseen categories", self.categories, table.categories == others, "other_share"),
        ]
        for what, columns, is_odd, at_fit in findings:
            for column, share in zip(columns, is_odd.mean(axis=1).tolist(), strict=True):
                usual = getattr(column, at_fit)
                noise = 3 * (usual * (1 - usual) / table.n_rows) ** 0.5
                if share > usual + noise + _SURPRISING_SHARE and not (
                    column.also and columns is not self.categories
                ):
                    warn(
                        f"Column {column.name!r} has {what} in {share:.0%} of the rows, "
                        f"against about {usual:.0%} at fit."
                    )

    def as_frame(self, source: Source) -> pd.DataFrame:
        if self.sparse_width:
            return _dense(self._as_sparse(source), [int(column.name) for column in self.columns])
        return self._with_our_names(
            source if isinstance(source, pd.DataFrame) else as_frame(source)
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

    def _as_sparse(self, source: Source) -> sparse.csr_array:
        if source.shape[1] != self.sparse_width:
            raise InputError(
                f"X has {source.shape[1]} columns, but the model was fitted on {self.sparse_width}."
            )
        if isinstance(source, pd.DataFrame):
            names = [str(position) for position in range(self.sparse_width)]
            source = (source[names] if set(names) == set(source.columns) else source).to_numpy(
                np.float64
            )
        return sparse.csr_array(source)


def _as_terms(matrix: sparse.csr_array) -> sparse.csr_array:
    """Logarithms keep a few huge counts from ruling a linear model."""
    terms = matrix.astype(np.float64)
    terms.sum_duplicates()
    logs = np.sign(terms.data) * np.log1p(np.abs(terms.data))
    terms.data = np.nan_to_num(logs, posinf=710, neginf=-710).astype(np.float32)
    terms.eliminate_zeros()
    return terms


def _densest(matrix: sparse.csr_array) -> tuple[pd.DataFrame, int]:
    n_rows, n_columns = matrix.shape
    n_dense = int(np.clip(_MOST_DENSE_CELLS // n_rows, _FEWEST_DENSE_COLUMNS, _MOST_DENSE_COLUMNS))
    if n_columns <= n_dense:
        return _dense(matrix, list(range(n_columns))), 0
    counts = np.bincount(matrix.indices, minlength=n_columns)
    return _dense(
        matrix, sorted(np.argsort(-counts, kind="stable")[: min(n_dense, 300)].tolist())
    ), n_columns


def _dense(matrix: sparse.csr_array, columns: list[int]) -> pd.DataFrame:
    return pd.DataFrame(matrix[:, columns].toarray(), columns=list(map(str, columns)), copy=False)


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
