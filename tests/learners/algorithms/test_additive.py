import numpy as np
import pytest

from automl.learners import AdditiveClassifier, AdditiveRegressor
from automl.learners.additive import cycles
from tables import numeric

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-2, 2, (2, 1500, 5))


def test_it_finds_a_smooth_curve_a_jump_and_a_pair():
    def signal(X):
        return np.sin(2 * X[:, 0]) + (X[:, 1] > 0.5) + np.sign(X[:, 2]) * X[:, 3] / 2

    model = AdditiveRegressor(n_pairs=1, random_state=0).fit(
        X, signal(X) + RNG.normal(0, 0.3, 1500)
    )
    assert model.pipeline_.predictor.pairs.tolist() == [[2, 3]]
    assert np.std(model.predict(NEW) - signal(NEW)) < 0.25
    assert model.feature_importances_[4] < 0.03


def test_without_pairs_a_columns_effect_is_the_same_in_every_row():
    model = AdditiveRegressor(n_pairs=0, loss="poisson").fit(
        X, RNG.poisson(np.exp(X[:, 0] * X[:, 1] / 2 + X[:, 0]))
    )
    low, high = (model.predict(np.where(np.arange(5) == 0, value, NEW)) for value in (-1, 1))
    np.testing.assert_allclose(high / low, high[0] / low[0])
    assert np.log(high[0] / low[0]) == pytest.approx(2, abs=0.6)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_it_learns_classes_with_missing_values(task):
    train, test = (numeric(task, seed=seed, missing=0.05) for seed in (0, 1))
    assert AdditiveClassifier(random_state=0).fit(*train).score(*test) > 0.8


def test_a_pairs_gain_is_that_of_its_best_corner():
    cells, derivatives = (
        RNG.integers(16, size=(2, 200), dtype=np.uint8),
        RNG.random((2, 200), np.float32),
    )
    derivatives[0] -= 0.5
    gains, scratch = np.zeros(1), cycles.Scratch.allocate(0, 0, np.zeros(1, np.uint64))
    cycles.measure_pairs(
        cells, np.array([[0, 1]]), *derivatives, 2.0, scratch, np.empty(200, np.uint8), gains
    )
    slow = []
    for first, second in np.ndindex(16, 16):
        quadrants = 2 * (cells[0] > first) + (cells[1] > second)
        pulls, masses = (np.bincount(quadrants, each) for each in derivatives)
        slow.append((pulls**2 / (masses + 2)).sum())
    assert gains[0] == pytest.approx(max(slow), rel=1e-5)
