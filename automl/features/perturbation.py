"""Made-up rows near real ones, after MUNGE (Bucilă, Caruana and Niculescu-Mizil)."""

import numpy as np

from automl._core.arrays import Floats, Integers
from automl.data.mixing import mixed, parts_of
from automl.data.schema import Schema, Table
from automl.features.binning import MAX_BINS, Binner
from automl.features.neighbours import Points

_N_NEIGHBOURS, _MOST_TO_SEARCH, _MOST_COORDINATES = 12, 5000, 64
_MOST_SWAPPED = 0.5  # of a row's cells
_SHARE_OF_STRANGERS = 0.2  # donors that are any row, and no neighbour
_SHARE_BLENDED, _FEWEST_VALUES_TO_BLEND = 0.5, 30
_SHARE_OF_LATER_ROWS, _HOW_MUCH_LATER = 0.2, 0.3  # the latter of the time that the table spans


class Perturber:
    def __init__(self, schema: Schema, table: Table, rng: np.random.Generator) -> None:
        self._schema, self._table, self._rng = schema, table, rng
        values = np.vstack([table.numbers, table.dates]).T
        bins = Binner.fit(values, MAX_BINS).transform(values)
        is_smooth = bins.n_codes[: len(table.numbers)] > _FEWEST_VALUES_TO_BLEND
        is_amount = [column.kind == "number" for column in schema.numbers]
        self._is_blended = is_smooth & np.array(is_amount, bool)
        points = _coordinates(bins.codes / bins.n_codes[:, None], table.categories, rng)
        pool = rng.permutation(table.n_rows)[:_MOST_TO_SEARCH]
        self._neighbours = pool[Points.of(points[pool]).nearest(points, _N_NEIGHBOURS)[0]]

    def around(self, rows: Integers) -> Table:
        """Each of these rows with some cells from a donor, and its amounts moved a little."""
        schema, rng, n_rows = self._schema, self._rng, len(rows)
        donors = self._neighbours[rows, rng.integers(self._neighbours.shape[1], size=n_rows)]
        is_stranger = rng.random(n_rows) < _SHARE_OF_STRANGERS
        donors[is_stranger] = rng.integers(self._table.n_rows, size=is_stranger.sum())
        own, theirs = self._table.take(rows), self._table.take(donors)
        chances = _MOST_SWAPPED * rng.random(n_rows)
        table = mixed(schema, own, theirs, rng.random((len(parts_of(schema)), n_rows)) < chances)
        with np.errstate(invalid="ignore", over="ignore"):
            moves = (theirs.numbers - own.numbers) * rng.normal(0, 0.25, own.numbers.shape)
            moves *= self._is_blended[:, None] & (rng.random(moves.shape) < _SHARE_BLENDED)
            limits = (each.reduce(self._table.numbers, 1)[:, None] for each in (np.fmin, np.fmax))
            moved = np.where(np.isfinite(moves), table.numbers + moves, table.numbers).clip(*limits)
        return self._some_later(table._replace(numbers=moved))

    def _some_later(self, table: Table) -> Table:
        """A model with a clock is used on later rows than any that it has seen."""
        schema, rng = self._schema, self._rng
        columns = zip([*schema.numbers, *schema.dates], [*table.numbers, *table.dates], strict=True)
        for column, times in columns:
            if (
                column.name == schema.clock
                and len(known := np.unique(times[np.isfinite(times)])) > 1
            ):
                is_later = rng.random(len(times)) < _SHARE_OF_LATER_ROWS
                reach = known[: max(int(_HOW_MUCH_LATER * len(known)), 2)] - known[0]
                times[is_later] = known[-1] + rng.choice(reach, is_later.sum())
        return table


def _coordinates(ranks: Floats, categories: Integers, rng: np.random.Generator) -> Floats:
    """Ranks, and for each category a random point per level, so that any two are equally far."""
    parts = [3 * ranks.T] + [
        rng.normal(0, 0.6, (codes.max() + 1, 3))[codes] for codes in categories
    ]
    points = np.hstack(parts)
    if points.shape[1] <= _MOST_COORDINATES:
        return points
    return np.asarray(points @ rng.normal(size=(points.shape[1], _MOST_COORDINATES)))
