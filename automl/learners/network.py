"""A multilayer perceptron's arithmetic: the forward pass, its gradients and Adam."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from automl.arrays import AnyArray, Singles
from automl.jit import kernel, vectorised
from automl.learners.trees.losses import exp

ACTIVATIONS = ("selu", "mish", "relu")
_SELU, _MISH, _RELU = range(3)
_ZERO, _ONE, _TWO, _FOUR = map(np.float32, (0, 1, 2, 4))
_SELU_SCALE, _SELU_DEPTH = np.float32(1.0507010), np.float32(1.7580993)
_MISH_LINEAR_FROM = np.float32(15)
_MOMENTUM, _SQUARES_MOMENTUM, _EPSILON = 0.9, 0.95, 1e-8
_SCALE_RATE, _BIAS_RATE = 6.0, 0.1


class Parameters(NamedTuple):
    """Views of one flat array, so that a single pass updates them all."""

    flat: Singles
    scales: Singles  # per input
    weights: list[Singles]
    biases: list[Singles]

    @staticmethod
    def zeros(widths: Sequence[int]) -> Parameters:
        shapes = list(pairwise(widths))
        sizes = [widths[0], *(rows * columns for rows, columns in shapes), *widths[1:]]
        flat = np.zeros(sum(sizes), np.float32)
        scales, *parts = np.split(flat, np.cumsum(sizes)[:-1])
        weights = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]
        return Parameters(flat, scales, weights, parts[len(shapes) :])


class Network:
    """RealMLP's parametrisation (Holzmüller, Grinsztajn and Steinwart).

    There, weights start at unit size and each product is divided by the root of its fan-in.
    Here that factor is folded into the weights and their learning rates, which Adam makes the same.
    """

    def __init__(self, widths: Sequence[int], activation: str, rng: np.random.Generator) -> None:
        self.parameters, self._gradients, self._rates = (Parameters.zeros(widths) for _ in range(3))
        self._moments = np.zeros((2, len(self._rates.flat)), np.float32)
        self._activation, self._n_steps = ACTIVATIONS.index(activation), 0
        self.parameters.scales[:], self._rates.scales[:] = 1, _SCALE_RATE
        for layer, (weights, biases) in enumerate(
            zip(self.parameters.weights, self.parameters.biases, strict=True)
        ):
            self._rates.weights[layer][:], self._rates.biases[layer][:] = (
                len(weights) ** -0.5,
                _BIAS_RATE,
            )
            if layer < len(widths) - 2:  # the last layer starts at zero
                weights[:] = rng.standard_normal(weights.shape, np.float32) * len(weights) ** -0.5
                biases[:] = rng.standard_normal(len(biases), np.float32)

    def gradients(self, inputs: Singles, slopes_of: Callable[[Singles], AnyArray]) -> Singles:
        """The flat gradient, given the loss's gradient as a function of the output scores."""
        weights, gradients = self.parameters.weights, self._gradients
        signals, bends = [inputs * self.parameters.scales], []
        for layer in range(len(weights) - 1):
            signals.append(signals[-1] @ weights[layer])
            bends.append(np.empty_like(signals[-1]))
            _activate(self._activation, signals[-1], self.parameters.biases[layer], bends[-1])
        slopes = slopes_of(signals[-1] @ weights[-1] + self.parameters.biases[-1]).astype(
            np.float32, order="C"
        )
        for layer in reversed(range(len(weights))):
            np.matmul(signals[layer].T, slopes, out=gradients.weights[layer])
            slopes.sum(axis=0, out=gradients.biases[layer])
            slopes = np.dot(slopes, weights[layer].T)
            slopes *= bends[layer - 1] if layer else inputs
        slopes.sum(axis=0, out=gradients.scales)
        return gradients.flat

    def step(self, gradients: Singles, rate: float) -> None:
        self._n_steps += 1
        # Both averages start at zero, which these factors make up for.
        rate *= (1 - _SQUARES_MOMENTUM**self._n_steps) ** 0.5 / (1 - _MOMENTUM**self._n_steps)
        _adam(self.parameters.flat, gradients, self._moments, self._rates.flat, np.float32(rate))

    def layers(self) -> tuple[tuple[Singles, ...], tuple[Singles, ...]]:
        """Copies of the weights, with the input scales folded in, and of the biases."""
        first, *others = self.parameters.weights
        weights = first * self.parameters.scales[:, None], *map(np.copy, others)
        return weights, tuple(map(np.copy, self.parameters.biases))


def forward(
    inputs: AnyArray, weights: Sequence[Singles], biases: Sequence[Singles], activation: str
) -> AnyArray:
    """The output scores. Products are summed in the precision of `inputs`."""
    signals = inputs
    for layer in range(len(weights) - 1):
        hidden = (signals @ weights[layer]).astype(np.float32, copy=False)
        _activate(ACTIVATIONS.index(activation), hidden, biases[layer], np.empty_like(hidden))
        signals = hidden.astype(inputs.dtype, copy=False)
    scores: AnyArray = signals @ weights[-1] + biases[-1]
    return scores


@kernel
def _activate(activation: int, signals: Singles, biases: Singles, bends: Singles) -> None:
    """Add the biases and apply the activation in place; `bends` receives its derivative."""
    for row in range(len(signals)):
        _activate_row(activation, signals[row], biases, bends[row])


@vectorised
def _activate_row(activation: int, signals: Singles, biases: Singles, bends: Singles) -> None:
    if activation == _SELU:
        for i in range(len(signals)):
            x = signals[i] + biases[i]
            below = _SELU_DEPTH * exp(x)
            signals[i] = _SELU_SCALE * x if x > 0 else below - _SELU_DEPTH
            bends[i] = _SELU_SCALE if x > 0 else below
    elif activation == _MISH:  # x tanh(log(1 + e^x)), in which the tanh is a ratio of powers of e^x
        for i in range(len(signals)):
            x = signals[i] + biases[i]
            power: Any = exp(min(max(x, -_MISH_LINEAR_FROM), _MISH_LINEAR_FROM))
            inverse = _ONE / (power * (power + _TWO) + _TWO)
            gate = power * (power + _TWO) * inverse
            signals[i] = x * gate
            bends[i] = gate + x * _FOUR * power * (power + _ONE) * inverse * inverse
    else:
        for i in range(len(signals)):
            signals[i] = max(signals[i] + biases[i], _ZERO)
            bends[i] = signals[i] > 0


@kernel
def _adam(
    parameters: Singles, gradients: Singles, moments: Singles, rates: Singles, rate: np.float32
) -> None:
    means, squares = moments[0], moments[1]
    for i in range(len(parameters)):
        # The tiny offset keeps an idle weight's averages from decaying into slow denormal numbers.
        gradient = gradients[i] + np.float32(1e-16)
        means[i] += np.float32(1 - _MOMENTUM) * (gradient - means[i])
        squares[i] += np.float32(1 - _SQUARES_MOMENTUM) * (gradient * gradient - squares[i])
        parameters[i] -= rate * rates[i] * means[i] / (np.sqrt(squares[i]) + np.float32(_EPSILON))
