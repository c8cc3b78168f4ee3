"""Whether new rows are like those of the fit, column by column.

A shift is flagged if it is both large and beyond chance, so neither a few rows nor a million raise
a false alarm.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from automl._core.arrays import Floats, all_rows, blocks
from automl._core.errors import InputError
from automl.data.column import Column
from automl.data.frames import as_source
from automl.data.mixing import mixed, parts_of
from automl.data.schema import Schema, Table
from automl.diagnostics.profile import is_private
from automl.model.fitted import FittedModel
from automl.model.new_rows import without_exposure
from automl.model.summary import MISSING_CELL, NEW_CELL, Histograms, TableSummary, deviations
from automl.parsing.cells import count_keys

_FALSE_ALARMS = 0.01  # the chance of any flag on rows of the same kind, at most
_LARGE, _LARGE_FOR_A_SHARE = 0.1, 0.05
_FEWEST_EXPECTED, _MOST_NAMED = 5, 5


class _Shift(NamedTuple):
    column: str
    change: str
    distance: float  # roughly, the share of the rows that would have to change
    p_value: float
    large: float = _LARGE


def drift(fitted: FittedModel, X: Any, reference: Any) -> pd.DataFrame:
    summary = fitted.summary if reference is None else _summary_of(fitted, reference)
    if summary is None:
        raise InputError(
            "This model was stored without a summary of its table. Pass its training rows as "
            "reference, or call refit."
        )
    source = without_exposure(fitted, as_source(X))
    table, cells = fitted.schema.read(source), fitted.schema.as_frame(source)
    if not table.n_rows:
        raise InputError("X has no rows.")
    schema, before, now = fitted.schema, summary.histograms, summary.count(table)
    shifts = pd.DataFrame(_shifts(schema, before, now))
    shifts["p_value"] = (shifts["p_value"] * len(shifts)).clip(upper=1)  # Bonferroni
    shifts["drifted"] = (shifts["p_value"] < _FALSE_ALARMS) & (
        shifts["distance"] >= shifts["large"]
    )
    shifts["severity"] = shifts["distance"] / shifts["large"]
    worst = shifts.sort_values(["drifted", "severity"], ascending=False).drop_duplicates("column")
    worst = worst.sort_values(["drifted", "distance"], ascending=False).set_index("column")
    worst = worst.assign(
        importance=_importance(fitted, fitted.summary or summary, table),
        change=worst["change"].where(worst["drifted"], ""),
    )
    details = pd.DataFrame(dict(_details(schema, before, now, cells))).T.infer_objects()
    return worst[["distance", "drifted", "importance", "change", "p_value"]].join(details)


def _summary_of(fitted: FittedModel, reference: Any) -> TableSummary:
    table = fitted.schema.read(without_exposure(fitted, as_source(reference)))
    if not table.n_rows:
        raise InputError("reference has no rows.")
    return TableSummary.of(fitted.schema, table, all_rows(table.n_rows), np.ones(table.n_rows))


def _shifts(schema: Schema, before: Histograms, now: Histograms) -> Iterator[_Shift]:
    spreads = deviations(before.means, np.maximum(before.variances, now.variances))
    for at, column in enumerate([*schema.numbers, *schema.dates]):
        old, new = before.bins[at], now.bins[at]
        yield _of_a_share(column, "missing share", old, new, MISSING_CELL)
        n_old, n_new = old[1:].sum(), new[1:].sum()
        # Later rows have later dates, which is no drift.
        if at >= len(schema.numbers) or column.name == schema.clock or not n_old or not n_new:
            continue
        root = np.sqrt(n_old * n_new / (n_old + n_new))
        gap = np.abs(old[1:].cumsum() / n_old - new[1:].cumsum() / n_new).max()
        yield _Shift(column.name, "values", gap, scipy.special.kolmogorov(root * gap))
        moved = abs(now.means[at] - before.means[at]) / spreads[at]
        p_value = 2 * scipy.special.stdtr(max(min(n_old, n_new) - 1, 1), -root * moved)
        # The distance is that of two normal distributions so far apart.
        yield _Shift(column.name, "values", 2 * scipy.special.ndtr(moved / 2) - 1, p_value)
    for column, old, new in zip(schema.categories, before.levels, now.levels, strict=True):
        yield _of_a_share(column, "missing share", old, new, MISSING_CELL)
        if new[NEW_CELL] * old.sum() > old[NEW_CELL] * new.sum():
            yield _of_a_share(column, "new categories", old, new, NEW_CELL)
        yield _of_levels(column, old[NEW_CELL + 1 :], new[NEW_CELL + 1 :])


def _of_a_share(column: Column, change: str, old: Floats, new: Floats, cell: int) -> _Shift:
    """Given how many such cells both tables have, each is in the new one by its share of rows."""
    fewer, more = sorted(
        [(old[cell], old.sum()), (new[cell], new.sum())], key=lambda each: each[0] / each[1]
    )
    p_value = (
        scipy.special.betainc(more[0], fewer[0] + 1, more[1] / (more[1] + fewer[1]))
        if more[0]
        else 1.0
    )
    return _Shift(
        column.name,
        change,
        more[0] / more[1] - fewer[0] / fewer[1],
        2 * p_value,
        _LARGE_FOR_A_SHARE,
    )


def _of_levels(column: Column, old: Floats, new: Floats) -> _Shift:
    """The total variation, and Pearson's test with the levels of few rows as one."""
    if not old.any() or not new.any():
        return _Shift(column.name, "values", 0.0, 1.0)
    counts = np.array([old, new])
    is_few = counts.sum(axis=0) * counts.sum(axis=1).min() / counts.sum() < _FEWEST_EXPECTED
    counts = np.column_stack([counts[:, ~is_few], counts[:, is_few].sum(axis=1)])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = (np.square(counts - expected) / expected.clip(min=1)).sum()
    distance = np.abs(np.diff(counts / counts.sum(axis=1, keepdims=True), axis=0)).sum() / 2
    return _Shift(column.name, "values", distance, scipy.special.chdtrc(counts.shape[1], statistic))


