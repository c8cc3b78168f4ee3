"""Logistic, least-squares, quantile and log-link regression, with L1 and L2 penalties."""

from typing import Annotated

import numpy as np

from automl._core.arrays import Floats, Integers, Matrix, weighted_sums
from automl._core.errors import InputError
from automl._core.settings import (
    Count,
    NotNegative,
    OptionalCount,
    Positive,
    Proportion,
    Switch,
    one_of,
    parameters,
)
from automl._core.stored import require, stored
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.linear import solvers
from automl.learners.linear.lasso_path import RELAXATIONS, lasso_path
from automl.learners.linear.objectives import Loss, deviance, log_loss, pinball, squared_error
from automl.learners.spec import Cost, LearnerSpec, Workload
from automl.learners.value_losses import LOSSES, LossSettings, ValueLoss
from automl.tasks import Link, Task, apply_link
from automl.validation.early_stopping import EarlyStopping

_STEPS_OF_PATIENCE = 5
_FEATURES_SELECTED, _FITS_PER_PATH = 100, 4  # typically, and in fits of the size of the last


@parameters
class LinearSettings(LossSettings):
    alpha: NotNegative = 1e-4  # the penalty, against the mean loss
    l1_ratio: Proportion = 0.0
    select_features: Switch = False  # along the lasso's path, as far as validation rows show a gain
    path_steps: Count = 25  # these two settle the path where there are no such rows
    relaxation: Proportion = 0.5
    solver: Annotated[str, one_of("auto", "gradient_descent")] = "auto"
    max_iter: Count = 200
    tol: Positive = 1e-3
    learning_rate: Positive = 1.0  # these two are for gradient descent
    batch_size: OptionalCount = None


@stored("LinearModel")
class LinearModel:
    coefficients: Floats  # (outputs, features)
    intercepts: Floats
    link: Link

    def scores(self, inputs: Matrix) -> Floats:
        return weighted_sums(inputs, self.coefficients) + self.intercepts

    def check_arrays(self, inputs: Matrix) -> None:
        require(self.coefficients.ndim == 2, "its coefficients have the wrong shape")

    def predict(self, inputs: Matrix) -> Floats:
        return apply_link(self.link, self.scores(inputs))


def standard_target(training: TrainingData) -> tuple[Floats, float, float]:
    """The training rows' labels or standardised values, and the centre and unit of those."""
    centre, unit = training.target_scale()
    return (training.target[training.rows] - centre) / unit, centre, unit


def plain_loss(target: Floats, task: Task, weights: Floats) -> Loss:
    if task.is_regression:
        return squared_error(target, weights)
    return log_loss(target, task.n_scores, weights)


def fit_linear(training: TrainingData, settings: LinearSettings) -> FitResult:
    matrix, weights = take(training.inputs, training.rows), training.weights[training.rows]
    value_loss = ValueLoss.of(settings, training.task)
    target, centre, unit = value_loss.standardise(training, training.target[training.rows])
    is_plain = not (value_loss.power or value_loss.quantile) and training.directions is None
    l1 = settings.alpha * settings.l1_ratio
    limits = solvers.Settings(
        l1, settings.alpha - l1, settings.max_iter, settings.tol, training.stop, training.directions
    )

    def loss_of(rows: Integers | slice) -> Loss:
        if value_loss.power:
            return deviance(target[rows], weights[rows], value_loss.power)
        if value_loss.quantile:
            return pinball(target[rows], weights[rows], value_loss.quantile)
        return plain_loss(target[rows], training.task, weights[rows])

    if settings.select_features:
        return _fit_selected(training, settings, matrix, loss_of(slice(None)), limits)
    if settings.solver == "gradient_descent":
        if not is_plain:
            raise InputError(f"gradient_descent has no safe step for the {settings.loss} loss.")
        solution = solvers.gradient_descent(
            matrix,
            loss_of,
            weights,
            limits,
            learning_rate=settings.learning_rate,
            batch_size=settings.batch_size,
            rng=np.random.default_rng(training.seed),
        )
    elif training.task.is_classification or not is_plain:
        solution = solvers.quasi_newton(matrix, loss_of(slice(None)), limits)
    else:
        solution = solvers.least_squares(matrix, target, weights, limits)
    return FitResult(as_model(solution, value_loss.link, centre, unit), n_iter=solution.n_iter)


def _fit_selected(
    training: TrainingData,
    settings: LinearSettings,
    matrix: Floats,
    loss: Loss,
    limits: solvers.Settings,
) -> FitResult:
    held, value_loss = training.validation_rows, ValueLoss.of(settings, training.task)
    weights, target = training.weights[held], training.target[held]
    _, centre, unit = value_loss.standardise(training, target)
    stopper = EarlyStopping[tuple[LinearModel, int, float]](weights, training.part_starts)
    inputs = training.inputs[held]
    for step, (chosen, lasso, refit) in enumerate(lasso_path(matrix, loss, limits), start=1):
        for share in RELAXATIONS if len(held) else [settings.relaxation]:
            coefficients = np.zeros((loss.n_outputs, matrix.shape[1]))
            coefficients[:, chosen] = (1 - share) * lasso.coefficients + share * refit.coefficients
            intercepts = (1 - share) * lasso.intercepts + share * refit.intercepts
            model = as_model(
                solvers.Solution(coefficients, intercepts, 1), value_loss.link, centre, unit
            )
            if len(held):
                losses = value_loss.row_losses(model.predict(inputs), target)
                stopper.consider((model, step, share), losses)
        if step >= (stopper.best[1] + _STEPS_OF_PATIENCE if stopper.best else settings.path_steps):
            break
    model, step, share = stopper.best or (model, step, share)
    others = tuple(each for each, *_ in stopper.best_without_each_part)
    best_settings = {"path_steps": step, "relaxation": share}
    return FitResult(model, n_iter=step, cross_fitted=others, best_settings=best_settings)


def as_model(solution: solvers.Solution, link: Link, centre: float, unit: float) -> LinearModel:
    """The solution for a `standard_target`, in the target's own units."""
    coefficients, intercepts = solution.coefficients * unit, solution.intercepts * unit + centre
    return LinearModel(coefficients, intercepts, link)


def linear_nanoseconds(work: Workload) -> float:
    n_inputs = _n_inputs(work)
    per_row = n_inputs * (15 + 0.03 * n_inputs + 0.1 * work.n_features)
    per_row += 50 * work.n_scores * (15 + 0.1 * n_inputs)
    n_fits = _FITS_PER_PATH if work.setting("select_features") else work.setting("n_estimators", 1)
    return float((work.n_rows * per_row + 0.1 * n_inputs**3) * n_fits)


def linear_bytes(work: Workload) -> float:
    n_inputs = _n_inputs(work)
    by_rows = 8 * work.n_prepared_rows * n_inputs + 40 * work.n_rows * work.n_scores
    return by_rows + 32 * n_inputs**2 + 200 * n_inputs * work.n_scores


def _n_inputs(work: Workload) -> int:
    if work.setting("select_features"):
        return min(work.n_features, _FEATURES_SELECTED)
    return int(work.settings.n_components) if work.setting("kernel") == "rbf" else work.n_features


_COST = Cost(linear_nanoseconds, linear_bytes, typical=0.3)
SPECS = [
    LearnerSpec(
        "linear",
        LinearSettings,
        fit_linear,
        reads_bins=False,
        cost=_COST,
        losses=LOSSES,
        n_useful_copies=1,
        monotone_settings={"select_features": False, "solver": "auto"},
        rank=5,
    )
]
