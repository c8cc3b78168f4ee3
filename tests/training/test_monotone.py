import numpy as np
import pandas as pd
import pytest

import automl
from automl.training import distillation
from tables import ALL_QUICK, outputs, quick_fit

ABLE = ["hist_booster", "gbdt", "linear", "mlp", "additive"]
GRADES = pd.CategoricalDtype(["C", "B", "A"], ordered=True)
GRIDS = {
    "income": np.append(np.linspace(-3, 3, 40), [1e3, 1e9]),
    "debts": np.arange(-5, 40),
    "grade": pd.array([*GRADES.categories], GRADES),
    "day": pd.date_range("2023-11-01", periods=45, freq="11D"),
}
MONOTONE = dict.fromkeys(GRIDS, "increasing") | {"debts": "decreasing"}
DERIVING = {"crosses": True, "integer_codes": True, "category_pairs": True}
SPACE = {name: ALL_QUICK.get(name, {}) | DERIVING for name in ABLE}


def loans(n_rows=500, seed=0):
    """Every constraint is wrong somewhere, so a model is tempted."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {name: grid[rng.integers(len(grid), size=n_rows)] for name, grid in GRIDS.items()}
    )
    X["income"], X["other"], X["more"] = rng.normal(size=(3, n_rows))
    X["shop"] = rng.choice([*"abcdefghijkl"], n_rows)
    y = (
        X["income"] * (1 + 2 * X["other"])
        + np.sin(3 * X["income"])
        + np.cos(X["debts"])
        - X["debts"] / 20
    )
    y += (X["grade"] == "B") + (X["day"].dt.day_of_week > 3) + (X["shop"] < "e") * X["more"]
    return X.assign(income=X["income"].mask(rng.random(n_rows) < 0.1)), y


def assert_monotone(model, output=0):
    rows = loans(25, seed=1)[0]
    for name, grid in GRIDS.items():
        X = rows.loc[rows.index.repeat(len(grid))].assign(
            **{name: grid[np.tile(np.arange(len(grid)), len(rows))]}
        )
        steps = np.diff(outputs(model, X).reshape(len(rows), len(grid), -1)[..., output])
        assert (steps * (-1 if name == "debts" else 1)).min() >= -1e-12, (model.name, name)
        assert name != "income" or steps.max() > 0


@pytest.mark.filterwarnings("ignore::automl.DataWarning")
@pytest.mark.parametrize(
    ("target", "options"),
    [
        (lambda y: y, {}),
        (lambda y: y, {"metric": "mae", "time_order": "day"}),
        (lambda y: np.exp(y / 3), {"metric": "gamma_deviance", "ensemble": "blending"}),
        (lambda y: y > 0, {"metric": "f1"}),
        (lambda y: np.where(y > 2, "bad", "good"), {"positive_class": "bad"}),
    ],
)
def test_no_member_or_ensemble_ever_goes_the_wrong_way(target, options):
    X, y = loans()
    model = quick_fit(
        X,
        target(y),
        monotone=MONOTONE,
        algorithms=ABLE,
        search_space=SPACE,
        max_trials=7,
        **options,
    )
    board = model.leaderboard()
    assert not board["failure"].str.contains("Error").any()
    assert set(ABLE) <= set(board["algorithm"])
    for name in board.query("kept")["model"]:
        assert_monotone(model.select(name), int(model.positive_class is True))


@pytest.mark.filterwarnings("ignore::automl.DataWarning")
def test_a_refit_and_a_file_keep_the_constraints(tmp_path):
    X, y = loans()
    quick_fit(X, y.rename("y"), monotone=MONOTONE, max_trials=4).save(tmp_path / "model")
    X, y = loans(seed=2)
    assert_monotone(automl.load(tmp_path / "model").refit(X, y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"shop": "increasing"}}, "'shop' is read as category, which has no order"),
        ({"monotone": {"incomes": "increasing"}}, "Did you mean 'income'"),
        ({"monotone": {"income": "up"}}, "direction for 'income'"),
        ({"monotone": ["income"]}, "must be a dict"),
        ({"algorithms": "random_forest"}, "cannot promise monotone"),
        ({"ensemble": "multilayer"}, "second layer cannot"),
        ({"task": "multiclass"}, "the task is multiclass"),
    ],
)
def test_what_cannot_be_promised_is_refused(options, message):
    X, y = loans(60)
    with pytest.raises(automl.InputError, match=message):
        quick_fit(X, y.round().clip(0, 2), **{"monotone": MONOTONE, "task": "regression"} | options)


@pytest.mark.filterwarnings("ignore::automl.DataWarning")
@pytest.mark.usefixtures("short_lessons")
def test_a_distilled_model_keeps_the_constraints(monkeypatch):
    X, y = loans()
    teacher = quick_fit(X, y, monotone=MONOTONE, algorithms=ABLE[:2], search_space=SPACE)
    students, as_model = [], distillation._as_model
    monkeypatch.setattr(
        distillation, "_as_model", lambda *parts: students.append(as_model(*parts)) or students[-1]
    )
    teacher.distill(X, verbose=False)
    assert len(students) == 4
    for student in students:
        assert_monotone(automl.Model(student))
