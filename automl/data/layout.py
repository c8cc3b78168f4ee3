"""Finding the table in a sheet of cells: its header, and the rows around it that are no data."""

import re
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd

from automl.arrays import AnyArray, Flags
from automl.data.cells import GAP_WORDS, as_text
from automl.data.reading import Reader
from automl.data.spelling import AmbiguousError, Origin
from automl.errors import InputError, listed, warn

ROWS_TO_PROBE = 200
_MOST_ROWS_ABOVE = 30
_MOST_ROWS_BELOW = 10
_FEWEST_ROWS_TO_TELL = 10  # among fewer, a sum or the name Total may be chance
_NUMBER_OR_DATE = re.compile(r"[-+(]?\W{0,3}\d[\d\W]*(?:[eE][-+]?\d+|T[\d\W]+Z?)?")
_TOTAL = re.compile(
    r"(?i)(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt\w*|average|mean"
    r"|[合总總小共][计計]|итого)(?: *[:.(].{0,20}| \d+| all)?"
)
_NOTE = re.compile(
    r"(?i)[*#(©]|(?:sources?|notes?|generated|exported|printed|end of|\d+ rows)\b|注"
)


def find_table(
    pieces: Iterator[pd.DataFrame], header_row: int | None, origin: Origin, path: Path
) -> Iterator[pd.DataFrame]:
    """Under their names, without blank rows, and without what stands above and below."""
    filled = filter(len, (piece[~_rows_of(piece, repeat(""))] for piece in pieces))
    if (cells := next(filled, pd.DataFrame())).empty:
        raise InputError(f"{path} is empty.")
    header, start = _find_header(cells, header_row)
    cells, is_named = cells.iloc[start:], np.array(header) != ""
    has_values = np.array([(as_text(column) != "").any() for _, column in cells.items()])
    # A column without a name is real if it is inside the table.
    is_inside = np.arange(len(header)) <= np.flatnonzero(is_named).max()
    is_column = has_values if header_row == 0 else is_named | (has_values & is_inside)
    names = [header[at] or f"column_{at + 1}" for at in np.flatnonzero(is_column)]

    def named(cells: pd.DataFrame) -> pd.DataFrame:
        if len(too_long := cells.index[~_rows_of(cells.loc[:, ~is_column], repeat(""))]):
            raise InputError(
                f"Row {too_long[0] + 1} of {path} has more cells than the header. "
                "Every column needs a name, and a cell with the separator needs quotes."
            )
        cells = origin.mark(cells.loc[:, is_column].set_axis(names, axis=1))
        could_be_data = len(names) == 1 or names[0].isdecimal()
        return cells if could_be_data else cells[~_rows_of(cells, names)]

    for following in filled:
        if len(following) < ROWS_TO_PROBE:  # totals are told from the rows before them
            cells = pd.concat([cells, following])
        else:
            yield named(cells)
            cells = following
    yield _without_closing_rows(named(cells))


def _rows_of(cells: pd.DataFrame, texts: Iterable[str]) -> Flags:
    """Which rows hold just these texts. Each column looks only at the rows that still might."""
    matches = np.ones(len(cells), bool)
    for position, text in zip(range(cells.shape[1]), texts, strict=False):
        matches[matches] = as_text(cells.iloc[matches, position]) == text
        if not matches.any():
            break
    return matches


