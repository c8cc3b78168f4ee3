"""Fitting the encoders that a configuration asks for, once per fold."""

from functools import partial

import numpy as np

from automl._core.arrays import Floats, Rows, Singles, all_rows
from automl.features.binning import Bins
from automl.features.crosses import Crosses
from automl.features.matrix import Columns
from automl.features.preparation import FeatureSettings
from automl.features.shared import Encoded, Features
from automl.features.target_statistics import Sources, fit_target_statistics
from automl.features.term_scores import fit_term_scores
from automl.learners.algorithms.boosting import HistBoosterSettings, fit_hist_booster
from automl.learners.core import TrainingData
from automl.validation.targets import Targets

_COLUMNS_TO_CROSS = 8
_CROSSES_KEPT = 14
_ROWS_TO_CHOOSE_ON = 6000
_FEWEST_CODES_TO_CROSS = 6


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
    """Of the numbers that a quick booster uses most, the crosses that a second one uses most."""
    rows = targets.structure.sample(
        rows, targets.strata, _ROWS_TO_CHOOSE_ON, np.random.default_rng(seed)
    )
    columns, bins, targets = features.columns, features.bins(rows=rows), targets.take(rows)
    gains = _gains(bins, targets, seed, share=min(0.7, 100 / bins.n_features))
    gains[bins.n_codes < _FEWEST_CODES_TO_CROSS] = gains[: columns.first_number] = 0
    best = np.argsort(-gains, kind="stable")[: min(np.count_nonzero(gains), _COLUMNS_TO_CROSS)]
    if len(best) < 2:
        return None
    candidates = Crosses.among(columns, best, rows, max_bins=32)
    values = candidates.transform(Columns(columns.matrix[rows], columns.n_levels))
    both = Bins.join([bins, candidates.binner.transform(values)])
    gains = _gains(both, targets, seed, share=min(0.4, 100 / both.n_features))[bins.n_features :]
    crosses = candidates.keep(np.argsort(-gains, kind="stable")[:_CROSSES_KEPT], columns, rows)
    return crosses, crosses.transform(columns)


def _gains(bins: Bins, targets: Targets, seed: int, share: float) -> Floats:
    settings = HistBoosterSettings(
        n_estimators=50,
        learning_rate=0.12,
        max_leaf_nodes=12,
        min_samples_leaf=max(min(bins.n_rows // 40, 20), 1),
        l2_regularization=1.0,
        max_features=share,
        max_conflict_rate=None,
        category_sets=False,
        vector_leaves=True,
    )
    rows = all_rows(bins.n_rows)
    training = TrainingData(
        bins, targets.values, targets.weights, len(targets.classes), rows, seed=seed
    )
    gains = fit_hist_booster(training, settings).importances
    assert gains is not None
    return gains
