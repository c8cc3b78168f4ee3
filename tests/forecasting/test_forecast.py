import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import automl
from automl.forecasting.backtests import plan_backtests
from automl.forecasting.lags import lag_table
from automl.forecasting.panel import Cases
from automl.forecasting.statistical import METHODS, classical_forecasts

HORIZON = 7


def shops(n_days=180, n_shops=5, seed=0):
    """Sales rise on a promotion. The visitors give them away, but only on the day."""
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=n_days)
    table = pd.MultiIndex.from_product([range(n_shops), days], names=["shop", "day"]).to_frame(
        False
    )
    table["promo"] = 1 * (rng.random(len(table)) < 0.2)
    usual = 20 * (1 + table["shop"]) * (1 + 0.4 * (table["day"].dt.day_of_week > 4))
    table["sales"] = usual * (1 + 0.5 * table["promo"] + rng.normal(0, 0.04, len(table)))
    return table.assign(visitors=3 * table["sales"], region=np.where(table["shop"] < 2, "N", "S"))


def forecast(table, **options):
    defaults = {"time": "day", "series": "shop", "horizon": HORIZON, "max_trials": 1}
    return automl.forecast(table, "sales", **defaults | options, verbose=False)


def error(predictions):
    both = TEST.merge(predictions, on=["shop", "day"])
    assert len(both) == len(TEST) == len(predictions)
    return (both["prediction"] / both["sales"] - 1).abs().mean()


TABLE = shops()
TRAIN, TEST = (TABLE[(TABLE["day"] > "2024-06-21") == side] for side in (False, True))
PLAN = TEST[["shop", "day", "promo"]]


@pytest.fixture(scope="module")
def forecaster():
    return forecast(TRAIN, future=["promo"])


def test_a_column_that_is_known_in_advance_is_used(forecaster):
    predictions = forecaster.predict(PLAN.sample(frac=1, random_state=0))
    assert predictions.columns.tolist() == ["shop", "day", "prediction", "low", "high"]
    assert error(predictions) < 0.06
    assert TEST["sales"].between(*predictions[["low", "high"]].to_numpy().T).mean() > 0.75
    widths = (predictions["high"] - predictions["low"]).to_numpy().reshape(-1, HORIZON)
    assert (np.diff(widths) > 0).all()
    board = forecaster.leaderboard().set_index("model")
    assert {*METHODS, "ensemble", "hist_booster_0"} < set(board.index)
    assert board["score"]["learners"] == pytest.approx(board["score"]["hist_booster_0"], rel=0.1)
    assert forecaster.expected_score.high < board["score"]["seasonal_naive"]
    assert (forecaster.frequency, forecaster.seasons[0]) == ("day", 7)


def test_other_columns_are_used_through_their_past_until_a_future_is_given():
    forecaster = forecast(TRAIN)
    assert 0.08 < error(forecaster.predict()) < 0.2
    assert forecaster.expected_score.value > 0.5
    assert error(forecaster.predict(TEST.drop(columns=["sales", "region"]))) < 0.06
    with pytest.raises(automl.InputError, match=r"lacks 'visitors'.*future=\['promo'\]"):
        forecaster.predict(PLAN)


def test_rows_without_a_target_at_the_end_are_the_future(forecaster):
    with_plan = forecast(pd.concat([TRAIN, PLAN]))
    pd.testing.assert_frame_equal(with_plan.predict(), forecaster.predict(PLAN))


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (None, "needs 'promo'"),
        (PLAN.drop(columns="promo"), "future lacks 'promo'"),
        (PLAN.drop(columns="shop"), "future lacks 'shop'"),
        (PLAN[:-1], "lacks a row for 2024-06-28 of '4'"),
        (PLAN.assign(promo=np.nan), "lacks 'promo' for 2024-06-22 of '0'"),
        (pd.concat([PLAN, PLAN[:1]]), "duplicate times: 2024-06-22 of '0'"),
    ],
)
def test_an_incomplete_future_is_refused_by_name(forecaster, future, message):
    with pytest.raises(automl.InputError, match=message):
        forecaster.predict(future)


