"""AdaBoost: SAMME for classes (Zhu, Zou, Rosset and Hastie), R2 for values (Drucker)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from automl.arrays import Floats
from automl.learners.core import Fitted, Training
from automl.learners.predictors import TreeMedian, TreeSum, softmax
from automl.learners.settings import Count, OptionalCount, Positive, one_of
from automl.learners.tree import TreeSettings, cart_rules
from automl.learners.trees.cart import grow_tree
from automl.learners.trees.nodes import Trees

# A faultless tree gets the say of one with this error, which is large but finite.
_SMALLEST_ERROR = 1e-10
_TEMPERATURES = np.geomspace(0.05, 200, 37)


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostSettings(TreeSettings):
    n_estimators: Count = 50
    learning_rate: Positive = 1.0
    max_depth: OptionalCount = 3
    # How R2 turns a row's error, as a share of the largest, into its loss.
    loss: Annotated[str, one_of("linear", "square", "exponential")] = "linear"


def fit_adaboost(training: Training, settings: AdaBoostSettings) -> Fitted:
    trees, says = [], []
    for tree, say in _rounds(training, settings):
        trees.append(tree)
        says.append(say)
        if training.stop.is_set():
            break
    if not training.n_classes:
        return Fitted(TreeMedian(Trees.join(trees), np.array(says)))
    votes = Trees.join([_as_votes(tree, say) for tree, say in zip(trees, says, strict=True)])
    base = np.zeros(training.n_classes)
    return Fitted(TreeSum(votes, base, _temperature(votes, training), "softmax"))


def _rounds(training: Training, settings: AdaBoostSettings) -> Iterator[tuple[Trees, float]]:
    """Each tree and its say. Rows that a tree gets wrong weigh more for the next."""
    bins, rows, n_classes = training.bins, training.rows, training.n_classes
    rules, rng = cart_rules(training, settings), np.random.default_rng(training.seed)
    truth, weights = training.target[rows], training.weights[rows]
    table_weights = np.zeros(bins.n_rows)
    chance_error = 1 - 1 / max(n_classes, 2)
    for round_ in range(settings.n_estimators):
        weights /= weights.sum()
        # R2 resamples; weighting would let a deep tree fit every row and end the boosting.
        table_weights[rows] = weights if n_classes else rng.multinomial(len(rows), weights)
        tree = grow_tree(bins, training.target, table_weights, rules, rng)
        predicted = tree.leaf_sums(bins.codes, rows, training.n_outputs)
        if n_classes:
            losses = (predicted.argmax(axis=1) != truth).astype(np.float64)
        else:
            losses = _r2_losses(np.abs(predicted[:, 0] - truth), settings.loss)

        error = max(float((weights * losses).sum()), _SMALLEST_ERROR)
        if error >= chance_error:
            if round_ == 0:
                yield tree, _SMALLEST_ERROR
            return
        say = settings.learning_rate * math.log((1 - error) / error * max(n_classes - 1, 1))
        yield tree, say
        if error == _SMALLEST_ERROR:
            return
        weights *= np.exp(say * (losses - losses[weights > 0].max()).clip(max=0))


def _r2_losses(errors: Floats, loss: str) -> Floats:
    shares: Floats = errors / (errors.max() or 1.0)
    if loss == "exponential":
        return 1 - np.exp(-shares)
    return shares**2 if loss == "square" else shares


def _as_votes(tree: Trees, say: float) -> Trees:
    """The tree with each leaf giving its whole say to its likeliest class."""
    votes = np.zeros_like(tree.values)
    votes[np.arange(len(votes)), tree.values.argmax(axis=1)] = say
    return tree._replace(values=votes)


def _temperature(votes: Trees, training: Training) -> float:
    """What to divide the votes by to make them log odds.

    In theory nothing, but many rounds make the votes far too sure, so validation rows decide.
    """
    rows = training.validation_rows
    if not len(rows):
        return 1.0
    scores = votes.leaf_sums(training.bins.codes, rows, training.n_classes)
    truth = np.arange(len(rows)), training.target[rows].astype(np.intp)

    def log_loss(temperature: float) -> float:
        likelihoods = softmax(scores / temperature)[truth]
        return -float((training.weights[rows] * np.log(likelihoods.clip(min=1e-15))).sum())

    return float(min(_TEMPERATURES, key=log_loss))
