"""Fitting the encoders that a configuration asks for, once per fold."""

from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from automl._core.arrays import Floats, Rows, Singles, all_rows
from automl.features.binning import Bins
from automl.features.cross_screening import screen_crosses
from automl.features.crosses import Crosses
from automl.features.matrix import Columns
from automl.features.preparation import FeatureSettings
from automl.features.shared import Encoded, Features
from automl.features.target_statistics import Sources, fit_target_statistics
from automl.features.term_scores import fit_term_scores
from automl.learners.algorithms.boosting import HistBoosterSettings, fit_hist_booster
from automl.learners.core import TrainingData
from automl.validation.targets import Targets

_COLUMNS_TO_CROSS, _CROSSES_KEPT, _MOST_OUTPUTS = 64, 28, 3
_ROWS_TO_CHOOSE_ON = 6000
_FEWEST_CODES_TO_CROSS, _FEWEST_ROWS_TO_CROSS = 6, 20


def learn_encoders(
    features: Features, targets: Targets, rows: Rows, settings: FeatureSettings, fold_seed: int
) -> tuple[Encoded, ...]:
    """The seed also names the fold: asked again, `features` gives the same encoders."""
    wanted: dict[Sources, bool] = {
        "categories": settings.target_statistics or settings.category_pairs,
        "codes": settings.integer_codes,
        "pairs_with_codes" if settings.integer_codes else "pairs": settings.category_pairs,
    }
    columns, rng = features.columns, partial(np.random.default_rng, fold_seed)
    encoders = []
    for which in filter(wanted.get, wanted):
        fit = partial(fit_target_statistics, columns, which, targets, rows, rng())
        encoders.append(features.learn((which, fold_seed), fit))
    if columns.terms is not None:
        fit_terms = partial(fit_term_scores, columns, targets, rows, rng())
        encoders.append(features.learn(("terms", fold_seed), fit_terms))
    if settings.crosses:
        fit_crosses = partial(_choose_crosses, features, targets, rows, fold_seed)
        encoders.append(features.learn(("crosses", fold_seed), fit_crosses))
    return tuple(filter(None, encoders))


def _choose_crosses(
    features: Features, targets: Targets, rows: Rows, seed: int
) -> tuple[Crosses, Singles] | None:
    """Of the crosses that explain a quick booster's residuals, those that another uses most."""
    rng, columns = np.random.default_rng(seed), features.columns
    rows = rng.permutation(targets.structure.sample(rows, targets.strata, _ROWS_TO_CHOOSE_ON, rng))
    bins, targets = features.bins(rows=rows), targets.take(rows)
    is_number = (bins.n_codes >= _FEWEST_CODES_TO_CROSS) & ~columns.is_constrained
    is_number[: columns.first_number] = False
    if is_number.sum() < 2 or len(rows) < _FEWEST_ROWS_TO_CROSS:
        return None
    predictions, gains = np.empty((len(rows), targets.task.n_outputs)), np.zeros(bins.n_features)
    for training, held in permutations(np.array_split(all_rows(len(rows)), 2)):
        fitted = _quick_booster(bins, targets, training, held, seed, share=0.7)
        predictions[held] = fitted.predictor.predict(bins.take(held))
        gains += fitted.importances
    by_gain = np.argsort(-gains, kind="stable")
    chosen, matrix = by_gain[is_number[by_gain]][:_COLUMNS_TO_CROSS], columns.matrix[rows]
    candidates = screen_crosses(matrix, chosen, *_derivatives(predictions, targets), rng)
    values = candidates.transform(Columns(matrix, columns.n_levels))
    both, everything = Bins.join([bins, candidates.binner.transform(values)]), all_rows(len(rows))
    gains = _quick_booster(both, targets, everything, everything[:0], seed, share=0.4).importances
    best = np.argsort(-gains[bins.n_features :], kind="stable")[:_CROSSES_KEPT]
    crosses = candidates.keep(best, columns, rows)
    return crosses, crosses.transform(columns)


def _derivatives(predictions: Floats, targets: Targets) -> tuple[Floats, Floats]:
    """The residuals and curvatures of the outputs that are predicted worst."""
    task, weights = targets.task, targets.weights[:, None] / targets.weights.mean()
    residuals = task.as_predictions(targets.values) - predictions
    residuals /= task.scale(targets.values, targets.weights)[1]
    # So that a few far values do not choose. No error of a probability is that large.
    limit = max(np.quantile(np.abs(residuals), 0.99), 1)
    worst = np.argsort(-np.square(residuals).sum(axis=0))[: min(task.n_scores, _MOST_OUTPUTS)]
    curvatures = task.curvatures(predictions[:, worst]) + 0.01
    return residuals[:, worst].clip(-limit, limit) * weights, curvatures * weights


def _quick_booster(
    bins: Bins, targets: Targets, rows: Rows, held: Rows, seed: int, share: float
) -> Any:
    settings = HistBoosterSettings(
        n_estimators=50,
        n_iter_no_change=8,
        learning_rate=0.15,
        max_leaf_nodes=12,
        min_samples_leaf=max(min(len(rows) // 40, 20), 1),
        l2_regularization=1.0,
        max_features=min(share, 100 / bins.n_features),
        max_conflict_rate=None,
        category_sets=False,
        vector_leaves=True,
    )
    table = bins, targets.values, targets.weights, len(targets.classes)
    return fit_hist_booster(TrainingData(*table, rows, held, seed=seed), settings)
