"""What release 0.1.0 stored. Its model files are in test_storage.py."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import automl
from tables import spy_on

STORED = Path(__file__).parent / "stored"
TABLE = pd.read_csv(STORED / "format2_run" / "table.csv")
PREDICTED = pd.read_csv(STORED / "format2_run" / "predictions.csv")["churned"]
OPTIONS = {
    "algorithms": ["linear", "tree", "gbdt"],
    "search_space": {"gbdt": {"n_estimators": 10}},
    "verbose": False,
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "format2_run" / "run", tmp_path / "run")


def test_an_old_run_resumes_with_its_trials(folder, monkeypatch):
    fits = []
    for name in OPTIONS["algorithms"]:
        spy_on(monkeypatch, name, fits.append)
    model = automl.fit(TABLE, "y", max_trials=3, run_dir=folder, **OPTIONS)
    assert not fits
    np.testing.assert_allclose(model.predict_proba(TABLE)[:, 0], PREDICTED, atol=1e-6)
    for name in model.leaderboard().query("kept")["model"]:
        assert model.select(name).evaluate(TABLE)["accuracy"] > 0.7
    assert len(automl.fit(TABLE, "y", max_trials=4, run_dir=folder, **OPTIONS).study.trials) == 4
    assert len(fits) <= 5


def test_an_old_run_of_other_algorithms_is_refused_and_kept(folder):
    with pytest.raises(automl.InputError, match="differs in its algorithms"):
        automl.fit(TABLE, "y", max_trials=3, run_dir=folder, **OPTIONS | {"algorithms": "tree"})
    assert json.loads((folder / "run.json").read_text())["format_version"] == 2


def test_an_old_pickle_predicts_as_it_did():
    model = pickle.loads((STORED / "format2_model.pickle").read_bytes())
    np.testing.assert_allclose(model.predict_proba(TABLE)[:, 0], PREDICTED, atol=1e-6)
    assert model.positive_class == model.refit(TABLE).positive_class == "stayed"


def test_an_old_model_can_be_saved_again(tmp_path):
    rows = pd.read_csv(STORED / "format2_timed_text.csv")
    automl.load(STORED / "format2_timed_text.automl").save(tmp_path / "model")
    model = automl.load(tmp_path / "model")
    np.testing.assert_allclose(model.predict(rows), rows[model.name], rtol=1e-4)
