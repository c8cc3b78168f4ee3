"""Smooth losses of (outputs, rows) scores, and the optimiser that linear models share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from automl._core.arrays import Floats
from automl._core.deadline import StopSignal
from automl.metrics.deviance import unit_deviances

_TYPICAL_CURVATURE = 4.0  # for the losses that have no greatest one
_CORNER = 0.005  # in standard deviations of the target


class Loss(NamedTuple):
    # From scores to their weighted mean loss and its gradient. It may overwrite the scores.
    evaluate: Callable[[Floats], tuple[float, Floats]]
    n_outputs: int
    curvature: float  # the most that the loss of one row bends

    def over(self, unit: float, unit_of_scores: float = 1.0) -> "Loss":
        """In this unit of loss, and for scores in `unit_of_scores`."""

        def evaluate(scores: Floats) -> tuple[float, Floats]:
            value, slopes = self.evaluate(scores * unit_of_scores)
            return value / unit, slopes * (unit_of_scores / unit)

        return Loss(evaluate, self.n_outputs, self.curvature * unit_of_scores**2 / unit)


def log_loss(labels: Floats, n_outputs: int, weights: Floats) -> Loss:
    """With one output, that is the log odds of class 1; with more, a softmax."""
    shares = weights / weights.sum()
    true_cells = labels.astype(np.intp) * len(labels) + np.arange(len(labels))

    def logistic(scores: Floats) -> tuple[float, Floats]:
        odds = np.exp(scores.clip(max=700))
        losses, slopes = np.log1p(odds) - labels * scores, odds / (1 + odds) - labels
        return float(losses[0] @ shares), slopes * shares

    def softmax(scores: Floats) -> tuple[float, Floats]:
        scores -= scores.max(axis=0)
        true_scores, odds = scores.ravel()[true_cells], np.exp(scores, order="C")
        totals = odds.sum(axis=0)
        odds *= shares / totals
        odds.ravel()[true_cells] -= shares
        return float((np.log(totals) - true_scores) @ shares), odds

    return Loss(logistic, 1, 0.25) if n_outputs == 1 else Loss(softmax, n_outputs, 0.5)


def squared_error(values: Floats, weights: Floats, epsilon: float = 0.0) -> Loss:
    """Half the square of what the error exceeds `epsilon` by."""
    shares = weights / weights.sum()

    def evaluate(scores: Floats) -> tuple[float, Floats]:
        excess = scores - values
        excess -= excess.clip(-epsilon, epsilon)
        return float(excess[0] ** 2 @ shares) / 2, excess * shares

    return Loss(evaluate, 1, 1.0)


def deviance(values: Floats, weights: Floats, power: float) -> Loss:
    """Half of Tweedie's, where a score is the logarithm of the mean."""
    shares = weights / weights.sum()

    def evaluate(scores: Floats) -> tuple[float, Floats]:
        means = np.exp(scores.clip(-50, 50))
        slopes = (means - values) * means ** (1 - power)
        return float(unit_deviances(values, means[0], power) @ shares) / 2, slopes * shares

    return Loss(evaluate, 1, _TYPICAL_CURVATURE)


def pinball(values: Floats, weights: Floats, quantile: float) -> Loss:
    """With its corner rounded, which the optimiser needs."""
    shares = weights / weights.sum()

    def evaluate(scores: Floats) -> tuple[float, Floats]:
        errors = scores - values
        sizes = np.hypot(errors, _CORNER)
        losses, slopes = sizes / 2 + (0.5 - quantile) * errors, errors / sizes / 2 + 0.5 - quantile
        return float(losses[0] @ shares), slopes * shares

    return Loss(evaluate, 1, _TYPICAL_CURVATURE)


def squared_hinge(labels: Floats, n_outputs: int, weights: Floats) -> Loss:
    """Half the square of the shortfall from a margin of 1, for each class against the rest."""
    classes = np.arange(n_outputs)[:, None] if n_outputs > 1 else np.ones((1, 1))
    shares, signs = weights / weights.sum(), np.where(labels == classes, 1.0, -1.0)

    def evaluate(scores: Floats) -> tuple[float, Floats]:
        errors = (scores - signs) * (signs * scores < 1)
        slopes = errors * shares
        return float(np.vdot(errors, slopes)) / 2, slopes

    return Loss(evaluate, n_outputs, 1.0)


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    n_not_negative: int,
    stop: StopSignal,
    *,
    max_iter: int,
    tol: float,
) -> tuple[Floats, int]:
    """L-BFGS, with the first parameters kept from going below zero. Also counts iterations."""

    def halt_if_stopped(_: Floats) -> None:
        if stop.is_set():
            raise StopIteration

    lowest = np.where(np.arange(len(start)) < n_not_negative, 0, -np.inf)
    result = scipy.optimize.minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(lowest, np.inf) if n_not_negative else None,
        callback=halt_if_stopped,
        options={"maxiter": max_iter, "gtol": tol, "ftol": tol * tol},
    )
    return result.x, max(result.nit, 1)
