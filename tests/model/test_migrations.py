"""What release 0.1.0 stored. Its model files are in test_file.py."""

import inspect
import io
import json
import pickle
import shutil
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import automl
from automl._core.stored import TAGS
from automl.model.migrations import FORMAT_VERSION
from tables import spy_on

STORED = Path(__file__).parents[1] / "stored"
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


def converted(name, tmp_path):
    automl.convert_pickle(STORED / name, tmp_path / "new.pickle")
    return pickle.loads((tmp_path / "new.pickle").read_bytes())


def test_an_old_pickle_predicts_as_it_did(tmp_path):
    model = converted("format2_model.pickle", tmp_path)
    np.testing.assert_allclose(model.predict_proba(TABLE)[:, 0], PREDICTED, atol=1e-6)
    assert model.positive_class == model.refit(TABLE).positive_class == "stayed"


def test_an_old_model_can_be_saved_again(tmp_path):
    rows = pd.read_csv(STORED / "format2_timed_text.csv")
    automl.load(STORED / "format2_timed_text.automl").save(tmp_path / "model")
    model = automl.load(tmp_path / "model")
    np.testing.assert_allclose(model.predict(rows), rows[model.name], rtol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_old_estimators_in_a_joblib_file_predict_as_they_did(tmp_path):
    estimators = converted("format2_estimators.joblib", tmp_path)
    assert len(estimators) > 30
    for estimator, method, expected in estimators:
        X = TABLE[list(estimator.feature_names_in_)]
        np.testing.assert_allclose(getattr(estimator, method)(X), expected, atol=1e-4)


def test_a_file_that_is_no_pickle_is_refused(tmp_path):
    with pytest.raises(automl.InputError, match="Cannot convert"):
        converted("format2_binary.csv", tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_fields_of_the_format_change_only_on_purpose():
    """A change here needs a step in migrations.py. A new tag does not."""
    import_module("automl.search.evaluation")
    now = {tag: list(inspect.signature(cls).parameters) for cls, tag in TAGS.items()}
    recorded = json.loads((STORED / f"format{FORMAT_VERSION}_fields.json").read_text())
    assert {tag: " ".join(now[tag]) for tag in recorded} == recorded


@pytest.mark.parametrize(
    "estimator",
    [
        automl.AutoMLClassifier(max_trials=1, metric=automl.Metric(log_loss), **OPTIONS),
        automl.learners.HistBoosterClassifier(n_estimators=2),
        automl.learners.BaggingClassifier(estimator=automl.learners.LinearClassifier()),
        automl.ensemble.VotingClassifier([automl.learners.DecisionTreeClassifier()]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_pickle_names_only_what_is_public(estimator):
    class OnlyPublic(pickle.Unpickler):
        def find_class(self, module, name):
            assert not module.startswith("automl") or name in import_module(module).__all__
            return super().find_class(module, name)

    X = TABLE[["x", "kind"]]
    again = OnlyPublic(io.BytesIO(pickle.dumps(estimator.fit(X, TABLE["y"])))).load()
    np.testing.assert_array_equal(again.predict_proba(X), estimator.predict_proba(X))


def test_an_estimators_hash_does_not_depend_on_the_time(monkeypatch):
    estimator = automl.learners.LinearClassifier().fit(TABLE[["x"]], TABLE["y"])
    before = joblib.hash(estimator)
    monkeypatch.setattr("time.time", lambda: 1e9)
    assert joblib.hash(estimator) == before
