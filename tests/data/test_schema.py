import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import automl
from automl.data.drift_checks import check_drift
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
        ({"a": "lots", "when": None}, "'a' should hold numbers .* but row 1 has 'lots'"),
        ({"a": 1, "when": "03/04/2024"}, "'when' is ambiguous"),
    ],
)
def test_a_table_that_contradicts_the_schema_is_refused(X, message):
    schema = Schema.infer(pd.DataFrame({"a": [1, 2], "when": ["2024-01-01", "2024-01-02"]}))
    with pytest.raises(automl.InputError, match=message):
        schema.read(as_frame(X))


def test_gap_words_are_missing_values_among_numbers_only():
    frame = pd.DataFrame({"n": [1, 2, 3, 4], "region": ["NA", "NA", "EU", "EU"]})
    table = Schema.infer(frame).read(as_frame({"n": "NA", "region": "NA"}))
    assert np.isnan(table.numbers).all()
    assert table.categories.tolist() == [[2]]


@pytest.mark.parametrize(
    ("spelling", "third"), [("1,23{}.50", 1233.5), ("${}", 3), ("{}%", 0.03), ("{}.5 kg", 3.5)]
)
def test_amounts_in_a_frame_are_numbers(spelling, third):
    frame = pd.DataFrame({"it": [spelling.format(digit) for digit in range(1, 9)] * 2})
    assert Schema.infer(frame).read(frame).numbers[0, 2] == third
    assert Schema.infer(frame, {"it": "category"}).columns[0].kind == "category"


def test_a_stray_word_costs_numbers_neither_their_order_nor_itself():
    frame = pd.DataFrame({"age": [*map(str, range(500)), "unknown", "unknown"]})
    with pytest.warns(automl.DataWarning, match="Row 501 has 'unknown'"):
        table = Schema.infer(frame).read(frame)
    assert table.numbers[0, :500].tolist() == list(range(500))
    assert table.categories[0, -3:].tolist() == [2, 1, 1]


@pytest.mark.parametrize(
    ("at_fit", "later", "value"),
    [
        (["31/12/2024", "01/02/2024"], "03/04/2024", pd.Timestamp("2024-04-03").timestamp()),
        (["12/31/2024", "01/02/2024"], "03/04/2024", pd.Timestamp("2024-03-04").timestamp()),
        (["1,5", "2,25"], "1,234", 1.234),
        (["1,234.5", "2.5"], "1,234", 1234),
        (["1,5", "2,25"], "1.5", None),
        (["$5", "$6"], "€5", None),
        (["5%", "6%"], "15", None),
        (["31/12/2024", "01/02/2024"], "12/31/2024", None),
    ],
)
def test_a_small_batch_is_read_in_the_spelling_of_the_fit(at_fit, later, value):
    schema = Schema.infer(pd.DataFrame({"it": at_fit}))
    if value is None:
        with pytest.raises(automl.InputError, match="'it' should hold"):
            schema.read(as_frame({"it": later}))
    else:
        assert np.vstack(schema.read(as_frame({"it": later}))[:2]).item() == value


def test_a_moment_without_a_zone_is_in_that_of_the_fit():
    moments = pd.DataFrame({"it": pd.date_range("2024-06-01", periods=3, tz="Asia/Tokyo")})
    schema = Schema.infer(moments)
    for same in (
        moments.it.dt.tz_localize(None),
        moments.it.dt.tz_convert("UTC"),
        moments.it.astype(str),
    ):
        np.testing.assert_array_equal(
            schema.read(same.to_frame()).dates, schema.read(moments).dates
        )


def test_ids_are_set_aside_and_free_text_is_not():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "customer_id": rng.permutation(1000)[:50],
            "counter": range(1, 51),
            "code": [f"A{number}" for number in range(50)],
            "week": range(50),
            "price": rng.permutation(1000)[:50],
            "review": [f"it was fine number {number}" for number in range(50)],
        }
    )
    assert [column.kind for column in Schema.infer(frame).columns] == [
        *["ignore"] * 3,
        "number",
        "number",
        "text",
    ]


def test_long_whole_numbers_stay_distinct():
    frame = pd.DataFrame({"it": 2**60 + np.array([0, 1, 1, 3])})
    schema = Schema.infer(frame)
    for same in (frame, frame.astype(str), frame.astype(object)):
        assert schema.read(same).numbers.tolist() == [[0, 1, 1, 3]]


def test_other_letter_case_finds_its_column_and_category():
    schema = Schema.infer(pd.DataFrame({"Plan": ["Basic", "Basic", "Gold", "Gold", "BASIC"]}))
    assert schema.read(pd.DataFrame({"plan ": ["basic", "GOLD"]})).categories.tolist() == [[1, 2]]


def test_many_unseen_categories_or_new_missing_values_draw_a_warning():
    frame = pd.DataFrame({"shop": ["a", "b"] * 20, "size": [1.0, 2.0] * 20})
    schema = Schema.infer(frame)
    check_drift(schema, schema.read(frame.assign(shop=["new", *frame.shop[1:]])))
    for changed, message in [
        ({"shop": "new"}, "'shop' has unseen categories in 100%"),
        ({"size": None}, "'size' has missing values"),
    ]:
        with pytest.warns(automl.DataWarning, match=message):
            check_drift(schema, schema.read(frame.assign(**changed)))