def test_changing_the_future_changes_no_feature(forecaster):
    problem, panel = forecaster._fitted.problem, forecaster._fitted.history
    problem, rng = replace(problem, seasons=(2.0, 50.0)), np.random.default_rng(0)
    promo = [each.name for each in problem.columns.covariates].index("promo")

    def features(panel, age):
        cases = Cases.whole(panel.starts[:-1] + age, HORIZON)
        statistics = classical_forecasts(panel, cases, problem.seasons, HORIZON, [promo])
        table = lag_table(problem, panel, cases, statistics, ("promo",)).frame
        return np.concatenate([np.ravel(each) for each in (table, *statistics)])

    for age in (0, 3, 40, 160):
        columns = np.vstack([panel.covariates, panel.values])
        columns[:, panel.ages > age] = rng.normal(0, 1e6, columns[:, panel.ages > age].shape)
        columns[promo] = panel.covariates[promo]
        changed = replace(panel, covariates=columns[:-1], values=columns[-1])
        np.testing.assert_array_equal(features(changed, age), features(panel, age))
        columns[-1, panel.ages == age] += 1
        assert not np.array_equal(features(changed, age), features(panel, age), equal_nan=True)


def test_a_fold_learns_only_what_was_known_at_its_origins(forecaster):
    problem, panel = forecaster._fitted.problem, forecaster._fitted.history
    is_usable = np.ones(len(panel.values), bool)
    backtests = plan_backtests(problem, panel, is_usable, 3000, 500, np.random.default_rng(0))
    cases = backtests.cases
    assert (panel.series[cases.targets] == panel.series[cases.origins]).all()
    for training, validation in backtests.folds():
        assert (
            panel.periods[cases.targets[training]].max()
            <= panel.periods[cases.origins[validation]].min()
        )
        assert set(cases.steps[validation]) == set(range(1, HORIZON + 1))


def test_an_update_moves_on_and_a_file_keeps_all(forecaster, tmp_path):
    newcomer = TEST[TEST["shop"] == 0].assign(shop=9)
    later = pd.concat([TEST, newcomer])[["shop", "day", "promo"]]
    later["day"] += pd.Timedelta(days=HORIZON)
    updated = forecaster.update(pd.concat([TEST, newcomer]))
    predictions = updated.predict(later)
    assert predictions[["shop", "day"]].values.tolist() == later[["shop", "day"]].values.tolist()
    pd.testing.assert_frame_equal(
        forecaster.update(pd.concat([TABLE, newcomer])).predict(later), predictions
    )
    assert error(forecaster.predict(PLAN)) < 0.06
    updated.save(tmp_path / "file")
    for again in (automl.load(tmp_path / "file"), pickle.loads(pickle.dumps(updated))):
        pd.testing.assert_frame_equal(again.predict(later), predictions)
        pd.testing.assert_frame_equal(again.leaderboard(), forecaster.leaderboard())


def test_the_report_draws_the_series_and_escapes_their_names(tmp_path):
    table = TRAIN[["day", "sales"]].assign(shop=TRAIN["shop"].map("<b>{}".format))
    page = forecast(table, time_budget=0.01).report(tmp_path / "page.html").read_text("utf-8")
    for part in ("&lt;b&gt;4", "backtests", "90% interval", "less error", "seasonal naive"):
        assert part in page
    assert "<b>4<" not in page


@pytest.mark.filterwarnings("ignore::automl.DataWarning")
@pytest.mark.parametrize("lengths", [[2], [3], [9], [1, 2, 60], [30, 90]])
def test_short_and_uneven_series_are_forecast(lengths, tmp_path):
    parts = [TRAIN[TRAIN["shop"] == at][-length:] for at, length in enumerate(lengths)]
    forecaster = forecast(pd.concat(parts)[["shop", "day", "sales"]])
    predictions = forecaster.predict()
    assert len(predictions) == HORIZON * len(lengths)
    assert (predictions["low"] < predictions["prediction"]).all()
    assert (predictions["prediction"] < predictions["high"]).all()
    assert np.isfinite(predictions["high"]).all()
    forecaster.report(tmp_path / "page.html")


