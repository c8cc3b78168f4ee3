import numpy as np
import pandas as pd
import pytest

from tables import quick_fit


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.lognormal(size=n_rows),
            "age": rng.uniform(20, 70, n_rows),
            "is_member": rng.random(n_rows) < 0.3,
            "plan": rng.choice(["basic", "plus", "top"], n_rows, p=[0.7, 0.2, 0.1]),
            "town": np.char.add("town ", rng.zipf(1.3, n_rows).astype(str)),
            "day": pd.Timestamp(f"{2020 + seed}-01-01")
            + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
        }
    )


@pytest.fixture(scope="module")
def model():
    X = customers(2000, 0)
    return quick_fit(X, X["age"] + 20 * (X["plan"] == "top"), algorithms="gbdt", max_trials=1)


@pytest.mark.parametrize("n_rows", [1, 12, 500, 100_000])
def test_rows_of_the_same_kind_raise_nothing(model, n_rows):
    drift = model.drift(customers(n_rows, 1))
    assert not drift["drifted"].any()
    assert drift["distance"].is_monotonic_decreasing
    assert drift["importance"].nlargest(2).index.tolist() == ["age", "plan"]


def test_a_shift_that_is_real_but_slight_raises_nothing(model):
    X = customers(100_000, 1)
    age = model.drift(X.assign(age=X["age"] + 2)).loc["age"]
    assert age["p_value"] < 0.01
    assert not age["drifted"]


@pytest.mark.parametrize(
    ("name", "change", "changed"),
    [
        ("age", "values", lambda cells: cells + cells.std() / 2),
        ("age", "values", lambda cells: 45 + 2 * (cells - 45)),
        ("income", "values", lambda cells: cells * 1000),
        ("is_member", "values", lambda cells: ~cells),
        ("plan", "values", lambda cells: cells.replace("plus", "top")),
        ("plan", "new categories", lambda cells: cells.replace("top", "gold")),
        ("income", "missing share", lambda cells: cells.mask(cells.index % 10 == 0)),
        ("day", "missing share", lambda cells: cells.mask(cells.index >= 0)),
    ],
)
def test_a_planted_shift_comes_first_and_alone(model, name, change, changed):
    X = customers(500, 1)
    drift = model.drift(X.assign(**{name: changed(X[name])}))
    assert drift.index[drift["drifted"]].tolist() == [name] == drift.index[:1].tolist()
    assert drift["change"][name] == change
    assert drift["new_categories"]["plan"] == "gold" * (change == "new categories")


def test_a_constant_drifts_only_when_it_changes():
    X = customers(300, 0)
    X["fee"] = np.where(X["is_member"], 9.99, np.nan)
    model = quick_fit(X, X["age"] + 9 * X["is_member"], algorithms="linear", max_trials=1)
    assert model.drift(X)["distance"]["fee"] < 1e-3
    assert model.drift(X.assign(fee=2 * X["fee"]))["drifted"]["fee"]
