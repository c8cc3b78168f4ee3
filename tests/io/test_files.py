import gzip
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import automl
from automl.data.schema import Schema
from automl.io.files import TableFile
from automl.io.writing import write_csv

CLEAN = pd.DataFrame(
    {
        "zip": ["02134", "10001", "00501", "94110"],
        "city": ["Zürich", "Málaga", "Besançon", "São Paulo"],
        "region": ["NA", "EU", "EU", "NA"],
        "price": [1234.5, -20.25, np.nan, 1_000_000],
        "share": [0.123, 0.5, 0.07, 1],
        "day": pd.to_datetime(["2024-03-05", "2024-12-31", "2023-01-02", "2024-07-14"]).as_unit(
            "us"
        ),
        "count": [1, 20, 3000, 4],
        "paid": [True, False, True, True],
    }
)
PLAIN = """zip,city,region,price,share,day,count,paid
02134,Zürich,NA,1234.5,0.123,2024-03-05,1,true
10001,Málaga,EU,-20.25,0.5,2024-12-31,20,false
00501,Besançon,EU,NA,0.07,2023-01-02,3000,true
94110,São Paulo,NA,1000000,1,2024-07-14,4,true
"""
GERMAN = """zip;city;region;price;share;day;count;paid
02134;Zürich;NA;1.234,50 €;12,3 %;05.03.2024;1;TRUE
10001;Málaga;EU;-20,25 €;50 %;31.12.2024;20;FALSE
00501;Besançon;EU;;7 %;02.01.2023;3.000;TRUE
94110;São Paulo;NA;1.000.000,00 €;100 %;14.07.2024;4;TRUE
"""
AMERICAN = """zip, city, region, price, share, day, count, paid
02134, Zürich , NA, "$1,234.50", 12.3%, 3/5/2024, 1, True
10001, Málaga , EU, ($20.25), 50%, 12/31/2024, 20, False
00501, Besançon , EU, n/a, 7%, 1/2/2023, "3,000", True
94110, São Paulo , NA, "$1,000,000", 100%, 7/14/2024, 4, True
"""
SAVED = {
    "plain": PLAIN.encode(),
    "with a mark": PLAIN.encode("utf-8-sig"),
    "UTF-16 with tabs": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "German": GERMAN.encode("cp1252"),
    "American": AMERICAN.encode(),
    "a title": f"Sales, by region\nExported today\n\n{PLAIN}".encode(),
    "a padded title": f"Sales,,,,,,,\nPeriod:,2024,,,,,,\n,,,,,,,\n{PLAIN}".encode(),
    "headings over the header": f"where,,,what,how,when,more,\n{PLAIN}".encode(),
    "captions": f"Report:,Sales,by,all,regions\nDate:,2024-01-01\n\n{PLAIN}".encode(),
    "blank rows": PLAIN.replace("\n", "\n\n,,,,,,,\n").encode(),
    "closing commas": PLAIN.replace("\n", ",,\n").encode(),
    "the header again": PLAIN.replace("00501", PLAIN.splitlines()[0] + "\n00501").encode(),
}


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return automl.read_table(tmp_path / name, **options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_mark_before_plain_ascii_is_no_part_of_the_first_name(tmp_path, encoding):
    assert read(tmp_path, "a,b\n1,2\n".encode(encoding)).to_dict("list") == {"a": [1], "b": [2]}


def assert_clean(table):
    pd.testing.assert_frame_equal(table, CLEAN, check_exact=True)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    assert_clean(read(tmp_path, SAVED[name]))


def test_each_format_gives_the_same_table(tmp_path):
    assert_clean(read(tmp_path, gzip.compress(PLAIN.encode()), "t.csv.gz"))
    assert_clean(read(tmp_path, CLEAN.to_parquet(), "t.parquet"))
    CLEAN.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(automl.read_table(tmp_path / "t.xlsx"))


def test_a_chinese_file(tmp_path):
    text = (
        "城市,日期,金额\n"
        + "北京,2024年3月5日,1200元\n上海,2024年12月31日,35.5元\n广州,2023年1月2日,7元\n" * 3
    )
    table = read(tmp_path, text.encode("gbk"))
    assert table.iloc[1].to_dict() == {
        "城市": "上海",
        "日期": pd.Timestamp("2024-12-31"),
        "金额": 35.5,
    }


@pytest.mark.parametrize(
    ("below", "what"),
    [
        ("Total,,,1001214.25,,,3025,", "totals"),
        (",,,1001214.25,1.693,,3025,", "totals"),
        ("Source: our books", "a note"),
    ],
)
def test_closing_rows_are_left_out_and_named(tmp_path, below, what):
    with pytest.warns(automl.DataWarning, match=f"Row 6 holds {what}"):
        assert_clean(read(tmp_path, PLAIN + below))


def test_a_row_that_only_looks_like_a_total_stays(tmp_path):
    assert len(read(tmp_path, "firm,litres\nShell,10\nEsso,20\nAral,15\nTotal,12\n")) == 4
    assert len(read(tmp_path, "a,b\n1000,1\n2000,1\n3000,2\n")) == 3
    assert (
        len(read(tmp_path, "film,year,score\n" + "Up,2009,8\n" * 20 + "Total Recall,1990,\n")) == 21
    )


def test_several_closing_rows_all_go(tmp_path):
    with pytest.warns(automl.DataWarning, match="holds totals"):
        assert len(read(tmp_path, "name,a\n" + "x,1\ny,2\n" * 10 + "Total,30\nAverage,1.5\n")) == 20


def test_a_line_break_inside_quotes_is_text(tmp_path):
    assert read(tmp_path, 'a,b\n"x,1\ny,2",3\nz,4\n')["a"].tolist() == ["x,1\ny,2", "z"]


def test_a_row_of_units_is_left_out(tmp_path):
    with pytest.warns(automl.DataWarning, match="Row 2 holds units"):
        assert_clean(read(tmp_path, PLAIN.replace("paid\n", "paid\n,,,EUR,%,date,pieces,\n")))


@pytest.mark.parametrize(
    ("text", "option", "values"),
    [
        ('a,b\n"1,234",x\n"5,678",y\n', "decimal", {".": 1234, ",": 1.234}),
        ("a;b\n1.234;x\n5.678;y\n", "decimal", {".": 1.234, ",": 1234}),
        (
            "a,b\n03/04/2024,x\n05/06/2024,y\n",
            "date_order",
            {"dmy": pd.Timestamp("2024-04-03"), "mdy": pd.Timestamp("2024-03-04")},
        ),
    ],
)
def test_what_is_ambiguous_names_the_column_and_the_option(tmp_path, text, option, values):
    with pytest.raises(automl.InputError, match=f"Column 'a' is ambiguous.* row 2 .*{option}"):
        read(tmp_path, text)
    for choice, value in values.items():
        assert read(tmp_path, text, **{option: choice})["a"][0] == value


@pytest.mark.parametrize(
    "spelling",
    ["5 March 2024", "Mar 5, 2024", "05-Mar-24", "2024/3/5", "Tuesday, March 5th, 2024", "5.3.24"],
)
def test_other_spellings_of_a_date(tmp_path, spelling):
    table = read(tmp_path, f'a,b\n"{spelling}","{spelling} 2:30 PM"\n')
    assert table.iloc[0].tolist() == [pd.Timestamp("2024-03-05"), pd.Timestamp("2024-03-05 14:30")]


def test_letter_case_is_an_accident_in_words_but_not_in_codes(tmp_path):
    table = read(tmp_path, "answer,gene\nYes,AA\nYES,Aa\nYes,aa\nno,AA\n")
    assert table.to_dict("list") == {
        "answer": ["Yes", "Yes", "Yes", "no"],
        "gene": ["AA", "Aa", "aa", "AA"],
    }


def test_long_decimals_come_back_exactly(tmp_path):
    values = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-100, 100)
    assert (
        read(tmp_path, pd.DataFrame({"x": values, "y": 1}).to_csv(index=False))["x"].tolist()
        == values.tolist()
    )


