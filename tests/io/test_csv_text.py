import numpy as np
import pandas as pd

from automl.io.csv_text import csv_lines


def written(*pieces):
    return b"".join(csv_lines(pieces, "\r\n")).decode()


def test_cells_are_those_that_pandas_writes():
    frame = pd.DataFrame(
        {
            "floats": [5.0, 0.25, np.nan, -np.inf],
            "singles": np.float32([0.1, 2, 3, 4]),
            "whole": [2**62, -1, 0, 7],
            "optional": pd.array([1, None, 2, 3], "Int64"),
            "flags": [True, False, True, True],
            'a "b", c': ["x,y", 'say "é"', "two\nlines", None],
            "kinds": pd.Categorical(["a", None, "b", "a"]),
            "days": pd.to_datetime(["2024-01-02", None, "2024-01-03", "2024-01-04"]),
        }
    )
    expected = frame.to_csv(index=False, lineterminator="\r\n")
    assert written(frame[:0], frame[:3], frame[3:]) == expected
    assert written(frame[["floats"]]) == frame[["floats"]].to_csv(
        index=False, lineterminator="\r\n"
    )


def test_numbers_read_back_exactly():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=999) * 10.0 ** rng.integers(-30, 30, 999)})
    assert list(map(float, written(frame).split()[1:])) == frame["x"].tolist()