def _details(
    schema: Schema, before: Histograms, now: Histograms, cells: pd.DataFrame
) -> Iterator[tuple[str, dict[str, object]]]:
    means = dict(zip(schema.numbers, zip(before.means, now.means, strict=True), strict=False))
    levels = zip(schema.categories, before.levels, now.levels, strict=True)
    bins = zip([*schema.numbers, *schema.dates], before.bins, now.bins, strict=True)
    # An ordered category is predicted from its place, where an unknown level is missing.
    for column, old, new in (*bins, *(each for each in levels if not each[0].order)):
        is_plain = column.kind == "number" and not is_private(column)
        mean_before, mean_now = np.add(means[column], column.origin) if is_plain else [np.nan] * 2
        is_category, unknown = column.kind == "category" and not column.order, []
        if column.kind == "category" and not is_private(column):
            keys = (key for key, _ in count_keys(cells[column.name]).most_common())
            unknown = list(islice(filter(column.is_unknown, keys), _MOST_NAMED))
        yield (
            column.name,
            {
                "mean_before": mean_before,
                "mean_now": mean_now,
                "missing_before": old[MISSING_CELL] / old.sum(),
                "missing_now": new[MISSING_CELL] / new.sum(),
                "new_share": new[NEW_CELL] / new.sum() if is_category else np.nan,
                "new_categories": ", ".join(unknown),
            },
        )


def _importance(fitted: FittedModel, summary: TableSummary, new: Table) -> pd.Series:
    """Each column's share in how far shuffling one moves the predictions of the typical rows."""
    table, _ = summary.typical_rows(fitted.schema)
    if new.terms is not None:  # which the summary lacks
        table = table._replace(terms=new.terms[np.arange(table.n_rows) % new.n_rows])
    names, n_rows = [each.name for each in parts_of(fitted.schema)], table.n_rows
    donors, before = table.take(np.roll(np.arange(n_rows), 1)), fitted.predict_selected(table)
    moves = []
    for some in blocks(len(names), n_rows * len(names) // 16):
        parts = np.arange(len(names))[some]
        rows, is_given = (
            np.tile(np.arange(n_rows), len(parts)),
            np.arange(len(names))[:, None] == np.repeat(parts, n_rows),
        )
        shuffled = fitted.predict_selected(
            mixed(fitted.schema, table.take(rows), donors.take(rows), is_given)
        )
        moves.extend(np.abs(shuffled - before[rows]).reshape(len(parts), -1).sum(axis=1))
    return pd.Series(moves, names) / (sum(moves) or 1.0)
