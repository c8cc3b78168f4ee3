import datetime as dt

import numpy as np
import pandas as pd
import pytest

import automl
from automl.data.frames import as_frame
from automl.data.schema import Schema


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([1.5, None, 2.0, 2.0], "number"),
        ([1, None, None, 1], "number"),
        (pd.array([1, None, 2, 2], "Int64"), "number"),
        ([True, None, False, True], "number"),
        (pd.to_timedelta([1, 2, 3, None], "D"), "number"),
        (["a", "b", "a", None], "category"),
        (["1", "2", "1", "2"], "category"),
        (pd.Categorical([1, 2, 1, 2]), "category"),
        (["2024-01-05", "2024-02-01 10:30", None, "2023-01-01"], "date"),
        ([dt.date(2024, 1, day) for day in (1, 2, 3, 4)], "date"),
        (pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo"), "date"),
        ([7, 7, 7, 7], "ignore"),
        ([None] * 4, "ignore"),
        (["a", "b", "c", "d"], "ignore"),
    ],
)
def test_kinds_are_inferred(cells, kind):
    frame = pd.DataFrame({"it": cells, "other": range(4)})
    assert Schema.infer(frame).columns[0].kind == kind


def test_a_category_is_the_same_in_any_dtype():
    schema = Schema.infer(pd.DataFrame({"code": [2, 2, 2, 10, 10, 7]}), {"code": "category"})
    for cells in ([2, 10, 7, 99, None], ["2", " 10.0", "7", "new", ""]):
        assert schema.read(pd.DataFrame({"code": cells})).categories.tolist() == [[1, 2, 3, 3, 0]]


def test_columns_match_by_name_or_else_by_position():
    schema = Schema.infer(pd.DataFrame({"a": [1, 2], "b": [3, 4]}))
    for X in (
        {"b": 6, "extra": "x", "a": 5},
        [[5, 6]],
        np.array([[5, 6]]),
        pd.Series({"b": 6, "a": 5}),
        {"a": "5", "b": " 6"},
    ):
        assert schema.read(as_frame(X)).numbers.tolist() == [[5], [6]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"a": 1}, "lacks columns that the model needs: 'when'"),
        ([[1, 2, 3]], "3 columns, but the model was fitted on 2"),
        ({"a": "lots", "when": None}, "'a' should hold numbers, but row 1 has 'lots'"),
        ({"a": 1, "when": "03/04/2024"}, "'when' should hold dates"),
    ],
)
def test_a_table_that_contradicts_the_schema_is_refused(X, message):
    schema = Schema.infer(pd.DataFrame({"a": [1, 2], "when": ["2024-01-01", "2024-01-02"]}))
    with pytest.raises(automl.InputError, match=message):
        schema.read(as_frame(X))


def test_gap_words_are_gaps_among_numbers_only():
    frame = pd.DataFrame({"n": [1, 2, 3, 4], "region": ["NA", "NA", "EU", "EU"]})
    table = Schema.infer(frame).read(as_frame({"n": "NA", "region": "NA"}))
    assert np.isnan(table.numbers).all()
    assert table.categories.tolist() == [[2]]


@pytest.mark.parametrize(
    "spelling", ["1,23{}.50", "0{}/04/2024", "{} March 2024", "${}", "{}%", "{}.5 kg"]
)
def test_amounts_and_dates_that_stay_text_draw_a_warning(spelling):
    frame = pd.DataFrame({"it": [spelling.format(digit) for digit in range(1, 9)] * 2})
    with pytest.warns(automl.DataWarning, match="'it' looks like numbers or dates"):
        Schema.infer(frame)
    assert Schema.infer(frame, {"it": "category"}).columns[0].kind == "category"


def test_a_stray_word_among_numbers_is_named():
    with pytest.warns(automl.DataWarning, match="such as 'unknown'"):
        Schema.infer(pd.DataFrame({"age": [*map(str, range(500)), "1", "unknown"]}))


def test_a_number_finds_the_code_that_has_lost_its_zeros():
    schema = Schema.infer(pd.DataFrame({"zip": ["02134", "007", "7"] * 2}))
    found, exact = (
        schema.read(pd.DataFrame({"zip": cells})) for cells in ([2134, 7], ["02134", "7"])
    )
    assert found.categories.tolist() == exact.categories.tolist() == [[2, 3]]
