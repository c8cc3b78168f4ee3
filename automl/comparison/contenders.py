"""Who takes part in a study, and how each is fitted and scored on a split."""

from __future__ import annotations

import inspect
import textwrap
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.preprocessing import OneHotEncoder

from automl._core.arrays import AnyArray, Floats, softmax
from automl._core.errors import InputError, unknown_name
from automl._core.version import VERSION
from automl.api.fit import fit
from automl.comparison.tables import Split, shortfall
from automl.data.dataset import Roles
from automl.learners.external import fit_external
from automl.learners.registry import ALGORITHMS
from automl.learners.spec import LearnerSpec
from automl.search.space.search_space import load_space
from automl.training.options import Options

_MOST_LEVELS, _LONGEST_REFUSAL = 32, 160
_OF_THE_TABLE = ("task", "positive_class", "groups", "time_order")
_OF_THE_STUDY = ("X", "y", "validation", "exposure", "run_dir", "overwrite")
_FIT_OPTIONS = [
    each for each in inspect.signature(fit).parameters if each not in _OF_THE_TABLE + _OF_THE_STUDY
]

Measures: TypeAlias = dict[str, float | str]  # by the columns of `Comparison.runs`


class Allowance(NamedTuple):
    """What one run is given."""

    seed: int
    time_budget: float | None
    max_trials: int | None
    n_cores: int


@dataclass(frozen=True)
class Search:
    """`fit`, with some options."""

    options: dict[str, Any]
    registered: dict[str, LearnerSpec]  # which another process would not know of

    def identity(self) -> object:
        space = self.options.get("search_space")
        text = Path(space).read_bytes() if isinstance(space, str | Path) else None
        return VERSION, self.options, text, self.registered

    def measure(self, split: Split, allowance: Allowance) -> Measures:
        ALGORITHMS.update(self.registered)
        train, classes = split.train, split.train.classes
        given: dict[str, Any] = {
            "task": train.task.family,
            "metric": split.scorer.name,
            "groups": train.structure.groups,
            "time_order": split.time_column or train.structure.times,
            "positive_class": classes[train.positive] if train.is_binary else None,
            "random_state": allowance.seed,
        }
        options: dict[str, Any] = {
            **given,
            **self.options,
            "n_jobs": allowance.n_cores,
            "time_budget": allowance.time_budget,
            "max_trials": allowance.max_trials,
            "verbose": False,
        }
        y = classes[train.labels] if len(classes) else train.values
        model, fit_seconds = _timed(lambda: fit(split.X_train, y, **options))
        if model.stop_reason == "interrupted":
            raise KeyboardInterrupt
        method = model.predict_proba if split.scorer.needs == "proba" else model.predict
        predicted, predict_seconds = _timed(lambda: method(split.X_test))
        if split.scorer.needs != "value":
            places = pd.Index(classes).get_indexer
            is_label = split.scorer.needs == "label"
            spread = np.eye(len(classes))[
                places(pd.Index(predicted if is_label else model.classes_))
            ]
            predicted = spread if is_label else predicted @ spread
        measures = _scored(split, predicted, fit_seconds, predict_seconds)
        if model.metric == split.scorer.name:
            measures["expected_error"] = shortfall(split.scorer, model.expected_score.value)
        return measures


@dataclass(frozen=True)
class Estimators:
    """A scikit-learn estimator for each kind of task that it is for."""

    by_family: dict[str, Any]

    def identity(self) -> object:
        return self.by_family

    def measure(self, split: Split, allowance: Allowance) -> Measures:
        family = split.train.task.family
        if family not in self.by_family:
            raise InputError(f"It does no {family}. Pass a pair (classifier, regressor).")
        estimator = self.by_family[family]
        try:
            return _measure_with_labels(estimator, split, allowance)
        except (ValueError, TypeError) as cause:
            # No tag tells what a pipeline takes, so only a refusal shows that it needs numbers.
            if _picks_columns(estimator) or (encoded := _encoded(split)) is None:
                raise
            refusal = textwrap.shorten(str(cause), _LONGEST_REFUSAL)
        try:
            measures = _measure_with_labels(estimator, encoded, allowance)
        except (ValueError, TypeError, LookupError, AttributeError) as cause:
            raise ValueError(f"{refusal} With the columns encoded as numbers: {cause}") from None
        return measures | {"inputs": "encoded"}