def _find_header(cells: pd.DataFrame, header_row: int | None) -> tuple[list[str], int]:
    """The names, empty where there is none, and the position of the first row of data."""
    text = np.array([as_text(column) for _, column in cells.iloc[:ROWS_TO_PROBE].items()], object).T
    if header_row == 0:
        return [f"column_{number + 1}" for number in range(cells.shape[1])], 0
    if header_row is not None:
        if header_row - 1 not in cells.index:
            raise InputError(f"header_row is {header_row}, but that row is empty or past the end.")
        at = cells.index.get_loc(header_row - 1)
        assert isinstance(at, int)
        return as_text(cells.iloc[at].astype(object)).tolist(), at + 1

    is_filled = text != ""
    is_figure = np.vectorize(lambda cell: bool(_NUMBER_OR_DATE.fullmatch(cell)), [bool])(text)
    is_word = ~is_figure & np.vectorize(lambda cell: cell.lower() not in GAP_WORDS, [bool])(text)
    n_filled, width = is_filled.sum(axis=1), is_filled.any(axis=0).sum()
    is_wide = (n_filled > width / 2) | ((width == 2) & ~is_filled[:, 0])
    at = int(is_wide[:_MOST_ROWS_ABOVE].argmax())

    def names_figures(row: int) -> bool:
        """Whether a row has words, and no figures, above the columns that hold only figures."""
        holds_figures = is_figure[row + 1 :].sum(axis=0) > 10 * is_word[row + 1 : -3].sum(axis=0)
        own = is_word[row, holds_figures]
        return bool(own.sum() > len(own) / 2 and not is_figure[row].any())

    for row in range(at + 1, min(len(text) - 1, _MOST_ROWS_ABOVE)):
        if n_filled[row] > n_filled[at:row].max() and names_figures(row):
            at = row  # what came before were captions, or headings over groups of columns
    _require_names(text[at], text[at + 1 :], is_figure[at], int(cells.index[at]))
    names = [
        name.removesuffix(".0") if figure else name
        for name, figure in zip(text[at], is_figure[at], strict=True)
    ]
    if at + 4 < len(text) and _is_about_columns(
        text[at + 1 :], is_figure[at + 1 :], is_word[at + 1]
    ):
        warn(f"Row {cells.index[at + 1] + 1} holds units or a second header, and is left out.")
        return names, at + 2
    return names, at + 1


def _is_about_columns(text: AnyArray, is_figure: Flags, is_word: Flags) -> bool:
    """Whether the first row is like no other: without a figure, and with words where they belong.

    One word among figures may be a stray cell, unless the row has nothing else.
    """
    n_words = (is_word & (is_figure[1:].mean(axis=0) > 0.5)).sum()
    is_alone = n_words == is_word.sum() == 1 and (text[0] == "").any()
    recurs = (text[1:] == text[0]).any(axis=0) & is_word
    return not is_figure[0].any() and not recurs.any() and bool(n_words > 1 or is_alone)


def _require_names(header: AnyArray, below: AnyArray, is_figure: Flags, row: int) -> None:
    holds_figures = np.array(
        [any(map(_NUMBER_OR_DATE.fullmatch, column[:5])) for column in below.T]
    )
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


def _without_closing_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Totals and footnotes under the table, of which the user is told."""
    for _ in range(_MOST_ROWS_BELOW):
        if len(cells) < 3 or not (what := _closing_row(cells)):
            break
        warn(f"Row {cells.index[-1] + 1} holds {what}, and is left out.")
        cells = cells.iloc[:-1]
    return cells


def _closing_row(cells: pd.DataFrame) -> str:
    last = as_text(cells.iloc[-1].astype(object)).to_numpy(object)
    filled: list[int] = np.flatnonzero(last != "").tolist()
    above = cells.iloc[-ROWS_TO_PROBE:-1]
    is_sparser = len(filled) < np.quantile(above.notna().sum(axis=1), 0.1)
    label, first = last[filled[0]], as_text(cells.iloc[:-1, filled[0]])
    is_new = not (first == label).any()
    if len(filled) == 1 and is_sparser and is_new and not _NUMBER_OR_DATE.fullmatch(label):
        follows_blank = cells.index[-1] > cells.index[-2] + 1
        if _NOTE.match(label) or follows_blank or above.iloc[-1].notna().sum() == 1:
            return "a note"
    words = [at for at in filled if not _NUMBER_OR_DATE.fullmatch(last[at])]
    is_labelled = any(
        _TOTAL.fullmatch(last[at]) and not (as_text(cells.iloc[:-1, at]) == last[at]).any()
        for at in words[:2]
    )
    is_long = len(cells) > _FEWEST_ROWS_TO_TELL
    if is_labelled and (
        is_sparser or is_long or first.str.fullmatch(_NUMBER_OR_DATE.pattern).all()
    ):
        return "totals"
    if is_labelled or (not words and (is_sparser or is_long)):
        sums = [_is_sum(cells, at) for at in filled[:30] if at not in words]
        if sum(sums) >= (1 if is_labelled else max(2 - is_sparser, len(sums) / 2)):
            return "totals"
    return ""


def _is_sum(cells: pd.DataFrame, position: int) -> bool:
    try:
        reading = Reader(cells).guess(cells.iloc[:, position])
    except AmbiguousError:
        return False
    if reading is None or reading.kind != "number":
        return False
    values, last = np.nan_to_num(reading.values[:-1]), reading.values[-1]
    return bool(
        np.count_nonzero(values) > 1 and last and abs(values.sum() - last) <= 1e-3 * abs(last)
    )