def test_several_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        CLEAN[:2].to_excel(book, sheet_name="old", index=False)
        CLEAN.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(automl.InputError, match=r"sheets 'old', 'new'\. Choose one with sheet"):
        automl.read_table(path)
    assert_clean(automl.read_table(path, sheet="new"))
    assert_clean(automl.read_table(path, sheet=2))


def test_the_header_can_be_named_or_absent(tmp_path):
    with pytest.raises(automl.InputError, match="looks like data"):
        read(tmp_path, text := "5.1,red\n4.9,red\n4.7,blue\n")
    assert read(tmp_path, text, header_row=0)["column_1"].tolist() == [5.1, 4.9, 4.7]
    assert read(tmp_path, "p,q\na,b\n1,2\n", header_row=2).to_dict("list") == {"a": [1], "b": [2]}
    assert list(read(tmp_path, "0,1\n5,6\n7,8\n")) == ["0", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Row 4 of .* more cells than the header"),
        (b"a,b\n" + b"1,2\n" * 300 + b"1,2,3,4,5\n", "more cells|line 302"),
        (b'a,b\n1,"2\n3,4\n', "Line 2 of .* opens a quote"),
        (b'a,b\nw,0\n"x,1\ny,2\n"z,3\nw,4\n', "Line 3 of .* opens a quote"),
        (bytes(range(256)) * 9, "no text file"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    with pytest.raises(automl.InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("n_rows_before", [0, 5, 1000])
@pytest.mark.parametrize("phrase", ["so it goes ", 'she said, "go"\nand went ', "a; b; c\n"])
def test_a_long_cell_is_read_whole(tmp_path, n_rows_before, phrase):
    texts = ["short"] * n_rows_before + [phrase * 30_000 + "end", "last"]
    table = pd.DataFrame({"text": texts, "n": range(len(texts))})
    assert list(read(tmp_path, table.to_csv(index=False).encode())["text"]) == texts


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("line", ["int a = 1;", "Dear Sir, hello, again", "\tx = 1", "| a | b |"])
def test_separators_inside_quoted_text_do_not_count(tmp_path, separator, line):
    texts = [f"{line}\n" * n_lines + "end" for n_lines in (10, 2, 100, 40) * 5]
    table = pd.DataFrame({"n": range(20), "text": texts, "y": [0, 1] * 10})
    found = read(tmp_path, table.to_csv(index=False, sep=separator).encode())
    assert list(found["text"]) == [text.strip() for text in texts]


@pytest.mark.parametrize("n_rows_before", [1, 1000])
def test_a_stray_quote_is_found_however_far_the_next_is(tmp_path, n_rows_before):
    content = b"a,b\n" + b"w,0\n" * n_rows_before + b'"x,1\n' + b"y,2\n" * 50_000 + b'"z,3\nw,4\n'
    with pytest.raises(automl.InputError, match=f"Line {n_rows_before + 2} of .* opens a quote"):
        read(tmp_path, content)


def test_chunks_add_up_to_the_whole(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "Title\na,b\n" + "".join(f"{n},x\n\n" for n in range(20_000))
    )
    chunks = list(TableFile(path).chunks(1500))
    assert len(chunks) > 2
    pd.testing.assert_frame_equal(pd.concat(chunks), TableFile(path).read())


def test_written_text_never_runs_as_a_formula(tmp_path):
    write_csv([pd.DataFrame({"=h": ["=1+1", "-2", "@é"], "n": [-1, 2, 3]})], tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert lines == ["\ufeff'=h,n", "'=1+1,-1", "-2,2", "'@é,3"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Zürich"]),
        ("cp1252", ["Muñoz"]),
        ("cp1252", ["£5 each", "µg/m³", "20°C"]),
        ("cp1250", ["Kraków", "Wrocław"]),
        ("cp1251", ["Москва", "Казань"]),
        ("gbk", ["男", "女"]),
        ("cp932", ["東京", "おおさか"]),
        ("utf-8", ["é"]),
    ],
)
def test_a_few_letters_late_in_a_long_file_are_kept(tmp_path, encoding, words):
    text = "city,n\n" + "London,1\nParis,2\n" * 20_000 + "".join(f"{word},3\n" for word in words)
    assert read(tmp_path, text.encode(encoding))["city"].tolist()[-len(words) :] == words


def test_a_doubtful_encoding_is_named(tmp_path):
    with pytest.warns(automl.DataWarning, match="read as cp1250.*Győr"):
        read(tmp_path, "city,n\nGyőr,1\nParis,2\n".encode("cp1250"))


@pytest.mark.parametrize("n_before", [0, 5000])
@pytest.mark.parametrize(
    ("usual", "codes"),
    [
        ("3.9", ["3.10", "3.1"]),
        ("94110", ["02134"]),
        ("7", ["12E3"]),
        ("1.2.10", ["2.1.12"]),
        ("2009-10", ["2010-11"]),
    ],
)
def test_codes_stay_text_wherever_they_first_show(tmp_path, usual, codes, n_before):
    cells = [usual] * (1 + n_before) + codes
    assert (
        read(tmp_path, "code,x\n" + "".join(f"{cell},a\n" for cell in cells))["code"].tolist()
        == cells
    )


@pytest.mark.parametrize(
    "cells",
    [["4.50", "9.99", "12.00"], ["1.5", "2.25", "10"], ["1e5", "2.5E+03"], ["5", "5.0", "5.00"]],
)
def test_amounts_are_not_taken_for_codes(tmp_path, cells):
    assert read(tmp_path, "x,y\n" + "".join(f"{cell},a\n" for cell in cells))["x"].tolist() == list(
        map(float, cells)
    )


@pytest.mark.parametrize("seed", range(12))
def test_quick_blocks_read_as_slow_ones_do(tmp_path, monkeypatch, seed):
    rng, n_rows = np.random.default_rng(seed), 900
    table = pd.DataFrame(
        {
            "whole": rng.integers(-50, 900, n_rows),
            "real": rng.normal(size=n_rows),
            "day": pd.date_range("2020-01-01", periods=n_rows).astype(str),
            "word": rng.choice(["a", "b, c", 'a 5" nail', " d "], n_rows),
        }
    ).astype(object)
    for odd in rng.choice(["", "NA", "two\nlines", "007", "stray", " 5 "], 2):
        table.iloc[rng.integers(300, n_rows), rng.integers(4)] = str(odd)
    text = table.to_csv(
        index=False, lineterminator=rng.choice(["\n", "\r\n", "\r"]), quoting=2 * (seed % 2)
    )
    monkeypatch.setattr("automl.io.files._BYTES_PER_BLOCK", 3000)
    monkeypatch.setattr("automl.io.delimited._FIRST_BYTES", 3000)
    quick = read(tmp_path, text)
    monkeypatch.setattr("automl.io.delimited.DelimitedFile._split_evenly", lambda *_: None)
    monkeypatch.setattr("automl.io.files.plain_types", lambda *_: {})
    monkeypatch.setattr("automl.parsing.reader.Reader._quickly", lambda *_: None)
    pd.testing.assert_frame_equal(quick, read(tmp_path, text), check_exact=True)


@pytest.mark.parametrize(
    "spelling",
    [
        "%b-%y",
        "%m/%Y",
        "%Y %b",
        "%YM%m",
        "%G-W%V-%u",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y%m%d_%H%M",
        "%d.%m.%y %H:%M",
    ],
)
def test_dates_come_back_from_any_spelling(tmp_path, spelling):
    days = pd.Series(pd.date_range("2019-01-01", periods=40, freq="MS"))
    table = read(
        tmp_path, pd.DataFrame({"at": days.dt.strftime(spelling), "x": "a"}).to_csv(index=False)
    )
    assert table["at"].tolist() == days.tolist()


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("at", [1938, 1962, 1985]),
        ("at", [1995, 2003, 2024]),
        ("due", [2026, 2040, 2055]),
        ("born", [1926, 1940, 1955]),
    ],
)
def test_short_years_stay_together_and_the_model_remembers(tmp_path, name, years):
    table = read(tmp_path, f"{name},x\n" + "".join(f"25/12/{year % 100:02},a\n" for year in years))
    assert table[name].dt.year.tolist() == years
    schema = Schema.infer(TableFile(tmp_path / "table.csv").read())
    alone = schema.read(pd.DataFrame({name: [f"25/12/{years[0] % 100}"]}))
    assert alone.dates.item() == pd.Timestamp(years[0], 12, 25).timestamp()


@pytest.mark.parametrize("offset", ["+09:00", "-0330", "Z"])
def test_an_offset_is_applied_once(tmp_path, offset):
    table = read(tmp_path, f"at,x\n2024-01-01T09:00:00{offset},a\n2024-01-02T10:00:00{offset},b\n")
    schema = Schema.infer(TableFile(tmp_path / "table.csv").read(), {"x": "ignore"})
    assert (
        schema.read(table).dates[0, 0] == pd.Timestamp(f"2024-01-01T09:00:00{offset}").timestamp()
    )


ROWS = [(at + 0.5, 3 * at) for at in range(30)]


@pytest.mark.filterwarnings("ignore:Rows 2 to 3")
@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("a b\n", "  {}   {}\n"),
        ("the city  a     b\n", "New York  {}  {}\n"),
        ('"a" "b"\n', '"r {1}" {0} {1}\n'),
        ("a\tb\n", "r{1}\t{0}\t{1}\n"),
        ("# made, by hand\n" * 40 + "a,b\n# more\n", "{},{}\n"),
        ("# a,b\n", "{},{}\n"),
        ("note,a,b\n", '"a 5\\" nail, \\"bent\\"",{},{}\n'),
        ("path,a,b\n", '"C:\\dir\\",{},{}\n'),
        ("a,b\nHow old?,How many?\nyears,pieces\n", "{},{}\n"),
    ],
)
def test_layouts(tmp_path, top, row):
    table = read(tmp_path, top + "".join(row.format(*each) for each in ROWS))
    assert list(zip(table["a"], table["b"], strict=True)) == ROWS
    assert set(table.get("note", [])) <= {'a 5" nail, "bent"'}
    assert set(table.get("path", [])) <= {"C:\\dir\\"}


