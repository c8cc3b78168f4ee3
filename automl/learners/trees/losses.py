"""The losses that boosting minimises. Scores and probabilities are (outputs, rows)."""

import math
from typing import Any, NamedTuple

import numpy as np

from automl._core.arrays import Floats, Rows, Singles
from automl._core.jit import inlined, routine, vectorised

SQUARED, QUANTILE, HUBER, TWEEDIE, LOGISTIC, SOFTMAX = range(6)

_ONE = np.float32(1)
_LOG_2 = np.float32(math.log(2))
_PER_LOG_2 = np.float32(1 / math.log(2))
_EXP_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))
_MAX_EXPONENT = np.float32(60)
_SMALLEST_PROBABILITY = 1e-15


class Objective(NamedTuple):
    """The loss and the rows it is measured on: the training rows, then the validation rows."""

    loss: int
    quantile: float  # the one to predict or, for Huber's loss, where it turns linear
    target: Floats
    weights: Floats
    scores: Floats
    probabilities: Singles  # kept only under the softmax, whose outputs need each other
    power: float = 1.0  # of the Tweedie loss


@vectorised
def exp(x: np.float32) -> np.float32:
    """e^x to six digits. Unlike a call to the C library, it lets loops vectorise."""
    x = min(max(x, -_MAX_EXPONENT), _MAX_EXPONENT)
    doublings = np.rint(x * _PER_LOG_2)
    rest = x - doublings * _LOG_2
    series = np.float32(0)
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    power_of_two: Any = np.int32((np.int32(doublings) + 127) << 23).view(np.float32)
    return np.float32(series * power_of_two)


@inlined
def tweedie_pulls(score: float, target: float, power: float) -> tuple[float, float]:
    """The slope of the loss at the logarithm of a mean is the first of these less the second."""
    return exp(np.float32((2 - power) * score)), target * exp(np.float32((1 - power) * score))  # type: ignore[return-value]


@vectorised
def update_probabilities(scores: Floats, probabilities: Singles, totals: Singles) -> None:
    for row in range(len(totals)):
        totals[row] = 0
    for output in range(len(probabilities)):
        for row in range(len(totals)):
            probabilities[output, row] = exp(np.float32(scores[output, row]))
            totals[row] += probabilities[output, row]
    for output in range(len(probabilities)):
        for row in range(len(totals)):
            probabilities[output, row] /= totals[row]


@vectorised
def differentiate(
    objective: Objective,
    output: int,
    delta: float,
    weights: Floats,
    gradients: Singles,
    hessians: Singles,
) -> None:
    """The weighted derivatives for one output. `delta` is where Huber's loss turns linear."""
    loss, scores, target = objective.loss, objective.scores[output], objective.target
    if loss == LOGISTIC:
        for row in range(len(gradients)):
            odds, weight = exp(np.float32(scores[row])), np.float32(weights[row])
            against = _ONE / (_ONE + odds)
            gradients[row] = weight * against * (-_ONE if target[row] else odds)
            hessians[row] = weight * odds * against * against
    elif loss == SOFTMAX:
        # Friedman's correction for one score more than the classes have degrees of freedom.
        correction = np.float32(len(objective.scores) / (len(objective.scores) - 1))
        probabilities, label = objective.probabilities[output], float(output)
        for row in range(len(gradients)):
            probability, weight = probabilities[row], np.float32(weights[row])
            gradients[row] = weight * (probability - np.float32(target[row] == label))
            hessians[row] = weight * correction * probability * (_ONE - probability)
    elif loss == TWEEDIE:
        power = objective.power
        for row in range(len(gradients)):
            pull_down, pull_up = tweedie_pulls(scores[row], target[row], power)
            gradients[row] = weights[row] * (pull_down - pull_up)
            hessians[row] = weights[row] * ((2 - power) * pull_down + (power - 1) * pull_up)
    else:
        for row in range(len(gradients)):
            error = scores[row] - target[row]
            slope = (
                (error >= 0) - objective.quantile
                if loss == QUANTILE
                else min(max(error, -delta), delta)
            )
            gradients[row], hessians[row] = weights[row] * slope, weights[row]


@vectorised
def differentiate_halves(
    objective: Objective, classes: Rows, weights: Floats, gradients: Singles, hessians: Singles
) -> None:
    """The derivatives of the log loss of telling `classes` from all the others."""
    for row in range(len(gradients)):
        gradients[row] = hessians[row] = 0
    for label in classes:
        probabilities, value = objective.probabilities[label], float(label)
        for row in range(len(gradients)):
            hessians[row] += probabilities[row]
            gradients[row] += np.float32(objective.target[row] == value)
    for row in range(len(gradients)):
        probability, weight = min(hessians[row], _ONE), np.float32(weights[row])
        gradients[row] = weight * (probability - gradients[row])
        hessians[row] = weight * probability * (_ONE - probability)


@routine
def total_loss(objective: Objective, first_row: int, last_row: int) -> float:
    """The weighted loss of a slice of the rows."""
    loss, total = objective.loss, 0.0
    for row in range(first_row, last_row):
        score, targets = objective.scores[0, row], objective.target[row]
        if loss == SQUARED:
            row_loss = (score - targets) * (score - targets)
        elif loss == LOGISTIC:
            row_loss = math.log(1.0 + exp(np.float32(-score if targets else score)))
        elif loss == SOFTMAX:
            row_loss = -math.log(
                max(objective.probabilities[int(targets), row], _SMALLEST_PROBABILITY)
            )
        elif loss == TWEEDIE:
            power = objective.power
            pull_down, pull_up = tweedie_pulls(score, targets, power)
            row_loss = score if power == 2 else pull_down / (2 - power)
            row_loss += -targets * score if power == 1 else pull_up / (power - 1)
        else:  # Huber's own loss changes with every round, so the absolute error stands in
            quantile = objective.quantile if loss == QUANTILE else 0.5
            row_loss = (score - targets) * ((score >= targets) - quantile)
        total += objective.weights[row] * row_loss
    return total


@routine
def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    """The least value at or below which this share of the weight lies. Reorders both arrays."""
    wanted = 0.0
    for weight in weights:
        wanted += share * weight
    first, last = 0, len(values)
    while True:
        pivot, below, above, at = values[(first + last) // 2], first, last, first
        weight_below = weight_equal = 0.0
        while at < above:  # into values below, equal to and above the pivot
            value, weight, other = values[at], weights[at], at
            if value < pivot:
                other, below, weight_below = below, below + 1, weight_below + weight
            elif value > pivot:
                other = above = above - 1
            else:
                weight_equal += weight
            values[at], weights[at] = values[other], weights[other]
            values[other], weights[other] = value, weight
            at += not value > pivot
        if wanted <= weight_below and below > first:
            last = below
        elif wanted > weight_below + weight_equal and above < last:
            first, wanted = above, wanted - weight_below - weight_equal
        else:
            return float(pivot)
