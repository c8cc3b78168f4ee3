"""What the model knows of one column, and how that is found out from its cells."""

import re
import sys
from collections import Counter
from dataclasses import replace
from functools import cached_property
from hashlib import blake2b
from itertools import chain, islice
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, Integers
from automl._core.errors import InputError, quoted, warn
from automl._core.stored import stored
from automl.data.text import words_of
from automl.parsing.cells import (
    BOOLEANS,
    MOST_CHARACTERS,
    Cells,
    case_variants,
    category_key,
    commonest_first,
    count_factorised,
    distinct,
    factorise,
)
from automl.parsing.dates import plain_seconds
from automl.parsing.reader import Reader, Reading, are_words
from automl.parsing.spelling import UNKNOWN, Spelling

Kind: TypeAlias = Literal["number", "category", "date", "text", "ignore"]

MISSING_LEVEL = 0  # a category's code for a missing value; its levels follow, and then "any other"
UNNAMED = ""  # in place of a level that has a code, but was seen only once
_FEW_VALUES = 8
_FEWEST_ROWS_FOR_AN_ID = 20
_KEYS_TO_PROBE, _ROWS_TO_PROBE = 500, 20_000
_ROWS_FOR_MAGNITUDES, _FEWEST_FOR_MAGNITUDES = 2000, 20
_TAG_SEPARATOR = re.compile(r"\s*[|;,]\s*")
_ANSWERS = {"yes": "1", "y": "1", "no": "0", "n": "0"}
_PLAIN_AMOUNT = re.compile(r"-?\d+\.?\d*( ?%)?")
_DECIMAL = re.compile(r"-?\d+(?:\.\d+)?")
ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d.*)?")
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|ids|uuid|guid|key|idx|rownames?|row|no|nr)\W*$"
    r"|^id[\W_]|^unnamed: 0$|^index$)|[a-z](?:Id|ID|Key|No)$|[编序]号"
    r"|(?i:(?:^|account|acct|order|invoice|customer|client|member|patient|employee|student|serial"
    r"|phone|mobile|ticket|card|policy|claim|case|record|row|line|ref|reference|security|passport"
    r"|licen[cs]e|registration|contract|loan|transaction|tracking|receipt|id|item|part|sample|tax)"
    r"[\W_]?num(?:ber)?\W*$)"
)
_NUMBER_NAME = re.compile(r"(?i)num(?:ber)?\W*$")  # of an id, or of a Reynolds number
_TIME_NAME = re.compile(
    r"(?i)^[tx]$|time|day|week|month|year|hour|step|period|epoch|age|rank|^\d+$"
)


