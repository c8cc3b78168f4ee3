"""Warnings at predict, about cells unlike those of the fit."""

import numpy as np

from automl._core.arrays import Flags, Floats
from automl._core.errors import warn
from automl.data.column import MISSING_LEVEL, Column
from automl.data.schema import Schema, Table

_FEWEST_ROWS = 20
_SURPRISING_SHARE = 0.25
_ROWS_TO_PROBE = 2000
# By how many times a number must leave its usual sizes: in most rows of a batch, or in a few.
_NEAR, _FAR = 1.5, 10.0
_MOST, _SOME = 0.5, 0.1


def check_drift(schema: Schema, table: Table) -> None:
    check_units(schema, table.numbers)
    codes = dict(zip(schema.categories, table.categories, strict=True))
    is_batch = table.n_rows >= _FEWEST_ROWS
    for columns, values in ((schema.numbers, table.numbers), (schema.dates, table.dates)):
        for at, column in enumerate(columns):
            if column.also:
                _check_strays(column, np.isnan(values[at]) & (codes[column] > len(column.levels)))
            elif is_batch:
                _check_share(column, "missing values", np.isnan(values[at]), column.missing_share)
    for column, own in codes.items() if is_batch else ():
        _check_share(column, "missing values", own == MISSING_LEVEL, column.missing_share)
        _check_share(column, "unseen categories", own > len(column.levels), column.other_share)


def check_units(schema: Schema, numbers: Floats) -> None:
    """`numbers` are (columns, rows)."""
    low, high = schema.magnitudes
    sizes = np.abs(numbers[:, :: numbers.shape[1] // _ROWS_TO_PROBE + 1])
    is_sized = (sizes > 0) & (sizes < np.inf)
    is_outside = is_sized & ((sizes < low / _NEAR) | (sizes / _NEAR > high))
    for at in np.flatnonzero(is_outside.any(axis=1)):
        own, (least, most) = sizes[at, is_sized[at]], schema.numbers[at].magnitudes
        lowest, highest = _far_limits(least, most)
        is_far = (own < lowest) | (own > highest)
        is_shifted = len(own) >= _FEWEST_ROWS and is_outside[at].sum() > _MOST * len(own)
        if is_shifted or is_far.mean() > _SOME:
            typical = float(f"{np.median(sizes[at, is_outside[at]]):.2g}")
            warn(
                f"Column {schema.numbers[at].name!r} has values around {typical:g}, against "
                f"{least:g} to {most:g} at fit. Check that its unit is the same."
            )


def quiet_sizes(schema: Schema) -> list[tuple[float, float]]:
    """For each number, the sizes that draw no warning in a single row."""
    return [_far_limits(least, most) for least, most in schema.magnitudes[..., 0].T.tolist()]


def _far_limits(least: float, most: float) -> tuple[float, float]:
    """A column that spans many powers of ten has more of them beyond, above all near zero."""
    span = most / least if least else np.inf
    return least / (3 * _FAR) * (span < _FAR), most * max(_FAR, 2 * span**0.5)


def _check_strays(column: Column, is_stray: Flags) -> None:
    if is_stray.any():
        warn(
            f"Column {column.name!r} has {is_stray.sum()} cells that are neither known categories "
            f"nor {column.also}s as spelt at fit, first in row {is_stray.argmax() + 1}."
        )


def _check_share(column: Column, what: str, is_odd: Flags, at_fit: float) -> None:
    share, noise = is_odd.mean(), 3 * (at_fit * (1 - at_fit) / len(is_odd)) ** 0.5
    if share > at_fit + noise + _SURPRISING_SHARE:
        warn(
            f"Column {column.name!r} has {what} in {share:.0%} of the rows, "
            f"against about {at_fit:.0%} at fit."
        )
