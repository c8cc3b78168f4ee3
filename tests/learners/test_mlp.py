import numpy as np
import pytest

from automl.learners import MLPRegressor
from automl.learners.network import ACTIVATIONS, Network
from tables import numeric

TEXTBOOK = {
    "selu": lambda x: 1.0507010 * np.where(x > 0, x, 1.6732632 * np.expm1(x)),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
    "relu": lambda x: x.clip(min=0),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_match_finite_differences(activation):
    rng = np.random.default_rng(0)
    network, inputs = (
        Network([3, 5, 4, 2], activation, rng),
        rng.normal(size=(6, 3)).astype(np.float32),
    )
    flat, scales, weights, biases = network.parameters
    flat[:] = rng.normal(size=len(flat)) / 1.5

    def half_squares():
        signals = inputs.astype(float) * scales
        for layer in range(2):
            signals = TEXTBOOK[activation](signals @ weights[layer] + biases[layer])
        return ((signals @ weights[2] + biases[2]) ** 2).sum() / 2

    expected = []
    for at, value in enumerate(flat.copy()):
        ends = []
        for flat[at] in (value + 2**-12, value - 2**-12, value):
            ends.append(half_squares())
        expected.append((ends[0] - ends[1]) * 2**11)
    np.testing.assert_allclose(
        network.gradients(inputs, lambda scores: scores), expected, rtol=2e-3, atol=1e-3
    )


def test_steps_are_adams():
    network, rng = Network([1, 1], "relu", np.random.default_rng(0)), np.random.default_rng(1)
    expected, mean, square = network.parameters.flat.astype(float), 0, 0
    for step in range(1, 6):
        gradients = rng.normal(size=3).astype(np.float32)
        network.step(gradients, 0.01)
        mean, square = 0.9 * mean + 0.1 * gradients, 0.95 * square + 0.05 * gradients**2
        expected -= (
            0.01
            * np.array([6, 1, 0.1])
            * mean
            / (1 - 0.9**step)
            / np.sqrt(square / (1 - 0.95**step))
        )
    np.testing.assert_allclose(network.parameters.flat, expected, atol=1e-6)


def test_validation_rows_keep_the_epoch_before_overfitting():
    X, y = numeric("regression", 600)
    y += 2 * np.random.default_rng(1).normal(size=600)
    last, best = (MLPRegressor(n_epochs=400, width=64, random_state=0) for _ in range(2))
    last.fit(X[:100], y[:100])
    best.fit(X[:100], y[:100], X_val=X[100:300], y_val=y[100:300])
    assert best.score(X[300:], y[300:]) > last.score(X[300:], y[300:]) + 0.1
