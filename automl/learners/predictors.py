"""Fitted tree models, and the links that turn any model's scores into predictions."""

import numpy as np

from automl._core.arrays import SMALLEST_PROBABILITY, Codes, Floats, blocks
from automl._core.stored import stored
from automl._core.tracing import operation
from automl.features.binning import Bins
from automl.learners.checks import check_trees
from automl.learners.core import TrainingData
from automl.learners.trees.nodes import Trees
from automl.learners.trees.traversal import leaf_sums
from automl.tasks import Link, apply_link

_TEMPERATURES = np.geomspace(0.02, 200, 61)


def fit_temperature(link: Link, scores: Floats, labels: Floats, weights: Floats) -> float:
    """What to divide scores by to make them log odds, chosen on rows that they did not fit."""
    targets = np.arange(len(labels)), labels.astype(np.intp)
    # As in Platt's scaling, no row counts as certain, or a few clean rows would prove anything.
    caveat = 1 / (len(labels) + 2)

    def log_loss(temperature: float) -> float:
        logs = np.log(apply_link(link, scores / temperature) + SMALLEST_PROBABILITY)
        return -float((weights * ((1 - caveat) * logs[targets] + caveat * logs.mean(axis=1))).sum())

    first, last = 0, len(_TEMPERATURES) - 1
    while first < last:  # the loss is convex in the inverse temperature, so its slope bisects
        middle = (first + last) // 2
        if log_loss(_TEMPERATURES[middle]) < log_loss(_TEMPERATURES[middle + 1]):
            last = middle
        else:
            first = middle + 1
    return float(_TEMPERATURES[first])


def validation_temperatures(link: Link, scores: Floats, training: TrainingData) -> list[float]:
    """From the scores of all validation rows, and then without each part of them in turn."""
    rows, starts = training.validation_rows, training.part_starts
    part_of = np.searchsorted(starts, np.arange(len(rows)), side="right")
    seen = [part_of != part for part in range(len(starts) + 1 if len(starts) > 1 else 1)]
    labels, weights = training.target[rows], training.weights[rows]
    return [fit_temperature(link, scores[each], labels[each], weights[each]) for each in seen]


@stored("TreeSum")
class TreeSum:
    """link(base + sum of leaves / divisor): a tree, a forest or a booster."""

    trees: Trees
    base: Floats  # per output
    divisor: float = 1.0
    link: Link = "identity"

    def check_arrays(self, inputs: Bins) -> None:
        check_trees(self.trees, inputs, len(self.base))

    def predict(self, inputs: Bins) -> Floats:
        scores = leaf_sums(self.trees, inputs.codes, len(self.base))
        scores /= self.divisor
        scores += self.base
        return apply_link(self.link, scores)


@stored("TreeMedian")
class TreeMedian:
    """The weighted median of the trees' values, as AdaBoost.R2 predicts."""

    trees: Trees
    weights: Floats

    def check_arrays(self, inputs: Bins) -> None:
        check_trees(self.trees, inputs, self.trees.n_trees)

    def predict(self, inputs: Bins) -> Floats:
        return self.medians(inputs.codes)

    @operation
    def medians(self, codes: Codes) -> Floats:
        medians = np.empty((codes.shape[1], 1))
        for rows in blocks(len(medians), self.trees.n_trees):
            values = leaf_sums(self.trees, codes[:, rows].copy(), self.trees.n_trees)
            order = values.argsort(axis=1)
            weight_so_far = self.weights[order].cumsum(axis=1)
            middle = (weight_so_far >= weight_so_far[:, -1:] / 2).argmax(axis=1, keepdims=True)
            medians[rows] = np.take_along_axis(values, np.take_along_axis(order, middle, 1), 1)
        return medians


def as_votes(trees: Trees, vote_weight: float = 1.0) -> Trees:
    """The trees with each leaf giving its whole vote to its likeliest class."""
    votes = np.zeros_like(trees.values)
    votes[np.arange(len(votes)), trees.values.argmax(axis=1)] = vote_weight
    return trees._replace(values=votes)
