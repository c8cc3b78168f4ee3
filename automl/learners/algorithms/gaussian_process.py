"""A Gaussian process with a learned scale per feature.

The fitted function is a sum of kernels around inducing points, plus main effects. Each point is the
mean of a few neighbouring rows, so the model holds no training row.
"""

from functools import cached_property
from typing import Annotated, Any, get_args

import numpy as np

from automl._core.arrays import Floats, Integers, Singles, blocks, by_blocks, weighted_sums
from automl._core.deadline import Deadline
from automl._core.settings import Count, NotNegative, Positive, one_of, parameters
from automl._core.stored import require, stored
from automl._core.tracing import operation
from automl.learners.algorithms.linear import plain_loss, standard_target
from automl.learners.checks import check_array, check_within
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.gaussian.covariance import (
    Basis,
    Covariance,
    correlations,
    inverse_root,
)
from automl.learners.gaussian.evidence import Evidence, Learned, Prior
from automl.learners.gaussian.kernel_sums import Kernel, KernelSums
from automl.learners.linear.objectives import Loss, deviance, minimise
from automl.learners.neural.embeddings import N_KNOTS, find_knots, softly_clipped
from automl.learners.spec import Cost, LearnerSpec, Workload
from automl.learners.value_losses import MEAN_LOSSES, MeanLossSettings, ValueLoss
from automl.tasks import Link, apply_link

_ROWS_PER_POINT = 3
_JITTER, _ROUNDING = 1e-4, 1e-6
_MOST_ITERATIONS = 30
_FEWEST_LINES, _SECONDS_PER_CUBED_WIDTH = 500, 1e-10
_ROWS_PER_PRODUCT = 1024


@parameters
class GaussianProcessSettings(MeanLossSettings):
    kernel: Annotated[Kernel, one_of(*get_args(Kernel))] = "matern"
    n_inducing: Count = 600  # at most half the rows
    scale_spread: Positive = 1.0  # of the logarithms of the features' scales, under the prior
    warping: NotNegative = 0.25  # how far a number's axis may be bent
    amplitude: Positive = 3.0  # for classes: multiplies the learned variance of the log odds
    n_steps: Count = 24  # of learning the scales, ...
    batch_size: Count = 400  # ... each on this many rows


@stored("KernelMachine")
class KernelMachine:
    covariance: Covariance
    knots: Singles
    inducing_points: Singles
    coefficients: Floats  # (inducing points and main effects, scores)
    intercepts: Floats
    link: Link

    def check_arrays(self, inputs: Floats) -> None:
        require(type(self.covariance) is Covariance, "no covariance")
        curved = self.covariance.curved
        check_array(curved, np.int64, len(curved))
        check_within(curved, 0, inputs.shape[1])
        check_array(self.knots, np.float32, len(curved), N_KNOTS)
        check_array(self.inducing_points, np.float32, self._n_points, inputs.shape[1])
        check_array(self.covariance.inverse_lengths, np.float32, inputs.shape[1])
        require(
            self.coefficients.ndim == 2 < len(self.coefficients) - self._n_points + 1, "no lines"
        )

    def predict(self, inputs: Floats) -> Floats:
        scores = by_blocks(self._scores, inputs, 2 * (len(self.coefficients) - self._n_points))
        return apply_link(self.link, scores + (self.intercepts + self.coefficients[-1]))

    def _scores(self, inputs: Floats) -> Floats:
        """In double precision, since large coefficients nearly cancel each other."""
        covariance = self.covariance
        basis = Basis.of(softly_clipped(inputs), covariance.curved, self.knots)
        main_effects = covariance.main_effects(basis).astype(np.float64)
        lines = weighted_sums(main_effects, self.coefficients[self._n_points : -1].T.copy())
        return self.kernel_sums(covariance.points(basis).astype(np.float64, order="C")) + lines

    @operation
    def kernel_sums(self, points: Floats) -> Floats:
        return self._kernel_sums.at(points)

    @property
    def _n_points(self) -> int:
        return len(self.inducing_points)

    @cached_property
    def _kernel_sums(self) -> KernelSums:
        coefficients = self.coefficients[: self._n_points]
        return KernelSums.of(self.covariance.kernel, self.inducing_points, coefficients)


def fit_gaussian_process(training: TrainingData, settings: GaussianProcessSettings) -> FitResult:
    rng, task = np.random.default_rng(training.seed), training.task
    values = softly_clipped(take(training.inputs, training.rows))
    curved, knots = find_knots(values, N_KNOTS)
    basis, (target, centre, unit) = Basis.of(values, curved, knots), standard_target(training)
    weights = training.weights[training.rows] / training.weights[training.rows].mean()
    answers = task.as_predictions(target)[:, -task.n_scores :]
    evidence = Evidence(basis, curved, task, answers, weights)
    prior = Prior(settings.kernel, settings.scale_spread, settings.warping, settings.amplitude)
    stop = training.stop.share(0.6)
    learned = evidence.maximise(prior, settings.n_steps, settings.batch_size, rng, stop)

    points = _inducing_points(learned.covariance.points(basis), settings.n_inducing, rng)
    loss, value_loss = plain_loss(target, task, weights), ValueLoss.of(settings, task)
    if value_loss.power:
        # Near the mean, a logarithm is a line and a deviance a square. So the learned scales hold.
        ratios, centre, _ = value_loss.standardise(training, training.target[training.rows])
        unit /= np.exp(centre)
        loss = deviance(ratios, weights, value_loss.power).over(unit**2, unit)
    mode = _posterior_mode(learned, points, basis, loss, weights, evidence.offsets, training.stop)
    line = mode * unit, evidence.offsets * unit + centre
    return FitResult(KernelMachine(learned.covariance, knots, points, *line, value_loss.link))