def test_a_number_finds_the_code_that_has_lost_its_zeros():
    schema = Schema.infer(pd.DataFrame({"zip": ["02134", "007", "7"] * 2}))
    found, exact = (
        schema.read(pd.DataFrame({"zip": cells})) for cells in ([2134, 7], ["02134", "7"])
    )
    assert found.categories.tolist() == exact.categories.tolist() == [[2, 3]]


def test_a_category_is_found_after_a_trip_through_numbers():
    schema = Schema.infer(pd.DataFrame({"it": ["5%", "1.10", "True", "B", "C", "D", "E"] * 2}))
    found, exact = (
        schema.read(pd.DataFrame({"it": cells})) for cells in ([0.05, 1.1, 1], ["5%", "1.10", True])
    )
    assert found.categories.tolist() == exact.categories.tolist() == [[2, 1, 7]]


def test_a_new_stray_cell_is_reported_at_predict():
    with pytest.warns(automl.DataWarning):
        schema = Schema.infer(
            pd.DataFrame({"it": [*(f"{n}.5" for n in range(50)), "none yet", "none yet"]})
        )
    check_drift(schema, schema.read(as_frame({"it": "none yet"})))
    with pytest.warns(automl.DataWarning, match="1 cells that are neither"):
        check_drift(schema, schema.read(as_frame({"it": "4,5"})))


def test_a_duration_in_a_dict_and_an_offset_in_text():
    frame = pd.DataFrame(
        {
            "wait": pd.to_timedelta([1, 2], "D"),
            "at": ["2023-01-05T09:00+09:00", "2023-01-06T09:00+09:00"],
        }
    )
    table = Schema.infer(frame).read(as_frame({"wait": frame.wait[1], "at": "2023-01-05 09:00"}))
    assert (table.numbers.item(), table.dates.item()) == (
        2 * 86_400,
        pd.Timestamp("2023-01-05").timestamp(),
    )


def typed(cells, later=None, name="it"):
    frame = as_frame(pd.DataFrame({name: cells}))
    return Schema.infer(frame).read(
        frame if later is None else as_frame(pd.DataFrame({name: later}))
    )


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["9:05", "17:30"], [32_700, 63_000]),
        (["12:15 AM", "2:30 pm"], [900, 52_200]),
        (["59:30", "1:02:03.5"], [3570, 3723.5]),
        (["1 day, 2:00:00", "0 days 00:00:05"], [93_600, 5]),
        ([dt.time(9, 5), dt.time(0, 0, 7)], [32_700, 7]),
    ],
)
def test_times_of_day_and_durations_are_seconds(cells, seconds):
    assert typed(cells).numbers.tolist() == [seconds]
    assert typed(cells, cells[1:]).numbers.item() == seconds[1]


def test_an_ordered_category_is_its_place_in_the_order():
    sizes = pd.Categorical(["S", "L", "S"], ["S", "M", "L", "XL"], ordered=True)
    np.testing.assert_array_equal(typed(sizes, ["XL", "m", "?"]).numbers, [[3, 1, np.nan]])


@pytest.mark.parametrize("join", ["|".join, ";".join, ", ".join, list])
def test_lists_of_tags_are_read_tag_by_tag(join):
    rng = np.random.default_rng(0)
    tags = [rng.choice(list("abcdefghij"), 2, replace=False).tolist() for _ in range(200)]
    assert typed(pd.Series(list(map(join, tags)))).terms is not None


@pytest.mark.parametrize(
    ("words", "booleans"), [(["yes", "no"], [True, False]), (["N", "Y"], [False, True])]
)
def test_booleans_and_answers_find_each_other(words, booleans):
    assert (
        typed(words * 2, booleans).categories.tolist()
        == typed(words * 2, words).categories.tolist()
    )
    assert typed([True, False], ["Yes", "no"]).numbers.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("name", "kind"), [("Reynolds number", "number"), ("invoice_number", "ignore")]
)
def test_a_name_that_ends_in_number(name, kind):
    frame = pd.DataFrame(
        {name: np.random.default_rng(0).permutation(10**6)[:50], "x": np.arange(50) % 2}
    )
    assert Schema.infer(frame).columns[0].kind == kind


@pytest.mark.parametrize(
    "zone",
    [
        dt.timezone(dt.timedelta(hours=9)),
        "Asia/Tokyo",
        pytest.param(
            "dateutil/Asia/Tokyo",
            marks=pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 fails to build it"),
        ),
    ],
)
def test_any_kind_of_zone_is_remembered(zone):
    moments = pd.Series(pd.date_range("2024-06-01", periods=3, tz=zone))
    np.testing.assert_array_equal(
        typed(moments, moments.dt.tz_localize(None)).dates, typed(moments).dates
    )


def test_arrow_types_and_long_ids_beside_a_missing_value():
    days, ids = [dt.date(2024, 1, 1), dt.date(2024, 1, 2)], [2**60 + 1, None, 2**60 + 2]
    assert np.ptp(typed(pd.array(days, pd.ArrowDtype(pa.date32()))).dates) == 86_400
    views = pa.table({"it": pa.array(["a", "b"] * 2, pa.string_view())})
    assert Schema.infer(as_frame(views)).columns[0].levels == ("a", "b")
    for X in ({"it": ids}, [{"it": each} for each in ids], pa.table({"it": ids})):
        frame = as_frame(X)
        np.testing.assert_array_equal(Schema.infer(frame).read(frame).numbers, [[0, np.nan, 1]])
