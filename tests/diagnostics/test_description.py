import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tables import quick_fit

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income": RNG.normal(50_000, 9000, 600),
        "plan": RNG.choice([*"abcdefghij"], 600),
        "age": RNG.integers(20, 60, 600),
    }
)
SIGNAL = X["income"] / 5000 + 2 * (X["plan"] == "b") - X["age"] / 10 - 6
SPACE = {"linear": {"target_statistics": False, "scaling": "robust", "pca": 0.9999}}


def single(algorithm, y, table=X, **options):
    defaults = {"algorithms": algorithm, "ensemble": "none", "max_trials": 1, "search_space": SPACE}
    return quick_fit(table, y, **defaults | options)


def test_coefficients_are_in_the_users_units():
    terms = (
        single("linear", SIGNAL + RNG.normal(0, 0.1, 600))
        .describe()
        .set_index("term")["coefficient"]
    )
    assert terms["income"] == pytest.approx(1 / 5000, rel=0.05)
    assert terms["age"] == pytest.approx(-0.1, rel=0.05)


def test_coefficients_give_the_log_odds_of_the_positive_class():
    y, table = np.where(RNG.logistic(size=600) < SIGNAL, "bad", "good"), X[["income", "age"]]
    model = single("linear", y, table, positive_class="bad")
    terms = model.describe().set_index("term")
    scores = terms["coefficient"]["intercept"] + table @ terms["coefficient"][table.columns]
    assert set(terms["scale"]) == {"log odds of bad"}
    np.testing.assert_allclose(expit(scores), model.predict_proba(table)[:, 0], atol=2e-3)


def test_each_row_meets_one_rule_which_gives_its_prediction():
    table = X[["income", "age"]]
    model = single("tree", SIGNAL, table, search_space={"tree": {"max_depth": 4}})
    rules = model.describe()
    is_met = np.array([table.eval(rule) for rule in rules["rule"]])
    assert (is_met.sum(axis=0) == 1).all()
    np.testing.assert_allclose(rules["prediction"] @ is_met, model.predict(table))


def test_the_curves_and_pairs_add_up_to_the_prediction():
    y = SIGNAL + 3 * (X["income"] > 50_000) * (X["age"] > 40)
    model = quick_fit(
        X, y, algorithms=["additive"], max_trials=2, search_space={"additive": {"n_pairs": 1}}
    )
    terms, total = model.describe(), 0
    assert terms["term"].unique().tolist() == ["intercept", "plan", "income", "age", "income & age"]
    for row in terms[~terms["value"].fillna("").str.contains("missing")].itertuples():
        is_in = (
            1
            if row.term == "intercept"
            else X["plan"] == row.value
            if row.term == "plan"
            else X.eval(row.value)
        )
        total += row.effect * is_in
    np.testing.assert_allclose(total, model.predict(X), atol=1e-6)


@pytest.mark.parametrize("algorithm", ["additive", "linear", "tree"])
def test_any_kind_of_column_and_task_is_described(fitted, algorithm):
    _, model = fitted
    board = model.leaderboard().query("kept and algorithm == @algorithm")
    text = model.select(board["model"].iloc[0]).describe().to_csv()
    assert "amount" in text
    assert algorithm == "tree" or "shop 1" in text


def test_an_ensemble_lists_its_members_and_the_way_to_a_readable_model(fitted):
    members = fitted[1].select("soft_voting").describe()
    assert members["weight"].sum() == pytest.approx(1)
    assert 'algorithms=["additive"]' in members["note"][0]
