"""Why each row got its prediction, in the user's columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from automl._core.arrays import AnyArray, Floats
from automl._core.errors import InputError, unknown_name
from automl._core.settings import whole
from automl.data.column import Column
from automl.data.schema import Schema, Table
from automl.diagnostics.profile import is_private
from automl.diagnostics.shapley import N_WALKS, Rows, players_of, representative, shapley_values
from automl.features.naming import Feature
from automl.model.fitted import FittedModel
from automl.parsing.cells import category_key

MOST_BACKGROUND_ROWS = 500
_MOST_COLUMNS_FOR_EXAMPLES, _N_REASONS_SHOWN = 150, 5


@dataclass(frozen=True, eq=False)
class Explanation:
    """For each row, `base` and the sum of its `values` make its prediction."""

    __module__ = "automl"  # pickles name it by its public name
    values: pd.DataFrame
    base: Any  # one number or, where each row is explained for its own class, one per row
    labels: AnyArray | None  # the class whose probability each row's values are about
    data: pd.DataFrame = field(repr=False)  # the cells, laid out as the values are

    def reasons(self, top: int = 3) -> pd.DataFrame:
        """Each row's largest effects, of either sign, as `reason_1`, `value_1`, `effect_1`, ..."""
        whole(1).check("top", top)
        effects, rows = self.values.to_numpy(), np.arange(len(self.values))
        names, cells, columns = self.values.columns.to_numpy(object), self.data.to_numpy(object), {}
        for rank, at in enumerate(np.argsort(-np.abs(effects), kind="stable").T[:top], start=1):
            columns[f"reason_{rank}"], columns[f"value_{rank}"] = names[at], cells[rows, at]
            columns[f"effect_{rank}"] = effects[rows, at]
        return pd.DataFrame(columns, self.values.index)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that library's plots."""
        try:
            import shap
        except ImportError:
            raise InputError("to_shap needs the package shap: pip install shap.") from None
        # Its plots colour by numbers, and label by what is displayed.
        numbers = [
            cells.to_numpy(float, na_value=np.nan)
            if cells.dtype.kind in "biuf"
            else pd.factorize(cells.astype(str), sort=True)[0]
            for _, cells in self.data.infer_objects().items()
        ]
        return shap.Explanation(
            self.values.to_numpy(copy=True),
            np.full(len(self.values), self.base),
            np.column_stack(numbers).astype(float),
            display_data=self.data.map(
                lambda cell: cell if isinstance(cell, Real) else str(cell)
            ).to_numpy(object),
            feature_names=self.values.columns.tolist(),
        )


def stored_background(fitted: FittedModel, count: int = N_WALKS) -> Rows:
    if fitted.summary is None:
        raise InputError(
            "This model was stored without a summary of its table. Pass some typical rows as "
            "background, or call refit."
        )
    return representative(fitted, Rows(*fitted.summary.typical_rows(fitted.schema)), count)


def explain(
    fitted: FittedModel, rows: Rows, cells: pd.DataFrame, background: Rows | None, label: object
) -> Explanation:
    if background and not background.table.n_rows:
        raise InputError("background has no rows.")
    target, players = fitted.target, [each.name for each in players_of(fitted)]
    outputs = np.full(rows.table.n_rows, target.positive * target.task.is_binary)
    if label is not None:
        outputs[:] = _position_of(label, target.classes)
    elif target.task.is_multiclass:
        outputs = fitted.results.combinations[fitted.results.selected].decision.labels(
            rows.predict(fitted)
        )
    starts = (
        representative(fitted, background, MOST_BACKGROUND_ROWS)
        if background
        else stored_background(fitted)
    )
    values, bases = shapley_values(fitted, rows, starts, outputs)
    if target.exposure:
        cells = cells.assign(**{players[-1]: rows.exposure})
    else:
        values, players = values[:, :-1], players[:-1]
    names = list(dict.fromkeys([*(each.name for each in fitted.schema.columns), *players]))
    frame = pd.DataFrame(values, cells.index, players).reindex(columns=names, fill_value=0.0)
    is_by_row = (target.task.is_multiclass and label is None) or not len(bases)
    base: Floats | float = bases if is_by_row else float(bases[0])
    labels = target.classes[outputs] if target.task.is_classification else None
    return Explanation(frame, base, labels, cells.reindex(columns=names))


def example_explanations(fitted: FittedModel) -> pd.DataFrame:
    """The main reasons of a made-up row with a low, a middling and a high prediction."""
    players, found = players_of(fitted), []
    if fitted.summary is None or len(players) > _MOST_COLUMNS_FOR_EXAMPLES:
        return pd.DataFrame()
    background, target = stored_background(fitted, N_WALKS // 2), fitted.target
    rows = background.take((np.array([0.08, 0.5, 0.92]) * background.table.n_rows).astype(np.intp))
    predictions = rows.predict(fitted)
    outputs = (
        predictions.argmax(axis=1)
        if target.task.is_multiclass
        else np.full(3, target.positive * target.task.is_binary)
    )
    values, bases = shapley_values(fitted, rows, background, outputs, N_WALKS // 2)
    for row, output in enumerate(outputs):
        label = target.classes.tolist()[output] if target.task.is_classification else None
        for at in np.argsort(-np.abs(values[row]), kind="stable")[
            : min(_N_REASONS_SHOWN, np.count_nonzero(values[row]))
        ]:
            cell = (
                _cell(fitted.schema, rows.table, players[at], row)
                if at + 1 < len(players)
                else float(rows.exposure[row])
            )
            found.append(
                (
                    row,
                    label,
                    predictions[row, output],
                    bases[row],
                    players[at].name,
                    cell,
                    values[row, at],
                )
            )
    return pd.DataFrame(
        found, columns=["example", "class", "prediction", "base", "column", "value", "effect"]
    )


def _cell(schema: Schema, table: Table, column: Column, row: int) -> object:
    if is_private(column):
        return ""
    if column.kind == "category" and not column.order:
        code = table.categories[schema.categories.index(column), row]
        return (
            "missing"
            if not code
            else column.levels[code - 1]
            if code <= len(column.levels)
            else "a rare one"
        )
    if column.kind == "date":
        seconds = table.dates[schema.dates.index(column), row]
        return "missing" if np.isnan(seconds) else Feature("", column, "moment").value(seconds)
    number = float(table.numbers[schema.numbers.index(column), row])
    return (
        "missing"
        if np.isnan(number)
        else column.order[round(number)]
        if column.order
        else number + column.origin
    )


def _position_of(label: object, classes: AnyArray) -> int:
    if not len(classes):
        raise InputError("label is for classes, but this model's task is regression.")
    if category_key(label) not in (keys := [category_key(each) for each in classes]):
        raise unknown_name("label", label, keys)
    return keys.index(category_key(label))
