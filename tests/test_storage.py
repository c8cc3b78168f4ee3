import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import automl
from tables import QUICK, mixed, numeric

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def saved(tmp_path):
    metric = automl.Metric(lambda y, predicted: abs(y - predicted).mean())
    model = automl.fit(
        *numeric("binary"), metric=metric, max_trials=2, search_space=QUICK, verbose=False
    )
    model.save(tmp_path / "model.automl")
    return tmp_path / "model.automl"


def test_a_loaded_model_is_the_saved_one(fitted, tmp_path):
    task, model = fitted
    model.save(tmp_path / "model.automl")
    loaded = automl.load(tmp_path / "model.automl")
    X, y = mixed(task, seed=1)
    pd.testing.assert_frame_equal(
        loaded.leaderboard(X, y), model.leaderboard(X, y), check_exact=True
    )
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model.automl"]


def test_a_file_needs_neither_the_users_metric_nor_the_study(saved):
    model = automl.load(saved)
    assert model.evaluate(*numeric("binary"))["accuracy"] > 0.8
    with pytest.raises(automl.InputError, match="your own function"):
        model.leaderboard(*numeric("binary"))
    with pytest.raises(automl.InputError, match="does not hold the study"):
        _ = model.study


def test_a_new_process_predicts_without_compiling_or_scikit_learn(saved):
    program = f"""
import sys, automl
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    automl.load({str(saved)!r}).predict([[0, 0, 0, 0, 0]])
print(len(compiled.buffer), "sklearn" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0 False\n"


def test_a_damaged_file_is_refused(saved):
    whole = saved.read_bytes()
    for damaged in (b"", whole[:-30], whole[:200] + bytes(20) + whole[220:]):
        saved.write_bytes(damaged)
        with pytest.raises(automl.InputError, match="damaged"):
            automl.load(saved)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format_version": 99}, "newer automl"),
        ({"format_version": 1, "contents": {"Popen": {"args": "true"}}}, "damaged"),
    ],
)
def test_a_foreign_document_is_refused(tmp_path, document, message):
    with zipfile.ZipFile(tmp_path / "other", "w") as archive:
        archive.writestr("model.json", json.dumps(document))
    with pytest.raises(automl.InputError, match=message):
        automl.load(tmp_path / "other")


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    before, model = saved.read_bytes(), automl.load(saved)
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(automl.InputError, match="No space left"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("path", sorted(STORED.glob("*.automl")), ids=lambda path: path.stem)
def test_a_model_of_a_released_format_predicts_as_it_did(path):
    model, expected = automl.load(path), pd.read_csv(path.with_suffix(".csv"))
    kept = model.leaderboard().query("kept")["model"]
    assert len(kept) > 12
    for name in kept:
        chosen = model.select(name)
        predicted = (
            chosen.predict(expected)
            if model.task == "regression"
            else chosen.predict_proba(expected)[:, 0]
        )
        np.testing.assert_allclose(predicted, expected[name], rtol=1e-4, atol=1e-6, err_msg=name)
