from dataclasses import replace

import numpy as np

from automl._core.arrays import all_rows
from automl.learners.algorithms.boosting import HistBoosterSettings, fit_hist_booster
from tables import numeric, training_of


def test_a_parts_model_is_the_one_that_stopping_on_the_other_parts_gives():
    X, y = numeric("regression", 300)
    y += 2 * np.random.default_rng(1).normal(size=300)
    rows, held = np.split(all_rows(300), [240])
    training = training_of(X, y, rows=rows, validation_rows=held, part_starts=np.array([0, 20, 40]))
    settings = HistBoosterSettings(n_estimators=80, n_iter_no_change=80, min_samples_leaf=3)
    counts = [each.trees.n_trees for each in fit_hist_booster(training, settings).cross_fitted]
    for part, count in enumerate(counts):
        others = replace(
            training,
            validation_rows=np.delete(held, slice(20 * part, 20 * part + 20)),
            part_starts=np.zeros(1, int),
        )
        assert fit_hist_booster(others, settings).n_iter == count
    assert len(set(counts)) > 1
