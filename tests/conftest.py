import pytest

import automl
from tables import QUICK, TASKS, mixed


@pytest.fixture(scope="session", params=TASKS)
def fitted(request):
    """A task, and a model of every algorithm fitted on `mixed(task)`."""
    X, y = mixed(request.param)
    return request.param, automl.fit(X, y, max_trials=20, search_space=QUICK, verbose=False)
