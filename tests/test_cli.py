import inspect
import io
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import automl
from automl import cli
from automl.cli import fitting
from automl.diagnostics import inspection
from tables import mixed

FIT = "fit train.csv --max-trials 2 --cv 2 --algorithms tree,gbdt"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inspection, "_SECONDS", dict.fromkeys(inspection._SECONDS, 0.05))
    X, y = mixed("binary")
    X.assign(id=[f"{number:04}" for number in range(len(X))], outcome=y).to_csv(
        "train.csv", index=False
    )

    def run(command):
        monkeypatch.setattr("sys.argv", ["automl", *command.split()])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return run


def test_fit_then_predict_then_leaderboard(run):
    status, out, log = run(f"{FIT} --metric roc_auc --column-types member=category")
    assert status == 0
    assert "Predicting 'outcome' from 400 rows: binary" in log
    assert "Ignored (no value repeats): 'id'" in log
    assert "Read as date: 'day'" in log
    assert max(map(len, out.splitlines())) <= 80
    model = automl.load("run/model.automl")
    assert list(model.column_types.values())[:5] == ["number", *["category"] * 3, "date"]
    board = pd.read_csv("run/leaderboard.csv")
    assert board["params"].map(json.loads).tolist() == model.leaderboard()["params"].tolist()

    assert run("predict run/model.automl train.csv --out out/p.csv --keep id")[0] == 0
    predictions = pd.read_csv("out/p.csv", dtype={"id": str})
    assert list(predictions) == ["id", "prediction", "p_high", "p_low"]
    assert predictions["id"][7] == "0007"
    X, y = mixed("binary")
    np.testing.assert_allclose(predictions[["p_high", "p_low"]], model.predict_proba(X))
    assert predictions["prediction"].tolist() == model.predict(X).tolist()

    status, out, _ = run("leaderboard run --test train.csv")
    assert f"{model.evaluate(X, y)['roc_auc']:#.5g}" in next(
        line for line in out.splitlines() if line.startswith("*")
    )


def test_regression_predictions_go_to_standard_output(run):
    X, y = mixed("regression")
    X.assign(outcome=y).to_parquet("train.parquet")
    assert run(FIT.replace("csv", "parquet") + " --target outcome --quiet")[::2] == (0, "")
    printed = pd.read_csv(io.StringIO(run("predict run/model.automl train.parquet")[1]))
    np.testing.assert_allclose(printed["prediction"], automl.load("run/model.automl").predict(X))


def test_nothing_is_overwritten_unasked(run):
    run(FIT)
    before = Path("run/model.automl").read_bytes()
    status, _, log = run(f"{FIT} --metric f1")
    assert (status, Path("run/model.automl").read_bytes()) == (2, before)
    assert "differs in its metric" in log
    assert run(f"{FIT} --target nothing --overwrite")[0] == 2
    assert "Resuming after 2 trials" in run(FIT)[2]
    assert run(f"{FIT} --metric f1 --overwrite")[0] == 0
    Path("run/run.json").unlink()
    assert "run/model.automl exists" in run(FIT)[2]
    assert "it is an input" in run("predict run/model.automl train.csv --out train.csv")[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit train.csv --target outcom", "Did you mean 'outcome'"),
        ("fit nowhere.csv", "Cannot read nowhere.csv"),
        ("fit train.csv --out train.csv/run", "not a writable folder"),
        ("fit train.csv --column-types shop", "NAME=TYPE"),
        ("predict run train.csv --out p.parquet", "written as CSV"),
        ("predict train.csv train.csv", "not a model file"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, command, message):
    status, out, log = run(command)
    assert (status, out, log.count("\n")) == (2, "", 1)
    assert message in log


def test_warmup_says_where_the_kernels_are(run):
    assert str(automl._core.kernel_cache.cache_folder()) in run("warmup")[1]


def test_every_option_that_can_be_typed_has_a_flag():
    options = set(inspect.signature(automl.fit).parameters) - {"X", "y", "sampler", "run_dir"}
    options |= set(inspect.signature(automl.read_table).parameters) - {"path"}
    assert options <= set(inspect.signature(cli.fitting.fit).parameters)


def test_a_big_file_is_predicted_in_chunks_and_a_bad_cell_leaves_no_half_output(run, monkeypatch):
    run(FIT)
    whole = run("predict run train.csv --keep id")[1]
    monkeypatch.setattr(cli.predicting, "_CELLS_PER_CHUNK", 1)
    lines = Path("train.csv").read_text().splitlines(keepends=True)
    Path("big.csv").write_text("".join(lines + lines[1:]))
    assert run("predict run big.csv --keep id")[1] == whole + whole.partition("\n")[2]
    Path("big.csv").write_text("".join([*lines, *lines[1:], "lots," + lines[1].partition(",")[2]]))
    assert "row 802 has 'lots'" in run("predict run big.csv --out p.csv")[2]
    assert not list(Path().glob("*p.csv*"))


def test_report_profile_and_exports(run):
    run(FIT)
    assert run("report run --test train.csv --out again.html")[0] == 0
    assert "On the test rows" in Path("again.html").read_text("utf-8")
    assert "Confusion matrix" in Path("run/report.html").read_text("utf-8")
    assert run("leaderboard run --out board.md")[0] == 0
    assert Path("board.md").read_text("utf-8").startswith("| model | algorithm | score |")
    out = run("profile train.csv")[1]
    assert max(map(len, out.splitlines())) <= 80
    assert [line.split()[1] for line in out.splitlines()[1:4]] == ["number", "category", "category"]


def test_kept_whole_numbers_stay_whole_beside_a_null(run):
    run("fit train.csv --max-trials 1 --algorithms tree --quiet")
    ids = pd.array([7, None, 9], "Int16")
    table = pa.Table.from_pandas(pd.read_csv("train.csv")[:3].assign(ticket=ids))
    pq.write_table(table.replace_schema_metadata(), "new.parquet")
    lines = run("predict run new.parquet --keep ticket")[1].splitlines()
    assert [line.split(",")[0] for line in lines] == ["ticket", "7", "", "9"]


def test_counts_are_fitted_over_an_exposure_and_predicted_as_quantiles(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=300), "years": rng.uniform(1, 9, 300)})
    table.assign(claims=rng.poisson(table["years"] * np.exp(table["age"]))).to_csv(
        "a.csv", index=False
    )
    assert not run("fit a.csv --exposure years --metric tweedie_1.2 --max-trials 1 --cv 2")[0]
    predicted = pd.read_csv(io.StringIO(run("predict run a.csv --quantiles 0.1,0.9")[1]))
    assert predicted.columns.tolist() == ["prediction", "q0.1", "q0.9"]
    np.testing.assert_allclose(
        predicted.iloc[:, 1:], automl.load("run/model.automl").predict_quantiles(table, [0.1, 0.9])
    )
    assert "shares such as" in run("predict run a.csv --quantiles high")[2]


