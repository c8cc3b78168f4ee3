"""Training a multilayer perceptron: the forward pass, its gradients and Adam, on BLAS.

Many batches run in one kernel call, so threads that train side by side never meet at the GIL.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import Integers, Rows, Singles
from automl._core.jit import inlined, kernel, multiply, routine, vectorised
from automl.learners.neural import embeddings
from automl.learners.neural.embeddings import N_KNOTS, WIDTH
from automl.learners.neural.layers import ACTIVATIONS, activate
from automl.learners.trees.losses import exp, tweedie_pulls
from automl.learners.trees.sampling import RandomState, random_below, random_state

SQUARED, QUANTILE, LOGISTIC, SOFTMAX, TWEEDIE = range(5)
_MOST_LOG_RATIO = 12.0  # of a mean to the target's, beyond which the slope would overflow Adam
_MOMENTUM, _SQUARES_MOMENTUM, _EPSILON = 0.9, 0.95, 1e-8
_SCALE_RATE, _BIAS_RATE = 6.0, 0.1
_N_MASKS = 4096


class Examples(NamedTuple):
    inputs: Singles
    places: Singles  # (rows, embedded inputs): where each value lies among its knots
    target: Singles
    weights: Singles
    loss: int
    loss_parameter: float = 0.5  # the quantile, or the Tweedie power


class Network(NamedTuple):
    """RealMLP's parametrisation (Holzmüller, Grinsztajn and Steinwart).

    There, weights start at unit size and each product is divided by the root of its fan-in.
    Here that factor is folded into the weights and their learning rates, which Adam makes the same.
    """

    # A scale per input, the embeddings' increments, then each layer's weights and biases.
    parameters: Singles
    gradients: Singles
    rates: Singles  # of each parameter, relative to the learning rate
    decays: Singles
    moments: Singles
    averages: Singles  # of the parameters over the latest steps: these are what predicts
    memory: float  # of that average, in steps
    starts: Integers  # of each layer's parameters, and the end
    widths: Integers  # of the signals that enter each layer, and of the output
    activation: int
    masks: Singles  # for dropout: a row takes a run of these from a random start
    random: RandomState
    # Working memory. Signals, bends and slopes have a row per layer, with room for a batch.
    signals: Singles
    bends: Singles
    slopes: Singles
    curves: Singles
    lowest: Singles  # these two limit each parameter, and are empty if none is limited
    highest: Singles

    @staticmethod
    def start(
        examples: Examples,
        widths: Sequence[int],  # of the hidden layers and the output
        rng: np.random.Generator,
        *,
        activation: str,
        batch_size: int,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        embedding_rate: float = 0.0,
        memory: float = 1.0,
    ) -> Network:
        n_inputs, n_embedded = examples.inputs.shape[1], examples.places.shape[1]
        widths = [n_inputs + n_embedded * WIDTH, *widths]
        increments = rng.normal(0, embedding_rate, n_embedded * N_KNOTS * WIDTH)
        parts = [(np.ones(n_inputs), _SCALE_RATE, 0.0), (increments, embedding_rate, weight_decay)]
        for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
            size = float(layer < len(widths) - 2)  # the last layer starts at zero
            weights = rng.standard_normal(fan_in * fan_out, np.float32) * size * fan_in**-0.5
            biases = rng.normal(0, size, fan_out)
            parts += [(weights, fan_in**-0.5, weight_decay), (biases, _BIAS_RATE, 0.0)]
        values, rates, decays = zip(*parts, strict=True)
        sizes = list(map(len, values))
        room = len(widths), batch_size * max(widths)
        is_kept = rng.random(_N_MASKS + max(widths)) >= dropout
        return Network(
            parameters=np.concatenate(values, dtype=np.float32),
            gradients=np.zeros(sum(sizes), np.float32),
            rates=np.repeat(np.array(rates, np.float32), sizes),
            decays=np.repeat(np.array(decays, np.float32), sizes),
            moments=np.zeros((2, sum(sizes)), np.float32),
            averages=np.concatenate(values, dtype=np.float32),
            memory=float(memory),
            starts=np.cumsum(sizes)[1::2].copy(),
            widths=np.array(widths, np.int64),
            activation=ACTIVATIONS.index(activation),
            masks=(is_kept / (1 - dropout)).astype(np.float32),
            random=random_state(rng),
            signals=np.empty(room, np.float32),
            bends=np.empty(room, np.float32),
            slopes=np.empty(room, np.float32),
            curves=np.empty(len(increments), np.float32),
            lowest=np.empty(0, np.float32),
            highest=np.empty(0, np.float32),
        )

    def export(self) -> tuple[Singles, tuple[Singles, ...], tuple[Singles, ...]]:
        """Of the average: the curves, the weights with the input scales, and the biases."""
        scales, increments, *layers = np.split(
            self.averages.copy(), [self.starts[0] - len(self.curves), *self.starts[:-1]]
        )
        shaped = [
            layer.reshape(-1, width) for layer, width in zip(layers, self.widths[1:], strict=True)
        ]
        shaped[0][: len(scales)] *= scales[:, None]
        curves = increments.reshape(-1, N_KNOTS, WIDTH).cumsum(axis=1)
        return curves, tuple(each[:-1] for each in shaped), tuple(each[-1] for each in shaped)


@kernel
def train(network: Network, examples: Examples, batches: Rows, rates: Singles, n_done: int) -> None:
    """Take a step for each row of `batches`, at its rate. `n_done` steps came before."""
    for step in range(len(batches)):
        _forward(network, examples, batches[step])
        _differentiate_loss(network, examples, batches[step])
        _backward(network, examples, batches[step])
        _adam(network, rates[step], n_done + step + 1.0)


@inlined
def _forward(network: Network, examples: Examples, batch: Rows) -> None:
    widths, parameters, n_inputs = network.widths, network.parameters, examples.inputs.shape[1]
    embeddings.add_up(parameters[n_inputs:], network.curves)
    for i in range(len(batch)):
        inputs, signals = examples.inputs[batch[i]], network.signals[0][i * widths[0] :]
        for j in range(n_inputs):
            signals[j] = inputs[j] * parameters[j]
        embeddings.look_up(network.curves, examples.places[batch[i]], signals[n_inputs:])
    for layer in range(len(widths) - 1):
        fan_in, fan_out, n_rows = widths[layer], widths[layer + 1], len(batch)
        own = parameters[network.starts[layer] : network.starts[layer + 1]].reshape(-1, fan_out)
        entering = network.signals[layer][: n_rows * fan_in].reshape(n_rows, fan_in)
        leaving = network.signals[layer + 1][: n_rows * fan_out].reshape(n_rows, fan_out)
        multiply(entering, own[:fan_in], leaving)
        for i in range(n_rows if layer + 2 < len(widths) else 0):
            masks = network.masks[random_below(network.random, _N_MASKS) :]
            bends = network.bends[layer + 1][i * fan_out :]
            activate(network.activation, leaving[i], own[fan_in], masks, bends)


@inlined
def _differentiate_loss(network: Network, examples: Examples, batch: Rows) -> None:
    """The slopes of the batch's mean loss at the output."""
    n_outputs = network.widths[-1]
    biases = network.parameters[-n_outputs:]
    for i in range(len(batch)):
        scores, slopes = network.signals[-1][i * n_outputs :], network.slopes[-1][i * n_outputs :]
        targets, weight = examples.target[batch[i]], examples.weights[batch[i]] / len(batch)
        if examples.loss == SOFTMAX:
            total = _exponentiate(scores, biases, slopes)
            for k in range(n_outputs):
                slopes[k] *= weight / total
            slopes[int(targets)] -= weight
        else:
            slopes[0] = weight * _slope(examples, scores[0] + biases[0], targets)


