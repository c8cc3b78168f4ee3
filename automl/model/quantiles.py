"""Quantiles of the target, given a row and its prediction.

Small boosters learn the size and the shape of the out-of-fold errors. Each error then has a place
in its own row's distribution, and the ranks of those places calibrate every level, as in conformal
prediction. A higher level has a higher place, so quantiles cannot cross.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from automl._core.arrays import Floats, Rows, all_rows
from automl._core.deadline import Deadline
from automl._core.stored import stored
from automl.features.binning import Binner, Bins
from automl.features.shared import Features
from automl.learners.algorithms.bagging import Bag
from automl.learners.algorithms.boosting import HistBoosterSettings, fit_hist_booster
from automl.learners.core import TrainingData
from automl.validation.structure import Fold
from automl.validation.targets import Targets

_MOST_ROWS, _MOST_CELLS = 20_000, 600_000
_N_FOLDS = 3
_N_PLACES = 1000
_KNOT_LEVELS = (0.1, 0.5, 0.9)
_FEWEST_ROWS_FOR_A_SHAPE = 600
_LEAST_GAP = 0.01  # between knots, in units of the error's size
_LEAST_TAIL = 0.5  # likewise. Ties put knots together, and would make a rare error look boundless
_LEAST_SIZE = 0.05  # over the mean
_EVEN_LEVELS = (np.arange(200) + 0.5) / 200
_BOOSTER = HistBoosterSettings(
    n_estimators=60,
    n_iter_no_change=8,
    learning_rate=0.15,
    max_leaf_nodes=6,
    min_samples_leaf=30,
    l2_regularization=5.0,
    category_sets=False,
)


class Spread(NamedTuple):
    """Each row's distribution of errors: a broken line from places 0, 1, 2, ... to its knots."""

    knots: Floats  # (rows, knots), ascending
    tail_slopes: Floats

    @staticmethod
    def of(sizes: Floats, shapes: list[Floats]) -> Spread:
        knots = np.array([[0.0, 1.0]])
        if shapes:
            knots = np.sort(np.column_stack(shapes)) + _LEAST_GAP * np.arange(len(shapes))
        slopes = np.diff(knots).mean(axis=1).clip(min=_LEAST_TAIL)
        return Spread(sizes[:, None] * knots, sizes * slopes)

    def errors_at(self, places: Floats) -> Floats:
        """(rows, places)."""
        last = self.knots.shape[1] - 1
        within = places.clip(0, last)
        before = within.astype(np.intp).clip(max=last - 1)
        errors = self.knots[:, before] + (within - before) * np.diff(self.knots)[:, before]
        return np.asarray(errors + (places - within) * self.tail_slopes[:, None])

    def errors_at_levels(self, ranked: Floats, levels: Floats) -> Floats:
        return self.errors_at(at_levels(ranked, levels))

    def places_of(self, errors: Floats) -> Floats:
        """The inverse, for one error per row."""
        passed = (errors[:, None] - self.knots[:, :-1]) / np.diff(self.knots)
        beyond = errors - errors.clip(self.knots[:, 0], self.knots[:, -1])
        return np.asarray(passed.clip(0, 1).sum(axis=1) + beyond / self.tail_slopes)


@stored("ErrorSize")
class ErrorModel:
    binner: Binner  # of the predictions
    models: Bag  # of the size of an error, over its growth
    floor: float
    # An offset and a power: errors grow with a prediction, beyond where trees could follow.
    growth: Floats | None = None
    shapes: tuple[Bag, ...] = ()  # of some quantiles of an error, over its size
    most_exposure: float = 1.0  # that it has seen in more than a few rows

    def spread(self, features: Features, predictions: Floats) -> Spread:
        inputs = Bins.join([features.bins(), self.binner.transform(predictions)])
        sizes = (self.models.predict(inputs)[:, 0] + self.floor) * _grown(predictions, self.growth)
        return Spread.of(sizes, [each.predict(inputs)[:, 0] for each in self.shapes])