def test_forecast_writes_its_results_once(run):
    days = pd.date_range("2024-01-01", periods=40).strftime("%d.%m.%Y")
    lines = [f"{shop};{day};{at % 7},5" for shop in ("007", "=x") for at, day in enumerate(days)]
    Path("sales.csv").write_text("\n".join(["shop;day;sales", *lines]))
    command = "forecast sales.csv --target sales --series shop --horizon 2 --max-trials 1"
    assert not run(command)[0]
    written = pd.read_csv("forecast/forecast.csv", dtype={"shop": str})
    assert written["shop"].tolist() == ["007", "007", "'=x", "'=x"]
    assert written["day"].tolist() == ["2024-02-10", "2024-02-11"] * 2
    np.testing.assert_allclose(written["prediction"], [5.5, 6.5] * 2, atol=0.01)
    assert "--overwrite" in run(command)[2]
    assert "is a forecaster" in run("export forecast")[2]
    written[["shop", "day"]].replace("'=x", "=x").to_csv("plan.csv", index=False)
    assert not run("predict forecast plan.csv --out again.csv")[0]
    assert Path("again.csv").read_bytes() == Path("forecast/forecast.csv").read_bytes()


def test_pairs_may_be_separated_by_commas_and_names_may_hold_them():
    given = ["a=increasing, b=decreasing", "size, cm=number,x=1,y=text", "c=other"]
    assert fitting._pairs(given, "") == {
        "a": "increasing",
        "b": "decreasing",
        "size, cm": "number",
        "x=1,y": "text",
        "c": "other",
    }


def test_reasons_go_to_a_workbook_and_drift_sets_the_exit_status(run):
    assert not run(f"{FIT.replace('tree,', '')} --monotone amount=decreasing")[0]
    table = pd.read_csv("train.csv", dtype={"id": str})
    table[:5].assign(id=["=1+1", "007", "", "x", "y"]).to_csv("new.csv", index=False)
    assert not run("predict run new.csv --reasons 1 --keep id --out out.xlsx")[0]
    written = pd.read_excel("out.xlsx", engine="openpyxl", dtype={"id": str})
    expected = automl.load("run/model.automl").explain(table[:5]).reasons(1)
    assert written["id"][:2].tolist() == ["=1+1", "007"]
    assert written["reason_1"].tolist() == expected["reason_1"].tolist()
    np.testing.assert_allclose(written["effect_1"], expected["effect_1"])

    assert not run("drift run train.csv")[0]
    table.assign(amount=table["amount"] + 1).to_csv("new.csv", index=False)
    status, out, _ = run("drift run new.csv --out drift.csv")
    assert (status, out.splitlines()[1].split()[:2]) == (1, ["*", "amount"])
    assert pd.read_csv("drift.csv")["drifted"].sum() == 1


def test_export_writes_a_checked_file_or_names_the_extra(run, monkeypatch):
    run(FIT)
    assert run("export run --out served/m.onnx --rows train.csv")[0] == 0
    assert Path("served/m.onnx").stat().st_size
    assert "name the file m.onnx" in run("export run --out m.csv")[2]
    monkeypatch.delitem(sys.modules, "automl.model.export.verification")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    status, _, log = run("export run")
    assert status == 2
    assert "onnx extra" in log