@pytest.mark.parametrize("label", ["Average", "Total"])
def test_a_label_alone_makes_no_row_of_totals(tmp_path, label):
    text = "kind,area\n" + "".join(f"Good,{50 + 7 * at}\n" for at in range(500))
    with pytest.warns(automl.DataWarning, match="kept as data"):
        assert len(read(tmp_path, f"{text}{label},61\n")) == 501
    (tmp_path / "table.csv").write_text(text + "Total,898250\nAverage,1796.5\n")
    with pytest.warns(automl.DataWarning, match="holds totals"):
        assert sum(map(len, TableFile(tmp_path / "table.csv").chunks(100))) == 500


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("a,b\n,\n1,2\n,\n\n,\n3,4\n,\n", 4),
        ("a\n1\n\n2\n\n", 3),
        ("a,b\n1,2\n" + ",\n" * 9000 + "3,4\n", 9002),
    ],
    ids=["two columns", "one column", "many"],
)
def test_empty_rows_between_others_are_predicted(tmp_path, text, n_rows):
    assert len(read(tmp_path, text)) == 2
    file = TableFile(tmp_path / "table.csv")
    assert len(file.read(keep_empty=True)) == sum(map(len, file.chunks(100))) == n_rows


def workbook(path, rows, merges=(), stray=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for merge in merges:
        book.active.merge_cells(merge)
    if stray:
        book.active[stray] = "x"
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


def test_merged_cells_fill_their_rows_but_a_title_stays_one(tmp_path):
    rows = [["Sales"], [], ["region", "n", "m"], ["north", 1, 1], [None, 2, 1], ["south", 3, 1]]
    table = automl.read_table(workbook(tmp_path, rows, ["A1:C2", "A4:A5"]))
    assert table["region"].tolist() == ["north", "north", "south"]


def test_a_formula_without_a_result_is_named(tmp_path):
    with pytest.raises(automl.InputError, match=r"Cell B2 .* formula without a result"):
        automl.read_table(workbook(tmp_path, [["a", "b"], [1, "=A2*2"], [2, "=A3*2"]]))


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("automl.io.streams.LONGEST_LINE", 2**20)
    monkeypatch.setattr("automl.io.streams._BYTES_OF_GRACE", 2**20)
    with pytest.raises(automl.InputError, match="has a line of over"):
        read(tmp_path, b"x" * 2**21)
    with pytest.raises(automl.InputError, match="unpacks to over 200 times"):
        read(tmp_path, gzip.compress(b"a,b\n" + b"1,2\n" * 2**20), "t.csv.gz")
    with pytest.raises(automl.InputError, match="reaches to cell XFD1048576"):
        automl.read_table(workbook(tmp_path, [["a", "b"], [1, 2]], stray="XFD1048576"))


def test_parquet_keeps_long_ids_its_index_and_its_partitions(tmp_path):
    ids = pd.array([2**60 + 1, None, 2**60 + 3], "Int64")
    frame = pd.DataFrame({"shop": ["a", "b", "b"], "id": ids}, pd.Index([7, 8, 9], name="week"))
    frame.to_parquet(tmp_path / "folder", partition_cols=["shop"])
    pq.write_table(pa.table({"id": [2**60 + 1, None, 2**60 + 3]}), tmp_path / "plain.parquet")
    table = automl.read_table(tmp_path / "folder")
    assert (table["week"].tolist(), table["shop"].tolist()) == ([7, 8, 9], ["a", "b", "b"])
    for each in (table, *TableFile(tmp_path / "plain.parquet").chunks(99)):
        assert each["id"].tolist() == ids.tolist()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipes_are_read_and_written_and_a_link_stays_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as other:
        other.submit(pipe.write_bytes, gzip.compress(PLAIN.encode()))
        assert_clean(automl.read_table(pipe))
        received = other.submit(pipe.read_bytes)
        write_csv([CLEAN], pipe)
    (link := tmp_path / "link.csv").symlink_to("real.csv")
    write_csv([CLEAN], link)
    assert link.is_symlink()
    assert received.result() == (tmp_path / "real.csv").read_bytes()


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a;=1+2", "a;'=1+2"),
        ("\uff1d1", "'\uff1d1"),
        ("a\t@b", "a\t'@b"),
        ("a;-5", "a;-5"),
        ("a-b; c", "a-b; c"),
    ],
)
def test_no_part_of_a_cell_runs_as_a_formula(tmp_path, text, written):
    write_csv([pd.DataFrame({"x": [text]})], tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["x"].tolist() == [written]


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"])
def test_a_spreadsheets_error_is_missing_among_numbers_and_dates(error, tmp_path):
    path = tmp_path / "saved.csv"
    path.write_text(f"ratio,day,word\n1.5,2024-01-31,a\n{error},{error},{error}\n2,2024-02-01,b\n")
    table = automl.read_table(path)
    assert table.isna().to_numpy().tolist()[1] == [True, True, False]
    assert (table["ratio"].sum(), table["day"].max()) == (3.5, pd.Timestamp("2024-02-01"))
