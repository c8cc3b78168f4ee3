import os

import pytest

import automl
from automl.learners.registry import ALGORITHMS
from tables import ALL_QUICK, TASKS, mixed


def pytest_configure():
    # For the workers and their children. Idle BLAS threads spin, and would slow the other worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", params=TASKS)
def fitted(request):
    """A task, and a model of every algorithm fitted on `mixed(task)`."""
    X, y = mixed(request.param)
    return request.param, automl.fit(
        X, y, max_trials=16, algorithms=ALGORITHMS, search_space=ALL_QUICK, verbose=False
    )


@pytest.fixture(autouse=True)
def few_bootstrap_draws(request, monkeypatch):
    """Most tests never look at the interval. Those that do are marked."""
    if not request.node.get_closest_marker("full_bootstrap"):
        monkeypatch.setattr("automl.training.assessment._DRAWS_FOR_THE_SELECTED", 20)
        monkeypatch.setattr("automl.training.assessment._DRAWS_FOR_OTHERS", 5)


@pytest.fixture(autouse=True)
def one_copy_of_each_member(monkeypatch):
    """More copies on all rows would take a good part of the suite's time, and test nothing more."""
    monkeypatch.setattr("automl.search.retraining._COPIES_IN_ALL", 1)


@pytest.fixture
def short_lessons(monkeypatch):
    monkeypatch.setattr("automl.training.distillation._FEWEST_MADE_UP", 1500)
    monkeypatch.setattr("automl.training.distillation._ROWS_TO_TEST", 300)
