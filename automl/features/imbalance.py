"""Evening out the classes for training, and undoing its effect on the probabilities."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from automl._core.arrays import Floats, Integers
from automl.features.neighbours import Points

Rebalancing: TypeAlias = Literal["class_weights", "undersample", "oversample", "smote"]

_SMOTE_NEIGHBOURS = 5
_SMOTE_POOL = 2000  # rows of a class to look for them in, which keeps the search linear


class Rebalanced(NamedTuple):
    weights: Floats  # of the given rows: 0 for one that was dropped, a multiple for a repeated one
    new_rows: Floats  # what SMOTE made up
    new_sources: Integers  # the given row that each of them starts from
    growth: Floats  # per class: its weight now, over its weight before


def rebalance(
    labels: Integers,
    weights: Floats,
    n_classes: int,
    method: Rebalancing,
    ratio: float,
    rng: np.random.Generator,
    matrix: Floats | None = None,
) -> Rebalanced:
    """Bring every class to at least `ratio` times the size of the largest. SMOTE needs `matrix`."""
    counts = np.bincount(labels, minlength=n_classes)
    before = np.bincount(labels, weights, n_classes)
    multiples, new_rows, new_sources = np.ones(len(labels)), [], [np.empty(0, np.intp)]
    for label in np.flatnonzero(counts):
        own = np.flatnonzero(labels == label)
        n_missing = max(round(ratio * counts.max()) - len(own), 0)
        if method == "class_weights":
            multiples[own] = max(ratio * before.max() / before[label], 1)
        elif method == "undersample":
            multiples[rng.permutation(own)[round(counts[counts > 0].min() / ratio) :]] = 0
        elif method == "oversample":
            np.add.at(multiples, rng.choice(own, n_missing), 1)
        elif n_missing:
            assert matrix is not None
            starts = rng.integers(len(own), size=n_missing)
            new_rows.append(_between_neighbours(matrix[own], starts, rng))
            new_sources.append(own[starts])
    sources = np.concatenate(new_sources)
    after = np.bincount(labels, weights * multiples, n_classes) + np.bincount(
        labels[sources], weights[sources], n_classes
    )
    n_features = 0 if matrix is None else matrix.shape[1]
    made_up = np.concatenate([np.empty((0, n_features)), *new_rows])
    growth = np.divide(after, before, out=np.ones(n_classes), where=before > 0)
    return Rebalanced(weights * multiples, made_up, sources, growth)


def corrected(probabilities: Floats, growth: Floats) -> Floats:
    """The probabilities under the true class shares, by Bayes' rule."""
    odds: Floats = probabilities / growth
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _between_neighbours(rows: Floats, starts: Integers, rng: np.random.Generator) -> Floats:
    """SMOTE (Chawla et al.): random points between rows and their near neighbours."""
    pool = np.sort(rng.permutation(len(rows))[:_SMOTE_POOL])
    nearest = pool[Points.of(rows[pool]).nearest(rows, _SMOTE_NEIGHBOURS + 1)[0]]
    others = nearest[:, 1:] if len(rows) > 1 else nearest  # the first may be the row itself
    ends = others[starts, rng.integers(others.shape[1], size=len(starts))]
    made_up: Floats = rows[starts] + rng.random((len(starts), 1)) * (rows[ends] - rows[starts])
    return made_up
