"""Choosing who votes, and how often: the best few equally, or greedy weights.

Each method takes (members, rows, outputs) predictions, with the members that did best in the
search first, and returns a combiner in which the members left out have no weight.
"""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from automl.arrays import Floats
from automl.ensemble.combiners import Average, Vote, as_ballots
from automl.metrics import SMALLEST_PROBABILITY, Measure, Truth
from automl.stopping import StopSignal

_MOST_VOTERS = 9
_GREEDY_STEPS = 25
# Log loss stands in for the ranking metrics: it needs no sort, and is far less noisy to climb.
_FITTED_BY_LOG_LOSS = {"log_loss", "roc_auc", "average_precision"}


def fit_best_single(
    predictions: Floats, truth: Truth, measure: Measure, stop: StopSignal
) -> Average:
    errors = _errors(lambda each: measure.error(truth, each), predictions, stop)
    return Average(_weights([int(errors.argmin())], len(predictions)))


def fit_soft_voting(
    predictions: Floats, truth: Truth, measure: Measure, stop: StopSignal
) -> Average:
    inputs, error = _objective(predictions, truth, measure)
    return Average(_best_few(inputs, error, fewest=2, stop=stop))


def fit_hard_voting(predictions: Floats, truth: Truth, measure: Measure, stop: StopSignal) -> Vote:
    ballots, error = _objective(as_ballots(predictions), truth, measure)
    return Vote(_best_few(ballots, error, fewest=3, stop=stop))


def fit_greedy_weights(
    predictions: Floats, truth: Truth, measure: Measure, stop: StopSignal
) -> Average:
    """Add, with replacement, the member that helps most (Caruana et al.); keep the best prefix."""
    inputs, error = _objective(predictions, truth, measure)
    total = np.zeros_like(inputs[0])
    chosen: list[int] = []
    error_after = []
    while len(chosen) < _GREEDY_STEPS and not (chosen and stop.is_set()):
        errors = _errors(error, ((total + each) / (len(chosen) + 1) for each in inputs), stop)
        chosen.append(int(errors.argmin()))
        error_after.append(errors.min())
        total += inputs[chosen[-1]]
    return Average(_weights(chosen[: np.argmin(error_after) + 1], len(inputs)))


def _objective(
    predictions: Floats, truth: Truth, measure: Measure
) -> tuple[Floats, Callable[[Floats], float]]:
    """The part of the predictions that matters, and the error of a mean of such parts."""
    if measure.name not in _FITTED_BY_LOG_LOSS:
        return predictions, lambda mean: measure.error(truth, mean)
    likelihoods = predictions[:, np.arange(len(truth.values)), truth.labels]
    likelihoods = np.ascontiguousarray(likelihoods.clip(min=SMALLEST_PROBABILITY))
    return likelihoods, lambda mean: -truth.mean(np.log(mean))


def _best_few(
    inputs: Floats, error: Callable[[Floats], float], *, fewest: int, stop: StopSignal
) -> Floats:
    """Equal weights for the best members, as many of them as is best."""
    fewest = min(fewest, len(inputs))
    ranking = np.argsort(_errors(error, inputs, stop, fewest), kind="stable")[:_MOST_VOTERS]
    means = (inputs[ranking[:count]].mean(axis=0) for count in range(fewest, len(ranking) + 1))
    count = fewest + _errors(error, means, stop).argmin()
    return _weights(ranking[:count].tolist(), len(inputs))


def _errors(
    error: Callable[[Floats], float], options: Iterable[Floats], stop: StopSignal, fewest: int = 1
) -> Floats:
    """The errors of the first options, as many as there is time for."""
    options = iter(options)
    errors = [error(option) for option in islice(options, fewest)]
    while not stop.is_set() and (option := next(options, None)) is not None:
        errors.append(error(option))
    return np.array(errors)


def _weights(chosen: list[int], n_members: int) -> Floats:
    return np.bincount(chosen, minlength=n_members).astype(np.float64)
