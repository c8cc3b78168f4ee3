import numpy as np
import pytest
from scipy.special import logsumexp

from automl.learners import MLPRegressor
from automl.learners.neural import network
from automl.learners.neural.embeddings import N_KNOTS, WIDTH, find_knots, places_among
from automl.learners.neural.layers import ACTIVATIONS
from automl.learners.neural.network import Examples, Network
from tables import numeric

TEXTBOOK = {
    "selu": lambda x: 1.0507010 * np.where(x > 0, x, 1.6732632 * np.expm1(x)),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
    "relu": lambda x: x.clip(min=0),
}
LOSSES = {
    network.SQUARED: lambda scores, y: (scores[:, 0] - y) ** 2 / 2,
    network.QUANTILE: lambda scores, y: np.maximum(
        1.4 * (y - scores[:, 0]), 0.6 * (scores[:, 0] - y)
    ),
    network.TWEEDIE: lambda scores, y: (
        np.exp(0.3 * scores[:, 0]) / 0.3 + y * np.exp(-0.7 * scores[:, 0]) / 0.7
    ),
    network.LOGISTIC: lambda scores, y: np.logaddexp(0, scores[:, 0]) - y * scores[:, 0],
    network.SOFTMAX: lambda scores, y: (
        logsumexp(scores, axis=1) - scores[np.arange(len(y)), y.astype(int)]
    ),
}


def slow_scores(inputs, embedded, knots, curves, weights, biases, activation):
    embeddings = [
        np.interp(inputs[:, column], own[np.isfinite(own)], curve[np.isfinite(own), k])
        for column, own, curve in zip(embedded, knots, curves, strict=True)
        for k in range(WIDTH)
    ]
    signals = np.column_stack([inputs, *embeddings])
    for layer, bias in zip(weights[:-1], biases, strict=False):
        signals = TEXTBOOK[activation](signals @ layer + bias)
    return signals @ weights[-1] + biases[-1]


def take_step(net, examples, rate, n_done):
    batch = np.arange(len(examples.inputs), dtype=np.uint32)[None]
    network.train(net, examples, batch, np.array([rate], np.float32), n_done)


@pytest.mark.parametrize(
    ("activation", "loss"), list(zip([*ACTIVATIONS, "mish", "mish"], LOSSES, strict=True))
)
def test_gradients_match_finite_differences(activation, loss):
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.normal(size=7), np.arange(7) % 2]).astype(np.float32)
    embedded, knots = find_knots(inputs, 4)
    target, weights = np.arange(7, dtype=np.float32) % 2, rng.random(7, np.float32)
    places, parameter = places_among(knots, embedded, inputs), 0.7 + (loss == network.TWEEDIE)
    examples = Examples(inputs, places, target, weights, loss, parameter)
    widths = [5, 4, 3 if loss == network.SOFTMAX else 1]
    net = Network.start(examples, widths, rng, activation=activation, batch_size=7)
    net.parameters[:] = rng.normal(size=len(net.parameters)) / 2

    def mean_loss(at, change):
        parameters = net.parameters.astype(float)
        parameters[at] += change
        scores = slow_scores(
            inputs, embedded, knots, *net._replace(averages=parameters).export(), activation
        )
        return (weights * LOSSES[loss](scores, target)).mean()

    expected = [
        (mean_loss(at, 1e-5) - mean_loss(at, -1e-5)) / 2e-5 for at in range(len(net.parameters))
    ]
    take_step(net, examples, 0, 0)
    assert embedded.tolist() == [0]
    np.testing.assert_allclose(net.moments[0] / 0.1, expected, rtol=2e-3, atol=2e-4)


def test_steps_are_adams_with_decay():
    one = np.ones((1, 1), np.float32)
    examples = Examples(2 * one, one[:, :0].copy(), one[0], one[0], network.SQUARED)
    net = Network.start(
        examples, [1], np.random.default_rng(0), activation="relu", batch_size=1, weight_decay=0.5
    )
    expected, mean, square = net.parameters.astype(float), 0, 0
    for step in range(1, 6):
        scale, weight, bias = expected
        gradients = (2 * scale * weight + bias - 1) * np.array([2 * weight, 2 * scale, 1])
        mean, square = 0.9 * mean + 0.1 * gradients, 0.95 * square + 0.05 * gradients**2
        pull = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-8)
        expected -= 0.01 * (np.array([6, 1, 0.1]) * pull + np.array([0, 0.5, 0]) * expected)
        take_step(net, examples, 0.01, step - 1)
    np.testing.assert_allclose(net.parameters, expected, atol=1e-5)


@pytest.mark.parametrize("n_knots", [0, 5, N_KNOTS])
def test_predictions_are_the_textbooks_and_exactly_the_same_in_any_batch(n_knots):
    X, y = numeric("regression", 203)
    model = MLPRegressor(n_epochs=9, width=37, n_knots=n_knots, dropout=0.1, random_state=0).fit(
        X[:100], y[:100]
    )
    net = model.pipeline_.predictor
    scores = slow_scores(
        X / np.sqrt(1 + X**2 / 9),
        net.embedded,
        net.knots,
        net.curves,
        net.weights,
        net.biases,
        "mish",
    )
    np.testing.assert_allclose(net.predict(X), scores * net.unit + net.centre, atol=1e-3)
    np.testing.assert_array_equal(net.predict(X[6:9]), net.predict(X)[6:9])


def test_embeddings_let_it_follow_a_sharp_step():
    x = np.random.default_rng(0).random((2000, 1))
    y = np.floor(8 * x[:, 0]) % 2
    plain, embedded = (
        MLPRegressor(n_epochs=15, width=16, n_knots=n, random_state=0).fit(x, y).score(x, y)
        for n in (0, 32)
    )
    assert embedded > 0.7 > 0.5 > plain


def test_validation_rows_keep_the_epoch_before_overfitting():
    X, y = numeric("regression", 600)
    y += 2 * np.random.default_rng(1).normal(size=600)
    last, best = (MLPRegressor(n_epochs=400, width=64, random_state=0) for _ in range(2))
    last.fit(X[:100], y[:100])
    best.fit(X[:100], y[:100], X_val=X[100:300], y_val=y[100:300])
    assert best.score(X[300:], y[300:]) > last.score(X[300:], y[300:]) + 0.1


def test_what_predicts_is_the_moving_average_of_the_steps():
    one = np.ones((1, 1), np.float32)
    examples = Examples(2 * one, one[:, :0].copy(), one[0], one[0], network.SQUARED)
    rng = np.random.default_rng(0)
    net, expected = Network.start(examples, [1], rng, activation="relu", batch_size=1, memory=3), 0
    for step in range(1, 7):
        take_step(net, examples, 0.01, step - 1)
        expected += (net.parameters - expected) / min(step, 3)
    np.testing.assert_allclose(net.averages, expected, atol=1e-6)
