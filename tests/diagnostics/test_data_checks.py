import numpy as np
import pandas as pd
import pytest

import automl
from tables import TASKS, mixed, quick_fit


@pytest.mark.parametrize("task", TASKS)
def test_a_column_that_gives_the_target_away_is_named(task):
    X, y = mixed(task)
    leak = np.exp(y) if task == "regression" else "closed as " + y
    with pytest.warns(automl.DataWarning, match="^'status' alone predicts 'outcome'"):
        model = quick_fit(X.assign(status=leak), y, max_trials=1)
    assert len(model.warnings) == 1


def test_duplicates_are_doubted_unless_chance_explains_them():
    X, y = mixed("binary")
    with pytest.warns(automl.DataWarning, match="33% of the rows repeat"):
        quick_fit(pd.concat([X, X[:200]]), np.append(y, y[:200]), max_trials=1)
    X = np.random.default_rng(0).integers(2, size=(500, 3))
    assert not quick_fit(X, X.sum(axis=1) > 1, max_trials=1).warnings


def test_a_model_without_skill_says_so_and_expects_none():
    values = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        with pytest.warns(automl.DataWarning, match="not clearly better than guessing"):
            model = quick_fit(
                rng.random((300, 6)), rng.permutation(300) % 2, metric="roc_auc", max_trials=8
            )
        values.append(model.expected_score.value)
    assert np.mean(values) == pytest.approx(0.5, abs=0.04)
