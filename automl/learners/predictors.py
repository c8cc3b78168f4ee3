"""Fitted tree models."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from automl.arrays import Floats, Rows
from automl.features.binning import Bins
from automl.learners.trees.nodes import Trees

Link: TypeAlias = Literal["identity", "logistic", "softmax"]

_MEDIAN_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class TreeSum:
    """link(base + sum of leaves / divisor): a tree, a forest or a booster."""

    trees: Trees
    base: Floats  # per output
    divisor: float = 1.0
    link: Link = "identity"

    def predict(self, bins: Bins, rows: Rows) -> Floats:
        scores = self.base + self.trees.leaf_sums(bins.codes, rows, len(self.base)) / self.divisor
        if self.link == "logistic":
            scores = np.hstack([np.zeros_like(scores), scores])
        return scores if self.link == "identity" else softmax(scores)


@dataclass(frozen=True, eq=False)
class TreeMedian:
    """The weighted median of the trees' values, as AdaBoost.R2 predicts."""

    trees: Trees
    weights: Floats

    def predict(self, bins: Bins, rows: Rows) -> Floats:
        medians = np.empty((len(rows), 1))
        for first in range(0, len(rows), _MEDIAN_BLOCK):
            block = slice(first, first + _MEDIAN_BLOCK)
            values = self.trees.leaf_sums(bins.codes, rows[block], self.trees.n_trees)
            order = values.argsort(axis=1)
            weight_so_far = self.weights[order].cumsum(axis=1)
            middle = (weight_so_far >= weight_so_far[:, -1:] / 2).argmax(axis=1, keepdims=True)
            medians[block] = np.take_along_axis(values, np.take_along_axis(order, middle, 1), 1)
        return medians


def softmax(scores: Floats) -> Floats:
    odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
