"""What all the scikit-learn estimators share: their pickles, their input and their predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from automl._core.arrays import AnyArray, Floats, Integers
from automl._core.errors import InputError
from automl._core.stored import TAGS
from automl.data.frames import check_alignment
from automl.model.archive import pack, unpack

_PUBLIC_MODULES = {
    "automl.estimators.search": "automl",
    "automl.estimators.learners": "automl.learners",
    "automl.estimators.ensembles": "automl.ensemble",
    "automl.estimators.preprocessing": "automl.features",
}


class Estimator(BaseEstimator):
    """Its pickle holds only public names, and its fitted parts in the format of a model file."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__name__.startswith("_"):
            cls.__module__ = _PUBLIC_MODULES.get(cls.__module__, cls.__module__)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        fitted = {name: state.pop(name) for name in list(state) if _is_stored(state[name])}
        return state | {"_packed": pack(fitted)} if fitted else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        fitted = unpack(state.pop("_packed")) if "_packed" in state else {}
        super().__setstate__(state | fitted)


def _is_stored(value: object) -> bool:
    items = value.values() if isinstance(value, dict) else [value]
    return any(type(each) in TAGS for each in items)


class PredictsClasses(ClassifierMixin):
    """For an estimator whose `_predict` gives (rows, classes) probabilities."""

    _predict: Callable[[Any], Floats]

    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X)

    def predict(self, X: Any) -> AnyArray:
        likeliest = self._predict(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class PredictsValues(RegressorMixin):
    """For an estimator whose `_predict` gives (rows, 1) values."""

    _predict: Callable[[Any], Floats]

    def predict(self, X: Any) -> Floats:
        return self._predict(X)[:, 0]


def read_classes(y: Any) -> tuple[AnyArray, Integers]:
    """The sorted labels, and each row's position among them."""
    y = _as_column(y)
    classes = np.unique(y)
    check_classification_targets(y if y.dtype.kind == "O" or len(classes) > 20 else classes)
    if len(classes) < 2:
        raise InputError("y has only one class; a classifier needs at least two.")
    return classes, np.searchsorted(classes, y)


def read_labelled(estimator: BaseEstimator, X: Any, y: Any) -> tuple[Any, Any]:
    """For a meta-estimator: note X's columns, but leave its values to the estimators inside."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    check_alignment(X, y, "target")
    X = validate_data(estimator, _as_table(X), skip_check_array=True)
    y = _as_column(y)
    check_consistent_length(X, y)
    return X, y


def read_unlabelled(estimator: BaseEstimator, X: Any) -> Any:
    check_is_fitted(estimator)
    return validate_data(estimator, _as_table(X), reset=False, skip_check_array=True)


def _as_table(X: Any) -> Any:
    if hasattr(X, "columns"):
        return X
    return check_array(X, dtype=None, accept_sparse="csr", ensure_all_finite=False)


def _as_column(y: Any) -> Any:
    return column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
