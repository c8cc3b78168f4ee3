"""Signs that a score will not hold on new data. Each draws a warning."""

import numpy as np
import pandas as pd

from automl.arrays import Floats, Integers, Rows
from automl.data.dataset import Dataset
from automl.ensemble.evidence import Judge, is_clearly_above_zero
from automl.errors import listed, warn
from automl.metrics import Measure, Truth

_MOST_CELLS = 500_000
_ROWS_FOR_A_LEAK, _ROWS_FOR_DUPLICATES = 3000, 50_000
_FEWEST_ROWS = 50
_ALMOST_PERFECT = 0.97  # the share of the target's variance that one column explains
_MANY_DUPLICATES = 0.1


def doubt_leaks(data: Dataset) -> None:
    """Sorted by a column that gives the target away, each row has nearly its neighbour's target."""
    rng, truth, schema = np.random.default_rng(0), data.truth, data.schema
    size = min(_ROWS_FOR_A_LEAK, max(_MOST_CELLS // len(schema.used), 300))
    rows = rng.permutation(_with_rare_classes(data.rows, truth, size, rng))
    table, target = data.table.take(rows), truth.values[rows]
    if len(truth.classes):
        shares = np.bincount(truth.labels[rows]) / len(rows)
        by_chance, n_telling = 1 - shares @ shares, len(rows) * min(5 * (1 - shares.max()), 1)
    else:
        target = pd.Series(target).rank().to_numpy()  # so that one far value decides nothing
        by_chance, n_telling = 2 * target.var(), len(rows)
    if n_telling < _FEWEST_ROWS or not by_chance:
        return
    suspects = []
    # A series follows its date closely, which is no leak. Whether a date is filled in can be one.
    columns = [*schema.numbers, *schema.dates, *schema.categories]
    for at, values in enumerate([*table.numbers, *np.isnan(table.dates), *table.categories]):
        order = np.argsort(values, kind="stable")
        steps = np.diff(target[order])
        is_alike = np.diff(values[order]) == 0 if values.dtype.kind == "i" else np.ones(0)
        if is_alike.sum() > len(rows) / 2:  # the order of categories means nothing
            steps = steps[is_alike]
        elif len(truth.classes):  # the classes must meet somewhere
            steps = np.delete(steps, np.flatnonzero(steps)[: np.count_nonzero(shares) - 1])
        if (
            np.mean(steps != 0 if len(truth.classes) else steps**2)
            < (1 - _ALMOST_PERFECT) * by_chance
        ):
            suspects.append(columns[at].name)
    if suspects:
        warn(
            f"{listed(dict.fromkeys(suspects))} alone predicts {data.target.name!r} almost "
            "perfectly. If it is known only after the outcome, set its type to 'ignore'."
        )


def doubt_duplicates(data: Dataset) -> None:
    """Beyond those that columns with few values would give by chance."""
    n_rows = int(np.clip(_MOST_CELLS // len(data.schema.used), 1000, _ROWS_FOR_DUPLICATES))
    rows = data.rows[:n_rows]
    if len(rows) < _FEWEST_ROWS or data.truth.structure.groups is not None:
        return
    table, rng = data.table.take(rows), np.random.default_rng(0)
    columns = [table.numbers, table.dates, table.categories, data.truth.values[rows]]
    if table.terms is not None:
        columns.append(table.terms @ rng.random(table.terms.shape[1]))
    cells = np.vstack(columns, dtype=np.float64)

    def share_repeated(cells: Floats) -> float:
        return 1 - len({row.tobytes() for row in np.ascontiguousarray(cells.T)}) / len(rows)

    real = share_repeated(cells)
    if (
        real > _MANY_DUPLICATES
        and real - share_repeated(rng.permuted(cells, axis=1)) > _MANY_DUPLICATES
    ):
        warn(
            f"{real:.0%} of the rows repeat another row exactly. Copies on both sides of a split "
            "flatter the score: drop them, or keep them together with groups."
        )


def doubt_skill(predictions: Floats, truth: Truth, measure: Measure) -> None:
    judge = Judge(truth, measure)
    guess = np.broadcast_to(truth.best_guess(), predictions.shape)
    gains = judge.losses(judge.evidence(guess)) - judge.losses(judge.evidence(predictions))
    # Votes are poor probabilities, and can still be right.
    hits = 1.0 * (predictions.argmax(axis=1) == truth.values)
    hits -= guess.argmax(axis=1) == truth.values
    if not any(is_clearly_above_zero(each, truth.weights, 1.5) for each in (gains, hits)):
        warn(
            "The model is not clearly better than guessing the average. The columns may say "
            "nothing about the target, or there are too few rows to tell."
        )


def _with_rare_classes(rows: Rows, truth: Truth, size: int, rng: np.random.Generator) -> Integers:
    """A sample in which no class has more than half, as far as the others can fill it."""
    some = (
        truth.structure.sample(rows, truth.strata, 50 * size, rng)
        if len(rows) > 50 * size
        else rows
    )
    some = rng.permutation(some)
    if not len(truth.classes):
        return some[:size]
    labels = truth.labels[some]
    is_common = labels == np.bincount(labels).argmax()
    return np.append(some[is_common][: size // 2], some[~is_common][: size // 2])
