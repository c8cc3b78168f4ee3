import numpy as np
import pytest

import automl
from automl._core.arrays import all_rows
from automl.features.matrix import Columns
from automl.features.preparation import FeatureSettings, prepare
from automl.features.shared import Features
from automl.learners.encoding import learn_encoders
from tables import mixed, numeric, targets_of

STEPS = [
    {"scaling": "robust", "pca": 0.9},
    {"scaling": "minmax", "drop_collinear": 0.9, "clip_to_range": True},
    {"imbalance": "smote"},
    {"imbalance": "undersample"},
    {"imbalance": "oversample", "target_statistics": True},
    {"imbalance": "class_weights", "category_pairs": True},
    {"max_bins": None},
]


@pytest.mark.parametrize("as_bins", [False, True])
@pytest.mark.parametrize("steps", STEPS, ids=str)
def test_steps_learn_nothing_from_rows_outside_the_fold(steps, as_bins):
    X, y = numeric("multiclass", 450, missing=0.1)
    X[:, 3:], y = np.random.default_rng(0).integers(10, size=(450, 2)), y // 2
    results = []
    for shift in (0, 1):
        other = shift * (np.arange(450) >= 350)
        features = Features(Columns(X + other[:, None], np.array([0, 0, 0, 9, 9])))
        targets = targets_of(y ^ other, 2)
        settings, rows = FeatureSettings(**steps), all_rows(350)
        encoded = learn_encoders(features, targets, rows, settings, 0)
        _, table = prepare(features, encoded, targets, rows, settings, as_bins=as_bins, fold_seed=0)
        inputs = table.inputs.codes.T if as_bins else table.inputs
        results.append(np.column_stack([inputs, table.target, table.weights])[table.rows])
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("algorithm", ["linear", "random_forest"])
@pytest.mark.parametrize("steps", STEPS, ids=str)
def test_each_step_works_in_a_search_and_survives_a_save(steps, algorithm, tmp_path):
    X, y = mixed("multiclass", 900)
    space = {
        algorithm: steps
        | ({"n_estimators": 20, "min_samples_leaf": 10} if algorithm != "linear" else {})
    }
    model = automl.fit(
        X, y == "top", algorithms=[algorithm], search_space=space, max_trials=1, cv=3, verbose=False
    )
    assert model.leaderboard()["params"][0].items() >= steps.items()
    assert model.oof_predictions()[:, 1].mean() == pytest.approx(1 / 3, abs=0.035)
    if "imbalance" in steps:
        assert model.leaderboard()["validated_by"][0] == "cv"
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        automl.load(tmp_path / "model").predict_proba(X), model.predict_proba(X)
    )
    assert model.evaluate(X, y == "top")["roc_auc"] > 0.9
