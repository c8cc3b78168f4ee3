"""AdaBoost: SAMME for classes (Zhu, Zou, Rosset and Hastie), R2 for values (Drucker)."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from automl._core.arrays import Floats
from automl._core.settings import Count, OptionalCount, Positive, one_of, parameters
from automl.learners.algorithms.tree import CartSettings, TreeMaker, cart_bytes, cart_nanoseconds
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.predictors import TreeMedian, TreeSum, as_votes, validation_temperatures
from automl.learners.spec import Cost, LearnerSpec
from automl.learners.trees.cart import Grown
from automl.learners.trees.nodes import Trees
from automl.learners.trees.traversal import leaf_sums

# A faultless tree gets the weight of one with this error, which is large but finite.
_SMALLEST_ERROR = 1e-10


@parameters
class AdaBoostSettings(CartSettings):
    n_estimators: Count = 50
    learning_rate: Positive = 1.0
    max_depth: OptionalCount = 3
    # How R2 turns a row's error, as a share of the largest, into its loss.
    loss: Annotated[str, one_of("linear", "square", "exponential")] = "linear"
    temperature: Positive = 1.0  # divides the votes for classes, unless validation rows choose it


def fit_adaboost(training: TrainingData, settings: AdaBoostSettings) -> FitResult:
    trees, vote_weights, importances = [], [], np.zeros(training.inputs.n_features)
    for grown, vote_weight in _rounds(training, settings):
        trees.append(as_votes(grown.tree, vote_weight) if training.n_classes else grown.tree)
        vote_weights.append(vote_weight)
        importances += vote_weight * grown.importances(len(importances))
        if training.stop.is_set():
            break
    joined = Trees.join(trees)
    if training.task.is_regression:
        return FitResult(TreeMedian(joined, np.array(vote_weights)), importances)

    def at(temperature: float) -> TreeSum:
        return TreeSum(joined, np.zeros(training.n_classes), temperature, "softmax")

    if not len(held := training.validation_rows):
        return FitResult(at(settings.temperature), importances)
    # In theory the votes are log odds, but many rounds make them far too sure.
    votes = leaf_sums(joined, training.inputs.take(held).codes, training.n_classes)
    best, *others = validation_temperatures("softmax", votes, training)
    fitted = FitResult(at(best), importances, cross_fitted=tuple(map(at, others)))
    return fitted._replace(best_settings={"temperature": best})


def _rounds(training: TrainingData, settings: AdaBoostSettings) -> Iterator[tuple[Grown, float]]:
    """Each tree and its vote weight. Rows that a tree gets wrong weigh more for the next."""
    rows, n_classes = training.rows, training.n_classes
    codes = take(training.inputs, rows).codes
    maker, rng = TreeMaker(training, settings), np.random.default_rng(training.seed)
    targets, weights = training.target[rows], training.weights[rows]
    chance_error = 1 - 1 / max(n_classes, 2)
    for round_ in range(settings.n_estimators):
        weights /= weights.sum()
        table_weights = np.zeros(len(training.weights))
        # R2 resamples; weighting would let a deep tree fit every row and end the boosting.
        table_weights[rows] = weights if n_classes else rng.multinomial(len(rows), weights)
        grown = maker.grow(table_weights, rng)
        if n_classes:
            labels = grown.tree.values.argmax(axis=1)[:, None].astype(np.float64)
            predicted = leaf_sums(grown.tree._replace(values=labels), codes, 1)[:, 0]
            losses = (predicted != targets).astype(np.float64)
        else:
            errors = np.abs(leaf_sums(grown.tree, codes, 1)[:, 0] - targets)
            losses = _r2_losses(errors, settings.loss)

        error = max(float((weights * losses).sum()), _SMALLEST_ERROR)
        if error >= chance_error:
            if round_ == 0:
                yield grown, _SMALLEST_ERROR
            return
        vote_weight = settings.learning_rate * math.log((1 - error) / error * max(n_classes - 1, 1))
        yield grown, vote_weight
        if error == _SMALLEST_ERROR:
            return
        weights *= np.exp(vote_weight * (losses - losses[weights > 0].max()).clip(max=0))


def _r2_losses(errors: Floats, loss: str) -> Floats:
    shares: Floats = errors / (errors.max() or 1.0)
    if loss == "exponential":
        return 1 - np.exp(-shares)
    return shares**2 if loss == "square" else shares


_COST = Cost(cart_nanoseconds, cart_bytes)
SPECS = [LearnerSpec("adaboost", AdaBoostSettings, fit_adaboost, cost=_COST, rank=8)]
