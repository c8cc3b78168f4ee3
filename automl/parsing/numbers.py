"""Numbers as people write them: 1.234,50 €, (12), 45%, 5 kg."""

import re
from datetime import timedelta
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl._core.arrays import AnyArray, Flags, Floats
from automl.parsing.cells import BOOLEANS, MISSING_WORDS, TEXT, Cells, arrow_text, holds_numbers
from automl.parsing.spelling import DECIMAL_MARKS

CURRENCY_WORDS = r"USD|EUR|GBP|CHF|CNY|RMB|JPY|CAD|AUD|INR|kr\.?|zł|元"
_CURRENCY = r"(?:[A-Z]{1,2})?\p{Sc}|" + CURRENCY_WORDS
_PARTS = (
    rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[-+(])?"
    r"(?P<digits>[\d.,' ]*\d\.?)(?P<exponent>[eE][-+]?\d+)?(?P<close>\))?"
    rf"(?P<after> ?(?:%|{_CURRENCY})| [a-zA-Z°μ/23]{{1,8}})?(?P<end>[-)])?$"
)
_PLAIN = r"^[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf|infinity)$"
# Leading zeros, more digits than a float holds, a telephone number, or an E in no scientific form.
_CODE = r"^(?:'?0\d[\d.]*|'?\d{16,}|\+?0\d[\d ]+|\+\d[\d ]{9,}|\d{2,}[eE]\d+)$"
_VERSION = re.compile(r"\d+\.\d+")
_ANSWERS = {"yes": 1.0, "no": 0.0}
_LOOKALIKES = {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}


def are_codes(text: pa.Array | pa.ChunkedArray) -> bool:
    """Whether reading these as numbers would lose something: 02134, 12E3, or 3.10 beside 3.9."""
    if _matches(text, _CODE).any():
        return True
    if _matches(text, r"\.0\d|^-|\.\d{4}").any() or not _matches(text, r"^\d+\.[1-9]\d*0$").any():
        return False
    versions = [cell.split(".") for cell in pc.unique(text).to_pylist() if _VERSION.fullmatch(cell)]
    minors = {int(minor) for _, minor in versions}
    is_merged = len(
        {(major, minor.rstrip("0")) for major, minor in versions if minor != "0"}
    ) < sum(minor != "0" for _, minor in versions)
    return min(minors) < 10 and (is_merged or max(minors) <= 10 + 2 * len(minors) < 60)


class Amounts:
    """The cells of a column, taken apart once and then read with either decimal mark."""

    def __init__(self, cells: Cells, *, takes_answers: bool = False) -> None:
        self._values = np.full(len(cells), np.nan)  # of the cells that need no reading
        if cells.dtype.kind == "m":
            cells = pd.to_timedelta(cells).dt.total_seconds()
        is_given = np.full(len(cells), holds_numbers(cells.dtype))
        if cells.dtype == object:
            cells = pd.Series([_as_number(cell) for cell in cells], dtype=object)
            is_given = np.array([isinstance(cell, float) for cell in cells], bool)
        self._values[is_given] = cells[is_given].to_numpy(np.float64, na_value=np.nan)
        self.has_given = bool(np.isfinite(self._values).any())

        self._rows = np.flatnonzero(~is_given)
        self._text = arrow_text(cells[~is_given]).combine_chunks()
        words = pc.utf8_lower(self._text)
        truths = BOOLEANS | (_ANSWERS if takes_answers else {})
        for word, value in truths.items():
            self._values[self._rows[np.asarray(pc.equal(words, word))]] = value
        self._is_plain = _matches(words, _PLAIN)
        is_word = np.asarray(pc.is_in(words, pa.array([*MISSING_WORDS, *truths], TEXT)))
        self._is_other = ~self._is_plain & ~is_word

    def read(self, decimal: str) -> Floats:
        """NaN where a cell is no number with this mark. A percentage becomes a share."""
        values, is_plain = self._values.copy(), self._is_plain
        if decimal == ",":
            is_plain = is_plain & ~self._has_point
        values[self._rows[is_plain]] = _as_floats(self._text.filter(is_plain))
        if (is_spelt := self._is_other | (self._is_plain & ~is_plain)).any():
            parts = self._parts if decimal == "." else _take_apart(self._text.filter(is_spelt))
            values[self._rows[is_spelt]] = _assemble(parts, decimal)
        return values

    @cached_property
    def readings(self) -> dict[str, Floats]:
        """By the decimal marks that leave the fewest cells unread."""
        if (
            not self._is_other.any()
            and not _matches(self._text, r"\.\d\d\d$")[self._has_point].all()
        ):
            return {".": self.read(".")}
        readings = {decimal: self.read(decimal) for decimal in DECIMAL_MARKS}
        unread = {decimal: np.isnan(values).sum() for decimal, values in readings.items()}
        return {mark: readings[mark] for mark in readings if unread[mark] == min(unread.values())}

    @cached_property
    def units(self) -> AnyArray:
        """Each cell's currency, percent sign or word, if it has one."""
        units = np.full(len(self._values), "", object)
        if self._is_other.any():
            before, after = self._parts.field("before"), self._parts.field("after")
            joined = pc.utf8_trim_whitespace(
                pc.binary_join_element_wise(before, after, pa.scalar("", after.type))
            )
            units[self._rows[self._is_other]] = joined.fill_null("").to_numpy(zero_copy_only=False)
        return units

    @property
    def has_codes(self) -> bool:
        return are_codes(self._text)

    @property
    def are_digits(self) -> bool:
        """Whether every cell is a whole number as text."""
        return not self.has_given and bool(_matches(self._text, r"^-?\d*$").all())

    @property
    def is_written(self) -> Flags:
        """Which cells were text."""
        return np.bincount(self._rows, minlength=len(self._values)) > 0

    @cached_property
    def _has_point(self) -> Flags:
        return _matches(self._text, r"\.")

    @cached_property
    def _parts(self) -> pa.StructArray:
        return _take_apart(self._text.filter(self._is_other))


