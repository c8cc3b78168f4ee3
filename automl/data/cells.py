"""The cells of one column, whatever their dtype: which are gaps, and which are the same."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from automl.arrays import Flags, Integers
from automl.errors import InputError

Cells: TypeAlias = "pd.Series[Any]"

# These mean "no value" among numbers and dates. Among categories only an empty cell does.
GAP_WORDS = {"", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "#n/a", "?", "."}
GAP_WORDS |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "\\n", "missing"}
TRUTH_VALUES = {"true": 1.0, "false": 0.0}
MOST_CHARACTERS = 1_000_000  # in a cell

_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)\.0+")


def holds_numbers(dtype: Any) -> bool:
    return bool(dtype.kind in "biuf")


def as_text(cells: Cells) -> Cells:
    """Without padding, and with an empty string for a missing value."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) in ("bytes", "mixed"):
        cells = cells.map(str, na_action="ignore")
    return cells.astype("string[pyarrow]").str.strip().fillna("")


def gaps(cells: Cells) -> Flags:
    """Which cells hold no number or date."""
    is_gap = cells.isna()
    if cells.dtype.kind in "OU":
        is_gap |= as_text(cells).str.lower().isin(GAP_WORDS)
    return is_gap.to_numpy(bool)


def distinct(cells: Cells) -> tuple[Integers, Cells]:
    """Each cell's position among the distinct values, or -1 for a missing one, and those values."""
    try:
        positions, values = cells.factorize()
    except (TypeError, NotImplementedError):
        raise InputError(
            f"Column {cells.name!r} holds lists or other containers. Give each cell one value, "
            "or set the column's type to 'ignore'."
        ) from None
    if isinstance(values, pd.CategoricalIndex):
        values = values.astype(values.categories.dtype)
    return positions, pd.Series(values, name=cells.name)


def factorise(cells: Cells) -> tuple[Integers, list[str]]:
    """Each cell's position in a list of category keys. A gap has the last, which is empty."""
    positions, values = distinct(cells)
    is_single = values.dtype == np.float32  # as Python floats, 0.1 would grow digits
    keys = [*map(category_key, values.to_numpy() if is_single else values.tolist()), ""]
    return positions % len(keys), keys


def count_keys(cells: Cells) -> Counter[str]:
    positions, keys = factorise(cells)
    counts: Counter[str] = Counter()
    for key, count in zip(keys, np.bincount(positions).tolist(), strict=False):
        counts[key] += count
    return counts


def category_key(value: object) -> str:
    """One spelling for all the ways that a category can arrive: 2, 2.0 and "2" are the same."""
    if isinstance(value, date | np.datetime64):
        return pd.Timestamp(value).isoformat(" ").removesuffix(" 00:00:00")
    text = str(value).strip()
    if text.lower() in TRUTH_VALUES:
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
