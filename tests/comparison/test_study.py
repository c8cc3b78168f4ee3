import subprocess
import sys
import time
from contextlib import chdir

import joblib
import pandas as pd
import psutil
import pytest
from sklearn.linear_model import Ridge

import automl
from automl._core.processes import is_alive
from automl.cli import app
from automl.learners.registry import ALGORITHMS
from clusters import local_client
from entrants import Faulty, Witness, read_log
from tables import TASKS, mixed, numeric

ONE_TABLE = {"=table": numeric("regression")}
CONTENDERS = """
[linear]
algorithms = ["linear"]
[forest]
classifier = "sklearn.ensemble.ExtraTreesClassifier"
regressor = "sklearn.ensemble.ExtraTreesRegressor"
params = { n_estimators = 5 }
"""


def study(contenders, tables=ONE_TABLE, **options):
    return automl.compare(
        tables, contenders, **{"seeds": 1, "n_jobs": 1, "verbose": False} | options
    )


def wait_for(condition):
    until = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.02)


def has_ended(pid):
    try:
        return not is_alive(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return True


def test_every_kind_of_failure_is_recorded_and_ranks_last(tmp_path):
    causes = {
        "raise": "ValueError: <b>no good</b>",
        "exit": "crashed: exit status 3. Its last words: giving up",
        "segfault": "crashed: SIGSEGV",
        "hang": "timed out",
        "memory": "out of memory",
        "nan": "NaN",
    }
    faulty = {fault: Faulty(fault, tmp_path / fault) for fault in [*causes, "killed once"]}
    results = study(faulty | {"ridge": Ridge()}, time_limit=2, memory_limit_mb=500, out=tmp_path)
    failures = results.runs.set_index("contender")["failure"].dropna()
    assert [cause in failures[fault] for fault, cause in causes.items()] == [True] * len(failures)
    assert results.standings["mean_rank"].tolist() == [1, 2, *[5.5] * 6]
    wait_for(lambda: all(has_ended(int(pid)) for pid in (tmp_path / "hang").read_text().split()))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;b&gt;no good" in page
    assert "<b>no good" not in page
    assert "'=table" in (tmp_path / "runs.csv").read_text("utf-8")


def test_runs_share_splits_and_nothing_else_and_only_what_is_new_runs(tmp_path):
    log, options = tmp_path / "log", {"seeds": 2, "out": tmp_path / "study"}
    first = study({"a": Witness(log), "b": Witness(log, 1.0)}, **options)
    a0, b0, a1, b1 = seen = read_log(log)
    assert a0["y"] == b0["y"] != a1["y"] == b1["y"]
    assert [(each["seed"], each["fits"], each["threads"]) for each in seen[1:3]] == [
        (0, 1, 1),
        (1, 1, 1),
    ]

    with (tmp_path / "study/runs.jsonl").open("a") as journal:
        journal.write('\n{"key": "cut sho')
    second = study({"a": Witness(log), "b": Witness(log, 2.0), "c": Witness(log, 3.0)}, **options)
    assert [each["shift"] for each in read_log(log)[4:]] == [2, 3, 2, 3]
    assert second.standings["error_ratio"]["b"] > first.standings["error_ratio"]["b"]

    again = study({"a": Witness(log), "b": Witness(log, 1.0)}, **options)
    pd.testing.assert_frame_equal(again.runs, first.runs)
    assert len(read_log(log)) == 8


def test_a_folder_that_is_no_studys_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(automl.InputError, match="is in the way"):
        study({"ridge": Ridge()}, out=tmp_path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_a_killed_command_resumes_to_the_standings_of_an_unbroken_one(tmp_path):
    tables = {task: mixed(task, 150) for task in TASKS}
    for name, (X, y) in tables.items():
        X.assign(y=y).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "manifest.csv").write_text(
        "name,target\n" + "".join(f"{each},y\n" for each in TASKS)
    )
    (tmp_path / "contenders.toml").write_text(CONTENDERS)
    options = "compare . --contenders contenders.toml --seeds 1 --max-trials 1 --n-jobs 1 --out"
    journal = tmp_path / "broken/runs.jsonl"
    with subprocess.Popen(
        [sys.executable, "-m", "automl", *options.split(), "broken"], cwd=tmp_path
    ) as process:
        wait_for(lambda: journal.exists() and journal.read_text().count("\n") >= 2)
        helpers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    wait_for(lambda: not any(map(is_alive, helpers)))
    assert journal.read_text().count("\n") < 6
    standings = []
    for folder in "broken", "whole":
        with chdir(tmp_path):
            app([*options.split(), folder], standalone_mode=False)
        standings.append(
            pd.read_csv(tmp_path / folder / "standings.csv").drop(columns="fit_seconds")
        )
    assert journal.read_text().count("\n") == 6
    assert standings[0]["failures"].tolist() == [0, 0]
    pd.testing.assert_frame_equal(*standings)


def test_a_dask_worker_runs_a_registered_learner(tmp_path):
    automl.register("ridge", regressor=Ridge())
    try:
        with local_client() as client, joblib.parallel_config(backend="dask"):
            results = study({"ours": {"algorithms": ["ridge"]}}, max_trials=1, n_jobs=-1)
            assert "run_alone" in client.cluster.scheduler.task_prefixes
    finally:
        del ALGORITHMS["ridge"]
    assert results.runs["error"][0] < 0.5
