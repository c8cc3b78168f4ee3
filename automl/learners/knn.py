"""k nearest neighbours. The model is the training rows."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from automl.arrays import Floats
from automl.features.neighbours import Points
from automl.learners.core import Fitted, Training, take
from automl.settings import Count, OptionalCount, one_of, parameters, whole


@parameters
class KNeighborsSettings:
    reads_bins: ClassVar[bool] = False
    n_neighbors: Count = 5
    weights: Annotated[str, one_of("uniform", "distance")] = "uniform"
    p: Annotated[int, whole(1, 2)] = 2  # 1 is the Manhattan distance, 2 the Euclidean
    max_cells: OptionalCount = None  # rows x features; a larger table is sampled, to bound the time


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    points: Points
    target: Floats
    weights: Floats
    n_classes: int
    n_neighbors: int
    by_distance: bool
    p: int

    def predict(self, inputs: Floats) -> Floats:
        nearest, distances = self.points.nearest(inputs, self.n_neighbors, self.p)
        says = self.weights[nearest]
        if self.by_distance:  # relative to the nearest, so that an exact match takes all
            says *= np.divide(
                distances[:, :1], distances, out=np.ones_like(says), where=distances > 0
            )
        totals = says.sum(axis=1, keepdims=True)
        if not self.n_classes:
            means: Floats = (says * self.target[nearest]).sum(axis=1, keepdims=True) / totals
            return means
        cells = np.arange(len(inputs))[:, None] * self.n_classes + self.target[nearest].astype(
            np.intp
        )
        votes = np.bincount(cells.ravel(), says.ravel(), len(inputs) * self.n_classes).reshape(
            -1, self.n_classes
        )
        shares: Floats = votes / votes.sum(axis=1, keepdims=True)
        return shares


def fit_knn(training: Training, settings: KNeighborsSettings) -> Fitted:
    rows = training.rows
    if settings.max_cells:
        n_kept = max(settings.max_cells // training.inputs.shape[1], settings.n_neighbors)
        rows = np.sort(np.random.default_rng(training.seed).permutation(rows)[:n_kept])
    return Fitted(
        Neighbourhood(
            Points.of(take(training.inputs, rows)),
            training.target[rows],
            training.weights[rows],
            training.n_classes,
            int(settings.n_neighbors),
            settings.weights == "distance",
            int(settings.p),
        )
    )
