"""A perceptron's layers, as they predict."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from automl._core.arrays import Integers, Singles
from automl._core.jit import kernel, vectorised
from automl._core.products import (
    aligned,
    as_panels,
    in_whole_tiles,
    product_in,
    rows_at_once,
    tile_width,
)
from automl.learners.neural.embeddings import look_up
from automl.learners.trees.losses import exp

ACTIVATIONS = ("selu", "mish", "relu")
_COLUMNS, _multiply = tile_width(np.float32), product_in(np.float32)
_SELU, _MISH, _RELU, _IDENTITY = range(4)
_ZERO, _ONE, _TWO, _FOUR = map(np.float32, (0, 1, 2, 4))
_SELU_SCALE, _SELU_DEPTH = np.float32(1.0507010), np.float32(1.7580993)
_LIMIT = np.float32(15)  # beyond it an activation is straight, and its slope soon denormal


def packed(weights: Sequence[Singles], biases: Sequence[Singles]) -> Singles:
    """The layers end to end: each one's weights as panels, and then its biases."""
    parts: list[Any] = []
    for own, bias in zip(weights, biases, strict=True):
        parts += [as_panels(own), in_whole_tiles(bias[None])]
    return cast(Singles, aligned(parts))


def forward(
    inputs: Singles, places: Singles, curves: Singles, layers: Singles, widths: Integers, kind: int
) -> Singles:
    """`widths` are those of the signals that enter each layer, of the output, and the largest."""
    scores = np.empty((len(inputs), widths[-2]), np.float32)
    signals = np.zeros((3, rows_at_once(len(inputs)), widths[-1] + _COLUMNS), np.float32)
    _forward(inputs, places, curves, layers, widths, kind, signals, scores)
    return scores


@kernel
def _forward(
    inputs: Singles,
    places: Singles,
    curves: Singles,
    layers: Singles,
    widths: Integers,
    kind: int,
    signals: Singles,
    scores: Singles,
) -> None:
    n_layers, masks, bends = len(widths) - 2, signals[2, 0], signals[2, 1]
    for j in range(len(masks)):
        masks[j] = 1
    for first in range(0, len(inputs), signals.shape[1]):
        n_rows, start = min(signals.shape[1], len(inputs) - first), 0
        for row in range(n_rows):
            own, entering = inputs[first + row], signals[0, row]
            for j in range(len(own)):
                entering[j] = own[j]
            look_up(curves, places[first + row], entering[len(own) :])
        for layer in range(n_layers):
            fan_in, leaving = int(widths[layer]), signals[1 - layer % 2]
            fan_out = (int(widths[layer + 1]) + _COLUMNS - 1) // _COLUMNS * _COLUMNS
            panels = layers[start : start + fan_in * fan_out]
            _multiply(signals[layer % 2], n_rows, fan_in, panels, leaving)
            start += len(panels)
            activation = kind if layer + 1 < n_layers else _IDENTITY
            for row in range(n_rows):
                activate(activation, leaving[row][:fan_out], layers[start:], masks, bends)
            start += fan_out
        for row in range(n_rows):
            for k in range(scores.shape[1]):
                scores[first + row, k] = signals[n_layers % 2, row, k]


@vectorised
def activate(kind: int, signals: Singles, biases: Singles, masks: Singles, bends: Singles) -> None:
    """Add the biases, then apply the activation and the masks. `bends` receives the derivative."""
    if kind == _SELU:
        for i in range(len(signals)):
            x = signals[i] + biases[i]
            below = _SELU_DEPTH * exp(max(x, -_LIMIT))
            signals[i] = masks[i] * (_SELU_SCALE * x if x > 0 else below - _SELU_DEPTH)
            bends[i] = masks[i] * (_SELU_SCALE if x > 0 else below)
    elif kind == _MISH:  # x tanh(log(1 + e^x)), in which the tanh is a ratio of powers of e^x
        for i in range(len(signals)):
            x = max(signals[i] + biases[i], -_LIMIT)
            power: Any = exp(min(x, _LIMIT))
            inverse = _ONE / (power * (power + _TWO) + _TWO)
            gate = power * (power + _TWO) * inverse
            signals[i] = masks[i] * x * gate
            bends[i] = masks[i] * (gate + x * _FOUR * power * (power + _ONE) * inverse * inverse)
    elif kind == _RELU:
        for i in range(len(signals)):
            x = signals[i] + biases[i]
            signals[i], bends[i] = masks[i] * max(x, _ZERO), masks[i] if x > 0 else _ZERO
    else:
        for i in range(len(signals)):
            signals[i] += biases[i]
