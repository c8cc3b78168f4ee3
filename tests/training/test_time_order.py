"""Under time order a trend carries on, and nothing is known of later rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import automl
from automl.features.smoothing import smooth_series
from tables import QUICK

pytestmark = pytest.mark.filterwarnings("ignore:The model is not clearly better")


def fit(X, y, **options):
    return automl.fit(X, y, **{"max_trials": 3, "search_space": QUICK, "verbose": False} | options)


def mae(actual, predicted):
    return np.abs(np.asarray(actual) - np.asarray(predicted)).mean()


def monthly(level):
    t, noise = np.arange(240), np.random.default_rng(0).normal(size=240) / 3
    months = pd.date_range("2000-01-01", periods=240, freq="MS")
    return pd.DataFrame({"month": months, "y": level(t) + 2 * np.sin(t * np.pi / 6) + noise})


SHAPES = {
    "rising": lambda t: 300 + 0.2 * t + 0.0005 * t**2,
    "falling through zero": lambda t: 50 - 0.3 * t,
    "turning": lambda t: 100 - 0.3 * np.abs(t - 150),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", [{"time_order": "month"}, {"cv": TimeSeriesSplit(4)}], ids=str)
def test_a_trend_carries_on_and_intervals_cover_it(shape, order, tmp_path):
    past, future = np.split(np.arange(240), [228])
    table = monthly(SHAPES[shape])
    fit(table.iloc[past], "y", **order).save(tmp_path / "model")
    model, future = automl.load(tmp_path / "model"), table.iloc[future]
    assert mae(future.y, model.predict(future)) < 0.5 * mae(future.y, table.y[216:228])
    assert future.y.between(*model.predict_interval(future).T).mean() >= 0.75


def test_a_level_that_returns_to_its_mean_is_not_carried_on():
    rng = np.random.default_rng(0)
    levels = np.repeat([*rng.normal(size=39), 3], 20)
    table = pd.DataFrame({"x": rng.normal(size=800)})
    y = table.x + levels + rng.normal(size=800) / 2
    model = fit(table, y, time_order=np.arange(800), algorithms="hist_booster")
    assert abs(model.predict({"x": 0.0})[0]) < levels[-1] / 2


def test_a_numeric_time_keeps_its_trend_and_may_be_left_out_at_predict():
    rng = np.random.default_rng(0)
    year, x = np.repeat(np.arange(1990, 2021), 10), rng.normal(size=310)
    table = pd.DataFrame({"year": year, "x": x, "y": 2.0 * (year - 1990) + x})
    model, future = fit(table[:-10], "y", time_order="year"), table[-10:]
    assert mae(future.y, model.predict(future)) < 0.5
    for without in (future[["x"]], future[["x"]].to_numpy()):
        with pytest.warns(automl.DataWarning, match="lacks 'year'"):
            np.testing.assert_allclose(
                model.predict(without), model.predict(future.assign(year=2019))
            )


def test_a_lag_of_the_target_is_followed_beyond_its_range():
    walk = (1 + np.random.default_rng(0).normal(size=401)).cumsum()
    table = pd.DataFrame({"yesterday": walk[:-1], "y": walk[1:]})
    model = fit(table[:340], "y", time_order=np.arange(340))
    assert mae(table.y[340:], model.predict(table[340:])) < 4  # the series rises by 60


def test_a_change_in_the_mix_of_rows_is_no_trend():
    rng = np.random.default_rng(0)
    is_large = 1.0 * (rng.random(1000) < np.linspace(0, 1, 1000))
    table = pd.DataFrame({"t": np.arange(1000), "large": is_large})
    model = fit(table, 5 * is_large + rng.normal(size=1000) / 3, time_order="t")
    later = pd.DataFrame({"t": [1300, 1300], "large": [0.0, 1.0]})
    np.testing.assert_allclose(model.predict(later), [0, 5], atol=0.4)


def test_noise_has_no_trend_and_a_line_has_its_slope():
    times, weights, rngs = np.arange(100.0), np.ones(100), map(np.random.default_rng, range(40))
    found = [smooth_series(times, rng.normal(size=100), weights) is not None for rng in rngs]
    assert sum(found) <= 2
    levels, slope = smooth_series(times, 3 + 0.5 * times, weights)
    np.testing.assert_allclose(levels, 3 + 0.5 * times, atol=1e-6)
    assert slope == pytest.approx(0.5)


def test_skill_is_validated_against_the_latest_values():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": np.arange(400), "x": rng.normal(size=400)})
    model = fit(table, 20.0 * (table.t > 100) + rng.normal(size=400), time_order="t")
    assert any("repeating the latest values" in each for each in model.warnings)


def visits(rng, n_customers):
    """Whether a customer returns is a coin toss."""
    counts = rng.geometric(0.5, n_customers)
    customer = np.repeat(np.arange(n_customers), counts)
    number = np.arange(len(customer)) - np.repeat(counts.cumsum() - counts, counts)
    return pd.DataFrame(
        {
            "customer": [f"c{each}" for each in customer],
            "day": rng.uniform(0, 1000, n_customers)[customer] + 5 * number,
            "basket": rng.normal(size=len(customer)),
            "returns": number < counts[customer] - 1,
        }
    ).sort_values("day")


@pytest.mark.parametrize("order", [{"time_order": "day"}, {"cv": TimeSeriesSplit(3)}], ids=str)
def test_a_first_visit_does_not_show_whether_more_follow(order):
    table = visits(np.random.default_rng(0), 700)
    model = fit(table, "returns", **order)
    assert model.expected_score.value > 0.66  # a coin's log loss is 0.69
    strangers = table[-200:].assign(customer=[f"new{each}" for each in range(200)])
    with pytest.warns(automl.DataWarning, match="unseen categories"):
        assert model.predict_proba(strangers)[:, 1].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("how", ["groups", "folds"])
def test_a_category_does_not_show_the_size_of_a_held_out_group(how):
    rng = np.random.default_rng(0)
    is_ill = rng.random(300) < 0.5
    patient = np.repeat(np.arange(300), np.where(is_ill, 6, 2))
    table = pd.DataFrame(
        {"device": [f"d{each}" for each in patient], "x": rng.normal(size=len(patient))}
    )
    folds = [(np.flatnonzero(patient % 3 != k), np.flatnonzero(patient % 3 == k)) for k in range(3)]
    options = {"groups": patient} if how == "groups" else {"cv": folds}
    assert fit(table, is_ill[patient], metric="roc_auc", **options).expected_score.value < 0.6
