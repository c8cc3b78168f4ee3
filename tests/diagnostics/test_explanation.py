from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import automl
from naive import shapley_by_enumeration
from tables import mixed, outputs, quick_fit

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.filterwarnings("ignore:.*missing values in")
def test_values_add_up_and_are_near_those_by_enumeration(fitted):
    task, model = fitted
    X = mixed(task, 40, seed=1)[0]
    rows, background = X[:3], X[20:]
    why, predicted = model.explain(rows, background), outputs(model, rows).reshape(3, -1)
    at = [0] * 3 if task == "regression" else np.searchsorted(model.classes_, why.labels)
    np.testing.assert_allclose(
        why.base + why.values.sum(axis=1), predicted[range(3), at], atol=1e-9
    )
    exact = [
        shapley_by_enumeration(
            lambda X, own=own: outputs(model, X).reshape(len(X), -1)[:, own],
            rows[row : row + 1],
            background,
        )
        for row, own in enumerate(at)
    ]
    assert np.abs(why.values.to_numpy() - exact).mean() < 0.05 * np.abs(exact).mean()
    np.testing.assert_allclose(
        model.explain(rows[1:2], background).values, why.values[1:2], atol=1e-9
    )
    assert task != "binary" or set(why.labels) == {model.positive_class}
    assert task != "multiclass" or why.labels.tolist() == model.predict(rows).tolist()


def test_a_loaded_model_explains_against_rows_that_it_made_up(fitted, tmp_path):
    task, model = fitted
    X = mixed(task)[0]
    model.save(tmp_path / "model")
    label = None if task == "regression" else "low"
    why = automl.load(tmp_path / "model").explain(X[5:9], label=label)
    mean = outputs(model, X).reshape(len(X), -1)[:, int(bool(label))].mean()
    assert why.base == pytest.approx(mean, abs=0.1 if label else 0.3)
    assert not np.isin(model._fitted.summary.typical_values[0], X["amount"]).any()
    reasons = why.reasons(2)
    assert reasons.columns.tolist() == [
        f"{part}_{rank}" for rank in (1, 2) for part in ("reason", "value", "effect")
    ]
    for row, name, value, effect, *_ in reasons.itertuples():
        assert abs(effect) == why.values.loc[row].abs().max()
        assert str(value) == str(X[name][row])


def test_text_exposure_and_unused_columns_get_their_part():
    rng = np.random.default_rng(0)
    is_angry, years = rng.random(300) < 0.5, rng.uniform(1, 3, 300)
    notes = [
        f"call {at} was {'angry' if each else 'calm'} today" for at, each in enumerate(is_angry)
    ]
    X = pd.DataFrame({"id": range(300), "note": notes, "years": years})
    model = quick_fit(
        X, rng.poisson(years * (2 + 8 * is_angry)), exposure="years", algorithms="linear"
    )
    why = model.explain(X[:20], X[20:60])
    np.testing.assert_allclose(why.base + why.values.sum(axis=1), model.predict(X[:20]))
    assert not why.values["id"].any()
    np.testing.assert_array_equal(why.values["note"] > 0, is_angry[:20])
    assert why.values["years"].corr(X["years"]) > 0.9
    assert model.explain(X[:0]).reasons().shape == (0, 9)


def test_a_sparse_matrix_is_explained():
    X = sparse.random_array((200, 6), density=0.5, rng=0, format="csr")
    model = quick_fit(X, X.toarray() @ [1, 3, 1, 0, 0, 0], algorithms="linear", max_trials=1)
    assert model.explain(X[:9]).values.abs().mean().idxmax() == "1"


def test_shap_gets_the_values_and_the_cells(fitted):
    pytest.importorskip("shap", exc_type=ImportError)
    task, model = fitted
    why = model.explain(mixed(task)[0][:2])
    theirs = why.to_shap()
    np.testing.assert_array_equal(theirs[1].values, why.values.iloc[1])
    assert theirs.feature_names == why.values.columns.tolist()
    assert theirs.display_data[0, 1] == why.data["shop"][0]


def test_an_old_model_says_what_to_pass():
    model, rows = (
        automl.load(STORED / "format2_regression.automl"),
        pd.read_csv(STORED / "format2_regression.csv"),
    )
    with pytest.raises(automl.InputError, match=r"as background, or call refit"):
        model.explain(rows)
    with pytest.raises(automl.InputError, match=r"as reference, or call refit"):
        model.drift(rows)
    why = model.explain(rows[:2], rows[:5])
    np.testing.assert_allclose(why.base + why.values.sum(axis=1), model.predict(rows[:2]))
    assert not model.drift(rows, reference=rows)["drifted"].any()
