import os
import subprocess
import sys
from pathlib import Path

import pytest

import automl
from automl.learners.registry import ALGORITHMS
from tables import QUICK, TASKS, mixed


@pytest.fixture(scope="session", params=TASKS)
def fitted(request):
    """A task, and a model of every algorithm fitted on `mixed(task)`."""
    X, y = mixed(request.param)
    return request.param, automl.fit(
        X, y, max_trials=16, algorithms=ALGORITHMS, search_space=QUICK, verbose=False
    )


@pytest.fixture(scope="session", autouse=True)
def bounds_checked_run(request):
    """The kernels' own tests once more, compiled with a check on every index.

    That takes a while, so it starts first and runs beside the other tests.
    """
    if not any(item.path.name == "test_bounds.py" for item in request.session.items):
        yield None
        return
    learners = ("adaboost", "boosting", "forest", "knn", "mlp", "tree")
    paths = [
        "features/test_binning.py",
        "features/test_target_statistics.py",
        "learners/trees",
        "model/test_file.py::test_a_forged_file_is_refused_or_predicts_within_its_arrays",
        *(f"learners/algorithms/test_{name}.py" for name in learners),
    ]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *paths]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    with subprocess.Popen(
        command, cwd=Path(__file__).parent, env=environment, stdout=subprocess.PIPE, text=True
    ) as run:
        yield run
        run.kill()
