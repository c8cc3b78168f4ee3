"""Each metric, with its direction and the kind of prediction it needs.

Predictions are always (rows, classes) probabilities or (rows, 1) values. A metric that is not
defined on the given rows is NaN.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, TypeAlias, get_args

import numpy as np

from automl._core.arrays import SMALLEST_PROBABILITY, Floats
from automl._core.errors import InputError, unknown_name
from automl._core.settings import Allowed, is_number
from automl.metrics.deviance import POWERS, unit_deviances
from automl.tasks import Task
from automl.validation.targets import Targets

Needs: TypeAlias = Literal["proba", "label", "value"]

Loss: TypeAlias = Literal[
    "log_loss",
    "squared_error",
    "absolute_error",
    "logarithmic_error",
    "relative_error",
    "pinball",
    "deviance",
]

Compute: TypeAlias = Callable[[Targets, Floats], float]

LEVEL = Allowed(
    "a share between 0 and 1, such as 0.9", lambda value: is_number(value) and 0 < value < 1
)
TWEEDIE_POWER = Allowed("a number from 1 to 2", lambda value: is_number(value) and 1 <= value <= 2)
_WITH_A_NUMBER = re.compile(r"(tweedie|pinball)[(_:=](\d*\.?\d+(?:e-\d+)?)\)?")


@dataclass(frozen=True)
class Scorer:
    """A metric as the search uses it."""

    name: str
    compute: Compute
    greater_is_better: bool
    needs: Needs
    requires: str = "a finite result"  # told to the user if the metric is not defined
    loss: Loss = "log_loss"  # what a learner is best trained on
    quantile: float = 0.5  # of the pinball loss
    power: float = 0.0  # of a deviance, and else 0
    is_opaque: bool = False  # a user's regression metric for which `loss` is only a stand-in

    @property
    def wants_the_mean(self) -> bool:
        return self.loss == "squared_error" and not self.is_opaque

    @property
    def is_about_one_class(self) -> bool:
        """With two classes, whether the score depends on which of them is the positive one."""
        one_sided = ("precision", "recall", "f1", "average_precision")
        return self.name in one_sided if self.is_built_in else self.needs == "proba"

    @cached_property
    def is_built_in(self) -> bool:
        return built_in_scorer(self.name) is not None

    @property
    def power_of_the_unit(self) -> float:
        """In a unit half as large, the loss is 2 to this power times as large."""
        powers = {"squared_error": 2, "deviance": 2 - self.power, "absolute_error": 1, "pinball": 1}
        return powers.get(self.loss, 0)

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest score there can be."""
        if not self.is_built_in:
            return -np.inf, np.inf
        if not self.greater_is_better:
            return 0.0, np.inf
        return (-np.inf if self.needs == "value" else 0.0), 1.0

    def score(self, targets: Targets, predictions: Floats) -> float:
        if targets.n_unseen:
            predictions = np.pad(predictions, [(0, 0), (0, targets.n_unseen)])
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self.compute(targets.in_totals(), targets.totals(predictions)))

    def score_or_nan(self, targets: Targets, predictions: Floats) -> float:
        """For rows or predictions that are made up, which a user's metric may refuse."""
        try:
            return self.score(targets, predictions)
        except Exception:
            return np.nan

    def error(self, targets: Targets, predictions: Floats) -> float:
        return self.as_error(self.score(targets, predictions))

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

    __module__ = "automl"  # pickles name it by its public name
    fn: Callable[..., float]
    greater_is_better: bool = False
    needs: Needs = "proba"

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise InputError(f"Metric needs a function, not {self.fn!r}.")
        if self.needs not in get_args(Needs):
            raise unknown_name("kind of prediction", self.needs, get_args(Needs))


def pinball(quantile: float) -> str:
    """The name of the metric under which a model predicts this quantile, such as 0.9."""
    LEVEL.check("The quantile of a pinball loss", quantile)
    return f"pinball({float(quantile)})"


