"""Each metric, with its direction and the kind of prediction it needs.

Predictions are always (rows, classes) probabilities or (rows, 1) values. A metric that is not
defined on the given rows is NaN.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from automl.arrays import AnyArray, Flags, Floats, Integers
from automl.errors import InputError, unknown_name
from automl.structure import PLAIN, Structure

Needs: TypeAlias = Literal["proba", "label", "value"]

Loss: TypeAlias = Literal[
    "log_loss", "squared_error", "absolute_error", "logarithmic_error", "relative_error", "pinball"
]
Bounds: TypeAlias = tuple[float, float]  # the lowest and the highest

SMALLEST_PROBABILITY = 2.0**-52
UNBOUNDED: Bounds = (-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Truth:
    """What predictions are compared with."""

    values: Floats  # a class's index, or a value
    weights: Floats
    classes: AnyArray  # empty for regression
    positive: int  # the index of the positive class, if there are two
    n_columns: int  # of the input, which adjusted R² pays for
    structure: Structure = PLAIN
    bounds: Bounds = UNBOUNDED  # on what may be predicted
    n_unseen: int = 0  # the last classes, which the model never saw and so never predicts

    @property
    def is_binary(self) -> bool:
        return len(self.classes) - self.n_unseen == 2

    @property
    def labels(self) -> Integers:
        return self.values.astype(np.intp)

    @property
    def strata(self) -> Floats:
        """Classes are spread evenly over folds; values are all one stratum."""
        return self.values if len(self.classes) else np.broadcast_to(0.0, len(self.values))

    def take(self, rows: Integers) -> Truth:
        structure = self.structure.take(rows)
        return replace(
            self, values=self.values[rows], weights=self.weights[rows], structure=structure
        )

    def best_guess(self) -> Floats:
        """The prediction of one who knows the targets but no row: the class shares, or the mean."""
        if not len(self.classes):
            return np.array([self.mean(self.values)])
        shares = np.bincount(self.labels, self.weights, len(self.classes))
        return shares / float(shares.sum())

    def near_perfect(self) -> Floats:
        """Predictions that are right but for a tenth of the best guess, so that none is zero."""
        values = self.values[:, None]
        right = values == np.arange(len(self.classes)) if len(self.classes) else values
        predictions: Floats = 0.9 * right + 0.1 * self.best_guess()
        return predictions

    def mean(self, per_row: Floats | Flags) -> float:
        return float((per_row * self.weights).sum() / self.weights.sum())


Compute: TypeAlias = Callable[[Truth, Floats], float]


@dataclass(frozen=True)
class Measure:
    """A metric as the search uses it."""

    name: str
    compute: Compute
    greater_is_better: bool
    needs: Needs
    requires: str = "a finite result"  # told to the user if the metric is not defined
    loss: Loss = "log_loss"  # what a learner is best trained on
    quantile: float = 0.5  # of the pinball loss
    is_opaque: bool = False  # a user's regression metric for which `loss` is only a stand-in

    @property
    def wants_the_mean(self) -> bool:
        return self.loss == "squared_error" and not self.is_opaque

    @property
    def is_about_one_class(self) -> bool:
        """With two classes, whether the score depends on which of them is the positive one."""
        one_sided = ("precision", "recall", "f1", "average_precision")
        return self.name in one_sided if self.is_built_in else self.needs == "proba"

    @property
    def is_built_in(self) -> bool:
        return self.name in MEASURES

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest score there can be."""
        if not self.is_built_in:
            return -np.inf, np.inf
        if not self.greater_is_better:
            return 0.0, np.inf
        return (-np.inf if self.needs == "value" else 0.0), 1.0

    def score(self, truth: Truth, predictions: Floats) -> float:
        if truth.n_unseen:
            predictions = np.pad(predictions, [(0, 0), (0, truth.n_unseen)])
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self.compute(truth, predictions))

    def score_or_nan(self, truth: Truth, predictions: Floats) -> float:
        """For rows or predictions that are made up, which a user's metric may refuse."""
        try:
            return self.score(truth, predictions)
        except Exception:
            return np.nan

    def error(self, truth: Truth, predictions: Floats) -> float:
        return self.as_error(self.score(truth, predictions))

    def as_error(self, score: float) -> float:
        """The score turned so that lower is better, with NaN as the worst."""
        if np.isnan(score):
            return np.inf
        return -score if self.greater_is_better else score


