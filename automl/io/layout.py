"""Finding the table among a file's cells: its columns, and the rows around it that are no data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl._core.errors import InputError
from automl.io.blocks import COMMENT, Block
from automl.io.closing_rows import COLUMNS_TO_PROBE, first_closing_row
from automl.io.header import Header, find_header
from automl.parsing.cells import ROWS_TO_PROBE, TEXT
from automl.parsing.spelling import Origin


@dataclass(frozen=True)
class Layout:
    path: Path
    origin: Origin
    header: Header
    positions: list[int]  # of the table's columns among the file's

    @staticmethod
    def find(
        blocks: Iterator[Block], header_row: int | None, path: Path, origin: Origin
    ) -> tuple[Layout, Iterator[Block]]:
        """Also returns the blocks from the header on."""
        for block in blocks:
            first = block.where(~block.is_empty())
            if first and first.rows[-1] + 1 >= (header_row or 0):
                break
        else:
            raise InputError(
                f"header_row is {header_row}, past the end of {path}."
                if header_row
                else f"{path} is empty."
            )
        header = find_header(first, header_row)
        body, names = first.where(first.rows > header.last_row), header.names
        last_named = max(at for at, name in enumerate(names) if name)
        # A column without a name is real if it is inside the table.
        positions = [
            at
            for at, name in enumerate(names[: last_named + 1])
            if (name and header_row != 0) or not body.rows_of({at: ""}).all()
        ]
        return Layout(path, origin, header, positions), chain([block], blocks)

    @property
    def names(self) -> list[str]:
        return [self.header.names[at] or f"column_{at + 1}" for at in self.positions]

    def body(
        self, blocks: Iterator[Block], again: Callable[[], Iterator[Block]], *, keep_empty: bool
    ) -> Iterator[Block]:
        """The rows of data; at least one block. With `keep_empty`, also the empty rows between."""

        @cache
        def whole() -> pd.DataFrame:
            return self.as_frame([_probed_columns(self._data_rows(each)) for each in again()])

        held: list[Block] = []  # until it is known that they are not the last
        has_begun = False
        for block in map(self._data_rows, blocks):
            is_filled = ~block.is_empty()
            is_kept = (np.maximum.accumulate(is_filled) | has_begun) if keep_empty else is_filled
            has_begun |= bool(is_filled.any())
            if is_filled.sum() >= ROWS_TO_PROBE:
                yield from filter(None, held)
                held = []
            held.append(block.where(is_kept))
        end = self._end(held, whole)
        last = [each.where(each.rows < end) for each in held]
        yield from [each for each in last if each] or last[:1]

    def as_frame(self, blocks: list[Block]) -> pd.DataFrame:
        """Its index is the row in the file, from 0."""
        cells = pa.concat_tables(each.cells for each in blocks)
        frame: pd.DataFrame = cells.to_pandas(types_mapper={TEXT: pd.StringDtype("pyarrow")}.get)
        frame.index = pd.Index(np.concatenate([each.rows for each in blocks]), copy=False)
        frame.columns = pd.Index(self.names[: cells.num_columns])
        return self.origin.mark(frame)

    def _data_rows(self, block: Block) -> Block:
        """With the table's columns alone, and without comments or the header over again."""
        is_data = block.rows > self.header.last_row
        if (
            self.header.has_comments
            and (first := block.cells.column(0)).type == TEXT
            and pc.any(pc.starts_with(first, "#")).as_py()
        ):
            is_data &= ~np.asarray(pc.match_substring_regex(first, COMMENT))
        cells, width = block.cells, block.cells.num_columns
        outside = dict.fromkeys(set(range(width)).difference(self.positions), "")
        if len(too_long := block.rows[is_data & ~block.rows_of(outside)]):
            raise InputError(
                f"Row {too_long[0] + 1} of {self.path} has more cells than the header. "
                "Every column needs a name, and a cell with the separator needs quotes."
            )
        for at in range(width, self.positions[-1] + 1):
            cells = cells.append_column(str(at), pa.repeat(pa.scalar("", TEXT), len(cells)))
        block = Block(cells.select(self.positions), block.rows)
        if len(self.positions) > 1 and not (names := self.names)[0].isdecimal():
            is_data &= ~block.rows_of(dict(enumerate(names)))
        return block.where(is_data)

    def _end(self, last: list[Block], whole: Callable[[], pd.DataFrame]) -> int:
        tails = []
        for block in last:
            is_filled = ~block.is_empty()
            is_tail = is_filled & (is_filled[::-1].cumsum()[::-1] <= ROWS_TO_PROBE)
            tails.append(_probed_columns(block).where(is_tail))
        if not len(rows := np.concatenate([each.rows for each in tails])):
            return 0
        return first_closing_row(np.vstack([each.text() for each in tails]), rows, whole)


def _probed_columns(block: Block) -> Block:
    return Block(
        block.cells.select(range(min(block.cells.num_columns, COLUMNS_TO_PROBE))), block.rows
    )
