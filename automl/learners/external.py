"""A scikit-learn estimator that is not ours, behind the seam of our own learners."""

import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from automl._core.arrays import Floats
from automl._core.stored import stored
from automl._core.tracing import operation
from automl.learners.core import FitResult, TrainingData, take
from automl.learners.spec import LearnerSpec


@dataclass(frozen=True, eq=False)
class ExternalSettings:
    classifier: Any  # unfitted; either may be None
    regressor: Any
    params: dict[str, Any]


@stored("ForeignModel")
class ExternalModel:
    """It is code, not data, so a model file cannot hold it."""

    estimator: Any
    n_classes: int

    @operation
    def predict(self, inputs: Floats) -> Floats:
        if not len(inputs):
            return np.empty((0, max(self.n_classes, 1)))
        if not self.n_classes:
            return np.asarray(self.estimator.predict(inputs), np.float64).reshape(-1, 1)
        return class_probabilities(self.estimator, inputs, self.n_classes)


def class_probabilities(classifier: Any, X: Any, n_classes: int) -> Floats:
    """A column for every class, from a classifier that was fitted on class indices."""
    if not hasattr(classifier, "predict_proba"):
        votes: Floats = np.eye(n_classes)[np.asarray(classifier.predict(X), np.intp)]
        return votes
    known = classifier.predict_proba(X)
    probabilities = np.zeros((len(known), n_classes))
    probabilities[:, np.asarray(classifier.classes_, np.intp)] = known
    return probabilities


def takes_weights(estimator: Any) -> bool:
    return "sample_weight" in inspect.signature(estimator.fit).parameters


def external_spec(name: str, by_family: dict[str, Any], space: dict[str, Any]) -> LearnerSpec:
    names = tuple(param for each in by_family.values() for param in each.get_params())
    known: dict[str, Any] = {"families": tuple(by_family), "hyperparameters": names, "space": space}
    return LearnerSpec(name, partial(_settings, by_family), fit_external, False, **known)


def _settings(by_family: dict[str, Any], /, **params: Any) -> ExternalSettings:
    return ExternalSettings(by_family.get("classification"), by_family.get("regression"), params)


def fit_external(training: TrainingData, settings: ExternalSettings) -> FitResult:
    from sklearn.base import clone  # a slow import, which only this path needs

    estimator = clone(settings.classifier if training.n_classes else settings.regressor)
    params = estimator.set_params(**settings.params).get_params()
    unseeded = [
        name for name, value in params.items() if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, training.seed % 2**31))

    rows, weights, options = training.rows, training.weights[training.rows], {}
    if (weights != weights[0]).any():
        if takes_weights(estimator):
            options["sample_weight"] = weights
        else:  # each row is repeated as often as its weight says, on average
            are_counts = (weights % 1 == 0).all() and weights.min() == 1
            counts = weights if are_counts else weights / weights.mean()
            chances = np.random.default_rng(training.seed).random(len(rows))
            rows = np.repeat(rows, (counts + chances).astype(np.intp))
    target: Any = training.target[rows].astype(training.task.dtype)
    # A copy, since the estimator may change its input and the table is shared.
    estimator.fit(np.array(take(training.inputs, rows)), target, **options)
    importances = getattr(estimator, "feature_importances_", None)
    return FitResult(ExternalModel(estimator, training.n_classes), importances)