def _as_number(cell: object) -> object:
    if isinstance(cell, timedelta | np.timedelta64):
        return pd.Timedelta(cell) / pd.Timedelta(seconds=1)
    if isinstance(cell, int):
        return float(str(int(cell)))  # which, unlike float, takes any size
    return float(cell) if isinstance(cell, np.integer | np.floating) else cell


def _take_apart(text: pa.Array) -> pa.StructArray:
    text = pc.utf8_normalize(text, "NFKC")  # wide digits, and spaces that do not break
    for lookalike, plain in _LOOKALIKES.items():
        text = pc.replace_substring(text, lookalike, plain)
    text = pc.replace_substring_regex(text, r"^(\p{Sc}) *-$", r"\10")  # an accountant's zero
    parts = pc.extract_regex(pc.utf8_ltrim(text, "'"), _PARTS)
    return parts.combine_chunks() if isinstance(parts, pa.ChunkedArray) else parts


def _assemble(parts: pa.StructArray, decimal: str) -> Floats:
    digits, separator = parts.field("digits"), "[,' ]" if decimal == "." else "[.' ]"
    # Groups of three or, as in India, of two before the last.
    grouped = rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+|[1-9]\d?(?:,\d\d)+{separator}\d{{3}}"
    is_valid = _matches(digits, rf"^(?:\d*|{grouped})(?:\{decimal}\d*)?$") & _matches(digits, r"\d")
    signs = [parts.field(name) for name in ("open", "sign", "inner", "close", "end")]
    sign = pc.binary_join_element_wise(*signs, pa.scalar("", digits.type))
    is_valid &= _matches(sign, r"^(?:|\+|-|\(\))$")
    plain = pc.replace_substring(pc.replace_substring_regex(digits, separator, ""), ",", ".")
    is_share = _matches(parts.field("after"), "%") & _matches(parts.field("exponent"), "^$")
    # Shifting the point in the text makes 12.3% the very number 0.123.
    exponent = pc.if_else(is_share, pa.scalar("e-2", digits.type), parts.field("exponent"))
    plain = pc.binary_join_element_wise(plain, exponent, pa.scalar("", digits.type))
    values = np.full(len(digits), np.nan)
    values[is_valid] = _as_floats(plain.filter(is_valid))
    return np.where(_matches(sign, "[-(]"), -values, values)


def _matches(text: pa.Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False), bool)


def _as_floats(text: pa.Array) -> Floats:
    return np.asarray(pc.cast(text, pa.float64()))
