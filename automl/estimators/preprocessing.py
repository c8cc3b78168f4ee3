"""The preprocessing steps as scikit-learn transformers, samplers and a meta-classifier."""

from typing import Annotated, Any, ClassVar, Self, get_args

import numpy as np
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
    clone,
)
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    validate_data,
)

from automl._core.arrays import AnyArray, Flags, Floats, Integers
from automl._core.settings import SHARE, Share, check_settings, one_of, parameters, seed_from, whole
from automl.estimators.base import (
    Estimator,
    PredictsClasses,
    read_classes,
    read_labelled,
    read_unlabelled,
)
from automl.features.dense import Projection, Scaler, Scaling, Selection
from automl.features.imbalance import Rebalanced, Rebalancing, corrected, rebalance


class _Transformer(TransformerMixin, Estimator):
    def fit(self, X: Any, y: Any = None) -> Self:
        check_settings(self)
        self.step_ = self._fit_step(validate_data(self, X, dtype=np.float64))
        return self

    def _fit_step(self, matrix: Floats) -> Any:
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.step_.transform(validate_data(self, X, dtype=np.float64, reset=False))


class _Scaler(OneToOneFeatureMixin, _Transformer):
    _scaling: ClassVar[Scaling]

    def _fit_step(self, matrix: Floats) -> Scaler:
        return Scaler.fit(matrix, self._scaling)


class MinMaxScaler(_Scaler):
    """Maps each column's training range onto 0 to 1."""

    _scaling = "minmax"


class ZScoreScaler(_Scaler):
    """Z-scores: each column less its mean, over its standard deviation."""

    _scaling = "standard"


class RobustScaler(_Scaler):
    """Each column less its median, over its interquartile range or else half its range."""

    _scaling = "robust"


@parameters
class PCA(ClassNamePrefixFeaturesOutMixin, _Transformer):
    """Principal components: a number of them, or enough for a share of the variance."""

    n_components: Annotated[float, SHARE.or_else(whole(1))] = 0.95

    def _fit_step(self, matrix: Floats) -> Projection:
        projection = Projection.fit(matrix, self.n_components)
        self.components_ = projection.components.T
        self.explained_variance_ratio_ = projection.variance_shares
        self._n_features_out = len(self.components_)
        return projection


@parameters
class DropCollinear(SelectorMixin, _Transformer):
    """Drops each column of which the kept ones before it explain more than `max_r2`."""

    max_r2: Share = 0.99

    def _fit_step(self, matrix: Floats) -> Selection:
        return Selection.without_collinear(matrix, self.max_r2)

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.step_.kept)


@parameters
class _Rebalancer(Estimator):
    ratio: Share = 1.0  # the least size of a class, relative to the largest
    random_state: Any = None

    def _rebalance(
        self, X: Any, labels: Integers, method: Rebalancing
    ) -> tuple[Any, Integers, Rebalanced]:
        """The new table, the row that each of its rows comes from, and how that came about."""
        check_settings(self)
        rng = np.random.default_rng(seed_from(self.random_state))
        matrix = check_array(X, dtype=np.float64) if method == "smote" else None
        even = rebalance(
            labels, np.ones(len(labels)), labels.max() + 1, method, self.ratio, rng, matrix
        )
        counts = 1 if method == "class_weights" else even.weights.astype(np.intp)
        sources = np.append(np.repeat(np.arange(len(labels)), counts), even.new_sources)
        if matrix is None:
            return _safe_indexing(X, sources), sources, even
        grown = np.vstack([matrix, even.new_rows])
        return (type(X)(grown, columns=X.columns) if hasattr(X, "iloc") else grown), sources, even


class _Sampler(_Rebalancer):
    _method: ClassVar[Rebalancing]

    def fit(self, X: Any, y: Any) -> Self:
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, AnyArray]:
        """The evened-out X and y. Use it on training rows only."""
        X, y = read_labelled(self, X, y)
        self.classes_, labels = read_classes(y)
        resampled, sources, even = self._rebalance(X, labels, self._method)
        self.growth_ = even.growth
        return resampled, y[sources]

    def correct(self, probabilities: Floats) -> Floats:
        """Turn the probabilities of a model of the resampled rows back to the true class shares."""
        check_is_fitted(self)
        return corrected(np.asarray(probabilities, np.float64), self.growth_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = (
            self._method != "smote"
        )
        return tags


class RandomUnderSampler(_Sampler):
    """Drops random rows of the large classes."""

    _method = "undersample"


class RandomOverSampler(_Sampler):
    """Repeats random rows of the small classes."""

    _method = "oversample"


class SMOTE(_Sampler):
    """Adds points between the rows of a small class and their five nearest neighbours in it."""

    _method = "smote"


class RebalancedClassifier(PredictsClasses, _Rebalancer):
    """Fits a classifier on evened-out classes, and corrects its probabilities back."""

    method: Annotated[Rebalancing, one_of(*get_args(Rebalancing))]

    def __init__(
        self,
        estimator: Any,
        *,
        method: Rebalancing = "class_weights",
        ratio: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.estimator, self.method = estimator, method
        super().__init__(ratio=ratio, random_state=random_state)

    def fit(self, X: Any, y: Any) -> Self:
        X, y = read_labelled(self, X, y)
        self.classes_, labels = read_classes(y)
        resampled, sources, even = self._rebalance(X, labels, self.method)
        options = {"sample_weight": even.weights} if self.method == "class_weights" else {}
        self.estimator_ = clone(self.estimator).fit(resampled, labels[sources], **options)
        self.growth_ = even.growth
        return self

    def _predict(self, X: Any) -> Floats:
        X = read_unlabelled(self, X)
        return corrected(self.estimator_.predict_proba(X), self.growth_)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan = inner.allow_nan and self.method != "smote"
        tags.input_tags.sparse = inner.sparse and self.method != "smote"
        return tags
