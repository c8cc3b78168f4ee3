import numpy as np
import pytest

from automl.forecasting.panel import Cases, Observations, Panel
from automl.forecasting.seasons import find_seasons
from automl.forecasting.smoothing import Filters, extrapolate, smooth
from automl.forecasting.statistical import METHODS, classical_forecasts

TIMES = np.arange(132)
WAVE = np.sin(TIMES * np.pi / 6) + (TIMES % 12 == 3)


def panel_of(*series):
    numbers = np.repeat(np.arange(len(series)), list(map(len, series)))
    periods = np.concatenate([np.arange(len(each)) for each in series])
    values = np.concatenate(series, dtype=float)
    return Panel.of(Observations(numbers, periods, values, np.empty((0, len(values)))), 1)


def forecasts(values, seasons=(12.0,), horizon=12):
    panel = panel_of(values)
    found = classical_forecasts(panel, Cases.whole(panel.last_cells, horizon), seasons, horizon)
    return dict(zip(METHODS, found.forecasts.T, strict=True))


def test_the_simple_methods_are_the_textbooks():
    found = forecasts([1, 5, 2, 7, np.nan, 11], (3.0,), 4)
    assert found["naive"].tolist() == [11] * 4
    assert found["seasonal_naive"].tolist() == [7, 5, 11, 7]
    assert found["drift"].tolist() == [13, 15, 17, 19]


def test_each_filter_is_a_damped_trend():
    values, filters = np.random.default_rng(0).normal(size=30).cumsum(), Filters.allocate()
    values[7] = np.nan
    smooth(values, 0.1, filters)
    expected = []
    for alpha, beta, phi in zip(*filters[:3], strict=True):
        level, trend, count = values[0], 0.1 * (beta >= 0), 1
        for value in values[1:]:
            count += not np.isnan(value)
            surprise = np.nan_to_num(value - level - phi * trend)
            level, trend = (
                level + phi * trend + max(alpha, 1 / count) * surprise,
                phi * trend + beta * surprise,
            )
        expected.append(level + (phi + phi**2 + phi**3) * trend)
    assert extrapolate(filters, 3) == pytest.approx(np.average(expected, weights=filters.weights))


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("truth", [10 * WAVE + TIMES / 2 - 40, (50 + TIMES) * (1 + WAVE / 4)])
def test_smoothing_continues_a_trend_and_either_kind_of_season(truth, missing):
    rng = np.random.default_rng(0)
    values = (truth + rng.normal(0, 0.5, len(truth)))[:-12]
    values[1:-1][rng.random(len(values) - 2) < missing] = np.nan
    found = forecasts(values)
    assert np.abs(found["exponential_smoothing"] - truth[-12:]).mean() < 1 + 10 * missing
    assert (
        np.abs(found["theta"] - truth[-12:]).mean()
        < np.abs(found["seasonal_naive"] - truth[-12:]).mean()
    )


def test_noise_gets_hardly_a_season():
    noise = np.random.default_rng(0).normal(size=(20, 60))
    assert np.mean([forecasts(each)["exponential_smoothing"].std() for each in noise]) < 0.1


def test_any_history_gives_finite_forecasts():
    rng = np.random.default_rng(0)
    series = [rng.poisson(rng.choice([0, 0.1, 5]), rng.integers(1, 700)) * 1.0 for _ in range(40)]
    for each in series:
        each[1:][rng.random(len(each) - 1) < rng.choice([0, 0.3, 0.95])] = np.nan
        each[5 : rng.choice([5, 400])] = np.nan
    panel = panel_of(*series, [3.0])
    origins = np.unique(np.append(rng.integers(len(panel.values), size=400), panel.starts[:-1]))
    for seasons in [(), (2.0,), (7.0, 52.18)]:
        found = classical_forecasts(panel, Cases.whole(origins, 3), seasons, 3)
        assert np.isfinite(found.forecasts).all()
        assert np.isfinite(found.units).all()


@pytest.mark.parametrize(
    ("length", "of_the_calendar", "expected"),
    [(5, [], [5]), (24, [], [24]), (10, [7], [7, 10]), (7, [7, 365], [7, 365]), (1, [], [])],
)
def test_a_season_is_found_where_the_values_show_one(length, of_the_calendar, expected):
    rng, times = np.random.default_rng(0), np.arange(300)
    values = 3 * np.cos(2 * np.pi * times / length) + times / 10 + rng.normal(size=300)
    assert find_seasons(panel_of(values), of_the_calendar) == expected
