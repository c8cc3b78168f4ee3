import pickle

import numpy as np
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

import automl
from automl.learners.registry import ALGORITHMS
from tables import mixed


def outputs(model, X):
    return model.predict(X) if model.task == "regression" else model.predict_proba(X)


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
    assert board["score"].is_monotonic_increasing
    assert board["weight"].sum() == pytest.approx(1)
    assert board.query("selected")["model"].tolist() == [model.name]
    assert (board[["fit_seconds", "predict_ms"]] > 0).all(axis=None)
    assert set(board["validated_by"]) == {"cv", "oob"}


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


def test_unseen_categories_and_first_gaps_get_an_answer(fitted):
    _, model = fitted
    row = {"amount": 1.0, "shop": "new", "size": None, "member": None, "day": "1900-01-01"}
    assert np.isfinite(outputs(model, row)).all()


def test_a_model_pickles(fitted):
    task, model = fitted
    X, _ = mixed(task, 20)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