Contender: TypeAlias = Search | Estimators


def read_contenders(contenders: Any) -> dict[str, Contender]:
    if not isinstance(contenders, Mapping) or not contenders:
        raise InputError(
            "contenders must be a dict of options of fit or of estimators, such as "
            "{'automl': {}, 'forest': RandomForestClassifier()}."
        )
    read: dict[str, Contender] = {}
    for name, given in contenders.items():
        try:
            read[str(name)] = _search(given) if isinstance(given, Mapping) else _estimators(given)
        except InputError as cause:
            raise InputError(f"Contender {name!r}: {cause}") from None
    return read


def _search(options: Mapping[str, Any]) -> Search:
    for name in options:
        if name in _OF_THE_TABLE:
            raise InputError(f"{name} belongs to a table, as in (X, y, {{{name!r}: ...}}).")
        if name in _OF_THE_STUDY:
            raise InputError(f"{name} cannot be set in a study.")
        if name not in _FIT_OPTIONS:
            raise unknown_name("option of fit", name, _FIT_OPTIONS)
    if not isinstance(options.get("sample_weight", ""), str):
        raise InputError("In a study, sample_weight must name a column.")
    space = load_space(options.get("algorithms"), options.get("search_space"))
    limits = ("time_budget", "max_trials", "max_latency_ms", "portfolio", "sampler", "ensemble")
    checked = {name: options[name] for name in limits if name in options}
    Options(roles=Roles(None), space=space, **checked)  # which checks them
    searched = (ALGORITHMS[name] for name in space.dimensions)
    return Search(dict(options), {each.name: each for each in searched if each.fit is fit_external})


def _estimators(given: Any) -> Estimators:
    if isinstance(given, tuple | list) and len(given) == 2:
        first, second = (_estimators(each).by_family for each in given)
        if first.keys() == second.keys() and len(first) == 1:
            raise InputError("A pair must be a classifier and a regressor.")
        is_in_order = "classification" in first and "regression" in second
        classifier, regressor = given if is_in_order else given[::-1]
        return Estimators({"classification": classifier, "regression": regressor})
    if isinstance(given, type):
        raise InputError(f"Pass an estimator, {given.__name__}(), and not its class.")
    if not hasattr(given, "fit") or not hasattr(given, "predict"):
        raise InputError(f"{given!r} is neither a dict of options of fit nor an estimator.")
    kind = given.__sklearn_tags__().estimator_type if hasattr(given, "__sklearn_tags__") else None
    families = {"classifier": ["classification"], "regressor": ["regression"]}
    return Estimators(
        dict.fromkeys(families.get(kind or "", ["classification", "regression"]), given)
    )


def _prepared(estimator: Any, allowance: Allowance) -> Any:
    """A fresh copy, with the run's seed and budget where it has none, and the run's cores."""
    estimator = clone(estimator, safe=False)
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = {
        "random_state": allowance.seed,
        "time_budget": allowance.time_budget,
        "max_trials": allowance.max_trials,
    }
    outermost = min((name.count("__") for name in params if name.endswith("n_jobs")), default=0)
    changes = {}
    for name, value in params.items():
        own_name = name.rpartition("__")[2]
        if value is None and own_name in unset:
            changes[name] = unset[own_name]
        elif own_name == "n_jobs":
            n_cores = allowance.n_cores if name.count("__") == outermost else 1
            changes[name] = value if value is None and n_cores == 1 else n_cores
    return estimator.set_params(**changes) if changes else estimator


def _picks_columns(estimator: Any) -> bool:
    """Among encoded columns it would pick others than it means to."""
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return any(isinstance(each, ColumnTransformer) for each in parts)


def _measure_with_labels(estimator: Any, split: Split, allowance: Allowance) -> Measures:
    """The table's own, which `class_weight` names. Some libraries insist on 0, 1, 2, ..."""
    train = split.train
    if train.task.is_regression:
        return _measure_estimator(_prepared(estimator, allowance), split, train.values)
    own, numbered = train.classes[train.labels], np.unique_inverse(train.labels).inverse_indices
    if own.dtype.kind == "f":  # which would pass for the values of a regression
        own = numbered if (own % 1).any() else own.astype(np.int64)
    try:
        return _measure_estimator(_prepared(estimator, allowance), split, own)
    except (ValueError, TypeError):
        if own.dtype.kind in "iu" and np.array_equal(own, numbered):
            raise
    return _measure_estimator(_prepared(estimator, allowance), split, numbered)


