"""Interventional Shapley values of a whole model, by sampling.

A walk starts at a background row and takes over the explained row's cells one column at a time, in
a random order, crediting each with the change. Its steps add up to the difference between the two
rows, so the values are complete however few walks there are. Each walk is also made in reverse,
which makes it exact for interactions of two columns, and each has an order of its own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy

from automl._core.arrays import Flags, Floats, Integers
from automl.data.column import Column
from automl.data.mixing import differing, mixed, parts_of
from automl.data.schema import Table
from automl.model.fitted import FittedModel

N_WALKS, _N_CHEAP_WALKS = 64, 8
_SUREST = 1e-4
_CELLS_PER_BATCH = 2_000_000


class Rows(NamedTuple):
    table: Table
    exposure: Floats

    def take(self, rows: Integers) -> Rows:
        return Rows(self.table.take(rows), self.exposure[rows])

    def predict(self, fitted: FittedModel) -> Floats:
        return fitted.predict_selected(self.table) * self.exposure[:, None]


def players_of(fitted: FittedModel) -> list[Column]:
    """The last is the exposure, which is 1 in every row of a model without one."""
    name = fitted.target.exposure.name if fitted.target.exposure else ""
    return [*parts_of(fitted.schema), Column(name or "exposure", "number")]


def representative(fitted: FittedModel, rows: Rows, count: int) -> Rows:
    """So many of the rows, spread evenly over their predictions."""
    if (n_rows := rows.table.n_rows) <= count:
        return rows
    rows = rows.take(np.random.default_rng(0).permutation(n_rows)[: 40 * count])
    predictions = rows.predict(fitted)
    is_multiclass = predictions.shape[1] > 2
    keys = (
        predictions.argmax(axis=1) + predictions.max(axis=1)
        if is_multiclass
        else predictions[:, -1]
    )
    places = (np.arange(count) + 0.5) * len(keys) / count
    return rows.take(np.argsort(keys, kind="stable")[places.astype(np.intp)])


def shapley_values(
    fitted: FittedModel, rows: Rows, background: Rows, outputs: Integers, n_walks: int = N_WALKS
) -> tuple[Floats, Floats]:
    """(rows, players) values and each row's base, for one output of each row.

    Every background row starts equally many walks. All rows share the orders, so a row's values do
    not depend on which others are explained with it.
    """
    n_rows, n_starts, n_players = len(outputs), background.table.n_rows, len(players_of(fitted))
    n_walks = -(-n_walks // n_starts) * n_starts
    orders = _orders(n_walks, n_players)
    at_starts, at_ends = background.predict(fitted), rows.predict(fitted)
    values = np.zeros((n_rows, n_players))
    step = max(_CELLS_PER_BATCH // (2 * n_players * max(n_players, 25)), 1)
    for first in range(0, n_rows * n_walks, step):
        row, walk = np.divmod(np.arange(first, min(first + step, n_rows * n_walks)), n_walks)
        start = walk % n_starts
        ends = at_starts[start, outputs[row]], at_ends[row, outputs[row]]
        walks = _Walks(background.take(start), rows.take(row), orders[walk], outputs[row])
        np.add.at(values, row, walks.credits(fitted, *ends) / n_walks)
    return values, at_starts.mean(axis=0)[outputs]


def _orders(n_walks: int, n_players: int) -> Integers:
    """(walks, 2, players): forward and in reverse."""
    forward = np.random.default_rng(0).permuted(np.tile(np.arange(n_players), (n_walks, 1)), axis=1)
    return np.stack([forward, forward[:, ::-1]], axis=1)


class _Walks(NamedTuple):
    starts: Rows
    ends: Rows
    orders: Integers
    outputs: Integers

    def credits(self, fitted: FittedModel, at_starts: Floats, at_ends: Floats) -> Floats:
        """(walks, players). A step between equal cells changes nothing, and is not predicted."""
        starts, ends, places = self.starts, self.ends, self.orders.argsort(axis=2)
        differs = np.vstack(
            [differing(fitted.schema, starts.table, ends.table), starts.exposure != ends.exposure]
        )
        is_step = np.take_along_axis(differs.T[:, None], self.orders, axis=2)
        n_steps = is_step.cumsum(axis=2)
        walk, way, place = np.nonzero(is_step & (n_steps < n_steps[..., -1:]))
        is_taken: Flags = (places[walk, way] <= place[:, None]).T
        table = mixed(fitted.schema, starts.table.take(walk), ends.table.take(walk), is_taken[:-1])
        between = Rows(table, np.where(is_taken[-1], ends.exposure[walk], starts.exposure[walk]))

        by_steps = np.empty((*n_steps.shape[:2], n_steps.shape[2] + 1))
        by_steps[:] = at_ends[:, None, None]
        by_steps[..., 0] = at_starts[:, None]
        by_steps[walk, way, n_steps[walk, way, place]] = between.predict(fitted)[
            np.arange(len(walk)), self.outputs[walk]
        ]
        reached = np.take_along_axis(by_steps, np.pad(n_steps, [(0, 0), (0, 0), (1, 0)]), axis=2)
        credits = _credited(reached, places)
        if fitted.target.task.is_regression:
            return credits
        return credits + _correction(
            scipy.special.logit(reached.clip(_SUREST, 1 - _SUREST)), self.orders, places
        )


def _credited(reached: Floats, places: Integers) -> Floats:
    """From the predictions along each walk's ways to the mean change for each player."""
    return np.asarray(np.take_along_axis(np.diff(reached), places, axis=2).mean(axis=1))


def _correction(log_odds: Floats, orders: Integers, places: Integers) -> Floats:
    """What the order of a walk adds to its error, as far as the sigmoid is the cause.

    A model that is additive in log odds stands in as a control variate. It costs next to nothing
    to walk in many more orders.
    """
    effects, starts = _credited(log_odds, places), log_odds[:, :1, :1]

    def walked(orders: Integers, places: Integers) -> Floats:
        steps = np.take_along_axis(effects[:, None], orders, axis=2)
        return _credited(
            scipy.special.expit(starts + np.pad(steps, [(0, 0), (0, 0), (1, 0)]).cumsum(axis=2)),
            places,
        )

    # Each walk's own order is shuffled, so that their errors stay independent.
    shuffles = _orders(_N_CHEAP_WALKS, orders.shape[2]).reshape(2 * _N_CHEAP_WALKS, -1)
    others = orders[:, 0][:, shuffles], shuffles.argsort(axis=1).T[places[:, 0]].swapaxes(1, 2)
    return walked(*others) - walked(orders, places)
