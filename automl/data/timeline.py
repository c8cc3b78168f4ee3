"""What the columns and the user's own folds say about time."""

from dataclasses import replace

import numpy as np

from automl._core.arrays import Floats
from automl.data.dataset import Dataset
from automl.validation.structure import Fold

_FEWEST_TIMES = 5  # in a column that nobody named as the time
_ROWS_TO_PROBE = 200


def in_order_of(data: Dataset, folds: list[Fold]) -> Dataset:
    """Folds that always test on later rows, as `TimeSeriesSplit`'s do, give a time order."""
    structure = data.targets.structure
    is_complete = all(len(side) for fold in folds for side in fold)
    if structure.times is not None or len(folds) < 2 or not is_complete:
        return data
    for times in [*data.table.dates, np.arange(data.table.n_rows)]:
        if all(times[fold.training].max() < times[fold.validation].min() for fold in folds):
            structure = replace(structure, times=np.unique_inverse(times)[1])
            return replace(data, targets=replace(data.targets, structure=structure))
    return data


def with_clock(data: Dataset) -> Dataset:
    """For a regression, find the column along which a trend can carry on."""
    schema, order, named = data.schema, data.targets.structure.times, data.time_column
    if order is None:
        return data
    if data.targets.task.is_classification:
        return replace(data, schema=schema.changing(named, orders_rows=True))
    n_rows = data.table.n_rows - data.n_validation
    by_time = np.argsort(order[:n_rows], kind="stable")
    probe, n_times = by_time[:: n_rows // _ROWS_TO_PROBE + 1], {}
    columns = zip(
        [*schema.dates, *schema.numbers], [*data.table.dates, *data.table.numbers], strict=True
    )
    for column, values in columns:
        if column.name == named:
            if column.kind == "number":
                schema = schema.changing(named, latest=values[:n_rows].max().item() + column.origin)
            return replace(data, schema=replace(schema, clock=named))
        if column.kind != "text" and _count_rises(values[probe]):
            n_times[column.name] = _count_rises(values[by_time]) + 1
    clock = max(n_times, key=n_times.__getitem__, default="")
    is_enough = n_times.get(clock, 0) >= _FEWEST_TIMES
    return replace(data, schema=replace(schema, clock=clock)) if is_enough else data


def _count_rises(values: Floats) -> int:
    """0 if it ever falls, or has NaN."""
    is_rising = np.isfinite(values).all() and (values[1:] >= values[:-1]).all()
    return int(np.count_nonzero(values[1:] > values[:-1])) if is_rising else 0