def _inducing_points(points: Singles, most: int, rng: np.random.Generator) -> Singles:
    anchors = points[rng.permutation(len(points))[: min(most, max(len(points) // 2, 1))]]
    squares, count = np.square(points).sum(axis=1), min(_ROWS_PER_POINT, len(points))
    means = np.empty_like(anchors)
    for some in blocks(len(anchors), len(points) // 8):
        nearest = np.argpartition(squares - 2 * anchors[some] @ points.T, count - 1)[:, :count]
        means[some] = points[nearest].mean(axis=1)
    return means


def _design(covariance: Covariance, inducing: Any, basis: Basis) -> Floats:
    """In the precision of the inducing points."""
    points = covariance.points(basis).astype(inducing.dtype, copy=False)
    kernels, _ = correlations(covariance.kernel, points, inducing)
    return np.hstack([kernels, covariance.main_effects(basis), np.ones_like(kernels[:, :1])])


def _posterior_mode(
    learned: Learned,
    inducing: Singles,
    basis: Basis,
    loss: Loss,
    weights: Floats,
    offsets: Floats,
    stop: Deadline,
) -> Floats:
    """By L-BFGS, in coordinates where a squared error would be equally curved in all directions."""
    covariance, n_rows, n_points = learned.covariance, len(weights), len(inducing)
    is_used = np.ones(n_points + covariance.slopes.size + covariance.warps.size + 1, bool)
    is_used[n_points + _lines_to_drop(covariance, len(is_used), stop)] = False
    width = int(is_used.sum())
    design, gram = np.empty((n_rows, width), np.float32), np.zeros((width, width))
    for rows in blocks(n_rows, len(is_used)):
        design[rows] = _design(covariance, inducing, basis.take(rows)).compress(is_used, axis=1)
    for first in range(0, n_rows, _ROWS_PER_PRODUCT):
        rows = slice(first, first + _ROWS_PER_PRODUCT)
        weighted = design[rows] * np.sqrt(weights[rows, None])
        gram += weighted.T @ weighted
    among, _ = correlations(covariance.kernel, *[inducing.astype(np.float64)] * 2)
    penalty = np.eye(width)
    penalty[:n_points, :n_points] = (among + _JITTER * np.eye(n_points)) / learned.variance
    penalty *= learned.noise
    gram[np.diag_indices(width)] *= 1 + _ROUNDING  # or that could make it indefinite
    root = inverse_root(learned.bend * gram + penalty)

    def objective(whitened: Floats) -> tuple[float, Floats]:
        coefficients = whitened.reshape(-1, width) @ root
        scores = coefficients.astype(np.float32) @ design.T + offsets[:, None]
        mean_loss, slopes = loss.evaluate(scores)
        pulls = coefficients @ penalty
        gradient = n_rows * (slopes.astype(np.float32) @ design) + pulls
        value = n_rows * mean_loss + float(np.vdot(coefficients, pulls)) / 2
        return value, (gradient @ root.T).ravel()

    start = np.zeros(loss.n_outputs * width)
    whitened, _ = minimise(objective, start, 0, stop, max_iter=_MOST_ITERATIONS, tol=3e-3)
    mode = np.zeros((len(is_used), loss.n_outputs))
    mode[is_used] = (whitened.reshape(-1, width) @ root).T
    return mode


def _lines_to_drop(covariance: Covariance, width: int, stop: Deadline) -> Integers:
    """The weakest, if time is short: the factorisation cannot be stopped."""
    excess = max(width - np.cbrt(stop.seconds_left / _SECONDS_PER_CUBED_WIDTH), 0)
    n_kept = max(len(covariance.slopes) - int(excess), _FEWEST_LINES)
    return np.argsort(-covariance.slopes, kind="stable")[n_kept:]


def _width(work: Workload) -> float:
    """Of the design matrix."""
    n_points = min(work.settings.n_inducing, work.n_rows / 2)
    return float(n_points + work.n_features + 6 * min(work.n_columns, 64))


def _nanoseconds(work: Workload) -> float:
    size, width = min(work.settings.batch_size, work.n_rows), _width(work)
    per_step = 1e6 + size**2 * (10 + 0.03 * size + 0.12 * (work.n_features + work.n_columns * 3))
    per_cell = 14 + 0.03 * width + 0.04 * work.n_features + 4 * work.n_scores**0.7
    per_fit = work.n_prepared_rows * width * per_cell + 0.04 * width**3
    return float(work.settings.n_steps * per_step + per_fit)


def _n_bytes(work: Workload) -> float:
    by_row = 4 * _width(work) + 40 * min(work.n_columns, 64) + 40 * work.n_scores
    return work.n_rows * by_row + 56 * _width(work) ** 2


SPECS = [
    LearnerSpec(
        "gaussian_process",
        GaussianProcessSettings,
        fit_gaussian_process,
        reads_bins=False,
        cost=Cost(_nanoseconds, _n_bytes, useful_share=1.0),
        effort={"n_inducing": 0.6},
        n_useful_copies=3,
        losses=MEAN_LOSSES,
        rank=12,
        warm_up={"n_steps": 1},
    )
]
