from dataclasses import replace

import numpy as np
import pytest

from automl._core.deadline import Deadline
from automl.ensemble.expected_score import estimate_score
from automl.metrics.scorers import SCORERS
from automl.validation.structure import Structure
from tables import numeric, quick_fit, targets_of


def estimate(predictions, targets, metric):
    return estimate_score(predictions, targets, SCORERS[metric], 200, Deadline())


@pytest.mark.parametrize("n_rows", [400, 40_000])
def test_the_interval_of_a_mean_is_the_textbooks(n_rows):
    errors = np.random.default_rng(0).random(n_rows)
    found = estimate(errors[:, None], targets_of(np.zeros(n_rows)), "mae")
    assert found.high - found.low == pytest.approx(2 * 1.96 * errors.std() / n_rows**0.5, rel=0.2)


@pytest.mark.parametrize("field", ["groups", "times"])
def test_rows_that_err_together_count_as_one(field):
    runs = np.arange(2000) // 100
    errors, targets = np.random.default_rng(0).random(20)[runs, None], targets_of(np.zeros(2000))
    plain, careful = (
        estimate(errors, each, "mae")
        for each in (targets, replace(targets, structure=Structure(**{field: runs})))
    )
    assert careful.high - careful.low > 7 * (plain.high - plain.low)


def test_a_few_rows_without_a_mistake_prove_little():
    def lowest(n_positives):
        labels = np.arange(1000) < n_positives
        return estimate(
            np.column_stack([~labels, labels]) * 1.0, targets_of(labels, 2), "roc_auc"
        ).low

    assert lowest(5) < 0.8 < 0.98 < lowest(200)


@pytest.mark.full_bootstrap
def test_rows_that_validate_each_other_widen_the_interval_and_lower_the_hopes():
    X, y = numeric("regression", 600)
    y = y + np.random.default_rng(1).normal(size=600)
    model = quick_fit(X, y, metric="mae", max_trials=6, ensemble="weighted")
    errors, expected = np.abs(model.oof_predictions() - y), model.expected_score
    textbook = 2 * 1.96 * errors.std() / 600**0.5
    assert expected.high - expected.low == pytest.approx(2**0.5 * textbook, rel=0.15)
    assert errors.mean() < expected.value < 1.02 * errors.mean()