@dataclass(frozen=True)
class Metric:
    """Your own metric, `fn(y_true, predicted, sample_weight=None)`.

    By `needs`, `predicted` holds probabilities (a column per class), labels or values, and `y_true`
    your own labels or values. For the probabilities of two classes, `predicted` is that of the
    positive class, and `y_true` is 1 for it and 0 for the other.
    """

    fn: Callable[..., float]
    greater_is_better: bool = False
    needs: Needs = "proba"

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise InputError(f"Metric needs a function, not {self.fn!r}.")
        if self.needs not in get_args(Needs):
            raise unknown_name("kind of prediction", self.needs, get_args(Needs))


def measures_for(*, regression: bool) -> list[Measure]:
    return [measure for measure in MEASURES.values() if (measure.needs == "value") == regression]


# Labels


def _class_counts(truth: Truth, predictions: Floats) -> Floats:
    """Per class, the weight of the hits, of the rows that have it, and of those said to."""
    actual, predicted, n_classes = truth.labels, predictions.argmax(axis=1), len(truth.classes)
    return np.stack(
        [
            np.bincount(actual, truth.weights * (actual == predicted), n_classes),
            np.bincount(actual, truth.weights, n_classes),
            np.bincount(predicted, truth.weights, n_classes),
        ]
    )


def _accuracy(truth: Truth, predictions: Floats) -> float:
    return truth.mean(predictions.argmax(axis=1) == truth.values)


def _balanced_accuracy(truth: Truth, predictions: Floats) -> float:
    hits, actual, _ = _class_counts(truth, predictions)
    return float((hits[actual > 0] / actual[actual > 0]).mean())


@dataclass(frozen=True)
class _HitRate:
    """Hits over a mix of actual and predicted rows: recall, precision, or halfway, F1."""

    share_of_actual: float
    always_macro: bool = False

    def __call__(self, truth: Truth, predictions: Floats) -> float:
        hits, actual, predicted = _class_counts(truth, predictions)
        mix = self.share_of_actual * actual + (1 - self.share_of_actual) * predicted
        rates = np.where(mix > 0, hits / mix, 0.0)
        if truth.is_binary and not self.always_macro:
            return float(rates[truth.positive])
        return float(rates[actual + predicted > 0].mean())


# Probabilities


def _log_loss(truth: Truth, predictions: Floats) -> float:
    likelihoods = predictions[np.arange(len(predictions)), truth.labels]
    return truth.mean(-np.log(likelihoods.clip(min=SMALLEST_PROBABILITY)))


def positives_by_threshold(truth: Truth, predictions: Floats) -> dict[int, tuple[Floats, Floats]]:
    """The true and false positives at each threshold, for each class against the rest."""
    curves = {}
    for label in [truth.positive] if truth.is_binary else np.unique(truth.labels):
        order = np.argsort(-predictions[:, label])
        last_of_tie = np.append(np.diff(predictions[order, label]) != 0, True)
        is_hit, weights = truth.values[order] == label, truth.weights[order]
        hits, misses = np.cumsum(weights * is_hit), np.cumsum(weights * ~is_hit)
        curves[int(label)] = hits[last_of_tie], misses[last_of_tie]
    return curves


def _roc_auc(truth: Truth, predictions: Floats) -> float:
    areas = [
        np.trapezoid(np.append(0, hits), np.append(0, misses)) / (hits[-1] * misses[-1])
        for hits, misses in positives_by_threshold(truth, predictions).values()
    ]
    return float(np.mean(areas))


