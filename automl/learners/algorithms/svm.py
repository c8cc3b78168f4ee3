"""Support vector machines with a squared loss, solved in the primal.

The RBF kernel is approximated by random Fourier features (Rahimi and Recht), so a model holds
no training row and predicts in constant time.
"""

from dataclasses import replace
from typing import Annotated, Any, cast

import numpy as np

from automl._core.arrays import Floats, Singles, by_blocks
from automl._core.settings import POSITIVE, Count, NotNegative, Positive, Switch, one_of, parameters
from automl._core.stored import stored
from automl.learners.algorithms.linear import (
    LinearModel,
    as_model,
    linear_bytes,
    linear_nanoseconds,
    standard_target,
)
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.linear import solvers
from automl.learners.linear.objectives import squared_error, squared_hinge
from automl.learners.predictors import fit_temperature, validation_temperatures
from automl.learners.spec import Cost, LearnerSpec

_CALIBRATION_SHARE = 0.2
# With this many rows per coefficient, the scores of the training rows are hardly optimistic.
_ROWS_PER_FEATURE_TO_TRUST = 20


@parameters
class SVMSettings:
    kernel: Annotated[str, one_of("rbf", "linear")] = "rbf"
    C: Positive = 1.0
    # "scale" is one over the total variance of the features; `gamma_factor` multiplies either.
    gamma: Annotated[float | str, POSITIVE.or_else(one_of("scale"))] = "scale"
    gamma_factor: Positive = 1.0
    n_components: Count = 500
    epsilon: NotNegative = 0.1  # errors up to this many standard deviations cost nothing
    probability: Switch = True  # whether margins are calibrated
    max_iter: Count = 200
    tol: Positive = 1e-3


@stored("FourierModel")
class FourierModel:
    frequencies: Singles  # (features, components)
    phases: Floats
    model: LinearModel

    def check_arrays(self, inputs: Floats) -> None:
        self.model.check_arrays(inputs)

    def predict(self, inputs: Floats) -> Floats:
        return self.model.predict(_waves(inputs, self.frequencies, self.phases))


def fit_svm(training: TrainingData, settings: SVMSettings) -> FitResult:
    rng = np.random.default_rng(training.seed)
    if settings.kernel == "linear":
        return _calibrated(training, settings, rng)
    variance = float(take(training.inputs, training.rows).var(axis=0).sum()) or 1.0
    gamma = 1 / variance if isinstance(settings.gamma, str) else settings.gamma
    gamma *= settings.gamma_factor
    shape = training.inputs.shape[1], settings.n_components
    frequencies = rng.normal(0, np.sqrt(2 * gamma), shape).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, settings.n_components)
    lifted = replace(training, inputs=_waves(training.inputs, frequencies, phases))
    fitted = _calibrated(lifted, settings, rng)
    models: list[Any] = [fitted.predictor, *fitted.cross_fitted]
    best, *others = (FourierModel(frequencies, phases, model) for model in models)
    return fitted._replace(predictor=best, cross_fitted=tuple(others))


def _waves(matrix: Floats, frequencies: Singles, phases: Floats) -> Singles:
    """Features whose inner products approximate the kernel."""
    precise, size = frequencies.astype(np.float64), np.float32(np.sqrt(2 / len(phases)))

    def of_block(rows: Floats) -> Any:
        return np.cos((rows @ precise + phases).clip(-1e30, 1e30).astype(np.float32)) * size

    return cast(Singles, by_blocks(of_block, matrix, len(phases)))


def _calibrated(
    training: TrainingData, settings: SVMSettings, rng: np.random.Generator
) -> FitResult:
    """The fitted model, with its margins scaled to log odds."""
    model, n_iter = _fit_margins(training, settings)
    if training.task.is_regression or not settings.probability:
        return FitResult(model, n_iter=n_iter)

    def at(temperature: float) -> LinearModel:
        coefficients, intercepts = model.coefficients / temperature, model.intercepts / temperature
        return LinearModel(coefficients, intercepts, model.link)

    if len(held := training.validation_rows):
        margins = model.scores(take(training.inputs, held))
        best, *others = map(at, validation_temperatures(model.link, margins, training))
        return FitResult(best, n_iter=n_iter, cross_fitted=tuple(others))
    evaluated, rows = model, training.rows
    if len(rows) < _ROWS_PER_FEATURE_TO_TRUST * training.inputs.shape[1]:
        fold = training.hold_out(_CALIBRATION_SHARE, rng)
        if len(fold.validation):
            rows = fold.validation
            evaluated, _ = _fit_margins(replace(training, rows=fold.training), settings)
    margins = evaluated.scores(take(training.inputs, rows))
    labels, weights = training.target[rows], training.weights[rows]
    return FitResult(at(fit_temperature(model.link, margins, labels, weights)), n_iter=n_iter)


def _fit_margins(training: TrainingData, settings: SVMSettings) -> tuple[LinearModel, int]:
    weights = training.weights[training.rows]
    target, centre, unit = standard_target(training)
    if training.task.is_classification:
        loss = squared_hinge(target, training.task.n_scores, weights)
    else:
        loss = squared_error(target, weights, settings.epsilon)
    l2 = 1 / (2 * settings.C * weights.sum())  # |w|² / 2 + C x the summed loss, rescaled
    limits = solvers.Settings(0.0, l2, settings.max_iter, settings.tol, training.stop)
    solution = solvers.quasi_newton(take(training.inputs, training.rows), loss, limits)
    return as_model(solution, training.task.link, centre, unit), solution.n_iter


_COST = Cost(linear_nanoseconds, linear_bytes)
SPECS = [LearnerSpec("svm", SVMSettings, fit_svm, reads_bins=False, cost=_COST, rank=6)]
