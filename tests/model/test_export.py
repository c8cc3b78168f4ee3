from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import automl
from automl._core.tracing import Trace
from automl.model.export import expansions
from automl.model.export.graph import as_model
from tables import ALL_QUICK, mixed, outputs, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::automl.DataWarning")
DERIVING = dict.fromkeys(["crosses", "integer_codes", "category_pairs", "target_statistics"], True)


def raw_inputs(X, session):
    """As the docs describe them, without the package's help."""
    inputs = {}
    for each in session.get_inputs():
        cells = X[each.name]
        if each.type == "tensor(string)":
            values = cells.astype(object).fillna("").map(str).to_numpy(object)
        elif cells.dtype.kind == "M":
            values = (cells - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        else:
            values = cells.to_numpy(float)
        inputs[each.name] = values.reshape(-1, 1)
    return inputs


def assert_agrees(model, X, folder, given=None):
    path = str(model.to_onnx(folder / "model.onnx", given))
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} <= {"", "ai.onnx.ml"}
    as_written = onnxruntime.SessionOptions()  # to_onnx has checked the optimised graph
    as_written.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session, expected = onnxruntime.InferenceSession(path, as_written), outputs(model, X)
    results = session.run(None, raw_inputs(X, session))
    np.testing.assert_allclose(
        results[-1], expected, atol=1e-4 * expected.std(), err_msg=model.name
    )
    np.testing.assert_array_equal(session.run(None, model.onnx_inputs(X))[-1], results[-1])
    if model.task != "regression":
        assert results[0].tolist() == model.decide(results[1]).tolist()
    assert len(session.run(None, raw_inputs(X[:1], session))[0]) == 1


def new_rows(task):
    X = mixed(task, 80, seed=1)[0]
    X.loc[:4, "shop"] = ["a new shop", " shop 3  ", "SHOP 4", "Shop 5", ""]
    return X


def test_every_learner_and_ensemble_is_exported(fitted, tmp_path):
    task, model = fitted
    for name in model.leaderboard().query("kept")["model"]:
        each = model.select(name)
        if any(member.startswith("knn") for member in each._fitted.results.members_of([name])):
            with pytest.raises(automl.InputError, match=r"kNN.*distill"):
                each.to_onnx(tmp_path / "refused.onnx")
        else:
            assert_agrees(each, new_rows(task), tmp_path)
    assert not (tmp_path / "refused.onnx").exists()


@pytest.mark.parametrize(
    ("task", "algorithm", "settings", "options"),
    [
        ("multiclass", "hist_booster", DERIVING | {"category_sets": True}, {"metric": "f1_macro"}),
        ("binary", "hist_booster", {"growth": "symmetric", "imbalance": "class_weights"}, {}),
        ("binary", "linear", {"pca": 0.9, "drop_collinear": 0.9}, {"metric": "f1"}),
        ("multiclass", "tree", {"variant": "c4.5", "max_bins": "none"}, {}),
        (
            "binary",
            "bagging",
            {"voting": "hard", "n_estimators": 3},
            {"ensemble": "hard_voting", "metric": "accuracy"},
        ),
        ("regression", "mlp", DERIVING | {"n_knots": 8, "activation": "selu"}, {}),
        ("regression", "gbdt", {"target_transform": "log"}, {"time_order": "when"}),
        ("regression", "linear", {}, {"time_order": "when", "exposure": "years"}),
        ("binary", "gbdt", {}, {"ensemble": "multilayer"}),
    ],
)
def test_every_feature_is_exported(task, algorithm, settings, options, tmp_path):
    def widened(X, start):
        rng = np.random.default_rng(start)
        flags = {f"flag {at}": np.arange(len(X)) % 9 == at for at in range(3)}
        whole = rng.choice([*range(-6, 7), np.nan, 1e12], len(X))
        years = rng.uniform(0.5, 2, len(X))
        return X.assign(when=start + np.arange(len(X)), whole=whole, years=years, **flags)

    X, y = mixed(task)
    X = widened(X, 0)
    y = np.exp(y / 4 + X["when"] / 200) if task == "regression" else y.mask(X["flag 1"], "low")
    space = {algorithm: ALL_QUICK.get(algorithm, {}) | settings}
    model = quick_fit(X, y, algorithms=[algorithm], search_space=space, max_trials=2, **options)
    assert_agrees(model, widened(new_rows(task), 370), tmp_path)