def fit_error_model(
    features: Features, targets: Targets, rows: Rows, predictions: Floats, deadline: Deadline
) -> tuple[ErrorModel | None, Rows, Spread]:
    """Also returns the rows it used, each with its spread by models that did not see it."""
    rng = np.random.default_rng(0)
    size = int(np.clip(_MOST_CELLS // features.columns.matrix.shape[1], 1000, _MOST_ROWS))
    rows = targets.structure.sample(rows, targets.strata, size, rng)
    targets, predictions = targets.take(rows), predictions[rows]
    errors, weights = targets.values - predictions[:, 0], targets.weights
    binner = Binner.fit(predictions, 64)
    inputs = Bins.join([features.bins(rows=rows), binner.transform(predictions)])
    folds = targets.structure.deal(all_rows(len(rows)), targets.strata, _N_FOLDS, rng)
    if not folds or not all(errors[fold.training].any() for fold in folds):
        return None, rows, Spread.of(np.ones(len(rows)), [])

    growth = _fit_growth(predictions, errors) if targets.values.min() >= 0 else None
    relative = np.abs(errors) / (grown := _grown(predictions, growth))
    settings, floor = replace(_BOOSTER, loss="poisson"), _LEAST_SIZE * float(relative.mean())
    models, sizes = _cross_fit(inputs, relative, weights, folds, settings, deadline.share(0.5))
    sizes = (sizes + floor) * grown
    shapes, knots = list[Bag](), list[Floats]()
    for level in _KNOT_LEVELS if len(rows) >= _FEWEST_ROWS_FOR_A_SHAPE else ():
        settings = replace(_BOOSTER, loss="quantile", quantile=level)
        stop = deadline.share(1 / (len(_KNOT_LEVELS) - len(knots)))
        shape, knot = _cross_fit(inputs, errors / sizes, weights, folds, settings, stop)
        shapes.append(shape)
        knots.append(knot)
    measured = np.concatenate([fold.validation for fold in folds])
    spread = Spread.of(sizes[measured], [knot[measured] for knot in knots])
    return ErrorModel(binner, models, floor, growth, tuple(shapes)), rows[measured], spread


def _cross_fit(
    inputs: Bins,
    target: Floats,
    weights: Floats,
    folds: tuple[Fold, ...],
    settings: HistBoosterSettings,
    deadline: Deadline,
) -> tuple[Bag, Floats]:
    """Rows that no fold validates, being the earliest, get the first fold's predictions."""
    models = []
    for n_done, (training, validation) in enumerate(folds):
        stop = deadline.share(1 / (len(folds) - n_done))
        task = TrainingData(inputs, target, weights, 0, training, validation, stop=stop)
        models.append(fit_hist_booster(task, settings).predictor)
    crossed = models[0].predict(inputs)[:, 0]
    for model, fold in zip(models[1:], folds[1:], strict=True):
        crossed[fold.validation] = model.predict(inputs.take(fold.validation))[:, 0]
    return Bag(tuple(models)), crossed


def _fit_growth(predictions: Floats, errors: Floats) -> Floats:
    """By the likelihood of Laplace errors."""
    offset = _LEAST_SIZE * float(predictions.mean()) or 1.0

    def misfit(growth: Floats) -> float:
        grown = _grown(predictions, growth)
        return float(np.log(np.mean(np.abs(errors) / grown)) + np.log(grown).mean())

    return min((np.array([offset, power]) for power in np.linspace(0, 1, 11)), key=misfit)


def _grown(predictions: Floats, growth: Floats | None) -> Floats:
    offset, power = (1.0, 0.0) if growth is None else growth
    return np.asarray((1 + predictions[:, 0].clip(min=0) / offset) ** power)


def ranked(places: Floats, weights: Floats) -> Floats:
    """Ascending, at even steps of the rows' weight."""
    count, order = min(len(places), _N_PLACES), np.argsort(places)
    shares = weights[order].cumsum() / weights.sum()
    steps = np.searchsorted(shares, np.arange(1, count + 1) / (count + 1) - 1e-9)
    return np.asarray(places[order[steps]])


def at_levels(ranked: Floats, levels: Floats) -> Floats:
    """The conformal rank counts the new row too, and is rounded away from the median.

    Beyond the last rank, the tail is taken to be exponential.
    """
    count, is_upper = len(ranked), levels > 0.5
    outside = np.minimum(levels, 1 - levels) * (count + 1)
    inward = (outside + 1e-9).astype(np.intp).clip(min=1) - 1
    n_in_a_tail = max(count // 10, 1) * (count > 1)
    lengths = ranked[[0, -1]] - ranked[[n_in_a_tail, -1 - n_in_a_tail]]
    beyond = -np.log(outside.clip(max=1)) / np.log(2 + n_in_a_tail)
    return np.asarray(
        ranked[np.where(is_upper, -1 - inward, inward)] + beyond * lengths[1 * is_upper]
    )


def is_enough(ranked: Floats, coverage: float) -> bool:
    """With too few rows, no finite interval is sure to cover this much."""
    return len(ranked) == _N_PLACES or coverage * (len(ranked) + 1) <= len(ranked) + 1e-9


def widening_of_a_sum(
    errors_at: Callable[[Floats], Floats], levels: Floats, n_parts: Floats
) -> Floats:
    """What to add to one part's errors for those of a sum of independent parts.

    A sum's deviation grows by the root of their count, and its skew fades as fast (Cornish-Fisher).
    """
    if (n_parts <= 1).all():
        return np.zeros((1, 1))
    deviations = errors_at(_EVEN_LEVELS).std(axis=1)
    return np.asarray(((np.sqrt(n_parts) - 1) * deviations)[:, None] * scipy.special.ndtri(levels))