def _measure_estimator(estimator: Any, split: Split, y: AnyArray) -> Measures:
    train, groups = split.train, split.train.structure.groups
    options = {"groups": groups} if groups is not None and _takes_groups(estimator) else {}
    _, fit_seconds = _timed(lambda: estimator.fit(split.X_train, y, **options))
    if train.task.is_regression:
        predicted, predict_seconds = _timed(lambda: estimator.predict(split.X_test))
    else:
        seen, first_rows = np.unique(y, return_index=True)
        predicted, predict_seconds = _timed(lambda: _class_scores(estimator, split, seen))
        predicted = predicted @ np.eye(len(train.classes))[train.labels[first_rows]]
    return _scored(split, predicted, fit_seconds, predict_seconds)


def _takes_groups(estimator: Any) -> bool:
    is_search = isinstance(estimator, GridSearchCV | RandomizedSearchCV)
    return is_search or "groups" in inspect.signature(estimator.fit).parameters


def _class_scores(classifier: Any, split: Split, seen: AnyArray) -> Floats:
    """A column for each of the sorted labels that it has seen."""
    X, order = split.X_test, getattr(classifier, "classes_", seen)
    if split.scorer.needs != "label" and hasattr(classifier, "predict_proba"):
        scores = np.asarray(classifier.predict_proba(X), np.float64)
    elif split.scorer.needs != "label" and hasattr(classifier, "decision_function"):
        margins = np.asarray(classifier.decision_function(X), np.float64)
        scores = softmax(np.c_[0 * margins, margins] if margins.ndim == 1 else margins)
    else:
        return np.asarray(np.ravel(classifier.predict(X))[:, None] == seen, np.float64)
    return scores[:, np.argsort(order)]


def _encoded(split: Split) -> Split | None:
    """Medians for gaps and indicators for categories, learned on the training rows alone."""
    if not isinstance(split.X_train, pd.DataFrame | np.ndarray):
        return None
    train, test = (pd.DataFrame(each).infer_objects() for each in (split.X_train, split.X_test))
    kinds = [dtype.kind for dtype in train.dtypes]
    if set(kinds) <= set("biuf") and not any(each.isna().any(axis=None) for each in (train, test)):
        return None
    levels = OneHotEncoder(max_categories=_MOST_LEVELS, handle_unknown="infrequent_if_exist")
    encoder = make_column_transformer(
        (
            SimpleImputer(strategy="median", add_indicator=True),
            make_column_selector(dtype_include=float),
        ),
        remainder=levels,
        sparse_threshold=0,
    )
    train, test = (
        pd.DataFrame({str(at): _plain(part.iloc[:, at], kind) for at, kind in enumerate(kinds)})
        for part in (train, test)
    )
    return split._replace(X_train=encoder.fit_transform(train), X_test=encoder.transform(test))


def _plain(cells: Any, kind: str) -> Any:
    if kind in "mM":
        origin = pd.Timestamp(0, tz=cells.dt.tz) if kind == "M" else pd.Timedelta(0)
        cells = (cells - origin) / pd.Timedelta(days=1)
    if kind in "biufmM":
        return cells.to_numpy(float, na_value=np.nan)
    return cells.astype(object).where(cells.notna(), "").map(str).to_numpy(object)


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def _scored(split: Split, predicted: Any, fit_seconds: float, predict_seconds: float) -> Measures:
    shape = len(split.test.values), max(len(split.test.classes), 1)
    predictions = np.asarray(predicted, np.float64)
    if predictions.size != shape[0] * shape[1]:
        raise InputError(f"It gave {len(predictions):,} predictions for {shape[0]:,} rows.")
    if not np.isfinite(predictions).all():
        raise InputError("Its predictions hold NaN or infinity.")
    if not np.isfinite(error := split.error(predictions.reshape(shape))):
        raise InputError(f"The metric {split.scorer.name} is not defined for its predictions.")
    return {
        "error": error,
        "fit_seconds": fit_seconds,
        "predict_seconds": predict_seconds,
        "inputs": "as given",
    }
