"""What differs between regression, binary and multiclass classification.

A target is a value or a class's index. Predictions are (rows, 1) values or (rows, classes)
probabilities, which a link makes from a model's raw scores.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from automl._core.arrays import SMALLEST_PROBABILITY, Floats, softmax

TaskName: TypeAlias = Literal["binary", "multiclass", "regression"]
Link: TypeAlias = Literal["identity", "exp", "logistic", "softmax"]
_RAREST = 1e-5  # the share of a class that no row has


@dataclass(frozen=True)
class Task:
    """The defaults here are those of regression."""

    n_classes: int = 0
    name: ClassVar[TaskName] = "regression"
    family: ClassVar[str] = "regression"  # as search spaces name it
    link: ClassVar[Link] = "identity"
    default_metric: ClassVar[str] = "rmse"
    dtype: ClassVar[type] = np.float64  # of a target, as scikit-learn wants it
    is_regression: ClassVar[bool] = True
    is_classification: ClassVar[bool] = False
    is_binary: ClassVar[bool] = False
    is_multiclass: ClassVar[bool] = False

    @property
    def n_outputs(self) -> int:
        return max(self.n_classes, 1)

    @property
    def n_scores(self) -> int:
        """Per row, before the link. Two classes need only one."""
        return self.n_classes if self.is_multiclass else 1

    def strata(self, target: Floats) -> Floats:
        """What folds spread evenly."""
        return np.broadcast_to(0.0, len(target))

    def as_predictions(self, target: Floats) -> Floats:
        """Those of a perfect model."""
        return target[:, None]

    def baseline(self, target: Floats, weights: Floats) -> Floats:
        """The best prediction without any column: the mean, or the class shares."""
        return np.array([(target * weights).sum() / weights.sum()])

    def baseline_scores(self, means: Floats) -> Floats:
        """What the link turns into these means, of which there is one per score."""
        return means

    def curvatures(self, predictions: Floats) -> Floats:
        """Of each row's loss, by its scores."""
        return np.ones_like(predictions)

    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        """The squared errors of values, or the log loss of probabilities."""
        return np.square(predictions[:, 0] - target)

    def errors(self, differences: Floats) -> Floats:
        """From the differences of two targets: squared, or 1 for another class."""
        return differences**2

    def scale(self, target: Floats, weights: Floats) -> tuple[float, float]:
        """The centre and unit that learners work in, so that no penalty depends on the target's."""
        centre = float(np.average(target, weights=weights))
        return centre, float(np.sqrt(np.average((target - centre) ** 2, weights=weights))) or 1.0


class _Classification(Task):
    family, default_metric, dtype = "classification", "log_loss", np.intp
    is_regression, is_classification = False, True

    def strata(self, target: Floats) -> Floats:
        return target

    def as_predictions(self, target: Floats) -> Floats:
        return np.asarray(target[:, None] == np.arange(self.n_classes), np.float64)

    def baseline(self, target: Floats, weights: Floats) -> Floats:
        shares = np.bincount(target.astype(np.intp), weights, self.n_classes)
        return shares / float(shares.sum())

    def baseline_scores(self, means: Floats) -> Floats:
        shares = means.clip(_RAREST, 1 - _RAREST)
        return np.asarray(np.log(shares / (1 - shares) if self.is_binary else shares))

    def curvatures(self, predictions: Floats) -> Floats:
        return predictions * (1 - predictions)

    def row_losses(self, predictions: Floats, target: Floats) -> Floats:
        likelihoods = predictions[np.arange(len(target)), target.astype(np.intp)]
        return -np.log(likelihoods + SMALLEST_PROBABILITY)

    def errors(self, differences: Floats) -> Floats:
        return np.asarray(differences != 0, np.float64)

    def scale(self, target: Floats, weights: Floats) -> tuple[float, float]:
        return 0.0, 1.0


class _Binary(_Classification):
    name, link, is_binary = "binary", "logistic", True


class _Multiclass(_Classification):
    name, link, is_multiclass = "multiclass", "softmax", True


@cache
def task_with(n_classes: int) -> Task:
    return {0: Task, 2: _Binary}.get(n_classes, _Multiclass)(n_classes)


def apply_link(link: Link, scores: Floats) -> Floats:
    if link == "logistic":
        odds = np.exp(scores.clip(-700, 700))
        return np.hstack([1 / (1 + odds), odds / (1 + odds)])
    if link == "exp":
        values: Floats = np.exp(scores.clip(-300, 300))
        return values
    return softmax(scores) if link == "softmax" else scores
