"""Totals and notes under a table. A label alone is no proof: the figures must bear it out."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from automl._core.arrays import AnyArray, Floats, Integers
from automl._core.errors import quoted, warn
from automl.io.header import FIGURE
from automl.parsing.reader import Reader
from automl.parsing.spelling import AmbiguousError

COLUMNS_TO_PROBE = 40
_MOST_ROWS = 10
_FEWEST_ROWS_TO_TELL = 10  # among fewer, a sum may be chance
_TOTAL = re.compile(
    r"(?i)(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt\w*|average|mean"
    r"|[合总總小共][计計]|итого)(?: *[:.(].{0,20}| \d+| all)?"
)
_NOTE = re.compile(
    r"(?i)[*#(©]|[-=`~_]{3}|(?:sources?|notes?|generated|exported|printed|end of|\d+ rows)\b|注"
)


def first_closing_row(text: AnyArray, rows: Integers, whole: Callable[[], pd.DataFrame]) -> int:
    """From the last filled rows. `whole` reads their columns again, for all rows of the table."""
    end = len(rows)
    while end > max(len(rows) - _MOST_ROWS, 2):
        what = "a note" if _is_note(text[:end], rows[:end]) else ""
        if not what and not _holds_totals(text[:end], rows[:end], whole):
            break
        warn(f"Row {rows[end - 1] + 1} holds {what or 'totals'}, and is left out.")
        end -= 1
    return int(rows[end - 1]) + 1


def _n_cells_short(text: AnyArray) -> float:
    """How many fewer cells the last row has than nearly all before it."""
    n_filled = (text != "").sum(axis=1)
    return float(np.quantile(n_filled[:-1], 0.1) - n_filled[-1])


def _is_note(text: AnyArray, rows: Integers) -> bool:
    filled = np.flatnonzero(text[-1] != "")
    if len(filled) != 1 or _n_cells_short(text) <= 0:
        return False
    note = text[-1, filled[0]]
    if FIGURE.fullmatch(note) or note in text[:-1, filled[0]]:
        return False
    return bool(_NOTE.match(note) or rows[-1] > rows[-2] + 1 or (text[-2] != "").sum() == 1)


def _holds_totals(text: AnyArray, rows: Integers, whole: Callable[[], pd.DataFrame]) -> bool:
    last, n_short = text[-1], _n_cells_short(text)
    figures = [at for at, cell in enumerate(last) if FIGURE.fullmatch(cell)]
    words = [at for at, cell in enumerate(last) if cell and at not in figures]
    labels = [
        at for at in words[:2] if _TOTAL.fullmatch(last[at]) and last[at] not in text[:-1, at]
    ]
    is_long = len(rows) > _FEWEST_ROWS_TO_TELL
    if not labels:
        if words or not (n_short > 0 or is_long) or not _stands_out(text[:, figures]):
            return False
        sums = [_is_sum(*each) for each in _figures(whole(), figures, rows[-1], rows[-1])]
        return sum(sums) >= max(2 - (n_short > 0), len(sums) / 2)

    is_summary = np.array([bool(_TOTAL.fullmatch(cell)) for cell in text[:, labels[0]]])
    end = len(rows) - int(is_summary[::-1].argmin())
    if n_short >= 2 or all(map(FIGURE.fullmatch, filter(None, text[:end, labels[0]]))):
        return True  # it lacks what the rows of data have, or it has a word among figures
    columns = _figures(whole(), figures, rows[min(end, len(rows) - 1)], rows[-1])
    n_means = sum(_is_near(float(values.mean()), own) for values, own in columns)
    if any(_is_sum(*each) for each in columns) or n_means >= max(len(columns) / 2, 1):
        return True
    if is_long and any(own > 0.9 * values.sum() > 3 * values.max() > 0 for values, own in columns):
        return True  # a total of rounded figures, or of more rows than are shown
    if is_long:
        warn(
            f"Row {rows[-1] + 1} is kept as data: its figures are no sums or means.",
            f"Its label is {quoted(last[labels[0]])}.",
        )
    return False


def _stands_out(figures: AnyArray) -> bool:
    """Whether the last row may hold sums, which spares most files from being read again."""
    sizes = np.abs(pd.to_numeric(figures.T.ravel(), errors="coerce"), dtype=float).reshape(
        figures.T.shape
    )
    return bool(sizes.size and (~(sizes[:, -1:] <= sizes[:, :-1]).any(axis=1)).mean() >= 0.5)


def _figures(
    table: pd.DataFrame, columns: list[int], end: int, row: int
) -> list[tuple[Floats, float]]:
    """For each column of numbers, its values before row `end`, and that in `row`."""
    found = []
    for at in columns:
        try:
            reading = Reader(table).guess(table.iloc[:, at])
        except AmbiguousError:
            continue
        if reading and reading.kind == "number":
            values = reading.values[table.index < end]
            if np.count_nonzero(values := values[np.isfinite(values)]) > 1:
                found.append((values, float(reading.values[table.index == row][0])))
    return found


def _is_sum(values: Floats, own: float) -> bool:
    """Subtotals above it double the sum."""
    return bool(own) and any(abs(values.sum() - times * own) <= 1e-3 * abs(own) for times in (1, 2))


def _is_near(mean: float, own: float) -> bool:
    return any(abs(round(mean, digits) - own) <= 1e-4 * abs(own) for digits in (0, 1, 2, 3, 9))
