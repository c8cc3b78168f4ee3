"""scikit-learn estimators over the learners' cores.

An estimator inherits its hyperparameters from its learner's settings, so it is itself the
settings object that the core receives. docs/learners.md describes each parameter.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl.arrays import AnyArray, Floats, all_rows, rows_where
from automl.data.splits import hold_out
from automl.data.target import read_weights
from automl.errors import InputError
from automl.features.binning import MAX_BINS, Binner
from automl.learners.adaboost import AdaBoostSettings
from automl.learners.boosting import GBDTSettings, HistBoosterSettings
from automl.learners.core import Fitted, Training
from automl.learners.forest import ExtraTreesSettings, ForestSettings, fit_forest
from automl.learners.registry import ALGORITHMS
from automl.learners.settings import (
    FeatureCount,
    OptionalCount,
    Share,
    Switch,
    check_settings,
    one_of,
    whole,
)
from automl.learners.tree import TreeSettings

_X_FORMAT = {"dtype": np.float64, "ensure_all_finite": False}
_ROWS_WORTH_A_THREAD = 1000


@dataclass(kw_only=True, eq=False, repr=False)
class _Learner(BaseEstimator):
    _algorithm: ClassVar[str]
    max_bins: Annotated[int, whole(2, MAX_BINS)] = MAX_BINS
    n_jobs: int | None = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_settings(self)
        X, y = validate_data(self, X, y, y_numeric=not is_classifier(self), **_X_FORMAT)
        n_classes = 0
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_, y = np.unique(y, return_inverse=True)
            n_classes = len(self.classes_)
            if n_classes < 2:
                raise InputError("y has only one class; a classifier needs at least two.")
        weights = read_weights(sample_weight, len(y))
        rows = rows_where(weights > 0)
        columns = np.ascontiguousarray(X.T)
        self.binner_ = Binner.fit(
            columns if len(rows) == len(y) else columns[:, rows], self.max_bins
        )
        training = Training(
            self.binner_.transform(columns),
            y.astype(np.float64),
            weights,
            n_classes,
            rows,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
            n_threads=effective_n_jobs(self.n_jobs),
        )
        self.predictor_ = self._fit(training).predictor
        return self

    def _fit(self, training: Training) -> Fitted:
        return ALGORITHMS[self._algorithm].fit(training, self)

    def _predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        bins = self.binner_.transform(validate_data(self, X, reset=False, **_X_FORMAT).T)
        n_threads = min(effective_n_jobs(self.n_jobs), bins.n_rows // _ROWS_WORTH_A_THREAD + 1)
        parts = Parallel(n_threads, require="sharedmem")(
            delayed(self.predictor_.predict)(bins, rows)
            for rows in np.array_split(all_rows(bins.n_rows), n_threads)
        )
        return np.concatenate(parts)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _Classifier(ClassifierMixin, _Learner):
    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X)

    def predict(self, X: Any) -> AnyArray:
        likeliest = self._predict(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class _Regressor(RegressorMixin, _Learner):
    def predict(self, X: Any) -> Floats:
        return self._predict(X)[:, 0]


@dataclass(kw_only=True, eq=False, repr=False)
class _Forest(ForestSettings, _Learner):
    oob_score: Switch = False

    def _fit(self, training: Training) -> Fitted:
        if self.oob_score and not self.bootstrap:
            raise InputError("oob_score needs bootstrap=True: otherwise no row is out of bag.")
        fitted = fit_forest(training, self, out_of_bag=self.oob_score)
        if fitted.out_of_bag is not None:
            predictions = np.full((training.bins.n_rows, training.n_outputs), np.nan)
            predictions[training.rows] = fitted.out_of_bag
            known = ~np.isnan(predictions[:, 0])
            if training.n_classes:
                self.oob_decision_function_ = predictions
                score, predicted = accuracy_score, predictions[known].argmax(axis=1)
            else:
                self.oob_prediction_ = predictions[:, 0]
                score, predicted = r2_score, predictions[known, 0]
            truth, weights = training.target[known], training.weights[known]
            self.oob_score_ = score(truth, predicted, sample_weight=weights)
        return fitted


@dataclass(kw_only=True, eq=False, repr=False)
class _Booster(_Learner):
    early_stopping: Switch = False
    validation_fraction: Share = 0.1

    def _fit(self, training: Training) -> Fitted:
        if self.early_stopping:
            rng = np.random.default_rng(training.seed)
            rows, held = hold_out(training.rows, training.target, self.validation_fraction, rng)
            training = replace(training, rows=rows, validation_rows=held)
        fitted = super()._fit(training)
        booster: Any = fitted.predictor
        self.n_iter_ = booster.trees.n_trees // len(booster.base)
        return fitted


@dataclass(kw_only=True, eq=False, repr=False)
class _SquaredError:
    criterion: Annotated[str, one_of("squared_error")] = "squared_error"


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(TreeSettings, _Classifier):
    """A CART tree that splits by Gini impurity or entropy."""

    _algorithm = "tree"


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(_SquaredError, TreeSettings, _Regressor):
    """A CART tree that splits by squared error."""

    _algorithm = "tree"


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestClassifier(_Forest, _Classifier):
    """The mean class shares of trees grown on bootstrap samples and random features."""


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestRegressor(_SquaredError, _Forest, _Regressor):
    """The mean of trees grown on bootstrap samples and random features."""

    max_features: FeatureCount = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesClassifier(ExtraTreesSettings, _Forest, _Classifier):
    """The mean class shares of trees that try one random threshold per feature."""


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesRegressor(_SquaredError, ExtraTreesSettings, _Forest, _Regressor):
    """The mean of trees that try one random threshold per feature."""

    max_features: FeatureCount = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostClassifier(AdaBoostSettings, _Classifier):
    """AdaBoost by SAMME: a weighted vote of trees, each focused on the mistakes before it."""

    _algorithm = "adaboost"
    max_depth: OptionalCount = 1


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostRegressor(_SquaredError, AdaBoostSettings, _Regressor):
    """AdaBoost.R2: a weighted median of trees, each focused on the errors before it."""

    _algorithm = "adaboost"


@dataclass(kw_only=True, eq=False, repr=False)
class GBDTClassifier(GBDTSettings, _Booster, _Classifier):
    """First-order gradient boosting of the log loss."""

    _algorithm = "gbdt"


@dataclass(kw_only=True, eq=False, repr=False)
class GBDTRegressor(GBDTSettings, _Booster, _Regressor):
    """First-order gradient boosting of the squared error."""

    _algorithm = "gbdt"


@dataclass(kw_only=True, eq=False, repr=False)
class HistBoosterClassifier(HistBoosterSettings, _Booster, _Classifier):
    """Second-order, leaf-wise gradient boosting of the log loss."""

    _algorithm = "hist_booster"


@dataclass(kw_only=True, eq=False, repr=False)
class HistBoosterRegressor(HistBoosterSettings, _Booster, _Regressor):
    """Second-order, leaf-wise gradient boosting of the squared error."""

    _algorithm = "hist_booster"
