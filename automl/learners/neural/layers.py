"""A perceptron's layers, as they predict.

The products are our own here, because how BLAS rounds a row depends on the batch it came in.
"""

from typing import Any

import numpy as np

from automl._core import simd
from automl._core.arrays import Singles
from automl._core.jit import kernel, vectorised
from automl.learners.trees.losses import exp

ACTIVATIONS = ("selu", "mish", "relu")
TILE_ROWS, TILE_COLUMNS = 4, 32
_SELU, _MISH, _RELU, _IDENTITY = range(4)
_ZERO, _ONE, _TWO, _FOUR = map(np.float32, (0, 1, 2, 4))
_SELU_SCALE, _SELU_DEPTH = np.float32(1.0507010), np.float32(1.7580993)
_LIMIT = np.float32(15)  # beyond it an activation is straight, and its slope soon denormal


def padded(weights: Singles, biases: Singles) -> Singles:
    """A layer in whole tiles, with its biases as the last row."""
    width = -(-len(biases) // TILE_COLUMNS) * TILE_COLUMNS
    layer = simd.aligned_empty((len(weights) + 1, width), np.dtype(np.float32))
    layer.fill(0)
    layer[:-1, : len(biases)], layer[-1, : len(biases)] = weights, biases
    return layer


def apply_layer(signals: Singles, layer: Singles, activation: str | None) -> Singles:
    """For a whole number of tiles of rows. Signals beyond the layer's fan-in are padding."""
    leaving = np.empty((len(signals), layer.shape[1]), np.float32)
    kind = ACTIVATIONS.index(activation) if activation else _IDENTITY
    _apply(signals, layer, kind, leaving, np.ones((2, layer.shape[1]), np.float32))
    return leaving


@kernel
def _apply(signals: Singles, layer: Singles, kind: int, leaving: Singles, spare: Singles) -> None:
    for row in range(0, len(signals), TILE_ROWS):
        for column in range(0, layer.shape[1], TILE_COLUMNS):
            first = second = third = fourth = simd.repeat(_ZERO, TILE_COLUMNS)
            for j in range(len(layer) - 1):
                weights = simd.load(layer[j], column, TILE_COLUMNS)
                first = simd.multiply_add(weights, signals[row, j], first)
                second = simd.multiply_add(weights, signals[row + 1, j], second)
                third = simd.multiply_add(weights, signals[row + 2, j], third)
                fourth = simd.multiply_add(weights, signals[row + 3, j], fourth)
            simd.store(leaving[row], column, first)
            simd.store(leaving[row + 1], column, second)
            simd.store(leaving[row + 2], column, third)
            simd.store(leaving[row + 3], column, fourth)
        for each in range(row, row + TILE_ROWS):
            activate(kind, leaving[each], layer[-1], spare[0], spare[1])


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