def test_categories_that_are_also_numbers_and_labels_of_any_type(tmp_path):
    rng = np.random.default_rng(0)
    grades = pd.CategoricalDtype(["C", "B", "A"], ordered=True)
    X = pd.DataFrame(
        {
            "dose": [*rng.integers(90, size=290).astype(str), *["none given"] * 10],
            "grade": pd.array(rng.choice([*"ABC", None], 300), grades),
            "zip": rng.choice(["01", "02", "3"], 300),
            "_1": rng.random(300),
        }
    )
    y = (
        pd.to_numeric(X["dose"], errors="coerce")
        + 30 * X["grade"].cat.codes
        + 20 * (X["zip"] == "01")
    )
    new = X[:40].assign(dose=["33.5", "1e1", "a word", ""] * 10, zip=["1", "02", "3.0", "9"] * 10)
    for labels in (y > 70, 5 * (y > 70), 0.5 * (y > 70)):
        assert_agrees(quick_fit(X, labels, algorithms=["gbdt"], max_trials=1), new, tmp_path)


@pytest.mark.parametrize("name", ["multiclass", "regression"])
def test_a_model_of_the_last_release_is_exported(name, tmp_path):
    model = automl.load(Path(__file__).parents[1] / "stored" / f"format2_{name}.automl")
    exportable = [
        each
        for each in map(model.select, model.leaderboard().query("kept")["model"])
        if not any(at.startswith("knn") for at in each._fitted.results.members_of([each.name]))
    ]
    assert exportable[0].to_onnx(tmp_path / "old.onnx").stat().st_size


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("note", lambda at: f"word{at % 7} and word{at} more", "'note' is free text.*'ignore'"),
        ("prediction", lambda at: at % 7, "'prediction' has a name.*rename"),
        ("serial", lambda at: 2**60 + at % 7, "'serial' has whole numbers too long"),
        ("weight", lambda at: f"{at} kg" if at % 20 else "heavy", "'weight' mixes words"),
        ("shop_id", lambda at: f"s{at % 12}", "'shop_id' is named like an id.*training rows"),
    ],
)
def test_what_cannot_be_expressed_is_named_with_a_way_out(name, cells, message, tmp_path):
    X, y = mixed("binary", 100)
    X[name] = list(map(cells, range(len(X))))
    model = quick_fit(X, y, algorithms=["tree"], max_trials=1)
    with pytest.raises(automl.InputError, match=message):
        model.to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
    if name == "shop_id":
        assert_agrees(model, X, tmp_path, given=X)


def test_an_export_that_disagrees_leaves_the_earlier_file(tmp_path, monkeypatch):
    model = quick_fit(*mixed("regression"), algorithms=["gbdt"], max_trials=1)
    (path := tmp_path / "model.onnx").write_text("earlier")
    codes_of = expansions.Binner.codes_of
    right = expansions.EXPANSIONS[codes_of]

    def off_at_the_edges(binner, matrix):
        return right(replace(binner, edges=np.nextafter(binner.edges, -np.inf)), matrix)

    monkeypatch.setitem(expansions.EXPANSIONS, codes_of, off_at_the_edges)
    with pytest.raises(automl.InputError, match="was not written"):
        model.to_onnx(path)
    assert path.read_text() == "earlier"


def test_arithmetic_finds_the_bits_of_any_double():
    rng = np.random.default_rng(0)
    powers = np.ldexp(1.0, rng.integers(-1021, 1024, 200))
    values = np.concatenate([rng.normal(size=200), powers, np.nextafter(powers, 0), [0, np.inf]])
    values = np.concatenate([values, -values, [np.nan]])[:, None]
    traced = Trace(expansions.EXPANSIONS).input(np.ones((1, 1)))
    graph = as_model({"x": traced}, {"y": expansions._bits_of(traced)}, {"x": "", "y": ""})
    [bits] = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"x": values})
    np.testing.assert_array_equal(bits, np.where(np.isnan(values), 1, (values + 0.0).view("u8")))


def test_categories_are_known_with_their_padding_and_in_each_iso_spelling(tmp_path):
    days = pd.Categorical(pd.to_datetime(["2021-01-01", "2021-02-01", "2021-03-01"] * 40))
    X = pd.DataFrame({"city": ["Rome\xa0", "Oslo\t", "Bonn", "Riga\r"] * 30, "day": days})
    y = np.arange(120) % 4 + 10.0 * days.codes
    model = automl.fit(X, y, task="regression", max_trials=1, algorithms=["linear"], verbose=False)
    session = onnxruntime.InferenceSession(model.to_onnx(tmp_path / "model.onnx"))
    for spell in str, pd.Timestamp.isoformat:
        spelt = X.assign(day=[spell(day) for day in days])
        inputs = {name: spelt[[name]].to_numpy(object) for name in spelt}
        np.testing.assert_allclose(model.predict(spelt), model.predict(X))
        np.testing.assert_allclose(session.run(None, inputs)[0], model.predict(X), atol=1e-6)
