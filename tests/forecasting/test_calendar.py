import numpy as np
import pandas as pd
import pytest

import automl
from automl.forecasting.columns import SeriesColumns

HOURS = pd.date_range("2024-01-01", periods=3000, freq="h")
SUMMER_TO_WINTER = pd.date_range("2024-09-01", "2024-10-27 12:00", freq="h", tz="Europe/Berlin")
GRIDS = [
    *(
        (pd.date_range("2015-01-01", periods=60, freq=each), "month", [12])
        for each in ("MS", "ME", "BMS", "BME")
    ),
    (pd.date_range("2015-01-01", periods=60, freq="MS") + pd.Timedelta("14D"), "month", [12]),
    (pd.date_range("2000-01-01", periods=40, freq="QE"), "quarter", [4]),
    (pd.date_range("1960-01-01", periods=40, freq="YS"), "year", []),
    (pd.date_range("2020-01-01", periods=60, freq="W-THU"), "week", [52]),
    (pd.date_range("2020-01-01", periods=60, freq="28D"), "4 weeks", [13]),
    (pd.date_range("2024-01-01", periods=95, freq="D", tz="Europe/London"), "day", [7, 365]),
    (pd.date_range("2024-01-01 23:59", periods=80, freq="B"), "business day", [5, 261]),
    (
        pd.bdate_range("2024-01-01", periods=80, freq="C", weekmask="1111110"),
        "business day",
        [6, 313],
    ),
    (HOURS, "hour", [24, 168]),
    (SUMMER_TO_WINTER, "hour", [24, 168]),
    (
        HOURS[(HOURS.day_of_week < 5) & HOURS.hour.isin(range(9, 17))].tz_localize(
            "America/New_York"
        ),
        "business hour",
        [8, 40],
    ),
    (HOURS[:2180:6].tz_localize("Europe/Berlin"), "6 hours", [4, 28]),
    (pd.date_range("2024-01-01 00:05", periods=900, freq="15min"), "15 minutes", [96, 672]),
    (pd.Index(np.arange(1950, 2020, 1)), "step", []),
    (pd.Index(np.arange(1802, 2020, 5)), "step of 5", []),
]


def read(times, **others):
    frame = pd.DataFrame({"t": times, "y": 1.0, **others})
    columns = SeriesColumns.infer(frame, "y", "t", list(others), {})
    return columns, columns.read(frame).periods


def following(columns, periods, count):
    return columns.as_frame(np.zeros(count, int), periods.max() + np.arange(1, count + 1))["t"]


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(("times", "name", "seasons"), GRIDS, ids=[each[1] for each in GRIDS])
def test_a_grid_is_found_and_continued(times, name, seasons, missing):
    rng, n_known = np.random.default_rng(0), len(times) - 15
    kept = rng.permutation(
        np.append(np.flatnonzero(rng.random(n_known - 1) >= missing), n_known - 1)
    )
    columns, periods = read(times[kept])
    np.testing.assert_array_equal(periods - periods.min(), kept - kept.min())
    assert columns.calendar.period_name == name
    assert list(map(round, columns.calendar.seasons)) == seasons
    assert following(columns, periods, 15).tolist() == times[n_known:].tolist()


@pytest.mark.parametrize(
    ("times", "next_time"),
    [
        (["29/01/2024", "30/01/2024", "31/01/2024"], "2024-02-01"),
        ([202311, 202312, 202401], "2024-02-01"),
        ([20240130, 20240131, 20240201], "2024-02-02"),
        ([20233, 20234, 20241], "2024-04-01"),
        (
            pd.date_range("2024-03-29", periods=5, tz="Europe/Berlin").tz_convert(None),
            "2024-04-02 22:00",
        ),
        ([202351, 202352, 202401], "2024-01-08"),
        (pd.period_range("2023Q3", periods=3, freq="Q"), "2024-04-01"),
        (
            ["2024-03-30T00:00+01:00", "2024-03-31T00:00+01:00", "2024-04-01T00:00+02:00"],
            "2024-04-02T00:00+02:00",
        ),
        (["2024-01-01", "2024-01-08", "2024-01-16", "2024-01-22", "2024-01-29"], "2024-02-05"),
    ],
)
def test_times_are_read_as_people_write_them(times, next_time):
    assert following(*read(times), 1).tolist() == [pd.Timestamp(next_time)]


def test_the_hour_that_comes_twice_is_no_duplicate():
    with pytest.warns(automl.DataWarning, match="clocks go back"):
        assert read(SUMMER_TO_WINTER.tz_localize(None))[0].calendar.period_name == "hour"


@pytest.mark.parametrize(
    ("times", "others", "message"),
    [
        (HOURS[[0, 1, 2, 2]], {}, "duplicate times: 2024-01-01 02:00:00.*as series"),
        (HOURS[[0, 24, 0, 24, 24]], {"shop": [*"aabbb"]}, "duplicate times: 2024-01-02 of 'b'"),
        (HOURS[[0, 0]], {}, "duplicate times"),
        (
            pd.to_datetime(np.random.default_rng(0).integers(1e7, size=99), unit="s"),
            {},
            "no regular step",
        ),
        ([1, 2, None], {}, "empty in row 3"),
        ([1, 2, 3], {"shop": ["a", None, "a"]}, "'shop' is empty in row 2"),
    ],
)
def test_what_is_no_series_is_refused_by_name(times, others, message):
    with pytest.raises(automl.InputError, match=message):
        read(times, **others)
