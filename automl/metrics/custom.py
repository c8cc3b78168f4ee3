"""Calling a user's own metric, and finding out by trial what it asks for."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from automl._core.arrays import Floats
from automl._core.errors import InputError, unknown_name, warn
from automl.metrics.scorers import SCORERS, Metric, Scorer, built_in_scorer, tweedie
from automl.validation.targets import Targets

_NAMES_FOR_WEIGHTS = ("sample_weights", "weights", "weight", "w")
_N_PROBES = 8
_RECOGNISED = ("mse", "rmse", "mape", "rmsle", *(tweedie(each / 10) for each in range(10, 21)))
_FLOOR_SHARE = 0.02  # of the mean, for a metric that refuses a prediction of zero


def find_scorer(metric: Any) -> Scorer:
    """The scorer for a metric's name or for a `Metric`."""
    if isinstance(metric, Metric):
        name = getattr(metric.fn, "__name__", "")
        if not name.isidentifier():
            name = "custom"
        if name in SCORERS:
            name = f"custom_{name}"
        return Scorer(name, _Caller(metric, name), metric.greater_is_better, metric.needs)
    if callable(metric):
        raise InputError(
            "Wrap a metric function in automl.Metric(fn, greater_is_better=..., needs=...), "
            'where needs is "proba", "label" or "value", whichever the function takes.'
        )
    if isinstance(metric, str) and (scorer := built_in_scorer(metric)):
        return scorer
    raise unknown_name("metric", metric, ["tweedie(1.5)", "pinball(0.9)", *SCORERS])


def takes_values(metric: Metric) -> bool:
    """Whether it can score a regression. `needs="proba"` is only the default, and does not tell."""
    values = np.arange(12.0) % 4
    targets = Targets(values, np.ones(len(values)), np.empty(0), 1, 1)
    return bool(np.isfinite(find_scorer(metric).score_or_nan(targets, values[:, None] + 0.5)))


@dataclass(frozen=True)
class _Caller:
    metric: Metric
    name: str

    def __call__(self, targets: Targets, predictions: Floats) -> float:
        classes, call = targets.classes, self._with_weights(targets.weights)
        if not len(classes):
            return call(targets.values.copy(), predictions[:, 0].copy())
        present = np.bincount(targets.labels, minlength=len(classes)) > 0
        actual, labels = classes[targets.labels], classes
        if self.metric.needs == "label":
            predicted = classes[predictions.argmax(axis=1)]
        elif targets.is_binary:
            actual, labels = 1 * (targets.labels == targets.positive), np.arange(2)
            predicted = predictions[:, targets.positive].copy()
        else:
            predicted = predictions.copy()
        if present.all():
            return call(actual, predicted)

        def attempts() -> Iterator[tuple[Floats, dict[str, Any]]]:
            """Many metrics take the classes from the rows, and these rows lack some."""
            yield predicted, {}
            if "labels" in self._parameters:
                yield predicted, {"labels": labels}
            if predicted.ndim == 2:
                kept = predicted[:, present] + 1e-12
                kept /= kept.sum(axis=1, keepdims=True)
                yield kept, {}
                if present.sum() == 2:
                    yield kept[:, 1], {}

        for given, options in attempts():
            with suppress(ValueError, LookupError, ArithmeticError):
                if not np.isnan(score := call(actual, given, **options)):
                    return score
        return np.nan

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        try:
            return dict(inspect.signature(self.metric.fn).parameters)
        except ValueError:  # a compiled function may have no signature
            return {}

    def _with_weights(self, weights: Floats) -> Callable[..., float]:
        """They never fill a parameter whose default shows it to be something else."""
        fn, parameters = self.metric.fn, self._parameters
        third = next(iter(list(parameters.values())[2:]), None)
        if third and third.default is third.empty and third.kind <= third.POSITIONAL_OR_KEYWORD:
            return lambda *arrays, **options: fn(*arrays, weights.copy(), **options)
        if (weights == 1).all():
            return fn
        optional = [name for name in parameters if parameters[name].default is None]
        names = [name for name in _NAMES_FOR_WEIGHTS if name in optional]
        if "sample_weight" in parameters or (
            not names and any(each.kind == each.VAR_KEYWORD for each in parameters.values())
        ):
            names = ["sample_weight"]
        if not names:
            raise InputError(
                f"The rows have weights, but the metric {self.name} takes none. "
                "Give its function a parameter sample_weight=None."
            )
        return lambda *arrays, **options: fn(*arrays, **{names[0]: weights.copy()}, **options)