def tweedie(power: float) -> str:
    """The name of the Tweedie deviance of this power: 1 is Poisson's, and 2 the gamma deviance."""
    TWEEDIE_POWER.check("The power of a Tweedie deviance", power)
    named = {each: f"{name}_deviance" for name, each in POWERS.items()}
    return named.get(power, f"tweedie({float(power)})")


def built_in_scorer(name: str) -> Scorer | None:
    if not (match := _WITH_A_NUMBER.fullmatch(name)):
        return SCORERS.get(name)
    family, number = match[1], float(match[2])
    if family == "tweedie":
        return _deviance_scorer(number)
    scorer = _of_values(pinball(number), partial(_pinball, quantile=number), "pinball")
    return replace(scorer, quantile=number)


def scorers_for(task: Task) -> list[Scorer]:
    return [
        scorer for scorer in SCORERS.values() if (scorer.needs == "value") == task.is_regression
    ]


# Labels


def _class_counts(targets: Targets, predictions: Floats) -> Floats:
    """Per class, the weight of the hits, of the rows that have it, and of those said to."""
    actual, predicted, n_classes = targets.labels, predictions.argmax(axis=1), len(targets.classes)
    hits = np.bincount(actual, targets.weights * (actual == predicted), n_classes)
    totals = (np.bincount(each, targets.weights, n_classes) for each in (actual, predicted))
    return np.stack([hits, *totals])


def _accuracy(targets: Targets, predictions: Floats) -> float:
    return targets.mean(predictions.argmax(axis=1) == targets.values)


def _balanced_accuracy(targets: Targets, predictions: Floats) -> float:
    hits, actual, _ = _class_counts(targets, predictions)
    return float((hits[actual > 0] / actual[actual > 0]).mean())


@dataclass(frozen=True)
class _HitRate:
    """Hits over a mix of actual and predicted rows: recall, precision, or halfway, F1."""

    share_of_actual: float
    always_macro: bool = False

    def __call__(self, targets: Targets, predictions: Floats) -> float:
        hits, actual, predicted = _class_counts(targets, predictions)
        mix = self.share_of_actual * actual + (1 - self.share_of_actual) * predicted
        rates = np.where(mix > 0, hits / mix, 0.0)
        if targets.is_binary and not self.always_macro:
            return float(rates[targets.positive])
        return float(rates[actual + predicted > 0].mean())


# Probabilities


def _log_loss(targets: Targets, predictions: Floats) -> float:
    likelihoods = predictions[np.arange(len(predictions)), targets.labels]
    return targets.mean(-np.log(likelihoods.clip(min=SMALLEST_PROBABILITY)))


def positives_by_threshold(
    targets: Targets, predictions: Floats
) -> dict[int, tuple[Floats, Floats]]:
    """The true and false positives at each threshold, for each class against the rest."""
    curves = {}
    for label in [targets.positive] if targets.is_binary else np.unique(targets.labels):
        order = np.argsort(-predictions[:, label])
        last_of_tie = np.append(np.diff(predictions[order, label]) != 0, True)
        is_hit, weights = targets.values[order] == label, targets.weights[order]
        hits, misses = np.cumsum(weights * is_hit), np.cumsum(weights * ~is_hit)
        curves[int(label)] = hits[last_of_tie], misses[last_of_tie]
    return curves


def _roc_auc(targets: Targets, predictions: Floats) -> float:
    areas = [
        np.trapezoid(np.append(0, hits), np.append(0, misses)) / (hits[-1] * misses[-1])
        for hits, misses in positives_by_threshold(targets, predictions).values()
    ]
    return float(np.mean(areas))


def _average_precision(targets: Targets, predictions: Floats) -> float:
    areas = [
        np.nansum(np.diff(hits, prepend=0) * hits / (hits + misses)) / hits[-1]
        for hits, misses in positives_by_threshold(targets, predictions).values()
    ]
    return float(np.mean(areas))


# Values


def _mse(targets: Targets, predictions: Floats) -> float:
    return targets.mean((predictions[:, 0] - targets.values) ** 2)


def _rmse(targets: Targets, predictions: Floats) -> float:
    return float(np.sqrt(_mse(targets, predictions)))