def test_a_series_that_ends_early_goes_on_from_its_own_end():
    table = TRAIN[(TRAIN["shop"] > 0) | (TRAIN["day"] < "2024-05-01")][["shop", "day", "sales"]]
    with pytest.warns(automl.DataWarning, match="1 series end"):
        firsts = forecast(table, time_budget=0.01).predict().groupby("shop")["day"].min()
    assert firsts[:2].astype(str).tolist() == ["2024-05-01", "2024-06-22"]


def test_mostly_zeros_are_forecast_by_their_mean():
    sales = np.random.default_rng(0).poisson(0.3, len(TRAIN)) * (TRAIN["shop"] > 0)
    forecaster = forecast(TRAIN[["shop", "day"]].assign(sales=sales))
    predictions = forecaster.predict().set_index("shop")
    assert forecaster.metric == "rmsse"
    assert predictions["low"].min() == predictions["prediction"][0].max() == 0
    assert predictions["prediction"].drop(0).mean() == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize(("on", "off"), [(True, False), ("Sale", None), (1, np.nan), (7.5, 9.0)])
def test_three_years_of_months_show_the_effect_of_a_mark(on, off):
    rng, months = np.random.default_rng(0), pd.date_range("2021", periods=38, freq="MS")
    is_on = np.append(rng.random(36) < 0.25, [True, False])
    table = pd.DataFrame({"day": months, "mark": [on if each else off for each in is_on]})
    table["sales"] = 1000 + 500 * is_on + rng.normal(0, 9, 38)
    forecaster = forecast(table[:36], series=None, horizon=2, future="mark")
    np.testing.assert_allclose(forecaster.predict(table[36:])["prediction"], [1500, 1000], atol=40)
    with pytest.raises(automl.InputError, match="every month, and 2023-12-20"):
        forecaster.update(table[:1].assign(day=pd.Timestamp("2023-12-20")))


def test_a_wandering_series_widens_faster_than_a_noisy_one():
    noise = np.random.default_rng(0).normal(size=(6, 200))
    values = np.vstack([noise[:3], noise[3:].cumsum(axis=1)])
    table = pd.DataFrame(values).stack().rename_axis(["shop", "day"]).rename("sales")
    predictions = forecast(table, horizon=16, time_budget=0.01).predict()
    widths = (predictions["high"] - predictions["low"]).to_numpy().reshape(2, 3, -1).mean(axis=1)
    assert widths[0, -1] < 1.8 * widths[0, 0]
    assert widths[1, -1] > 2.5 * widths[1, 0]


def test_a_constant_series_stays_so():
    with pytest.warns(automl.DataWarning, match="too short or constant"):
        forecaster = forecast(TRAIN[["shop", "day"]].assign(sales=3.0))
    np.testing.assert_allclose(forecaster.predict()["prediction"], 3)


def test_a_series_is_found_without_its_leading_zeros_and_another_unit_is_noticed():
    def priced(rows):
        return rows.assign(price=2.5 - rows["promo"] / 2 + rows["day"].dt.day / 100)

    coded = priced(TRAIN).assign(shop=TRAIN["shop"].map("{:02}".format))
    forecaster, plan = forecast(coded, future=["price"]), priced(TEST)
    expected = forecaster.predict(plan.assign(shop=plan["shop"].map("{:02}".format)))
    pd.testing.assert_frame_equal(forecaster.predict(plan), expected)
    assert "5 series" in repr(forecaster.update(plan))
    for call in forecaster.predict, forecaster.update:
        with pytest.warns(automl.DataWarning, match="'price' has values around 2\\d0,"):
            call(plan.assign(price=100 * plan["price"]))
