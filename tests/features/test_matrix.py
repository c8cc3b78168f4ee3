import numpy as np
import pandas as pd

from automl.data.schema import Schema
from automl.features.matrix import numeric_columns, split_dates


def test_date_parts_agree_with_pandas():
    when = pd.Series(pd.to_datetime(["1969-12-31 23:00", "2024-02-29 06:30", None]))
    frame = pd.DataFrame({"when": when})
    schema = Schema.infer(frame)
    matrix, n_levels, *_ = numeric_columns(schema, schema.read(frame))
    expected = [
        when.dt.day_of_year - 1,
        when.dt.day - 1,
        when.dt.day_of_week,
        [82800, 23400, np.nan],
    ]
    np.testing.assert_array_equal(matrix.T[1:], np.array(expected, float))
    assert not n_levels.any()


def test_the_parts_of_a_date_are_those_of_the_calendar():
    seconds = np.random.default_rng(0).integers(-4 * 10**10, 4 * 10**10, 20_000).astype(float)
    seconds[:5] = np.nan, 0, -1, 951_782_400, 4_107_542_400  # leap day 2000, and 1 March 2100
    moments = pd.Series(seconds.astype("M8[s]")).dt
    in_the_day = 3600 * moments.hour + 60 * moments.minute + moments.second
    expected = [seconds, moments.day_of_year - 1, moments.day - 1, moments.day_of_week, in_the_day]
    np.testing.assert_array_equal(split_dates(seconds), np.array(expected, float))