def _rmsle(targets: Targets, predictions: Floats) -> float:
    if (targets.values < 0).any():
        return np.nan
    return _rmse(
        replace(targets, values=np.log1p(targets.values)), np.log1p(predictions.clip(min=0))
    )


def _mae(targets: Targets, predictions: Floats) -> float:
    return targets.mean(np.abs(predictions[:, 0] - targets.values))


def _mape(targets: Targets, predictions: Floats) -> float:
    if (targets.values == 0).any():
        return np.nan
    return targets.mean(np.abs(predictions[:, 0] / targets.values - 1))


def _pinball(targets: Targets, predictions: Floats, quantile: float) -> float:
    errors = predictions[:, 0] - targets.values
    return targets.mean(errors * ((errors > 0) - quantile))


def _deviance(targets: Targets, predictions: Floats, power: float) -> float:
    score = targets.mean(unit_deviances(targets.values, predictions[:, 0], power))
    is_in_range = targets.values.min() >= 0 and predictions.min() > 0
    return score if is_in_range and np.isfinite(score) else np.nan


def _max_error(targets: Targets, predictions: Floats) -> float:
    return float(np.abs(predictions[:, 0] - targets.values).max())


def _variance(targets: Targets, values: Floats) -> float:
    return targets.mean((values - targets.mean(values)) ** 2)


def _r2(targets: Targets, predictions: Floats) -> float:
    return 1 - _mse(targets, predictions) / (_variance(targets, targets.values) or np.nan)


def _adjusted_r2(targets: Targets, predictions: Floats) -> float:
    freedom = len(predictions) - 1
    if freedom <= targets.n_columns:
        return np.nan
    return 1 - (1 - _r2(targets, predictions)) * freedom / (freedom - targets.n_columns)


def _explained_variance(targets: Targets, predictions: Floats) -> float:
    unexplained = _variance(targets, targets.values - predictions[:, 0])
    return 1 - unexplained / (_variance(targets, targets.values) or np.nan)


def _of_values(
    name: str, compute: Compute, loss: Loss = "squared_error", requires: str = "a finite result"
) -> Scorer:
    return Scorer(name, compute, False, "value", requires, loss)


def _deviance_scorer(power: float) -> Scorer:
    requires = "a target that is never negative"
    if power == 2:
        requires = "a target above zero. A Tweedie deviance allows zeros"
    scorer = _of_values(tweedie(power), partial(_deviance, power=power), "deviance", requires)
    return replace(scorer, power=power)


def _explained(name: str, compute: Compute, requires: str) -> Scorer:
    return Scorer(name, compute, True, "value", requires, "squared_error")


SCORERS = {
    scorer.name: scorer
    for scorer in [
        Scorer("log_loss", _log_loss, False, "proba"),
        Scorer("roc_auc", _roc_auc, True, "proba", "rows of at least two classes"),
        Scorer("average_precision", _average_precision, True, "proba", "a positive row"),
        Scorer("accuracy", _accuracy, True, "label"),
        Scorer("balanced_accuracy", _balanced_accuracy, True, "label"),
        Scorer("precision", _HitRate(0), True, "label"),
        Scorer("recall", _HitRate(1), True, "label"),
        Scorer("f1", _HitRate(0.5), True, "label"),
        Scorer("precision_macro", _HitRate(0, always_macro=True), True, "label"),
        Scorer("recall_macro", _HitRate(1, always_macro=True), True, "label"),
        Scorer("f1_macro", _HitRate(0.5, always_macro=True), True, "label"),
        _of_values("rmse", _rmse),
        _of_values("mse", _mse),
        _of_values("rmsle", _rmsle, "logarithmic_error", "a target that is never negative"),
        _of_values("mae", _mae, "absolute_error"),
        _of_values("mape", _mape, "relative_error", "a target that is never zero"),
        _of_values("max_error", _max_error),
        *map(_deviance_scorer, POWERS.values()),
        _explained("r2", _r2, "a target that varies"),
        _explained("adjusted_r2", _adjusted_r2, "more rows than columns"),
        _explained("explained_variance", _explained_variance, "a target that varies"),
    ]
}