def check_direction(scorer: Scorer, targets: Targets) -> None:
    """With the direction wrong, the worst trial would win."""
    right = targets.near_perfect()
    shuffled = np.random.default_rng(0).permutation(right)
    good, bad = (scorer.score_or_nan(targets, each) for each in (right, shuffled))
    if np.array_equal(right, shuffled) or not np.isfinite(good + bad):
        return
    if np.isclose(good, bad, rtol=1e-9, atol=0):
        is_recoded = targets.task.is_binary and targets.classes.tolist() != [0, 1]
        if scorer.needs == "proba" and is_recoded:
            warn(
                f"The metric {scorer.name} scores right and shuffled predictions alike. "
                "It gets y_true as 0 and 1, where 1 is the positive class."
            )
    elif scorer.as_error(good) > scorer.as_error(bad):
        raise InputError(
            f"The metric {scorer.name} is {good:.4g} for right predictions and {bad:.4g} for "
            f"shuffled ones. Pass greater_is_better={good > bad} to automl.Metric."
        )


def lowest_prediction(scorer: Scorer, targets: Targets) -> float:
    """A deviance, for one, is not defined for a prediction of zero."""
    lowest, guess = targets.bounds[0], targets.near_perfect()
    guess[targets.values.argmax()] = 0
    if lowest != 0 or np.isfinite(scorer.score_or_nan(targets, guess)) or not targets.values.any():
        return lowest
    return min(
        _FLOOR_SHARE * targets.mean(targets.values), float(targets.values[targets.values > 0].min())
    )


def with_its_loss(scorer: Scorer, targets: Targets) -> Scorer:
    """A regression metric that is a built-in one or a pinball loss is trained on as that."""
    rng, values = np.random.default_rng(0), targets.values[:, None]
    sizes = values.std() * rng.uniform(0.2, 1, (_N_PROBES, 2))
    errors = [
        rng.normal(offset - 0.6 * values.std(), spread, values.shape) for offset, spread in sizes
    ]
    probes = [(values + each).clip(*targets.bounds) for each in errors]
    scores = np.array([scorer.score_or_nan(targets, each) for each in probes])
    misses = [(values - each)[:, 0] for each in probes]
    for known in map(find_scorer, _RECOGNISED):
        if _coefficients(scores, [[known.score(targets, each)] for each in probes]) is not None:
            return replace(scorer, loss=known.loss, power=known.power)
    sides = [[targets.mean(each.clip(min=0)), targets.mean(-each.clip(max=0))] for each in misses]
    costs = _coefficients(scores, sides)
    if costs is None or not 0 < (quantile := round(float(costs[0] / costs.sum()), 6)) < 1:
        return replace(scorer, is_opaque=True)
    return replace(
        scorer, loss="absolute_error" if quantile == 0.5 else "pinball", quantile=quantile
    )


def _coefficients(scores: Floats, terms: list[list[float]]) -> Floats | None:
    """Those of the terms, if the scores are exactly a constant plus a sum of them."""
    scores, design = scores - scores.mean(), terms - np.mean(terms, axis=0)
    if not np.isfinite(scores + design.sum()).all() or not scores.any():
        return None
    coefficients: Floats = np.linalg.lstsq(design, scores)[0]
    is_exact = np.abs(design @ coefficients - scores).max() < 1e-6 * np.abs(scores).max()
    return coefficients if is_exact else None
