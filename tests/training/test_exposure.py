import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance, mean_squared_error, mean_tweedie_deviance

import automl
from automl.diagnostics import inspection
from tables import quick_fit


def policies(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.normal(size=n_rows), "zone": rng.choice([*"abc"], n_rows)})
    table["years"] = rng.uniform(0.05, 3, n_rows)
    rates = np.exp(0.6 * table["age"] + 0.5 * (table["zone"] == "a") - 1)
    table["claims"] = rng.poisson(rates * table["years"])
    return table, rates.to_numpy()


TABLE, _ = policies()
NEW, RATES = policies(seed=1)


@pytest.fixture(scope="module")
def model():
    algorithms = ["hist_booster", "linear", "extra_trees"]
    return quick_fit(TABLE, "claims", exposure="years", algorithms=algorithms, max_trials=4)


def test_twice_the_exposure_predicts_twice_the_total(model):
    totals = model.predict(NEW)
    assert model.metric == "poisson_deviance"
    assert "years" not in model.column_types
    np.testing.assert_allclose(model.predict(NEW.assign(years=2 * NEW["years"])), 2 * totals)
    np.testing.assert_allclose(model.predict(NEW, exposure=1) * NEW["years"], totals)
    assert model.predict(NEW.iloc[0].to_dict()) == pytest.approx(totals[:1])
    assert np.median(np.abs(model.predict(NEW, exposure=1) / RATES - 1)) < 0.12


@pytest.mark.full_bootstrap
def test_every_score_is_that_of_the_totals(model):
    on_new = mean_poisson_deviance(NEW["claims"], model.predict(NEW))
    assert model.evaluate(NEW)["poisson_deviance"] == pytest.approx(on_new)
    assert model.expected_score.low < on_new < model.expected_score.high
    for row in model.leaderboard().query("kept").itertuples():
        totals = model.select(row.model).oof_predictions()
        assert row.score == pytest.approx(mean_poisson_deviance(TABLE["claims"], totals))
        assert totals.sum() == pytest.approx(TABLE["claims"].sum(), rel=0.02)


def test_a_saved_model_keeps_its_exposure(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = automl.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    assert loaded.refit(NEW).predict(NEW.assign(years=0.0)).max() == 0


def test_the_report_compares_actual_and_expected(model, tmp_path, monkeypatch):
    seconds = inspection._SECONDS
    monkeypatch.setattr(inspection, "_SECONDS", dict.fromkeys(seconds, 0.02))
    tables = model.report_tables(NEW)
    deciles, lorenz = tables["actual_against_expected"], tables["lorenz_curve"]
    np.testing.assert_allclose(deciles["exposure"], NEW["years"].sum() / 10, rtol=0.05)
    assert deciles["actual"].sum() == pytest.approx(NEW["claims"].sum())
    assert deciles["expected"].sum() == pytest.approx(model.predict(NEW).sum())
    assert deciles["expected_rate"].is_monotonic_increasing
    assert lorenz["share_of_actual"][60] == pytest.approx(
        deciles["actual"][:5].sum() / NEW["claims"].sum(), abs=0.01
    )
    assert "Lorenz curve" in model.report(tmp_path / "report.html", verbose=False).read_text()


@pytest.mark.parametrize("algorithm", ["hist_booster", "linear", "mlp", "gaussian_process"])
def test_amounts_are_learned_on_a_log_link_and_add_up(algorithm):
    amounts = np.random.default_rng(0).gamma(2 * TABLE["claims"], 500)
    table = TABLE.assign(claims=amounts)
    model = quick_fit(table, "claims", exposure="years", algorithms=algorithm, max_trials=1)
    assert model.metric == automl.tweedie(1.5)
    assert model.leaderboard().query("algorithm == @algorithm")["params"].iloc[0]["power"] == 1.5
    totals = model.oof_predictions()
    assert totals.sum() == pytest.approx(amounts.sum(), rel=0.02)
    assert model.evaluate(table)[model.metric] == pytest.approx(
        mean_tweedie_deviance(amounts, model.predict(table), power=1.5)
    )
    assert np.corrcoef(model.predict(NEW, exposure=1), RATES)[0, 1] > 0.8


def test_your_own_metric_gets_totals_and_no_weights():
    metric = automl.Metric(lambda y, predicted: mean_squared_error(y, predicted), needs="value")
    model = quick_fit(TABLE, "claims", exposure="years", metric=metric, algorithms="linear")
    assert model.evaluate(NEW)["custom"] == pytest.approx(
        mean_squared_error(NEW["claims"], model.predict(NEW))
    )


def test_values_that_are_also_a_column_are_that_column():
    model = quick_fit(TABLE, "claims", exposure=TABLE["years"].to_numpy(), algorithms="linear")
    np.testing.assert_allclose(model.predict(NEW), model.predict(NEW, exposure=1) * NEW["years"])


def test_values_alone_give_rates_until_an_exposure_is_passed():
    X, years = TABLE[["age", "zone"]], TABLE["years"].to_numpy()
    model = quick_fit(X, TABLE["claims"].clip(upper=1), exposure=years, algorithms="linear")
    with pytest.warns(automl.DataWarning, match="rates"):
        np.testing.assert_allclose(model.predict(X) * years, model.predict(X, exposure=years))
    with pytest.raises(automl.InputError, match="needs the rows' exposure"):
        model.evaluate(X, TABLE["claims"])


def test_a_growing_count_is_followed_beyond_the_training_rows():
    days = np.arange(500)
    table = pd.DataFrame({"day": days, "calls": np.random.default_rng(0).poisson(20 + days / 2)})
    options = {"time_order": "day", "metric": "poisson_deviance", "algorithms": "hist_booster"}
    model = quick_fit(table[:400], "calls", **options, max_trials=1)
    assert model.predict(table[480:]).mean() == pytest.approx(265, rel=0.1)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"years": -1.0}, {}, "exposure 'years' is -1.0 in row 3"),
        ({"years": np.nan}, {}, "is nan in row 3"),
        ({"years": 0.0, "claims": 2}, {}, "Row 3 has 2 as its 'claims', but an exposure of 0"),
        ({"claims": -1}, {"metric": "poisson_deviance"}, "never negative"),
        ({}, {"metric": "gamma_deviance"}, "above zero"),
        ({}, {"task": "multiclass"}, "exposure is for counts and amounts"),
    ],
)
def test_what_cannot_be_a_rate_is_refused(changes, options, message):
    table = TABLE.copy()
    for name, value in changes.items():
        table.loc[2, name] = value
    with pytest.raises(automl.InputError, match=message):
        quick_fit(table, "claims", exposure="years", **options)


def test_rows_to_predict_need_their_exposure(model):
    with pytest.raises(automl.InputError, match="lacks the exposure 'years'"):
        model.predict(NEW.drop(columns="years"))
