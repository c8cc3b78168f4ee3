"""Prediction intervals: conformal, from residuals measured against a model of their size."""

import numpy as np

from automl._core.arrays import Floats, Rows, all_rows
from automl._core.deadline import Deadline
from automl._core.stored import stored
from automl.features.binning import Binner, Bins
from automl.features.shared import Features
from automl.learners.algorithms.bagging import Bag
from automl.learners.algorithms.boosting import HistBoosterSettings, fit_hist_booster
from automl.learners.core import TrainingData
from automl.validation.targets import Targets

_MOST_ROWS, _MOST_CELLS = 12_000, 600_000
_N_FOLDS = 3
_N_QUANTILES = 1000


@stored("ErrorSize")
class ErrorSize:
    """How far off a prediction tends to be, given the row and the prediction itself."""

    binner: Binner  # of the predictions
    models: Bag
    floor: float

    def predict(self, features: Features, predictions: Floats) -> Floats:
        inputs = Bins.join([features.bins(), self.binner.transform(predictions)])
        return self.models.predict(inputs)[:, 0] + self.floor


def fit_error_size(
    features: Features, targets: Targets, rows: Rows, predictions: Floats, deadline: Deadline
) -> tuple[ErrorSize | None, Rows, Floats]:
    """Also returns the rows it used, each with the size that a model gives which did not see it."""
    rng = np.random.default_rng(0)
    size = int(np.clip(_MOST_CELLS // features.columns.matrix.shape[1], 1000, _MOST_ROWS))
    rows = targets.structure.sample(rows, targets.strata, size, rng)
    targets, predictions = targets.take(rows), predictions[rows]
    errors = np.abs(predictions[:, 0] - targets.values)
    binner, positions = Binner.fit(predictions, 32), all_rows(len(rows))
    inputs = Bins.join([features.bins(rows=rows), binner.transform(predictions)])
    folds = targets.structure.deal(positions, targets.strata, _N_FOLDS, rng)
    if not folds or not all(errors[fold.training].any() for fold in folds):
        return None, rows, np.ones(len(rows))
    settings = HistBoosterSettings(
        loss="poisson",
        n_estimators=60,
        n_iter_no_change=8,
        learning_rate=0.15,
        max_leaf_nodes=6,
        min_samples_leaf=30,
        l2_regularization=5.0,
        category_sets=False,
    )
    sizes, models, floor = np.empty(len(rows)), [], 0.05 * float(errors.mean())
    for n_done, (training, validation) in enumerate(folds):
        stop = deadline.share(1 / (len(folds) - n_done))
        task = TrainingData(inputs, errors, targets.weights, 0, training, validation, stop=stop)
        models.append(fit_hist_booster(task, settings).predictor)
        sizes[validation] = models[-1].predict(inputs.take(validation))[:, 0] + floor
    measured = np.concatenate([fold.validation for fold in folds])
    return ErrorSize(binner, Bag(tuple(models)), floor), rows[measured], sizes[measured]


def residual_quantiles(predictions: Floats, targets: Targets, sizes: Floats) -> Floats:
    """The errors in units of their expected size, ascending, at even steps of the rows' weight."""
    ratios = np.abs(predictions[:, 0] - targets.values) / sizes
    count = min(len(sizes), _N_QUANTILES)
    order = np.argsort(ratios)
    shares = targets.weights[order].cumsum() / targets.weights.sum()
    places = np.searchsorted(shares, np.arange(1, count + 1) / count - 1e-9)
    quantiles: Floats = ratios[order[places.clip(max=len(order) - 1)]]
    return quantiles


def half_width(quantiles: Floats, coverage: float) -> float:
    """The conformal rank counts the new row too. With too few rows, no finite width is sure."""
    rank = int(np.ceil(coverage * (len(quantiles) + 1)))
    if rank > len(quantiles) and len(quantiles) < _N_QUANTILES:
        return np.inf
    return float(quantiles[min(rank, len(quantiles)) - 1])
