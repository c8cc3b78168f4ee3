import shutil
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import automl
from automl.diagnostics import inspection
from tables import mixed, quick_fit

MARKUP = '<img src=x onerror="alert(1)"> $5 & $6 价格'


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(inspection, "_SECONDS", dict.fromkeys(inspection._SECONDS, 0.1))


def test_a_report_has_the_parts_that_its_rows_allow(fitted, tmp_path):
    task, model = fitted
    model.save(tmp_path / "model")
    loaded = automl.load(tmp_path / "model")
    bare, own, tested = (
        each.report(tmp_path / "report.html", *rows, verbose=False).read_text("utf-8")
        for each, rows in [(loaded, ()), (model, ()), (loaded, mixed(task, seed=1))]
    )
    parts = [
        "Learning curve",
        "Importance",
        "Predicted against actual" if task == "regression" else "ROC curve",
    ]
    assert [[part in page for part in parts] for page in (bare, own, tested)] == [
        [False] * 3,
        [True] * 3,
        [True] * 3,
    ]
    for page in (bare, own, tested, model._repr_html_()):
        assert f"{model.expected_score.value:#.4g}" in page
        assert ">nan<" not in page


def test_neither_file_holds_a_private_value(tmp_path):
    X, y = mixed("binary")
    rng = np.random.default_rng(0)
    X["row"] = [f"SECRET-row-{number}" for number in range(400)]
    X["account_id"] = [f"SECRET-account-{number % 40}" for number in range(400)]
    X["note"] = [f"SECRET note on {label} number {rng.integers(999)}" for label in y]
    X["ignored"] = rng.choice(["SECRET-a", "SECRET-b"], 400)
    X["age"] = ["SECRET-stray", *map(str, rng.normal(size=399).round(2))]
    X["shop"] = ["SECRET-once", *["FEW-times"] * 4, *X["shop"][5:]]
    y[:3] = "FEW-class"
    with pytest.warns(automl.DataWarning, match="SECRET-stray"):
        model = quick_fit(X, y, column_types={"ignored": "ignore"}, max_trials=1, cv=2)
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as file:
        arrays = [
            pa.input_stream(pa.py_buffer(file.read(name)), "zstd").read()
            for name in file.namelist()[:-1]
        ]
        stored = b"".join([file.read("model.json"), *arrays]).upper()
    assert b"FEW-TIMES" in stored
    assert b"SECRET" not in stored
    for rows in [(), (X, y)]:
        page = model.report(tmp_path / "report.html", *rows, verbose=False).read_text("utf-8")
        assert "shop 1" in page
        assert "SECRET" not in page.upper()
        assert "FEW-" not in page


def test_in_a_browser_it_sorts_and_keeps_text_as_text(tmp_path):
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (executable := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome on the PATH")
    X, y = mixed("binary")
    labels = pd.Series(np.where(y == "high", MARKUP, "</script>"), name="</title><b>y")
    path = quick_fit(X.rename(columns={"amount": MARKUP}), labels, max_trials=16).report(
        tmp_path / "r.html", verbose=False
    )
    flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=flags)
        page, troubles, requests = browser.new_page(viewport={"width": 390, "height": 800}), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.click("#leaderboard button")
        for is_descending in (False, True):
            page.click("#leaderboard th:text('fit s')")
            seconds = [
                float(text)
                for text in page.locator("#leaderboard td:nth-child(6)").all_inner_texts()
                if text
            ]
            assert len(seconds) > 10
            assert seconds == sorted(seconds, reverse=is_descending)
        assert page.inner_text("h1") == "Predicting </title><b>y"
        assert MARKUP in page.locator("#importance h3").all_inner_texts()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        browser.close()
    assert (troubles, requests) == ([], [path.as_uri()])


def test_the_box_of_costs_opens_with_the_models_own(tmp_path):
    model = quick_fit(*mixed("binary"), max_trials=1).with_costs(miss=200, false_alarm=20)
    page = model.report(tmp_path / "report.html", verbose=False).read_text("utf-8")
    assert 'name="miss" type="number" min="0" step="any" value="10"' in page
