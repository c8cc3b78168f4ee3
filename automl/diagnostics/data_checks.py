"""Signs that a score will not hold on new data. Each draws a warning."""

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, Integers, Rows
from automl._core.errors import listed, warn
from automl.data.dataset import Dataset
from automl.metrics.scorers import Scorer
from automl.metrics.surrogate import SurrogateLoss, is_significantly_positive
from automl.validation.targets import Targets

_MOST_CELLS = 500_000
_ROWS_FOR_A_LEAK, _ROWS_FOR_DUPLICATES = 3000, 50_000
_FEWEST_ROWS = 50
_ALMOST_PERFECT = 0.97  # the share of the target's variance that one column explains
_MANY_DUPLICATES = 0.1
_FEWEST_OF_A_CLASS, _MOST_CLASSES = 10, 10
_N_ERRORS = 1.5


def check_leaks(data: Dataset) -> None:
    """Sorted by a column that gives the target away, each row has nearly its neighbour's target."""
    rng, targets, schema = np.random.default_rng(0), data.targets, data.schema
    size = min(_ROWS_FOR_A_LEAK, max(_MOST_CELLS // len(schema.used), 300))
    rows = rng.permutation(_with_rare_classes(data.rows, targets, size, rng))
    table, target = data.table.take(rows), targets.values[rows]
    if targets.task.is_classification:
        shares = np.bincount(targets.labels[rows]) / len(rows)
        by_chance, n_effective = 1 - shares @ shares, len(rows) * min(5 * (1 - shares.max()), 1)
    else:
        target = pd.Series(target).rank().to_numpy()  # so that one far value decides nothing
        by_chance, n_effective = 2 * target.var(), len(rows)
    if n_effective < _FEWEST_ROWS or not by_chance:
        return
    suspects, times = [], targets.structure.times
    is_series = times is not None and targets.task.is_regression
    by_time = np.argsort((rows if times is None else times[rows]), kind="stable")
    # A series follows its date closely, which is no leak. Whether a date is filled in can be one.
    columns = [*schema.numbers, *schema.dates, *schema.categories]
    for at, values in enumerate([*table.numbers, *np.isnan(table.dates), *table.categories]):
        is_number = is_series and values.dtype.kind == "f"
        if columns[at].name == schema.clock or (
            is_number and not _moves_with(values[by_time], target[by_time])
        ):
            continue
        order = np.argsort(values, kind="stable")
        steps = np.diff(target[order])
        is_alike = np.diff(values[order]) == 0 if values.dtype.kind == "i" else np.ones(0)
        if is_alike.sum() > len(rows) / 2:  # the order of categories means nothing
            steps = steps[is_alike]
        elif targets.task.is_classification:  # the classes must meet somewhere
            steps = np.delete(steps, np.flatnonzero(steps)[: np.count_nonzero(shares) - 1])
        if np.mean(targets.task.errors(steps)) < (1 - _ALMOST_PERFECT) * by_chance:
            suspects.append(columns[at].name)
    if suspects:
        warn(
            f"{listed(dict.fromkeys(suspects))} alone predicts {data.target.name!r} almost "
            "perfectly. If it is known only after the outcome, set its type to 'ignore'."
        )


def _moves_with(values: Floats, target: Floats) -> bool:
    """Any two series with a trend predict each other. A leak also follows each step."""
    steps = np.sign(np.diff(np.nan_to_num(values))) * np.sign(np.diff(target))
    return bool(steps.any() and abs(steps.sum()) > 0.9 * np.count_nonzero(steps))


def check_duplicates(data: Dataset) -> None:
    """Among all rows and within each class, since a few copies can be most of a rare one."""
    targets, rows = data.targets, data.rows
    if len(rows) < _FEWEST_ROWS or targets.structure.groups is not None:
        return
    parts = {"the rows": rows}
    if targets.task.is_classification:
        counts = np.bincount(targets.labels[rows])
        by_rarity = np.argsort(counts, kind="stable")[:-1]
        for label in by_rarity[counts[by_rarity] >= _FEWEST_OF_A_CLASS][:_MOST_CLASSES]:
            name = f"the rows of class {targets.classes.tolist()[label]!r}"
            parts[name] = rows[targets.labels[rows] == label]
    for name, own in parts.items():
        if share := _share_of_copies(data, own):
            warn(
                f"{share:.0%} of {name} repeat another row exactly. Copies on both sides of a "
                "split make the score optimistic: drop them, or keep them together with groups."
            )
            return


def _share_of_copies(data: Dataset, rows: Rows) -> float:
    """0 unless it is large, and well beyond what columns with few values would give by chance."""
    rng, table = np.random.default_rng(0), data.table
    size = int(np.clip(_MOST_CELLS // len(data.schema.used), 1000, _ROWS_FOR_DUPLICATES))
    if len(rows) > size:  # by a hash of a few columns, so that copies stay together
        few = [*table.dates[:2], *table.categories[:3], *table.numbers[:3]]
        keys = [each[rows] for each in few]
        hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(keys))), index=False)
        rows = rows[np.argpartition(hashes.to_numpy(), size)[:size]]
    table = table.take(rows)
    columns = [table.numbers, table.dates, table.categories, data.targets.values[rows]]
    if table.terms is not None:
        columns.append(table.terms @ rng.random(table.terms.shape[1]))
    cells = np.vstack(columns, dtype=np.float64)

    def share_repeated(cells: Floats) -> float:
        return 1 - len({row.tobytes() for row in np.ascontiguousarray(cells.T)}) / len(rows)

    if (real := share_repeated(cells)) <= _MANY_DUPLICATES:
        return 0.0
    by_chance = share_repeated(rng.permuted(cells, axis=1))
    noise = 3 * np.sqrt(by_chance * (1 - by_chance) / len(rows))
    return real if real - by_chance > _MANY_DUPLICATES + noise else 0.0


def has_skill(predictions: Floats, baseline: Floats, targets: Targets, scorer: Scorer) -> bool:
    """Warns if not."""
    # Votes are poor probabilities, and can still be right.
    hits = 1.0 * (predictions.argmax(axis=1) == targets.values)
    hits -= baseline.argmax(axis=1) == targets.values
    units = targets.structure.units(len(hits))
    is_closer = SurrogateLoss(targets, scorer).significantly_prefers(
        predictions, baseline, _N_ERRORS
    )
    if is_closer or is_significantly_positive(hits, targets.weights, _N_ERRORS, units):
        return True
    has_times = targets.structure.times is not None
    guess = "repeating the latest values" if has_times else "guessing the average"
    warn(
        f"The model is not clearly better than {guess}. The columns may say nothing about the "
        "target, or there are too few rows to tell."
    )
    return False


def _with_rare_classes(
    rows: Rows, targets: Targets, size: int, rng: np.random.Generator
) -> Integers:
    """A sample in which no class has more than half, as far as the others can fill it."""
    if len(rows) > 50 * size:
        rows = targets.structure.sample(rows, targets.strata, 50 * size, rng)
    some = rng.permutation(rows)
    if targets.task.is_regression:
        return some[:size]
    labels = targets.labels[some]
    is_common = labels == np.bincount(labels).argmax()
    return np.append(some[is_common][: size // 2], some[~is_common][: size // 2])
