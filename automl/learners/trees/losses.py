"""The losses that boosting minimises.

Each pairs with its canonical link, so every gradient is `mean - truth`. Scores and means are
(outputs, rows).
"""

import math
from typing import Any

import numpy as np

from automl.arrays import Floats
from automl.jit import routine, vectorised

SQUARED, LOGISTIC, SOFTMAX = 0, 1, 2

_LOG_2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(9, -1, -1))
_MAX_EXPONENT = 300.0
_SMALLEST_PROBABILITY = 1e-15


@vectorised
def exp(x: float) -> float:
    """e^x to eleven digits. Unlike a call to the C library, it lets loops vectorise."""
    x = min(max(x, -_MAX_EXPONENT), _MAX_EXPONENT)
    doublings = np.rint(x * (1 / _LOG_2))
    rest = x - doublings * _LOG_2
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    power_of_two: Any = np.int64((np.int32(doublings) + 1023) << 52).view(np.float64)
    return float(series * power_of_two)


@vectorised
def update_means(loss: int, scores: Floats, means: Floats, spare: Floats) -> None:
    """Apply the link: turn scores into predicted values or probabilities."""
    n_outputs, n_rows = scores.shape
    if loss == SQUARED:
        for row in range(n_rows):
            means[0, row] = scores[0, row]
        return
    # Under the logistic loss the other class has a score of 0, and so adds e^0 to the total.
    for row in range(n_rows):
        spare[row] = 1.0 if loss == LOGISTIC else 0.0
    for output in range(n_outputs):
        for row in range(n_rows):
            means[output, row] = exp(scores[output, row])
            spare[row] += means[output, row]
    for output in range(n_outputs):
        for row in range(n_rows):
            means[output, row] /= spare[row]


@vectorised
def update_derivatives(
    loss: int,
    means: Floats,
    output: int,
    target: Floats,
    weights: Floats,
    gradients: Floats,
    hessians: Floats,
) -> None:
    if loss == SQUARED:
        for row in range(len(gradients)):
            gradients[row] = weights[row] * (means[0, row] - target[row])
            hessians[row] = weights[row]
        return
    label = 1 if loss == LOGISTIC else output
    # Friedman's correction for one score more than the classes have degrees of freedom.
    correction = 1.0 if loss == LOGISTIC else len(means) / (len(means) - 1)
    probabilities = means[output]
    for row in range(len(gradients)):
        probability = probabilities[row]
        gradients[row] = weights[row] * (probability - (target[row] == label))
        hessians[row] = weights[row] * correction * probability * (1 - probability)


@routine
def total_loss(loss: int, means: Floats, target: Floats, weights: Floats, first_row: int) -> float:
    """The weighted loss of the rows from `first_row` on."""
    total = 0.0
    for row in range(first_row, len(target)):
        if loss == SQUARED:
            error = means[0, row] - target[row]
            total += weights[row] * error * error
            continue
        if loss == LOGISTIC:
            likelihood = abs(1 - target[row] - means[0, row])
        else:
            likelihood = means[int(target[row]), row]
        total -= weights[row] * math.log(max(likelihood, _SMALLEST_PROBABILITY))
    return total
