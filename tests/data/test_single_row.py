import contextlib
import warnings
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import automl
from automl import InputError
from automl.data.drift_checks import check_drift
from automl.data.schema import Schema
from automl.data.single_row import RowReader
from automl.parsing.reader import Reader

N = 60
DAYS = pd.Series(pd.date_range("2024-01-01", periods=N, freq="29h"))
COLUMNS = {
    "amounts": np.linspace(10, 20, N),
    "counts": np.arange(N) % 7,
    "percent": [f"{at % 9}.5%" for at in range(N)],
    "comma": [f"{at},25" for at in range(N)],
    "long": 2**60 + np.arange(N) % 20,
    "flags": np.arange(N) % 2 > 0,
    "words": ["yes", "no", "2"] * (N // 3),
    "codes": [f"0{at % 12}" for at in range(N)],
    "strays": [*(f"{at}.5" for at in range(N - 3)), *["few"] * 3],
    "customer_id": [f"c{at % 12}" for at in range(N)],
    "ordered": pd.Categorical(["no", "2", "yes"] * (N // 3), ["no", "2", "yes"], ordered=True),
    "naive": DAYS,
    "zoned": DAYS.dt.tz_localize("Asia/Tokyo"),
    "day_first": DAYS.dt.strftime("%d/%m/%Y"),
    "text": [f"word{at} and word{at % 5} more" for at in range(N)],
}
CELLS = [None, np.nan, pd.NA, pd.NaT, True, np.True_, 2, 2.0, np.int8(2), np.float32(2.5), -0.0]
CELLS += [
    15.5,
    1e6,
    1e-4,
    np.inf,
    2**60 + 3,
    Decimal("2.5"),
    [1],
    "",
    " ",
    "2",
    "02",
    "2.5",
    "1.234",
]
CELLS += ["-3", "2,5", "2.5%", "few", "NA", " Yes ", "c3", "٣", "word3 and more", "2024-02-03"]
CELLS += ["2024-02-03T04:05:06.5", "2024-02-30", "03/02/2024", "0001-01-01", date(2024, 2, 3)]
CELLS += [
    datetime(2024, 2, 3, 4),
    datetime(1960, 2, 3, 4, tzinfo=UTC),
    DAYS[5],
    COLUMNS["zoned"][5],
]


def outcome(read):
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = read()
    return table, [str(each.message).split(" has ")[0] for each in caught]


@pytest.mark.parametrize("name", COLUMNS)
def test_a_row_is_read_as_in_a_table_or_left_to_the_table(name):
    with warnings.catch_warnings(action="ignore"):
        schema = Schema.infer(pd.DataFrame({name: COLUMNS[name]}))
    reader, n_read = RowReader(schema), 0

    def as_a_table(cell):
        frame = pd.DataFrame({name: pd.Series([cell] * 17, dtype=object)})  # too many for shortcuts
        check_drift(schema, table := schema.read(frame, Reader(frame)).take(slice(1)))
        return table

    for cell in CELLS:
        row, warned = outcome(lambda cell=cell: reader.read({name: cell, "other": "ignored"}))
        if row is None:
            continue
        n_read += 1
        try:
            expected, expected_warnings = outcome(lambda cell=cell: as_a_table(cell))
        except InputError as refusal:
            pytest.fail(f"{cell!r} was read, but in a table: {refusal}")
        for own, theirs in zip(row[:3], expected[:3], strict=True):
            np.testing.assert_array_equal(own, theirs, err_msg=repr(cell))
        assert row.terms is None or not (row.terms != expected.terms).nnz
        assert warned == expected_warnings, cell
    assert n_read >= 4
    assert reader.read({}) is None


def test_a_dict_with_a_list_or_an_odd_number_is_still_one_row():
    rng = np.random.default_rng(0)
    tags = [list(rng.choice(["red", "big", "old"], 2, replace=False).tolist()) for _ in range(90)]
    X = pd.DataFrame({"x": rng.normal(size=90), "tags": tags})
    y = X["x"] + [3.0 * ("red" in each) for each in tags]
    model = automl.fit(X, y, max_trials=1, algorithms=["linear"], verbose=False)
    for row in X[:3].to_dict("records"):
        np.testing.assert_allclose(model.predict(row), model.predict(pd.DataFrame([row])))
    assert model.predict(row | {"x": np.array(1)}) == pytest.approx(model.predict(row | {"x": 1}))
    with pytest.raises(automl.InputError, match="'x'"):
        model.predict({"x": [1, 2], "tags": "red"})
    with pytest.raises(automl.InputError, match="'x'"):
        model.predict({})
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(automl.InputError):
        assert len(model.predict({"x": 10**400, "tags": "red"})) == 1
