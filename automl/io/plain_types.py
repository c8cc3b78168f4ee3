"""The columns of a text file that its parser may type at once, which is much the quickest.

Those are the ones whose first cells show that the spelling holds nothing beyond the value.
"""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from automl.io.blocks import Block
from automl.io.layout import Layout
from automl.parsing.cells import TEXT, cast_or_none
from automl.parsing.dates import ISO

WHOLE = pa.int64()
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[-+]\d+)?|NA|nan|NaN")
# No grouping of thousands and no version number has such a fraction.
_FRACTION = re.compile(r"-\d+\.(?:\d\d?|\d{4,})|-?0\.\d{3}|\d+\.(?:0\d|\d{4,})")
_SPELLINGS = {
    WHOLE: re.compile(r"-?(?:0|[1-9]\d{0,9})"),
    pa.timestamp("us"): ISO,
    pa.bool_(): re.compile("true|false|True|False|TRUE|FALSE"),
}
_CELLS_TO_PROBE = 20


def plain_types(first: Block, layout: Layout, as_text: Collection[str]) -> dict[int, pa.DataType]:
    """By their position in the file."""
    body, types = first.where(first.rows > layout.header.last_row), {}
    kept = {name.strip().casefold() for name in as_text}
    for at, name in zip(layout.positions, layout.names, strict=True):
        cells = list(filter(None, body.cells.column(at).to_pylist()))
        if not cells or name.casefold() in kept:
            continue
        if kinds := [kind for kind, each in _SPELLINGS.items() if all(map(each.fullmatch, cells))]:
            types[at] = kinds[0]
        elif all(map(_DECIMAL.fullmatch, cells[:_CELLS_TO_PROBE])) and any(
            map(_FRACTION.fullmatch, cells)
        ):
            types[at] = pa.float64()
    return types


def with_types(cells: pa.Table, types: dict[int, pa.DataType]) -> pa.Table | None:
    """None if a cell is not of its column's type after all. Columns of a type are cast at once."""
    kinds = cells.schema.types
    if not (wanted := {at: kind for at, kind in types.items() if kinds[at] == TEXT}):
        return cells
    columns = cells.columns
    for kind in set(wanted.values()):
        positions = [at for at in wanted if wanted[at] == kind]
        text = pa.chunked_array(
            [chunk for at in positions for chunk in columns[at].chunks], TEXT
        ).combine_chunks()
        typed = cast_or_none(text, kind)
        if typed is None or (kind == WHOLE and _has_leading_zeros(text)):
            return None
        for place, at in enumerate(positions):
            columns[at] = typed.slice(place * len(cells), len(cells))
    return pa.table(columns, cells.column_names)


def _has_leading_zeros(text: pa.Array) -> bool:
    return bool(
        pc.any(pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))).as_py()
    )
