import numpy as np
import pytest

from automl._core.tracing import Trace
from tables import mixed, outputs, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::automl.DataWarning")


def odd_rows(task):
    X = mixed(task, 12, seed=1)[0]
    X.loc[:3, "amount"] = [np.nan, np.inf, -1e200, -0.0]
    X.loc[4:5, "shop"] = [None, "a new shop"]
    return X


def test_a_plan_gives_what_the_arrays_give_for_every_kept_model(fitted):
    task, model = fitted
    X = odd_rows(task)
    for name in model.leaderboard().query("kept")["model"]:
        each = model.select(name)
        by_row = np.concatenate([outputs(each, row) for row in X.to_dict("records")])
        np.testing.assert_allclose(by_row, outputs(each, X), rtol=1e-9, atol=1e-12, err_msg=name)


def test_a_row_as_a_dict_never_reaches_pandas(monkeypatch):
    X, y = mixed("binary")
    X["note"] = [f"word{at % 7} and then word{at % 11} or word{at}" for at in range(len(X))]
    model = quick_fit(X, y, max_trials=2)
    expected, rows = model.predict_proba(X[:9]), X[:9].to_dict("records")
    monkeypatch.setattr("automl.api.model.as_source", None)
    assert model.column_types["note"] == "text"
    np.testing.assert_allclose([model.predict_proba(row)[0] for row in rows], expected, rtol=1e-9)


@pytest.mark.parametrize(
    "misuse", [np.asarray, bool, lambda traced: np.add(traced, 1, out=np.zeros((1, 2)))]
)
def test_code_that_would_read_a_traced_rows_values_is_stopped(misuse):
    with pytest.raises(TypeError, match=r"(?i)traced"):
        misuse(Trace({}).input(np.zeros((1, 2))))