@inlined
def _slope(examples: Examples, score: np.float32, target: np.float32) -> Any:
    if examples.loss == LOGISTIC:
        return 1 / (1 + exp(-score)) - target
    if examples.loss == QUANTILE:
        return 2 * ((score > target) - examples.loss_parameter)
    if examples.loss == TWEEDIE:
        bounded = min(max(float(score), -_MOST_LOG_RATIO), _MOST_LOG_RATIO)
        pull_down, pull_up = tweedie_pulls(bounded, float(target), examples.loss_parameter)
        return pull_down - pull_up
    return score - target


@routine
def _exponentiate(scores: Singles, biases: Singles, odds: Singles) -> float:
    highest, total = scores[0] + biases[0], 0.0
    for k in range(len(biases)):
        highest = max(highest, scores[k] + biases[k])
    for k in range(len(biases)):
        odds[k] = exp(max(scores[k] + biases[k] - highest, np.float32(-25)))
        total += odds[k]
    return total


@inlined
def _backward(network: Network, examples: Examples, batch: Rows) -> None:
    widths, gradients, n_rows = network.widths, network.gradients, len(batch)
    for layer in range(len(widths) - 2, -1, -1):
        fan_in, fan_out = widths[layer], widths[layer + 1]
        first, last = network.starts[layer], network.starts[layer + 1]
        weights = network.parameters[first:last].reshape(-1, fan_out)[:fan_in]
        own = gradients[first:last].reshape(-1, fan_out)
        entering = network.signals[layer][: n_rows * fan_in].reshape(n_rows, fan_in)
        slopes = network.slopes[layer + 1][: n_rows * fan_out].reshape(n_rows, fan_out)
        for i in range(n_rows):
            row, bends, totals = slopes[i], network.bends[layer + 1][i * fan_out :], own[fan_in]
            if layer + 2 < len(widths):
                for j in range(fan_out):
                    row[j] *= bends[j]
            for j in range(fan_out):
                totals[j] += row[j]
        multiply(entering.T, slopes, own[:fan_in])
        multiply(slopes, weights.T, network.slopes[layer][: entering.size].reshape(n_rows, fan_in))

    n_inputs = examples.inputs.shape[1]
    by_knot = gradients[n_inputs : network.starts[0]]
    for i in range(n_rows):
        inputs, row = examples.inputs[batch[i]], network.slopes[0][i * widths[0] :]
        for j in range(n_inputs):
            gradients[j] += inputs[j] * row[j]
        embeddings.share_out(row[n_inputs:], examples.places[batch[i]], by_knot)
    embeddings.add_up_backward(by_knot)


