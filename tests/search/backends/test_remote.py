import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

import automl
import tables
from automl.search.backends import remote
from clusters import local_client
from tables import mixed, numeric, quick_fit, spy_on


def dying_once(marker):
    """A metric that kills the first worker to use it."""
    home = os.getpid()

    def error(y, predicted):
        if os.getpid() != home:
            try:
                os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
                os._exit(1)
            except FileExistsError:
                pass
        return abs(y - predicted).mean()

    return automl.Metric(error)


def test_a_process_that_dies_costs_only_its_trial(tmp_path):
    with joblib.parallel_config(backend="loky"):
        model = quick_fit(
            *numeric("binary"), metric=dying_once(str(tmp_path / "died")), max_trials=5, n_jobs=2
        )
    assert model.leaderboard()["failure"].dropna().tolist() == [
        "WorkerLostError: its worker process died"
    ]


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_gives_the_same_model_though_a_worker_dies(tmp_path, monkeypatch):
    X, y = mixed("regression")
    options = {"metric": dying_once(str(tmp_path / "died")), "max_trials": 12}
    sends, send = [], remote.DaskRunner._send
    monkeypatch.setattr(remote.DaskRunner, "_send", lambda runner: sends.append(1) or send(runner))
    with local_client(2) as client, joblib.parallel_config(backend="dask"):
        model = quick_fit(X, y, **options)
        assert len(sends) == 1
        client.cluster.scale(0)
        while client.nthreads():
            time.sleep(0.05)
        with pytest.warns(automl.DataWarning, match="The cluster was lost"):
            np.testing.assert_array_equal(quick_fit(X, y, **options).predict(X), model.predict(X))
    assert (tmp_path / "died").exists()


def test_a_worker_process_ends_with_a_parent_that_is_killed():
    program = """
import os, time, automl, joblib, tables
home = os.getpid()
def error(y, predicted):
    if os.getpid() != home:
        print(os.getpid(), flush=True)
        time.sleep(600)
    return abs(y - predicted).mean()
with joblib.parallel_config(backend="loky"):
    tables.quick_fit(*tables.numeric("binary"), metric=automl.Metric(error), n_jobs=2, max_trials=1)
"""
    command, tests = [sys.executable, "-c", program], Path(tables.__file__).parent
    with subprocess.Popen(
        command, cwd=tests, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    with contextlib.suppress(psutil.NoSuchProcess):
        for _ in range(200):
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.05)
        worker.kill()
        pytest.fail("the worker lives on")


def test_openmp_is_limited_in_the_threads_of_trials(monkeypatch):
    import sklearn.ensemble  # noqa: F401

    counts = []
    spy_on(
        monkeypatch,
        "gbdt",
        lambda _: counts.extend(each["num_threads"] for each in threadpool_info()),
    )
    quick_fit(*numeric("binary"), algorithms="gbdt", max_trials=1)
    assert set(counts) == {1}
