"""The `loss` setting of a regression, which several learners share."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

import numpy as np

from automl._core.arrays import Floats
from automl._core.errors import InputError
from automl._core.settings import Share, one_of, parameters
from automl.learners.core import TrainingData
from automl.metrics.deviance import POWERS, unit_deviances
from automl.metrics.scorers import TWEEDIE_POWER
from automl.tasks import Link, Task

MEAN_LOSSES = ("squared_error", "poisson", "gamma", "tweedie")
LOSSES = (*MEAN_LOSSES, "absolute_error", "quantile")


@parameters
class MeanLossSettings:
    loss: Annotated[str, one_of(*MEAN_LOSSES)] = "squared_error"  # classes always use the log loss
    power: Annotated[float, TWEEDIE_POWER] = 1.5  # of the Tweedie loss


@parameters
class LossSettings(MeanLossSettings):
    loss: Annotated[str, one_of(*LOSSES)] = "squared_error"
    quantile: Share = 0.9  # the one to predict or, for Huber's loss, where it turns linear


class ValueLoss(NamedTuple):
    """A deviance, a pinball loss or, with neither field, the task's usual loss."""

    task: Task
    power: float | None = None
    quantile: float | None = None

    @staticmethod
    def of(settings: Any, task: Task) -> ValueLoss:
        name = getattr(settings, "loss", "") if task.is_regression else ""
        if name in ("absolute_error", "quantile"):
            return ValueLoss(task, quantile=float(settings.quantile) if name == "quantile" else 0.5)
        return ValueLoss(task, float(settings.power) if name == "tweedie" else POWERS.get(name))

    @property
    def link(self) -> Link:
        return "exp" if self.power else self.task.link

    def standardise(self, training: TrainingData, target: Floats) -> tuple[Floats, float, float]:
        """This part of the target as a learner works on it, and the centre and unit of its scores.

        No penalty then depends on the target's unit.
        """
        centre, unit = training.target_scale()
        if not self.power:
            return (target - centre) / unit, centre, unit
        lowest = training.target[training.rows].min()
        if self.power == 2 and lowest <= 0:
            raise InputError("The gamma loss needs a target above zero. Tweedie's allows zeros.")
        if lowest < 0 or centre <= 0:
            raise InputError(
                "The Poisson and Tweedie losses need a target that is never negative and not all "
                "zero."
            )
        return target / centre, float(np.log(centre)), 1.0

    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        if self.power:
            return unit_deviances(target, predictions[:, 0], self.power)
        if self.quantile is None:
            return self.task.row_losses(predictions, target)
        errors = predictions[:, 0] - target
        return np.asarray(errors * ((errors > 0) - self.quantile))
