"""Which of a file's first rows names the columns, and where the data begins."""

import re
from typing import NamedTuple

import numpy as np

from automl._core.arrays import AnyArray, Flags
from automl._core.errors import InputError, listed, warn
from automl.io.blocks import Block, is_comment
from automl.parsing.cells import MISSING_WORDS, ROWS_TO_PROBE

_MOST_ROWS_ABOVE, _MOST_ROWS_ABOUT_COLUMNS = 30, 3
_COLUMNS_TO_PROBE = 100
FIGURE = re.compile(r"[-+(]?\W{0,3}\d[\d\W]*(?:[eE][-+]?\d+|T[\d\W]+Z?)?")


class Header(NamedTuple):
    names: list[str]  # empty where there is none
    last_row: int  # in the file, of the header and what belongs to it
    has_comments: bool  # a row that starts with # is one


def find_header(first: Block, header_row: int | None) -> Header:
    """`first` has no empty row."""
    if header_row == 0:
        return Header([f"column_{at + 1}" for at in range(first.cells.num_columns)], -1, False)
    if header_row is not None:
        if header_row - 1 not in first.rows:
            raise InputError(f"header_row is {header_row}, but that row is empty.")
        return Header(_cells_of(first, header_row - 1), header_row - 1, False)

    probe = first.where(np.arange(len(first.rows)) < ROWS_TO_PROBE)
    text, rows = probe.text(slice(_COLUMNS_TO_PROBE)), probe.rows
    is_remark = np.array([is_comment(cell) for cell in text[:, 0]])
    n_leading = int(is_remark.argmin())
    has_comments = bool(is_remark[n_leading:].mean() < 0.5)
    if has_comments:
        # The last of them holds the names, as NumPy writes them, if figures follow at once.
        if n_leading and _may_name(text[n_leading - 1], text[n_leading]):
            is_remark[n_leading - 1] = False
        text, rows = text[~is_remark], rows[~is_remark]
    is_figure = np.vectorize(lambda cell: bool(FIGURE.fullmatch(cell)), [bool])(text)
    is_word = ~is_figure & np.vectorize(lambda cell: cell.lower() not in MISSING_WORDS, [bool])(
        text
    )

    at = _row_of_names(text != "", is_figure, is_word)
    _require_names(text[at], text[at + 1 :], is_figure[at], int(rows[at]))
    names = _cells_of(first, rows[at])
    names = [name.removesuffix(".0") if FIGURE.fullmatch(name) else name for name in names]
    if is_comment(names[0]) and rows[at] == probe.rows[n_leading - 1]:
        names[0] = names[0].lstrip("# ") or names[0]
    if n_more := _count_rows_about_columns(text[at + 1 :], is_figure[at + 1 :], is_word[at + 1 :]):
        top, bottom = rows[at + 1] + 1, rows[at + n_more] + 1
        which = f"Row {top} holds" if n_more == 1 else f"Rows {top} to {bottom} hold"
        warn(f"{which} units or a second header, and {'is' if n_more == 1 else 'are'} left out.")
    return Header(names, int(rows[at + n_more]), has_comments)


def _cells_of(block: Block, row: int) -> list[str]:
    at = int(np.searchsorted(block.rows, row))
    return [column[at].as_py().strip() for column in block.cells.columns]


def _may_name(names: AnyArray, below: AnyArray) -> bool:
    is_as_wide = sum(map(bool, names)) >= max(sum(map(bool, below)), 2)
    return bool(is_as_wide and any(map(FIGURE.fullmatch, below)))


def _row_of_names(is_filled: Flags, is_figure: Flags, is_word: Flags) -> int:
    n_filled, width = is_filled.sum(axis=1), is_filled.any(axis=0).sum()
    is_wide = (n_filled > width / 2) | ((width == 2) & ~is_filled[:, 0])
    at = int(is_wide[:_MOST_ROWS_ABOVE].argmax())

    def names_figures(row: int) -> bool:
        """Whether a row has words, and no figures, above the columns that hold only figures."""
        holds_figures = is_figure[row + 1 :].sum(axis=0) > 10 * is_word[row + 1 : -3].sum(axis=0)
        own = is_word[row, holds_figures]
        return bool(own.sum() > len(own) / 2 and not is_figure[row].any())

    for row in range(at + 1, min(len(is_filled) - 1, _MOST_ROWS_ABOVE)):
        if n_filled[row] > n_filled[at:row].max() and names_figures(row):
            at = row  # what came before were captions, or headings over groups of columns
    return at


def _count_rows_about_columns(text: AnyArray, is_figure: Flags, is_word: Flags) -> int:
    """First rows that are like no other: without a figure, and with words where figures belong."""
    for count in range(min(_MOST_ROWS_ABOUT_COLUMNS, len(text) - 1), 0, -1):
        if str(text[count - 1, 0]).startswith('{"ImportId"'):  # the last of a Qualtrics export's
            return count
        if count > len(text) - 3 or is_figure[:count].any():
            continue
        n_words = (is_word[:count] & (is_figure[count:].mean(axis=0) > 0.5)).sum(axis=1)
        repeats = (
            (text[row + 1 :] == text[row]).any(axis=0) & is_word[row] for row in range(count)
        )
        recurs = any(each.any() for each in repeats)
        # One word among figures may be a stray cell, unless the row has nothing else.
        is_alone = n_words[0] == is_word[0].sum() == 1 and (text[0] == "").any()
        if not recurs and n_words.all() and (n_words.sum() > 1 or is_alone):
            return count
    return 0


def _require_names(header: AnyArray, below: AnyArray, is_figure: Flags, row: int) -> None:
    holds_figures = np.array([any(map(FIGURE.fullmatch, column[:5])) for column in below.T])
    if not len(below) or not holds_figures.any() or not is_figure[holds_figures].all():
        return
    figures = header[holds_figures]
    recurs = (below == header).any(axis=0) & (header != "")
    has_fractions = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", name) for name in figures)
    if len(set(figures)) < len(figures) or recurs[~holds_figures].any() or has_fractions:
        raise InputError(
            f"Row {row + 1} should be the header, but looks like data: {listed(header[:4])}. "
            f"Pass header_row=0 if there is no header, or header_row={row + 1} if that is it."
        )
