import numpy as np
import pytest

import automl
from automl._core.arrays import all_rows
from automl.validation.splits import plan_splits, read_folds
from tables import targets_of


@pytest.mark.parametrize("holdout_share", [0, 0.2])
@pytest.mark.parametrize("seed", range(5))
def test_folds_and_holdout_share_out_every_class_evenly(seed, holdout_share):
    rng = np.random.default_rng(seed)
    classes = rng.choice(4, 300, p=[0.8, 0.15, 0.04, 0.01])
    rows = all_rows(300)[rng.random(300) < 0.9]
    plan = plan_splits(rows, targets_of(classes, 4), 5, rng, holdout_share=holdout_share)
    evaluated = np.concatenate([plan.holdout, *(fold.validation for fold in plan.folds)])
    np.testing.assert_array_equal(np.sort(evaluated), rows)
    assert len(plan.holdout) == round(holdout_share * len(rows))
    for fold in plan.folds:
        np.testing.assert_array_equal(np.sort(np.concatenate(fold[:2])), plan.scored)
    counts = [np.bincount(classes[fold.validation], minlength=4) for fold in plan.folds]
    assert np.ptp(counts, axis=0).max() <= 1


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "from 2 to 10"),
        ([([0, 1, 2], [2, 3])], "also trains on"),
        ([([0, 1], [99])], "row positions"),
        ([], "no folds"),
        ("five", "a fold count"),
    ],
)
def test_impossible_folds_are_refused(cv, message):
    y, rng = np.zeros(10), np.random.default_rng(0)
    with pytest.raises(automl.InputError, match=message):
        plan_splits(all_rows(10), targets_of(y), read_folds(cv, y, y), rng)
