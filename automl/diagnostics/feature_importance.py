"""What drives a model: which columns matter, the shape of their effects, and which act together."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from automl._core.arrays import Floats, Integers
from automl._core.deadline import Deadline
from automl.data.column import Column
from automl.diagnostics.held_out import HeldOut
from automl.diagnostics.profile import FEWEST_ROWS_TO_NAME, is_private
from automl.ensemble.combiners import as_log_odds
from automl.metrics.scorers import Scorer

_MOST_GROUPS = 80
_N_GRID_POINTS = 12
_MOST_CLASSES_SHOWN = 3


def permutation_importance(held: HeldOut, scorer: Scorer, seconds: float) -> pd.DataFrame:
    """How much worse the score gets when a column's cells are shuffled among the rows.

    The many columns of a wide table are shuffled in groups, and the groups that matter are halved
    for as long as there is time. Those left in one share its effect, and `measured_alone` is false.
    """
    deadline, groups = Deadline(seconds), _first_groups(held)
    is_wide = len(groups) < len(held.columns)
    rows = held.affordable_rows(0.8 * seconds, len(groups) * (1 + is_wide), 150, 5000)
    targets, rng = held.targets.take(rows), np.random.default_rng(0)
    before = scorer.error(targets, held.predict(rows))

    def harm(group: tuple[Column, ...]) -> float:
        donors = rng.integers(held.table.n_rows, size=len(rows))
        return scorer.error(targets, held.predict(rows, group, donors)) - before

    harms = {group: harm(group) for group in groups}
    while not deadline.is_set() and (wholes := [group for group in harms if len(group) > 1]):
        del harms[worst := max(wholes, key=harms.__getitem__)]
        harms |= {half: harm(half) for half in (worst[: len(worst) // 2], worst[len(worst) // 2 :])}
    found = [
        (each.name, harms[group] / len(group), len(group) == 1) for group in harms for each in group
    ]
    table = pd.DataFrame(found, columns=["column", "importance", "measured_alone"])
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def effects(held: HeldOut, columns: list[Column], seconds: float) -> pd.DataFrame:
    """Partial dependence: the mean prediction if every row had one value in a column."""
    rows = held.affordable_rows(seconds, _N_GRID_POINTS * max(len(columns), 1), 20, 300)
    found = []
    for column in columns:
        if not (grid := _grid(held, column)):
            continue
        donors = np.repeat(list(grid), len(rows))
        predictions = held.predict(np.tile(rows, len(grid)), [column], donors)
        means = np.average(
            predictions.reshape(len(grid), len(rows), -1), 1, held.targets.weights[rows]
        )
        outputs = np.argsort(-np.ptp(means, axis=0), kind="stable")[:_MOST_CLASSES_SHOWN]
        for output in [held.targets.positive] if means.shape[1] == 2 else outputs:
            label = (held.targets.classes.tolist() or [None])[output]
            points = zip(grid.values(), means[:, output], strict=True)
            found += [(column.name, value, label, mean) for value, mean in points]
    return pd.DataFrame(
        found, columns=["column", "value", "class", "prediction"], dtype=object
    ).astype({"prediction": float})


def interactions(held: HeldOut, columns: list[Column], seconds: float) -> pd.DataFrame:
    """For each pair, how much one column's effect depends on the other, over the spread of all.

    Changing both columns does what changing each does, added up, unless they interact. Classes are
    taken in log odds, where a probability's limits make no interaction of their own.
    """
    pairs = list(combinations(columns, 2))
    rows = held.affordable_rows(seconds, len(pairs) + len(columns) + 1, 60, 1000)
    donors = np.random.default_rng(0).integers(held.table.n_rows, size=len(rows))

    def scores(*changed: Column) -> Floats:
        predictions = held.predict(rows, changed, donors)
        if predictions.shape[1] == 1:
            return predictions
        log_odds = as_log_odds(predictions)
        log_odds -= log_odds.mean(axis=1, keepdims=True)
        return log_odds

    unchanged, alone = scores(), {column: scores(column) for column in columns}
    spread = np.sqrt(unchanged.var(axis=0).mean()) or 1.0
    found = []
    for first, second in pairs:
        joint = scores(first, second) - alone[first] - alone[second] + unchanged
        found.append((first.name, second.name, np.sqrt(np.square(joint).mean()) / (2 * spread)))
    table = pd.DataFrame(found, columns=["first", "second", "strength"])
    return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def _first_groups(held: HeldOut) -> list[tuple[Column, ...]]:
    """The columns alone or, of many, only those that move most with the predictions."""
    if len(held.columns) <= _MOST_GROUPS:
        return [(column,) for column in held.columns]
    rows = held.affordable_rows(0.3, 1, 150, 2000)
    schema, table, predictions = held.schema, held.table.take(rows), held.predict(rows)
    cells = pd.DataFrame(np.vstack([table.numbers, table.dates, table.categories]).T)
    ranks = cells.rank().fillna(0).to_numpy()
    ranks = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-9)
    closeness = np.abs(ranks.T @ (predictions - predictions.mean(axis=0))).max(axis=1)
    by_column = dict(
        zip([*schema.numbers, *schema.dates, *schema.categories], closeness, strict=True)
    )
    ordered = sorted(held.columns, key=lambda column: -by_column.get(column, np.inf))
    n_alone, n_groups = _MOST_GROUPS // 3, _MOST_GROUPS // 5
    ends = np.unique(np.geomspace(n_alone, len(ordered), n_groups).round().astype(int))
    bounds = [*range(n_alone), *ends]
    return [tuple(ordered[first:last]) for first, last in pairwise(bounds)]


def _grid(held: HeldOut, column: Column) -> dict[int, object]:
    """Typical values of a column, each by a row that has it. None that few rows have is named."""
    schema, table = held.schema, held.table
    if is_private(column):
        return {}
    if column.order:
        places = table.numbers[schema.numbers.index(column)]
        is_own = {label: places == place for place, label in enumerate(column.order)}
        named = [label for label, own in is_own.items() if own.sum() >= FEWEST_ROWS_TO_NAME]
        return {int(is_own[label].argmax()): label for label in named}
    if column.kind == "category":
        codes: Integers = table.categories[schema.categories.index(column)]
        counts = np.bincount(codes, minlength=len(column.levels) + 1)[1:]
        common = [code for code in range(len(column.levels)) if counts[code] >= FEWEST_ROWS_TO_NAME]
        common.sort(key=lambda code: -counts[code])
        return {int((codes == code + 1).argmax()): column.levels[code] for code in common[:8]}
    is_date = column.kind == "date"
    cells, owners = (table.dates, schema.dates) if is_date else (table.numbers, schema.numbers)
    values = cells[owners.index(column)]
    ordered = np.argsort(np.where(np.isfinite(values), values, np.nan))[: np.isfinite(values).sum()]
    places = np.linspace(0.02, 0.98, _N_GRID_POINTS) * len(ordered)
    rows = ordered[places.astype(int)] if len(ordered) else ordered
    rows = rows[np.unique(values[rows], return_index=True)[1]]
    if is_date:
        return {int(row): pd.Timestamp(values[row], unit="s") for row in rows}
    return {int(row): float(values[row]) + column.origin for row in rows}