@stored("Column")
class Column:
    name: str
    kind: Kind
    # Commonest first, unless `levels.py` has ordered them. A value seen once counts as "any other".
    levels: tuple[str, ...] = ()
    why_ignored: str = ""
    spelling: Spelling = UNKNOWN
    # A category that is mostly numbers or dates is read as those too, which keeps their order.
    also: Literal["", "number", "date"] = ""
    is_id: bool = False  # its levels are stored as digests
    orders_rows: bool = False  # for classes, a date that gives the order supplies only its calendar
    origin: int = 0  # taken off whole numbers that are too long for a float to tell apart
    missing_share: float = 0.0
    other_share: float = 0.0
    latest: float | None = None  # of a number that gives the time order, for a table that lacks it
    magnitudes: tuple[float, ...] = ()  # of a number: the range of its usual sizes, other than zero
    keeps_marks: bool = False  # a text's words hold their vowel signs, and emoji are words
    order: tuple[str, ...] = ()  # of an ordered category, whose number is its place in this
    direction: int = 0  # 1 if the value, or the last class, must rise with it; -1 if fall

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        """By the exact key, and by a looser one, for which the commonest level wins."""
        numbered = enumerate(self.levels, start=MISSING_LEVEL + 1)
        exact = {level: code for code, level in numbered if level != UNNAMED}
        loose = {loose_key(level): code for level, code in reversed(exact.items())}
        answers = {number: loose[word] for word, number in _ANSWERS.items() if word in loose}
        if len(exact) <= 3:
            loose = answers | loose  # True finds yes
        return {"": MISSING_LEVEL} | exact, loose

    @cached_property
    def _places(self) -> dict[str, float]:
        return {loose_key(label): place for place, label in enumerate(self.order)}

    def code_of(self, key: str) -> int:
        exact, loose = self._codes
        if self.is_id and key:
            key = _digest(key)
        code = exact.get(key)
        if code is not None:
            return code
        return loose.get(key := loose_key(key)) or loose.get(
            _ANSWERS.get(key, key) if len(exact) <= 4 else key, len(self.levels) + 1
        )

    def is_unknown(self, key: str) -> bool:
        if self.order:
            return bool(key) and loose_key(key) not in self._places
        return self.code_of(key) > len(self.levels)

    def category_codes(self, positions: Integers, keys: list[str]) -> Integers:
        """For what `factorise` gives."""
        return np.array([self.code_of(key) for key in keys], np.int32).take(positions)

    def plain_code(self, cell: object) -> int | None:
        """The same without a call to pandas, for a cell that is text, whole or missing."""
        if type(cell) is str and not self.is_id and (code := self._codes[0].get(cell)):
            return code
        key = _plain_key(cell)
        return None if key is None else self.code_of(key)

    def values(self, cells: Cells, reader: Reader) -> Floats:
        """As numbers, or as seconds since 1970."""
        if self.order:
            positions, labels = factorise(cells)
            return np.array([self._places.get(loose_key(label), np.nan) for label in labels])[
                positions
            ]
        if self.also:
            positions, keys = distinct(cells)
            values = self.plain_values(keys.tolist())
            if values is None:
                values = reader.leniently(keys, self.also, self.spelling).tolist()
            return np.append(values, np.nan)[positions]
        if self.origin:
            cells = pd.Series(
                map(self._from_origin, cells.tolist()), cells.index, object, cells.name
            )
        return reader.require(
            cells, "date" if self.kind == "date" else "number", self.spelling
        ).values

    def plain_values(self, cells: list[object]) -> list[float] | None:
        values: list[Any] = list(map(self.plain_value, cells))
        return None if None in values else values

    def plain_value(self, cell: object) -> float | None:
        """The same without a call to pandas, unless the cell's spelling calls for one."""
        if type(cell) is int and self.kind == "number" and not self.origin:
            return float(cell) if abs(cell) <= sys.float_info.max else None
        if self.order:
            key = _plain_key(cell)
            return None if key is None else self._places.get(loose_key(key), np.nan)
        if _is_missing(cell):
            return np.nan
        if "date" in (self.kind, self.also):
            return plain_seconds(cell, self.spelling.zone)
        if self.origin:
            return None
        if isinstance(cell, int | float | np.integer | np.floating | np.bool_):
            return None if isinstance(cell, np.timedelta64) else float(cell)
        if not isinstance(cell, str) or not cell.isascii() or self.spelling.unit == "%":
            return None
        has_point = self.spelling.decimal == "." and not self.spelling.unit
        return float(cell) if cell.isdecimal() or (has_point and _DECIMAL.fullmatch(cell)) else None

    def _from_origin(self, cell: object) -> object:
        whole = re.fullmatch(
            r"\s*(-?\d+)(?:\.0*)?\s*", f"{cell:.0f}" if isinstance(cell, float) else str(cell)
        )
        return int(whole[1]) - self.origin if whole else cell


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def infer_column(
    cells: Cells, declared: Kind | None, reader: Reader, before: Column | None = None
) -> Column:
    """`before` is what an earlier fit knew of the column."""
    name = str(cells.name)
    if declared == "ignore":
        return Column(name, "ignore", why_ignored="marked ignore")
    if declared in ("number", "date"):
        declared_reading = reader.require(cells, declared, before.spelling if before else None)
        return _ordered_column(cells, declared_reading, may_be_id=False)
    is_ordered = isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered
    if (before and before.order) or (
        is_ordered and not declared and cells.nunique(dropna=False) > 1
    ):
        order = before.order if before else ()
        if is_ordered:
            order = tuple(map(category_key, cells.cat.categories))
        column = Column(name, "category", also="number", order=order)
        return replace(column, missing_share=float(cells.isna().mean()), other_share=1.0)
    if before and before.also:
        column = _unordered_column(cells, declared, None, reader)
        return replace(column, also=before.also, spelling=before.spelling)
    is_category = declared or isinstance(cells.dtype, pd.CategoricalDtype)
    known = reader.factorised.get(name)
    reading = None if is_category or (known and are_words(known[1])) else reader.guess(cells)
    # In a frame, unlike a file, someone chose to make digits text.
    if reading and not (reading.is_code or (reading.is_plain and not reader.origin.is_untyped)):
        if not reading.unread.any():
            return _ordered_column(cells, reading, may_be_id=True)
        stray = int(reading.unread.argmax())
        warn(
            f"Column {name!r} holds {reading.kind}s, apart from {reading.unread.sum():,} of its "
            f"cells. It is read both as {reading.kind}s and as categories.",
            f"Row {reader.row_number(cells, stray)} has {quoted(cells.iloc[stray])}.",
        )
    return _unordered_column(cells, declared, reading, reader)


