"""Fitted ways to turn the predictions of several members into one.

Members are added up one by one, never through BLAS, whose rounding depends on the batch.
"""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from automl._core.arrays import Floats, softmax
from automl._core.stored import stored
from automl.validation.targets import UNBOUNDED, Bounds

# Forests predict exact zeros, which would veto a class in a sum of logarithms.
_PROBABILITY_FLOOR = 1e-4
_TIE_BREAK = 1e-6


@stored("Average")
class Average:
    """A weighted mean of probabilities or values."""

    weights: Floats

    def combine(self, predictions: Iterable[Floats]) -> Floats:
        # The weights are counts, so the mean of probabilities cannot round to more than one.
        return _weighted_sum(self.weights, predictions) / float(self.weights.sum())


@stored("Vote")
class Vote:
    """The share of members that name each class. Their probabilities settle a tie."""

    weights: Floats

    def combine(self, predictions: Iterable[Floats]) -> Floats:
        return Average(self.weights).combine(map(as_ballots, predictions))


@stored("Linear")
class Linear:
    """A meta-learner: linear in the members' values, their logarithms or their log odds."""

    weights: Floats
    bias: Floats  # per class, or one for values
    has_log_link: bool = False

    def combine(self, predictions: Iterable[Floats]) -> Floats:
        return self.from_sum(_weighted_sum(self.weights, map(self.as_input, predictions)))

    def as_input(self, predictions: Floats) -> Floats:
        if len(self.bias) > 1:
            return as_log_odds(predictions)
        return np.log(predictions) if self.has_log_link else predictions

    def from_sum(self, weighted_inputs: Floats) -> Floats:
        scores = self.bias + weighted_inputs
        if len(self.bias) > 1:
            return softmax(scores)
        return np.exp(scores) if self.has_log_link else scores

    def after(self, first: "Linear") -> "Linear":
        """Two lines on one member's values as one."""
        return Linear(self.weights * first.weights, self.bias + self.weights * first.bias)


Combiner: TypeAlias = Average | Vote | Linear


def within(bounds: Bounds, predictions: Floats) -> Floats:
    return predictions if bounds == UNBOUNDED else predictions.clip(*bounds)


def as_ballots(probabilities: Floats) -> Floats:
    is_likeliest = np.arange(probabilities.shape[-1]) == probabilities.argmax(-1, keepdims=True)
    ballots: Floats = (1 - _TIE_BREAK) * is_likeliest + _TIE_BREAK * probabilities
    return ballots


def as_log_odds(probabilities: Floats) -> Floats:
    return np.log(probabilities + _PROBABILITY_FLOOR)


def _weighted_sum(weights: Floats, predictions: Iterable[Floats]) -> Floats:
    terms = (weight * each for weight, each in zip(weights, predictions, strict=True))
    total: Floats = next(terms)
    for term in terms:
        total += term
    return total
