"""Warnings at predict, about cells unlike those of the fit."""

import numpy as np

from automl.arrays import Flags
from automl.data.column import GAP, Column
from automl.data.schema import Schema, Table
from automl.errors import warn

_FEWEST_ROWS = 20
_SURPRISING_SHARE = 0.25


def doubt_novelty(schema: Schema, table: Table) -> None:
    codes = dict(zip(schema.categories, table.categories, strict=True))
    is_batch = table.n_rows >= _FEWEST_ROWS
    for columns, values in ((schema.numbers, table.numbers), (schema.dates, table.dates)):
        for at, column in enumerate(columns):
            if column.also:
                _doubt_strays(column, np.isnan(values[at]) & (codes[column] > len(column.levels)))
            elif is_batch:
                _doubt_share(column, "gaps", np.isnan(values[at]), column.gap_share)
    for column, own in codes.items() if is_batch else ():
        _doubt_share(column, "gaps", own == GAP, column.gap_share)
        _doubt_share(column, "unseen categories", own > len(column.levels), column.other_share)


def _doubt_strays(column: Column, is_stray: Flags) -> None:
    if is_stray.any():
        warn(
            f"Column {column.name!r} has {is_stray.sum()} cells that are neither known categories "
            f"nor {column.also}s as spelt at fit, first in row {is_stray.argmax() + 1}."
        )


def _doubt_share(column: Column, what: str, is_odd: Flags, at_fit: float) -> None:
    share, noise = is_odd.mean(), 3 * (at_fit * (1 - at_fit) / len(is_odd)) ** 0.5
    if share > at_fit + noise + _SURPRISING_SHARE:
        warn(
            f"Column {column.name!r} has {what} in {share:.0%} of the rows, "
            f"against about {at_fit:.0%} at fit."
        )
