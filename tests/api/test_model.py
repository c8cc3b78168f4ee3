import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

import automl
from automl.learners.registry import ALGORITHMS
from tables import mixed, numeric, outputs, quick_fit


def peer_score(task, y, predicted):
    return (root_mean_squared_error if task == "regression" else log_loss)(y, predicted)


def test_the_leaderboard_has_single_models_beside_ensembles(fitted):
    _, model = fitted
    board = model.leaderboard()
    assert set(board.query("kept")["algorithm"]) == {
        *ALGORITHMS,
        "weighted",
        "stacking",
        "soft_voting",
    }
    assert board["score"].dropna().is_monotonic_increasing
    assert board["weight"].sum() == pytest.approx(1)
    assert board.query("selected")["model"].tolist() == [model.name]
    assert (board.dropna(subset="score")[["fit_seconds", "predict_ms"]] > 0).all(axis=None)
    assert set(board.dropna(subset="score")["validated_by"]) == {"cv", "oob"}


def test_every_score_can_be_recomputed(fitted):
    task, model = fitted
    (_, y), (X_new, y_new) = mixed(task), mixed(task, seed=1)
    board = model.leaderboard(X_new, y_new)
    assert board["test_score"].notna().equals(board["kept"])
    for row in board.query("kept").itertuples():
        chosen = model.select(row.model)
        assert row.score == pytest.approx(peer_score(task, y, chosen.oof_predictions()))
        expected = peer_score(task, y_new, outputs(chosen, X_new))
        assert row.test_score == chosen.evaluate(X_new, y_new)[model.metric]
        assert row.test_score == pytest.approx(expected)


def test_select_returns_a_new_model(fitted):
    _, model = fitted
    before, single = model.name, model.leaderboard().query("kept")["model"].iloc[-1]
    assert model.select(single).leaderboard().query("weight == 1")["model"].tolist() == [single]
    assert model.name == before
    with pytest.raises(automl.InputError, match="Did you mean 'stacking'"):
        model.select("stackin")


def test_a_rows_prediction_depends_on_that_row_alone(fitted):
    task, model = fitted
    X, _ = mixed(task, 50, seed=2)
    for name in model.leaderboard().query("kept")["model"]:
        chosen = model.select(name)
        expected = outputs(chosen, X)
        # Matrix products may round differently from one batch to the next.
        np.testing.assert_allclose(outputs(chosen, X.iloc[::-1, ::-1]), expected[::-1], rtol=1e-10)
        np.testing.assert_array_equal(outputs(chosen, X.astype(object)), expected)
        np.testing.assert_allclose(outputs(chosen, X.iloc[9].to_dict()), expected[9:10], rtol=1e-10)
        assert outputs(chosen, X[:0]).shape == expected[:0].shape


def test_unseen_categories_and_first_missing_values_get_an_answer(fitted):
    _, model = fitted
    row = {"amount": 1.0, "shop": "new", "size": None, "member": None, "day": "1900-01-01"}
    assert np.isfinite(outputs(model, row)).all()


def test_a_model_pickles(fitted):
    task, model = fitted
    X, _ = mixed(task, 20)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_predictions_do_not_change_with_batch_index_dtype_or_file(fitted, tmp_path):
    task, model = fitted
    X, _ = mixed(task, 300, seed=3)
    expected, rng = outputs(model, X), np.random.default_rng(0)
    for size in (1, 2, 17, 130):
        rows = rng.permutation(300)[:size]
        some = X.iloc[rows, rng.permutation(5)].set_axis(rng.integers(3, size=size))
        some.to_csv(tmp_path / "rows.csv", index=False)
        for same in (
            some,
            some.convert_dtypes(),
            some.astype({"shop": "category", "member": float}),
            tmp_path / "rows.csv",
        ):
            np.testing.assert_allclose(outputs(model, same), expected[rows], rtol=1e-10)


def test_many_threads_can_predict_at_once(fitted):
    task, model = fitted
    fresh, (X, _) = pickle.loads(pickle.dumps(model)), mixed(task, 150)
    with ThreadPoolExecutor(8) as threads:
        for each in threads.map(lambda _: outputs(fresh, X), range(16)):
            np.testing.assert_array_equal(each, outputs(model, X))


@pytest.mark.full_bootstrap
def test_the_expected_score_holds_on_new_rows(fitted):
    task, model = fitted
    expected, true = model.expected_score, model.evaluate(*mixed(task, 3000, seed=1))[model.metric]
    assert expected.low < min(true, expected.value) <= max(true, expected.value) < expected.high
    best = model.leaderboard().query("kept and model != algorithm").iloc[0]
    assert model.select(best["model"]).expected_score.value >= best["score"]


def test_a_loaded_model_refits_on_new_rows(tmp_path):
    (X, y), (X_new, y_new) = mixed("regression"), mixed("regression", seed=1)
    quick_fit(X.assign(y=y, w=1.0), "y", sample_weight="w", max_trials=6).save(tmp_path / "model")
    model = automl.load(tmp_path / "model")
    again = model.refit(X_new.assign(y=-10 * y_new, w=2.0))
    assert again.evaluate(X, -10 * y)["r2"] > 0.8
    assert 5 < again.expected_score.value / model.expected_score.value < 20
    members = model.leaderboard().query("weight > 0")["params"].tolist()
    refitted = again.leaderboard().query("model != algorithm")["params"].tolist()
    assert sorted(map(str, refitted)) == sorted(map(str, members))


def test_refit_asks_for_the_groups_that_the_first_fit_had():
    X, y = numeric("binary")
    model = quick_fit(X, y, groups=np.arange(400) // 4)
    with pytest.raises(automl.InputError, match="was given 'groups'"):
        model.refit(X, y)
    assert model.refit(X, 1 - y, groups=np.arange(400) // 4).evaluate(X, y)["accuracy"] < 0.2


def test_intervals_cover_what_they_say_and_widen_with_the_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((6000, 2)), columns=["signal", "noise"])
    y = 5 * X.signal + (0.1 + X.noise) * rng.normal(size=6000)
    model = quick_fit(X[:2000], y[:2000])
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X[2000:], coverage).T
        assert y[2000:].between(low, high).mean() == pytest.approx(coverage, abs=0.04)
    widths = np.ptp(
        model.predict_interval(pd.DataFrame({"signal": 0.5, "noise": [0.05, 0.95]})), axis=1
    )
    assert widths[1] > 2.5 * widths[0]
    assert model.predict_interval(X[:0]).shape == (0, 2)


def test_a_threshold_from_costs_outlasts_a_refit():
    X, y = mixed("binary")
    model = quick_fit(X, y, algorithms="linear", max_trials=1).with_costs(miss=3, false_alarm=1)
    assert model.threshold == model.refit(X, y).threshold == 0.25
    assert model.with_threshold(0.3).refit(X, y).threshold == 0.5
