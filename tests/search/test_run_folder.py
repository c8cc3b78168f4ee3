import errno
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend

import automl
from tables import mixed, numeric, quick_fit, spy_on

ONLY_GBDT = {"algorithms": "gbdt", "max_trials": 14}


def count_fits(monkeypatch):
    """Those of trials: every call fits the selected members on all rows."""
    fits = []
    spy_on(monkeypatch, "gbdt", lambda each: len(each.validation_rows) and fits.append(each))
    return fits


def test_a_killed_run_holds_its_folder_until_it_dies_and_then_resumes(tmp_path, monkeypatch):
    program = f"""
import itertools, time, pytest, tables
calls = itertools.count()
tables.spy_on(pytest.MonkeyPatch(), "gbdt", lambda _: time.sleep(600 * (next(calls) >= 15)))
tables.quick_fit(*tables.mixed("binary"), run_dir={str(tmp_path)!r}, n_jobs=1, **{ONLY_GBDT})
"""
    log, (X, y) = tmp_path / "trials.jsonl", mixed("binary")
    expected = quick_fit(X, y, **ONLY_GBDT).predict_proba(X)
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parents[1]) as run:
        try:
            while run.poll() is None and not (
                log.exists() and log.read_text().count('"value"') == 5
            ):
                time.sleep(0.05)
            with pytest.raises(automl.InputError, match="Another run is using"):
                quick_fit(X, y, run_dir=tmp_path, overwrite=True, **ONLY_GBDT)
        finally:
            run.kill()
    log.write_bytes(log.read_bytes()[:-20])  # as if killed in the middle of the fifth record
    with (tmp_path / "study.log").open("a") as file:
        file.write('{"op_code": 4, "wor')
    fits = count_fits(monkeypatch)
    resumed = quick_fit(X, y, run_dir=tmp_path, **ONLY_GBDT)
    np.testing.assert_array_equal(resumed.predict_proba(X), expected)
    assert 0 < len(fits) <= 3 * 10
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(tmp_path / "study.log")))
    shown = optuna.load_study(study_name="automl", storage=storage).trials
    assert [(each.params, each.value) for each in shown] == [
        (each.params, each.value) for each in resumed.study.trials
    ]


def test_the_same_call_fits_nothing_and_a_larger_budget_goes_on(tmp_path, monkeypatch):
    X, y = numeric("binary", 5000)
    n_trials = len(
        quick_fit(
            X, y, run_dir=tmp_path, algorithms="gbdt", max_trials=None, time_budget=1
        ).study.trials
    )
    log = tmp_path / "trials.jsonl"  # as if the trials had used their time, whatever the load
    log.write_text(re.sub(r'"finished_at": [^,]+', '"finished_at": 0.8', log.read_text()))
    fits = count_fits(monkeypatch)
    quick_fit(X, y, run_dir=tmp_path, algorithms="gbdt", max_trials=None, time_budget=1)
    assert not fits
    assert (
        len(
            quick_fit(
                X, y, run_dir=tmp_path, algorithms="gbdt", max_trials=None, time_budget=3
            ).study.trials
        )
        > n_trials
    )
    assert fits


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"X": numeric("binary")[0] + 1e-9}, "data"),
        ({"y": 1 - numeric("binary")[1]}, "target"),
        ({"metric": "roc_auc"}, "metric"),
        ({"cv": 4}, "cv"),
        ({"algorithms": "tree"}, "algorithms or search_space"),
        ({"random_state": 1}, "random_state"),
    ],
)
def test_another_run_is_refused_and_nothing_is_touched(tmp_path, change, named):
    first = dict(zip("Xy", numeric("binary"), strict=True)) | {"run_dir": tmp_path, "max_trials": 1}
    quick_fit(**first)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(automl.InputError, match=f"differs in its {named}\\."):
        quick_fit(**first | change)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    quick_fit(**first | change, overwrite=True)
    assert (tmp_path / "trials.jsonl").read_text().count('"value"') == 1


def test_a_full_disk_costs_no_model(tmp_path, monkeypatch):
    def fill_disk(_):
        def refuse(*_):
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr("os.fsync", refuse)

    spy_on(monkeypatch, "gbdt", fill_disk)
    with pytest.warns(automl.DataWarning, match="Not every trial could be saved.*No space left"):
        model = quick_fit(*numeric("binary"), algorithms="gbdt", run_dir=tmp_path)
    assert model.leaderboard()["failure"].isna().all()
    assert not list(tmp_path.rglob("*.partial"))


def test_evicted_models_leave_the_disk_too(tmp_path, monkeypatch):
    monkeypatch.setattr("automl.search.history._MOST_KEPT", 3)
    model = quick_fit(*numeric("binary"), run_dir=tmp_path, **ONLY_GBDT)
    best = model.leaderboard().query("model != algorithm")["model"].iloc[0]
    assert len(files := [path.stem for path in (tmp_path / "models").iterdir()]) == 3
    assert best.replace("gbdt_", "trial-") in files


def test_a_damaged_model_is_fitted_again_and_the_users_files_are_never_touched(tmp_path):
    (X, y), mine = numeric("binary"), tmp_path / "models" / "1.zip"
    expected = quick_fit(X, y, run_dir=tmp_path).predict_proba(X)
    mine.write_text("mine")
    (tmp_path / "models" / "trial-0.automl").write_text("damaged")
    for overwrite in (False, True):
        np.testing.assert_array_equal(
            quick_fit(X, y, run_dir=tmp_path, overwrite=overwrite).predict_proba(X), expected
        )
    assert mine.read_text() == "mine"
