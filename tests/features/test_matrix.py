import numpy as np
import pandas as pd

from automl.data.schema import Schema
from automl.features.matrix import numeric_columns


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