def _average_precision(truth: Truth, predictions: Floats) -> float:
    areas = [
        np.nansum(np.diff(hits, prepend=0) * hits / (hits + misses)) / hits[-1]
        for hits, misses in positives_by_threshold(truth, predictions).values()
    ]
    return float(np.mean(areas))


# Values


def _mse(truth: Truth, predictions: Floats) -> float:
    return truth.mean((predictions[:, 0] - truth.values) ** 2)


def _rmse(truth: Truth, predictions: Floats) -> float:
    return float(np.sqrt(_mse(truth, predictions)))


def _rmsle(truth: Truth, predictions: Floats) -> float:
    if (truth.values < 0).any():
        return np.nan
    return _rmse(replace(truth, values=np.log1p(truth.values)), np.log1p(predictions.clip(min=0)))


def _mae(truth: Truth, predictions: Floats) -> float:
    return truth.mean(np.abs(predictions[:, 0] - truth.values))


def _mape(truth: Truth, predictions: Floats) -> float:
    if (truth.values == 0).any():
        return np.nan
    return truth.mean(np.abs(predictions[:, 0] / truth.values - 1))


def _max_error(truth: Truth, predictions: Floats) -> float:
    return float(np.abs(predictions[:, 0] - truth.values).max())


def _variance(truth: Truth, values: Floats) -> float:
    return truth.mean((values - truth.mean(values)) ** 2)


def _r2(truth: Truth, predictions: Floats) -> float:
    return 1 - _mse(truth, predictions) / (_variance(truth, truth.values) or np.nan)


def _adjusted_r2(truth: Truth, predictions: Floats) -> float:
    freedom = len(predictions) - 1
    if freedom <= truth.n_columns:
        return np.nan
    return 1 - (1 - _r2(truth, predictions)) * freedom / (freedom - truth.n_columns)


def _explained_variance(truth: Truth, predictions: Floats) -> float:
    unexplained = _variance(truth, truth.values - predictions[:, 0])
    return 1 - unexplained / (_variance(truth, truth.values) or np.nan)


def _of_values(
    name: str, compute: Compute, loss: Loss = "squared_error", requires: str = "a finite result"
) -> Measure:
    return Measure(name, compute, False, "value", requires, loss)


def _explained(name: str, compute: Compute, requires: str) -> Measure:
    return Measure(name, compute, True, "value", requires, "squared_error")


MEASURES = {
    measure.name: measure
    for measure in [
        Measure("log_loss", _log_loss, False, "proba"),
        Measure("roc_auc", _roc_auc, True, "proba", "rows of at least two classes"),
        Measure("average_precision", _average_precision, True, "proba", "a positive row"),
        Measure("accuracy", _accuracy, True, "label"),
        Measure("balanced_accuracy", _balanced_accuracy, True, "label"),
        Measure("precision", _HitRate(0), True, "label"),
        Measure("recall", _HitRate(1), True, "label"),
        Measure("f1", _HitRate(0.5), True, "label"),
        Measure("precision_macro", _HitRate(0, always_macro=True), True, "label"),
        Measure("recall_macro", _HitRate(1, always_macro=True), True, "label"),
        Measure("f1_macro", _HitRate(0.5, always_macro=True), True, "label"),
        _of_values("rmse", _rmse),
        _of_values("mse", _mse),
        _of_values("rmsle", _rmsle, "logarithmic_error", "a target that is never negative"),
        _of_values("mae", _mae, "absolute_error"),
        _of_values("mape", _mape, "relative_error", "a target that is never zero"),
        _of_values("max_error", _max_error),
        _explained("r2", _r2, "a target that varies"),
        _explained("adjusted_r2", _adjusted_r2, "more rows than columns"),
        _explained("explained_variance", _explained_variance, "a target that varies"),
    ]
}
