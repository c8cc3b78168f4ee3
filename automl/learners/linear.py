"""Logistic regression and least squares, with an L1 penalty, an L2 penalty or both."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from automl.arrays import Floats, Integers, Matrix
from automl.learners import solvers
from automl.learners.core import Fitted, Training, take
from automl.learners.lasso_path import RELAXATIONS, lasso_path
from automl.learners.objectives import Loss, log_loss, squared_error
from automl.learners.predictors import Link, apply_link, link_for
from automl.learners.referee import Referee, row_losses
from automl.settings import (
    Count,
    NotNegative,
    OptionalCount,
    Positive,
    Proportion,
    Switch,
    one_of,
    parameters,
)

_STEPS_OF_PATIENCE = 5


@parameters
class LinearSettings:
    reads_bins: ClassVar[bool] = False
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


@dataclass(frozen=True, eq=False)
class LinearModel:
    coefficients: Floats  # (outputs, features)
    intercepts: Floats
    link: Link

    def scores(self, inputs: Matrix) -> Floats:
        scores: Floats = inputs @ self.coefficients.T + self.intercepts
        return scores

    def predict(self, inputs: Matrix) -> Floats:
        return apply_link(self.link, self.scores(inputs))


def n_scores(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def standard_target(training: Training) -> tuple[Floats, float, float]:
    """The training rows' labels or standardised values, and the centre and unit of those."""
    centre, unit = (0.0, 1.0) if training.n_classes else training.target_scale()
    return (training.target[training.rows] - centre) / unit, centre, unit


def plain_loss(target: Floats, n_classes: int, weights: Floats) -> Loss:
    return (
        log_loss(target, n_scores(n_classes), weights)
        if n_classes
        else squared_error(target, weights)
    )


def fit_linear(training: Training, settings: LinearSettings) -> Fitted:
    matrix, weights = take(training.inputs, training.rows), training.weights[training.rows]
    target, centre, unit = standard_target(training)
    l1 = settings.alpha * settings.l1_ratio
    limits = solvers.Settings(
        l1, settings.alpha - l1, settings.max_iter, settings.tol, training.stop
    )

    def loss_of(rows: Integers | slice) -> Loss:
        return plain_loss(target[rows], training.n_classes, weights[rows])

    if settings.select_features:
        return _fit_selected(training, settings, matrix, loss_of(slice(None)), limits)
    if settings.solver == "gradient_descent":
        solution = solvers.gradient_descent(
            matrix,
            loss_of,
            weights,
            limits,
            learning_rate=settings.learning_rate,
            batch_size=settings.batch_size,
            rng=np.random.default_rng(training.seed),
        )
    elif training.n_classes:
        solution = solvers.quasi_newton(matrix, loss_of(slice(None)), limits)
    else:
        solution = solvers.least_squares(matrix, target, weights, limits)
    return Fitted(as_model(solution, training, centre, unit), n_iter=solution.n_iter)


def _fit_selected(
    training: Training,
    settings: LinearSettings,
    matrix: Floats,
    loss: Loss,
    limits: solvers.Settings,
) -> Fitted:
    _, centre, unit = standard_target(training)
    held, referee = training.validation_rows, Referee[tuple[LinearModel, int, float]](training)
    inputs = training.inputs[held]
    for step, (chosen, lasso, refit) in enumerate(lasso_path(matrix, loss, limits), start=1):
        for share in RELAXATIONS if len(held) else [settings.relaxation]:
            coefficients = np.zeros((loss.n_outputs, matrix.shape[1]))
            coefficients[:, chosen] = (1 - share) * lasso.coefficients + share * refit.coefficients
            intercepts = (1 - share) * lasso.intercepts + share * refit.intercepts
            model = as_model(solvers.Solution(coefficients, intercepts, 1), training, centre, unit)
            if len(held):
                referee.consider(
                    (model, step, share), row_losses(model.predict(inputs), training.target[held])
                )
        if step >= (referee.best[1] + _STEPS_OF_PATIENCE if referee.best else settings.path_steps):
            break
    model, step, share = referee.best or (model, step, share)
    others = tuple(each for each, *_ in referee.best_without_each_part)
    return Fitted(
        model, n_iter=step, unflattered=others, settled={"path_steps": step, "relaxation": share}
    )


def as_model(
    solution: solvers.Solution, training: Training, centre: float, unit: float
) -> LinearModel:
    """The solution for a `standard_target`, in the target's own units."""
    coefficients, intercepts = solution.coefficients * unit, solution.intercepts * unit + centre
    return LinearModel(coefficients, intercepts, link_for(training.n_classes))
