"""How well a model does on each common category, and on each quarter of a number."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from automl._core.arrays import Flags, Floats
from automl.data.column import Column
from automl.data.schema import Schema, Table
from automl.ensemble.decision import Decision
from automl.features.naming import Feature
from automl.metrics.scorers import Scorer
from automl.metrics.surrogate import SurrogateLoss, is_significantly_positive
from automl.validation.targets import Targets

_FEWEST_ROWS, _MOST_LEVELS = 30, 8
_CLEARLY_WORSE, _N_ERRORS = 1.1, 2.5
_FIELDS = ["column", "segment", "rows", "score", "actual", "predicted", "error_ratio", "is_weak"]


def segments(
    schema: Schema,
    table: Table,
    columns: list[Column],
    predictions: Floats,
    targets: Targets,
    scorer: Scorer,
    decision: Decision,
) -> pd.DataFrame:
    """The weakest first. The error ratio is of the surrogate loss, which any rows have."""
    surrogate, totals = SurrogateLoss(targets, scorer), targets.in_totals()
    losses = surrogate.losses(surrogate.row_statistics(predictions))
    usual, output = targets.mean(losses) or np.nan, targets.positive * targets.task.is_binary
    # With more classes, these are the share that is right and the share that was expected to be.
    actual, predicted = targets.task.as_predictions(totals.values), targets.totals(predictions)
    outputs = (
        predicted.argmax(axis=1) if targets.task.is_multiclass else np.full(len(losses), output)
    )
    means = [each[np.arange(len(losses)), outputs] for each in (actual, predicted)]
    found = []
    for column in columns:
        for name, is_in in _parts(schema, table, column):
            if not _FEWEST_ROWS <= len(rows := np.flatnonzero(is_in)) <= 0.9 * len(is_in):
                continue
            own, excess = targets.take(rows), losses[rows] - _CLEARLY_WORSE * usual
            found.append(
                (
                    column.name,
                    name,
                    len(rows),
                    scorer.score_or_nan(own, decision.as_scored(scorer, predictions[rows])),
                    *(np.average(each[rows], weights=totals.weights[rows]) for each in means),
                    own.mean(losses[rows]) / usual,
                    is_significantly_positive(excess, own.weights, _N_ERRORS),
                )
            )
    frame = pd.DataFrame(found, columns=_FIELDS)
    return frame.sort_values(["is_weak", "error_ratio"], ascending=False, ignore_index=True)


def _parts(schema: Schema, table: Table, column: Column) -> Iterator[tuple[str, Flags]]:
    if column.kind == "category" and not column.order:
        codes = table.categories[schema.categories.index(column)]
        labels = ["missing", *column.levels]
        counts = np.bincount(codes, minlength=len(labels))[: len(labels)]
        for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]:
            yield f"{column.name} is {labels[code]}", codes == code
        return
    is_date = column.kind == "date"
    cells, owners = (table.dates, schema.dates) if is_date else (table.numbers, schema.numbers)
    values = cells[owners.index(column)]
    if not len(known := values[np.isfinite(values)]):
        return
    edges = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower")).astype(float)
    if not is_date and np.ptp(known):  # rounded, they name no row
        edges = np.unique(edges.round(2 - int(np.floor(np.log10(known.std())))))
    feature = Feature(
        column.name, column, "moment" if is_date else "place" if column.order else "number"
    )
    bins = np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))
    for code, own in enumerate(np.eye(len(edges) + 2, dtype=bool)):
        yield feature.condition(own, edges), bins == code
