"""Tables with a known answer."""

import numpy as np
import pandas as pd
import pytest

import automl
from automl.diagnostics import inspection
from automl.diagnostics.hyperparameters import hyperparameter_importance
from automl.diagnostics.learning_curve import verdict_on
from tables import quick_fit


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(inspection, "_SECONDS", dict.fromkeys(inspection._SECONDS, 0.5))


def planted(n_rows=1500, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 7)), columns=["a", "b", "c", "d", "n1", "n2", "n3"])
    X["kind"] = rng.choice(["p", "q"], n_rows)
    return X, 2 * X.a + X.d + 1.5 * X.b * X.c + 2 * (X.kind == "q") + noise * rng.normal(
        size=n_rows
    )


@pytest.mark.parametrize("with_rows", [False, True])
def test_drivers_are_found(with_rows):
    space = {"hist_booster": {"n_estimators": 150}, "extra_trees": {"n_estimators": 30}}
    model = quick_fit(
        *planted(), algorithms=list(space), search_space=space, max_trials=2, ensemble="soft_voting"
    )
    tables = model.report_tables(*planted(seed=1) if with_rows else ())
    assert tables["importance"]["column"][0] == "a"
    assert set(tables["importance"]["column"][-3:]) == {"n1", "n2", "n3"}
    assert tables["importance"]["importance"][-3:].abs().max() < 0.03
    strongest, second = tables["interactions"].iloc[:2].itertuples()
    assert {strongest.first, strongest.second} == {"b", "c"}
    assert strongest.strength > 3 * second.strength
    line, steps = (tables["effects"].set_index("column").loc[name] for name in ("a", "kind"))
    assert np.polyfit(line["value"].astype(float), line["prediction"], 1)[0] == pytest.approx(
        2, abs=0.35
    )
    assert steps.set_index("value")["prediction"].diff().abs().max() == pytest.approx(2, abs=0.35)


def test_the_columns_that_matter_are_found_among_many():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 300))
    importance = quick_fit(
        X, X[:, 17] + X[:, 250] + 0.1 * rng.normal(size=600), max_trials=1
    ).feature_importance()
    assert len(importance) == 300
    assert set(importance["column"][:2]) == {"17", "250"}


@pytest.mark.filterwarnings("ignore:The model is not clearly better")
@pytest.mark.parametrize(("depth", "noise", "verdict"), [(1, 0.3, "underfit"), (30, 2, "overfit")])
def test_the_learning_curve_tells_bias_from_variance(depth, noise, verdict):
    space = {"tree": {"max_depth": depth, "min_samples_leaf": 1, "pruning": None}}
    model = quick_fit(*planted(noise=noise), algorithms="tree", search_space=space, max_trials=1)
    assert verdict_on(model.report_tables()["learning_curve"]).name == verdict


def test_the_profile_names_a_collinear_trio_and_sums_up_each_column():
    X, _ = planted()
    X["total"] = X.a + 2 * X.b + 0.01 * np.random.default_rng(5).normal(size=len(X))
    X.loc[:149, "d"] = np.nan
    columns = automl.profile(X).set_index("column")
    repeats = {name: set(others) for name, others in columns["repeats"].items() if others}
    assert repeats == {"a": {"b", "total"}, "b": {"a", "total"}, "total": {"a", "b"}}
    assert columns.loc["c", "vif"] == pytest.approx(1, abs=0.05)
    expected = [0.1, X.d.mean(), X.d.std(), *X.d.quantile([0.25, 0.5, 0.75])]
    assert columns.loc[
        "d", ["gaps", "mean", "std", "q25", "median", "q75"]
    ].tolist() == pytest.approx(expected)
    assert columns.loc["kind", "commonest"] == X.kind.value_counts().to_dict()


def test_the_hyperparameter_that_orders_the_trials_comes_first():
    rates = np.linspace(0, 1, 30)
    params = [
        {"rate": rate, "depth": int(at * 7 % 5), "kind": "ab"[at % 2]}
        for at, rate in enumerate(rates)
    ]
    found = hyperparameter_importance(
        pd.DataFrame({"algorithm": "gbdt", "score": rates, "params": params})
    )
    assert found["parameter"][0] == "rate"
    assert found["importance"][0] > 0.8 > 0.1 > found["importance"][1]


@pytest.mark.parametrize(
    ("training", "validation", "name", "wants_rows"),
    [
        ([0.9, 0.9, 0.9], [1.1, 1.05, 1.03], "no signal", False),
        ([0.33, 0.28, 0.29], [0.54, 0.52, 0.51], "underfit", False),  # a booster at the noise floor
        ([0.0, 0.0, 0.0], [1.0, 1.0, 1.0], "overfit", False),
        ([0.04, 0.05, 0.01], [0.31, 0.25, 0.12], "overfit", True),
        ([0.0, 0.0, 0.0], [0.02, 0.012, 0.008], "balanced", False),
    ],
)
def test_the_verdict_on_a_learning_curve(training, validation, name, wants_rows):
    verdict = verdict_on(pd.DataFrame({"training_error": training, "validation_error": validation}))
    assert verdict.name == name
    assert any(each.startswith("Get more rows") for each in verdict.advice) == wants_rows


def board_of(rng, score):
    params = pd.DataFrame(rng.random((30, 10)), columns=list("abcdefghij"))
    params["twin"] = params.a
    return pd.DataFrame(
        {"algorithm": "gbdt", "score": score(params), "params": params.to_dict("records")}
    )


def test_hyperparameters_share_at_most_the_whole_and_chance_gets_nothing():
    n_false = 0
    for rng in map(np.random.default_rng, range(20)):
        shares = hyperparameter_importance(board_of(rng, lambda p: p.a)).set_index("parameter")[
            "importance"
        ]
        assert 0.7 < shares[["a", "twin"]].sum() <= shares.sum() <= 1
        by_chance = board_of(rng, lambda p, rng=rng: rng.random(len(p)))
        n_false += hyperparameter_importance(by_chance)["importance"].any()
    assert n_false <= 3
