import pandas as pd
import pytest

import automl
from automl.data.files import write_csv


def test_text_files_are_typed_without_losing_anything(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("n,zip,region,ok,x\n1,02134,NA,TRUE,NA\n2,10001,EU,false,0.5\n", "utf-8-sig")
    table = automl.read_table(path)
    assert table.iloc[0].tolist()[:4] == [1, "02134", "NA", True]
    assert [table[name].dtype.kind for name in ("n", "ok", "x")] == ["i", "b", "f"]
    assert table["x"].isna().tolist() == [True, False]


@pytest.mark.parametrize("name", ["t.parquet", "t.tsv", "t.csv.gz"])
def test_each_format_gives_the_same_table(tmp_path, name):
    table, path = pd.DataFrame({"a": [1, 2], "b": ["x, y", "z"]}), tmp_path / name
    if name.endswith("parquet"):
        table.to_parquet(path)
    else:
        table.to_csv(path, sep="\t" if "tsv" in name else ",", index=False)
    assert automl.read_table(path).to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(
    "content", [None, b"", b"a,b\n1,2,3\n", b"a;b\n1;2\n", b"Title,,\na,b,c\n1,2,3\n"]
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, content):
    path = tmp_path / "bad.csv"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(automl.InputError, match=r"bad\.csv"):
        automl.read_table(path)


def test_written_text_never_runs_as_a_formula(tmp_path):
    write_csv(pd.DataFrame({"=h": ["=1+1", "-2", "@é"], "n": [-1, 2, 3]}), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert lines == ["\ufeff'=h,n", "'=1+1,-1", "-2,2", "'@é,3"]
