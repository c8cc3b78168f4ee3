"""k nearest neighbours. The model is the training rows."""

import math
from typing import Annotated

import numpy as np

from automl._core.arrays import Floats
from automl._core.settings import Count, OptionalCount, one_of, parameters, whole
from automl._core.stored import require, stored
from automl._core.tracing import operation
from automl.features.neighbours import Points
from automl.learners.checks import check_within
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.spec import Cost, LearnerSpec, Workload


@parameters
class KNeighborsSettings:
    n_neighbors: Count = 5
    weights: Annotated[str, one_of("uniform", "distance")] = "uniform"
    p: Annotated[int, whole(1, 2)] = 2  # 1 is the Manhattan distance, 2 the Euclidean
    max_cells: OptionalCount = None  # rows x features; a larger table is sampled, to bound the time


@stored("Neighbourhood")
class Neighbourhood:
    points: Points
    target: Floats
    weights: Floats
    n_classes: int
    n_neighbors: int
    by_distance: bool
    p: int

    def check_arrays(self, inputs: Floats) -> None:
        require(type(self.points) is Points and self.p in (1, 2), "no points")
        require(type(self.n_neighbors) is int and self.n_neighbors > 0, "no neighbours")
        require(type(self.n_classes) is int and 0 <= self.n_classes < 2**16, "too many classes")
        check_within(self.target * bool(self.n_classes), 0, max(self.n_classes, 1))
        require(
            self.points.has_shape(len(self.target), inputs.shape[1]),
            "its points have the wrong shape",
        )

    @operation
    def predict(self, inputs: Floats) -> Floats:
        nearest, distances = self.points.nearest(inputs, self.n_neighbors, self.p)
        vote_weights = self.weights[nearest]
        if self.by_distance:  # relative to the nearest, so that an exact match takes all
            vote_weights *= np.divide(
                distances[:, :1], distances, out=np.ones_like(vote_weights), where=distances > 0
            )
        totals = vote_weights.sum(axis=1, keepdims=True)
        if not self.n_classes:
            means: Floats = (vote_weights * self.target[nearest]).sum(
                axis=1, keepdims=True
            ) / totals
            return means
        cells = np.arange(len(inputs))[:, None] * self.n_classes + self.target[nearest].astype(
            np.intp
        )
        votes = np.bincount(
            cells.ravel(), vote_weights.ravel(), len(inputs) * self.n_classes
        ).reshape(-1, self.n_classes)
        shares: Floats = votes / votes.sum(axis=1, keepdims=True)
        return shares


def fit_knn(training: TrainingData, settings: KNeighborsSettings) -> FitResult:
    rows = training.rows
    if settings.max_cells:
        n_kept = max(settings.max_cells // training.inputs.shape[1], settings.n_neighbors)
        rows = np.sort(np.random.default_rng(training.seed).permutation(rows)[:n_kept])
    return FitResult(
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


def _nanoseconds(work: Workload) -> float:
    n_stored = min(work.n_rows * work.n_features, work.setting("max_cells", math.inf))
    return float(0.15 * work.n_other_rows * n_stored)


# Only when named, because its model holds the training rows.
SPECS = [
    LearnerSpec(
        "knn",
        KNeighborsSettings,
        fit_knn,
        reads_bins=False,
        cost=Cost(_nanoseconds),
        only_when_named=True,
        rank=11,
    )
]