def _ordered_column(cells: Cells, reading: Reading, *, may_be_id: bool) -> Column:
    name, values, origin = str(cells.name), reading.values, 0
    if cells.dtype == object and reading.kind == "number" and np.fmin.reduce(values) > 2**53:
        whole = pd.array(cells.astype(object).where(cells.notna(), None).tolist())
        cells = pd.Series(
            whole, cells.index, name=cells.name
        )  # beside a null, they came as objects
    if cells.dtype.kind in "iu" and np.fmin.reduce(values) >= 2**53:
        origin = int(cells.min())
        values = (cells - origin).to_numpy(np.float64, na_value=np.nan)
    probe = values[:: len(values) // _ROWS_TO_PROBE + 1]  # which spares a tall column two passes
    missing_share = float(np.isnan(probe).mean())
    if _is_constant(probe) and _is_constant(values):
        return Column(name, "ignore", why_ignored="constant")
    if may_be_id and reading.kind == "number" and _is_row_id(name, values):
        return Column(name, "ignore", why_ignored="a row id")
    is_amount = reading.kind == "number" and not origin and not is_named_like_an_id(name)
    magnitudes = _usual_magnitudes(probe) if is_amount else ()
    return Column(
        name,
        reading.kind,
        spelling=reading.spelling,
        origin=origin,
        missing_share=missing_share,
        magnitudes=magnitudes,
    )


def _usual_magnitudes(values: Floats) -> tuple[float, ...]:
    """Without the extreme percent on each side, and to two digits, which name no row."""
    sizes = np.abs(values[:: len(values) // _ROWS_FOR_MAGNITUDES + 1])
    sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
    if len(sizes) < _FEWEST_FOR_MAGNITUDES:
        return ()
    return tuple(float(f"{sizes[at]:.2g}") for at in (len(sizes) // 100, -1 - len(sizes) // 100))


def _plain_key(cell: object) -> str | None:
    if type(cell) is str or isinstance(cell, int | np.integer | np.bool_):
        return category_key(cell)
    if _is_missing(cell):
        return ""
    is_whole = type(cell) is float and cell.is_integer() and abs(cell) < 2**24  # in any precision
    return category_key(cell) if is_whole else None


def _is_missing(cell: object) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or (type(cell) is float and cell != cell)


def _is_constant(values: Floats) -> bool:
    return bool((np.isnan(values) if np.isnan(values[0]) else values == values[0]).all())


def _is_row_id(name: str, values: Floats) -> bool:
    """Whole numbers that never repeat, under a name that says so or counting the rows."""
    if len(values) < _FEWEST_ROWS_FOR_AN_ID or not _are_whole(values[:_KEYS_TO_PROBE]):
        return False
    is_serial = _NUMBER_NAME.search(name) and np.ptp(values) < 3 * len(values)
    if is_named_like_an_id(name) or is_serial:
        return len(np.unique(values)) > 0.99 * len(values) and _are_whole(values)
    starts_so = values[1] == values[0] + 1  # which spares most the full test
    return starts_so and not _TIME_NAME.search(name) and bool((np.diff(values) == 1).all())


def _are_whole(values: Floats) -> bool:
    return bool((np.isfinite(values) & (values == np.floor(values))).all())


def _unordered_column(
    cells: Cells, declared: Kind | None, reading: Reading | None, reader: Reader
) -> Column:
    name = str(cells.name)
    factorised = reader.factorised.pop(str(cells.name), None) or factorise(cells)
    counts = count_factorised(*factorised)
    if (longest := max(map(len, counts))) > MOST_CHARACTERS:
        raise InputError(
            f"Column {name!r} has a cell of {longest:,} characters; the limit is "
            f"{MOST_CHARACTERS:,}. Shorten it, or set the column's type to 'ignore'."
        )
    for variant, usual in case_variants(counts).items():
        counts[usual] += counts.pop(variant)
    if len(counts) == 1:
        return Column(name, "ignore", why_ignored="constant")
    if declared == "text" or (declared is None and reading is None and _is_prose(counts)):
        return Column(name, "text", keeps_marks=True)

    is_id = (is_named_like_an_id(name) or bool(_NUMBER_NAME.search(name))) and len(
        counts
    ) > _FEW_VALUES
    levels = commonest_first(counts, fewest=2)
    n_other = sum(count == 1 for key, count in counts.items() if key)
    missing_share, other_share = counts[""] / len(cells), n_other / len(cells)
    column = Column(name, "category", levels, missing_share=missing_share, other_share=other_share)
    is_unique = column.other_share > 0.99 or (not levels and not counts[""])
    if reading and len(counts) > _FEW_VALUES and not (is_unique and (is_id or reading.is_code)):
        column = replace(column, also=reading.kind, spelling=reading.spelling)
    elif is_unique:
        return Column(name, "ignore", why_ignored="no value repeats" if not levels else "a row id")
    if is_id:
        column = replace(column, is_id=True, levels=tuple(map(_digest, levels)))
    reader.factorised[name] = factorised
    return column


def _is_prose(counts: Counter[str]) -> bool:
    """Several words or tags to a cell, and too many different cells for categories to cover."""
    probe = list(islice(filter(None, counts), _KEYS_TO_PROBE))
    n_filled = counts.total() - counts[""]
    if len(counts) < max(_FEWEST_ROWS_FOR_AN_ID, min(0.1 * n_filled, 1000)):
        return False
    tags = [_TAG_SEPARATOR.split(key) for key in probe]
    if np.mean([len(each) for each in tags]) >= 1.5 and len(set(chain(*tags))) < len(probe):
        return True  # lists from a smaller set of tags
    if len(counts) < min(0.2 * n_filled, 1000):
        return False
    has_spaces = np.mean([" " in key or not key.isascii() for key in probe]) > 0.5
    return bool(has_spaces and np.mean([len(words_of(key)) for key in probe]) >= 2.5)


def loose_key(key: str) -> str:
    """What a key becomes on the way through a number: 02134 loses its zeros, and 5% is 0.05."""
    if ISO_MOMENT.fullmatch(key):
        return key.replace("T", " ", 1).removesuffix(" 00:00:00")
    if key.isdecimal():
        return key.lstrip("0") or "0"
    if key in BOOLEANS or _PLAIN_AMOUNT.fullmatch(key):
        return category_key(float(BOOLEANS.get(key, key.replace("%", "e-2").replace(" ", ""))))
    return key.casefold()


def _digest(key: str) -> str:
    return "#" + blake2b(loose_key(key).encode(errors="replace"), digest_size=8).hexdigest()
