import numpy as np
import pytest
import scipy

import automl
from automl.model.quantiles import Spread, at_levels, ranked
from tables import numeric, quick_fit

LEVELS = np.array([0.02, 0.1, 0.5, 0.9, 0.98])


def skewed(n_rows, seed):
    """The second column sets the noise, and the third which way it leans."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    noise = np.exp(X[:, 1]) * np.sign(X[:, 2]) * (rng.exponential(size=n_rows) - 1)
    return X, 5 * X[:, 0] + noise


def test_quantiles_follow_the_size_and_the_lean_of_each_rows_noise():
    model, (X, y) = quick_fit(*skewed(4000, 0), algorithms="linear", max_trials=1), skewed(8000, 1)
    quantiles = model.predict_quantiles(X, LEVELS)
    assert (np.diff(quantiles) > 0).all()
    is_below = y[:, None] < quantiles
    np.testing.assert_allclose(is_below.mean(axis=0), LEVELS, atol=0.02)
    for half in (X[:, 1] > 0, X[:, 1] < 0, X[:, 2] > 0, X[:, 2] < 0):
        np.testing.assert_allclose(is_below[half].mean(axis=0), LEVELS, atol=0.04)
    np.testing.assert_allclose(model.predict_interval(X, 0.8), quantiles[:, [1, 3]])
    np.testing.assert_array_equal(model.predict_quantiles(X, LEVELS[::-1]), quantiles[:, ::-1])
    for wrong in ([], [0], [90], ["median"]):
        with pytest.raises(automl.InputError, match="quantile"):
            model.predict_quantiles(X, wrong)


def test_the_spread_of_a_total_grows_more_slowly_than_its_exposure():
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(3000, 1)), np.exp(rng.uniform(0, 6, 3000))
    y = rng.poisson(years * np.exp(X[:, 0] / 5))
    model = quick_fit(X, y, exposure=years, algorithms="linear", max_trials=1)
    limits = model.predict_interval(np.zeros((3, 1)), exposure=[0, 16, 256])
    assert not limits[0].any()
    np.testing.assert_allclose(np.diff(limits[1:])[:, 0], 3.29 * np.array([4, 16]), rtol=0.2)
    beyond = model.predict_quantiles(np.zeros((1, 1)), [0.05, 0.5, 0.95], exposure=10_000)[0]
    np.testing.assert_allclose(np.diff(beyond), 164, rtol=0.25)
    assert model.predict_quantiles(X, [0.001], exposure=0.1).min() == 0


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_under_time_order_intervals_do_not_lean_the_way_that_past_folds_lagged(metric):
    rng, days = np.random.default_rng(0), np.arange(500)
    X = rng.normal(size=(500, 1))
    y = 9 * X[:, 0] + np.clip(days - 200, 0, 180) ** 2 / 2000 + rng.normal(0, 0.5, 500)
    options = {"time_order": days[:450], "metric": metric, "algorithms": "linear", "max_trials": 1}
    model = quick_fit(X[:450], y[:450], **options)
    low, high = model.predict_interval(X[450:]).T
    assert ((low <= y[450:]) & (y[450:] <= high)).mean() > 0.85
    below, above = model.predict(X[450:]) - low, high - model.predict(X[450:])
    assert 0.5 < below.mean() / above.mean() < 2


def policies(n_rows, seed):
    rng = np.random.default_rng(seed)
    age, years = rng.uniform(18, 80, (n_rows, 1)), rng.uniform(0.1, 1, n_rows)
    return age, years, rng.poisson(years * 6 / age[:, 0])


def test_a_rare_count_has_the_quantiles_of_its_poisson_distribution():
    X, years, claims = policies(6000, 0)
    model = quick_fit(X, claims, exposure=years, algorithms="linear", max_trials=1)
    levels = [0.01, 0.5, 0.9, 0.99]
    for exposure, slack in (years, 1), (100, 4):
        quantiles = model.predict_quantiles(X, levels, exposure=exposure)
        true = scipy.stats.poisson.ppf(levels, model.predict(X, exposure=exposure)[:, None])
        assert not (quantiles % 1).any()
        assert np.abs(quantiles - true).max() <= slack


@pytest.mark.parametrize("share_of_zeros", [0.15, 0.9])
def test_zeros_among_amounts_inflate_no_high_quantile(share_of_zeros):
    """They are all where the first column is low, but for a few rows."""

    def amounts(seed):
        rng = np.random.default_rng(seed)
        X = rng.random((4000, 2))
        is_paid = (X[:, 0] > share_of_zeros) | (rng.random(4000) < 0.05)
        return X, is_paid * rng.gamma(4, 25, 4000)

    model, (X, y) = quick_fit(*amounts(0), algorithms="gbdt", max_trials=1), amounts(1)
    high = model.predict_quantiles(X, [0.99])[:, 0]
    assert np.mean(y <= high) == pytest.approx(0.99, abs=0.008)
    assert np.median(high[X[:, 0] > share_of_zeros]) < 2 * scipy.stats.gamma.ppf(0.99, 4, scale=25)


@pytest.mark.parametrize("algorithm", ["hist_booster", "linear", "mlp"])
def test_a_pinball_metric_trains_on_its_loss(algorithm):
    X, y = numeric("regression", 800)
    y += np.random.default_rng(1).normal(size=len(y))
    model = quick_fit(X, y, metric=automl.pinball(0.8), algorithms=algorithm, max_trials=1)
    assert model.leaderboard().set_index("model")["params"][f"{algorithm}_0"]["quantile"] == 0.8
    assert np.mean(y < model.oof_predictions()) == pytest.approx(0.8, abs=0.05)


def test_a_place_gives_its_error_back():
    rng = np.random.default_rng(0)
    for shapes in ([], list(rng.normal(size=(5, 40))), [np.zeros(40)] * 5):
        spread, errors = Spread.of(rng.uniform(0.1, 3, 40), shapes), rng.normal(0, 3, 40)
        np.testing.assert_allclose(spread.errors_at(spread.places_of(errors)).diagonal(), errors)


@pytest.mark.parametrize("n_rows", [1, 2, 19, 5000])
def test_levels_take_the_conformal_rank_and_keep_their_order(n_rows):
    places = ranked(np.random.default_rng(0).permutation(n_rows) + 1.0, np.ones(n_rows))
    assert (np.diff(at_levels(places, np.linspace(1e-6, 1 - 1e-6, 999))) >= 0).all()
    if n_rows >= 19:
        expected = [0.1 * (n_rows + 1), 0.9 * (n_rows + 1)]
        np.testing.assert_allclose(at_levels(places, np.array([0.1, 0.9])), expected, rtol=0.01)
