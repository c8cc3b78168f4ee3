"""The cells of one column, whatever their dtype: which are missing, and which are the same."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl._core.arrays import Flags, Floats, Integers
from automl._core.errors import InputError

Cells: TypeAlias = "pd.Series[Any]"

TEXT = pa.large_string()  # which pandas holds without a copy
ROWS_TO_PROBE = 200
# These mean "no value" among numbers and dates. Among categories only an empty cell does.
MISSING_WORDS = {"", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "#n/a", "?", "."}
MISSING_WORDS |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "\\n", "missing"}
# A spreadsheet's errors, which a workbook marks as such and its CSV copy does not.
MISSING_WORDS |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
MISSING_SPELLINGS = sorted(
    {spell(word) for word in MISSING_WORDS for spell in (str, str.upper, str.title)} | {"NaN"}
)
BOOLEANS = {"true": 1.0, "false": 0.0}
MOST_CHARACTERS = 1_000_000  # in a cell

_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)\.0+")


def holds_numbers(dtype: Any) -> bool:
    return bool(dtype.kind in "biuf")


def arrow_text(cells: Cells) -> pa.ChunkedArray:
    """Without padding, and with an empty string for a missing value."""
    if not isinstance(cells.dtype, pd.StringDtype):
        cells = cells.astype(object).map(str, na_action="ignore").astype(object)
    text = pa.array(cells.array, from_pandas=True)
    text = pa.chunked_array([text] if isinstance(text, pa.Array) else text).cast(TEXT)
    return pc.utf8_trim_whitespace(text.fill_null("") if text.null_count else text)


def missing(cells: Cells) -> Flags:
    """Which cells hold no number or date."""
    if cells.dtype.kind not in "OU" or cells.empty:
        return cells.isna().to_numpy(bool)
    return np.asarray(pc.is_in(pc.utf8_lower(arrow_text(cells)), pa.array(MISSING_WORDS, TEXT)))


def probe_of(cells: Cells) -> list[Any]:
    """A few cells from all over the column, without the missing ones."""
    step = len(cells) // ROWS_TO_PROBE + 1
    if getattr(cells.dtype, "storage", "") == "pyarrow" and step > ROWS_TO_PROBE:
        text = pa.array(cells.array)  # a stride would first join all its chunks
        return [cell for at in range(0, len(text), step) if (cell := text[at].as_py()) is not None]
    some = cells.array[::step].to_numpy(object)
    return list(some[pd.notna(some)])


def cast_or_none(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """With missing cells as nulls. None if Arrow does not read every other cell as this type."""
    with suppress(pa.ArrowInvalid):
        # Each cell that fails costs a message, so a column with many blanks is not tried as is.
        if not (len(text) > ROWS_TO_PROBE and "" in text[:20].to_pylist()):
            return text.cast(kind)
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.is_in(text, pa.array(MISSING_SPELLINGS, TEXT)), None, text).cast(kind)
    return None


class Fields:
    """The named groups of a pattern in each cell."""

    def __init__(self, text: pa.Array, pattern: str) -> None:
        found = pc.extract_regex(text, pattern)
        self._found = found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found
        self.is_found: Flags = np.asarray(self._found.is_valid())
        self.names: list[str] = [field.name for field in self._found.type]

    def text(self, name: str) -> pa.Array:
        return self._found.field(name).fill_null("")

    def has(self, name: str, value: str) -> Flags:
        return np.asarray(pc.equal(self.text(name), value))

    def numbers(self, name: str) -> Floats:
        """NaN where the group is empty."""
        text = self.text(name)
        return np.asarray(pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64()))


def distinct(cells: Cells) -> tuple[Integers, Cells]:
    """Each cell's position among the distinct values, or -1 for a missing one, and those values."""
    positions, values = _factorised(cells)
    return positions, pd.Series(values, name=cells.name, dtype=values.dtype)


def _factorised(cells: Cells) -> tuple[Integers, Any]:
    try:
        positions, values = cells.array.factorize()
    except (TypeError, NotImplementedError):
        positions, values = cells.map(lambda cell: _as_tags(cell, cells.name)).array.factorize()
    if isinstance(values, pd.Categorical):
        values = values.categories[values.codes].array
    return positions, values.to_numpy() if isinstance(
        values, pd.arrays.NumpyExtensionArray
    ) else values


def _as_tags(cell: Any, name: object) -> object:
    if pd.api.types.is_scalar(cell):
        return cell
    if isinstance(cell, np.ndarray) and not cell.ndim:
        return cell.item()
    if isinstance(cell, list | tuple | set | np.ndarray) and all(
        isinstance(tag, str) for tag in cell
    ):
        return "|".join(sorted(cell) if isinstance(cell, set) else cell)
    raise InputError(
        f"Column {name!r} holds containers other than lists of text. Give each cell one value, "
        "or set the column's type to 'ignore'."
    )


def factorise(cells: Cells) -> tuple[Integers, list[str]]:
    """Each cell's position in a list of category keys. The last is empty, for missing cells."""
    if getattr(cells.dtype, "storage", "") == "pyarrow" and len(cells):
        coded = pc.dictionary_encode(pa.array(cells.array))
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        keys = [*map(category_key, coded.dictionary.to_pylist()), ""]
        return np.asarray(
            coded.indices.fill_null(len(keys) - 1) if coded.null_count else coded.indices
        ), keys
    positions, values = _factorised(cells)
    is_single = values.dtype == np.float32  # as Python floats, 0.1 would grow digits
    keys = [*map(category_key, values if is_single else values.tolist()), ""]
    return np.where(positions < 0, len(keys) - 1, positions).astype(np.int32), keys


def count_keys(cells: Cells) -> Counter[str]:
    return count_factorised(*factorise(cells))


def count_factorised(positions: Integers, keys: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for key, count in zip(keys, np.bincount(positions).tolist(), strict=False):
        counts[key] += count
    return counts


def category_key(value: object) -> str:
    """One spelling for all the ways that a category can arrive: 2, 2.0 and "2" are the same."""
    if type(value) is str and (text := value.strip())[-1:] not in "0eE":  # most are plain words
        return text
    if isinstance(value, date | np.datetime64):
        return pd.Timestamp(value).isoformat(" ").removesuffix(" 00:00:00")
    text = str(value).strip()
    if text.lower() in BOOLEANS:
        return text.lower()
    if "e+" in text and isinstance(value, Real):
        return f"{value:.0f}"
    whole = text.endswith("0") and _WHOLE_WITH_DECIMALS.fullmatch(text)
    return whole[1] if whole else text


def case_variants(counts: Counter[str]) -> dict[str, str]:
    """Each key that is a commoner one in other letter case, with that one.

    Short codes, such as the genotypes AA, Aa and aa, may differ by case alone. So case is taken
    for an accident only if a real word shows it.
    """
    commonest: dict[str, str] = {}
    variants = {}
    for key in commonest_first(counts):
        if (usual := commonest.setdefault(key.casefold(), key)) != key:
            variants[key] = usual
    return variants if any(map(_is_plain_word, variants.items())) else {}


def commonest_first(counts: Counter[str], fewest: int = 1) -> tuple[str, ...]:
    ranked = sorted((-count, key) for key, count in counts.items() if key and count >= fewest)
    return tuple(key for _, key in ranked)


def _is_plain_word(spellings: Iterable[str]) -> bool:
    return all(
        (sum(map(str.isalpha, word)) > 2 or word.lower() == "no")
        and word in (word.lower(), word.upper(), word.title(), word.capitalize())
        for word in spellings
    )