@vectorised
def _adam(network: Network, rate: np.float32, n_steps: float) -> None:
    """Apply the gradients, and clear them for the next step."""
    parameters, gradients = network.parameters, network.gradients
    means, squares = network.moments[0], network.moments[1]
    # Both averages start at zero, which these factors make up for.
    size = np.float32(rate * (1 - _SQUARES_MOMENTUM**n_steps) ** 0.5 / (1 - _MOMENTUM**n_steps))
    for i in range(len(parameters)):
        # The tiny offset keeps an idle weight's averages from decaying into slow denormal numbers.
        gradient = gradients[i] + np.float32(1e-16)
        means[i] += np.float32(1 - _MOMENTUM) * (gradient - means[i])
        squares[i] += np.float32(1 - _SQUARES_MOMENTUM) * (gradient * gradient - squares[i])
        gradients[i] = 0
    for i in range(len(parameters)):
        pull = network.rates[i] * means[i] / (np.sqrt(squares[i]) + np.float32(_EPSILON))
        parameters[i] -= size * pull + rate * network.decays[i] * parameters[i]
    for i in range(len(network.lowest)):
        parameters[i] = min(max(parameters[i], network.lowest[i]), network.highest[i])
    averages, novelty = network.averages, np.float32(1 / max(min(network.memory, n_steps), 1))
    for i in range(len(parameters)):
        averages[i] += novelty * (parameters[i] - averages[i])
