"""Choosing who votes, and how often: the best few equally, or greedy weights.

Each method takes (members, rows, outputs) predictions, with the members that did best in the
search first, and returns a combiner in which the members left out have no weight.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from automl._core.arrays import Floats
from automl._core.deadline import StopSignal
from automl.ensemble.combiners import Average, Vote, as_ballots
from automl.metrics.scorers import Scorer
from automl.metrics.surrogate import SurrogateLoss
from automl.validation.targets import Targets

_MOST_VOTERS = 9
_GREEDY_STEPS = 32
_EXACT_GREEDY_STEPS, _EXACT_CANDIDATES = 12, 12


def fit_best_single(
    predictions: Floats, targets: Targets, scorer: Scorer, stop: StopSignal
) -> Average:
    errors = _errors(lambda each: scorer.error(targets, each), predictions, stop)
    return Average(_weights([int(errors.argmin())], len(predictions)))


def fit_soft_voting(
    predictions: Floats, targets: Targets, scorer: Scorer, stop: StopSignal
) -> Average:
    error: Callable[[Floats], Any] = partial(scorer.error, targets)
    if has_surrogate(scorer):
        surrogate = SurrogateLoss(targets, scorer)
        predictions, error = surrogate.row_statistics(predictions), surrogate.loss
    return Average(_best_few(predictions, error, fewest=2, stop=stop))


def fit_hard_voting(
    predictions: Floats, targets: Targets, scorer: Scorer, stop: StopSignal
) -> Vote:
    ballots = as_ballots(predictions[: 2 * _MOST_VOTERS])
    weights = _best_few(ballots, lambda mean: scorer.error(targets, mean), fewest=3, stop=stop)
    return Vote(np.pad(weights, (0, len(predictions) - len(weights))))


def fit_greedy_weights(
    predictions: Floats, targets: Targets, scorer: Scorer, stop: StopSignal
) -> Average:
    if has_surrogate(scorer):
        surrogate = SurrogateLoss(targets, scorer)
        row_statistics = surrogate.row_statistics(predictions)
        return Average(surrogate.greedy_counts(row_statistics, _GREEDY_STEPS))
    total, chosen, error_after = np.zeros_like(predictions[0]), list[int](), []
    while len(chosen) < _EXACT_GREEDY_STEPS and not (chosen and stop.is_set()):
        means = ((total + each) / (len(chosen) + 1) for each in predictions[:_EXACT_CANDIDATES])
        errors = _errors(lambda mean: scorer.error(targets, mean), means, stop)
        chosen.append(int(errors.argmin()))
        error_after.append(errors.min())
        total += predictions[chosen[-1]]
    return Average(_weights(chosen[: np.argmin(error_after) + 1], len(predictions)))


def has_surrogate(scorer: Scorer) -> bool:
    """Whether a `SurrogateLoss` may stand in for it. Good labels come from good probabilities."""
    return scorer.needs == "label" or (scorer.is_built_in and scorer.name != "max_error")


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
