"""What turns a learner's core into a scikit-learn estimator."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from pandas.api.types import infer_dtype
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from automl._core.arrays import AnyArray, Floats, Rows, all_rows, rows_where
from automl._core.errors import InputError, listed, unknown_name
from automl._core.machine import count_cores
from automl._core.settings import allowed_values, check_settings, parameters, seed_from
from automl.data.column import Column
from automl.data.frames import check_alignment
from automl.data.target import read_weights, weights_like
from automl.estimators.base import Estimator, PredictsClasses, PredictsValues, read_classes
from automl.features.lineage import by_column
from automl.features.matrix import Columns
from automl.features.preparation import FeatureSettings, prepare
from automl.features.shared import Features
from automl.learners.core import FitResult, TrainingData
from automl.learners.encoding import learn_encoders
from automl.learners.pipeline import Pipeline
from automl.learners.registry import ALGORITHMS
from automl.parsing.cells import commonest_first, count_keys, factorise
from automl.validation.targets import Targets

_X_FORMAT = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
_ROWS_WORTH_A_THREAD = 1000
_NUMBER_OBJECTS = {"boolean", "decimal", "floating", "integer", "mixed-integer-float"}


@parameters
class Learner(Estimator):
    """An estimator inherits its learner's settings, and is itself what the core receives."""

    _algorithm: ClassVar[str]
    # Names or positions. A DataFrame's text and category columns are categories anyway.
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Any = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Validation rows serve early stopping, pruning and calibration, and never train."""
        check_settings(self)
        check_alignment(X, y, "target")
        check_alignment(X, sample_weight, "sample_weight")
        self.categories_ = self._find_categories(X)
        y_format = {"y_numeric": not isinstance(self, ClassifierMixin)}
        matrix, y = validate_data(self, self._coded(X), y, **_X_FORMAT, **y_format)
        weights = read_weights(sample_weight, len(y))
        rows, validation_rows = rows_where(weights > 0), all_rows(0)
        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val go together; one of them is missing.")
        if X_val is not None:
            more, y_val = validate_data(
                self, self._coded(X_val), y_val, reset=False, **_X_FORMAT, **y_format
            )
            validation_rows = all_rows(len(y) + len(y_val))[len(y) :]
            matrix, y = np.vstack([matrix, more]), np.append(y, y_val)
        classes: AnyArray = np.empty(0)
        if isinstance(self, ClassifierMixin):
            classes, y = read_classes(y)
            self.classes_ = classes
        y = np.array(y, np.float64)
        if len(validation_rows):
            weights = np.append(weights, weights_like(weights[rows], y[rows], y[validation_rows]))
        targets = Targets(y, weights, classes, 1, matrix.shape[1])
        self._fit_matrix(matrix, targets, rows, validation_rows)
        return self

    def _fit_matrix(
        self, matrix: Floats, targets: Targets, rows: Rows, validation_rows: Rows
    ) -> None:
        seed = seed_from(self.random_state)
        if not len(validation_rows):
            rows, validation_rows = self._split(rows, targets, seed)
        features, settings = self._features(matrix), self._feature_settings()
        encoders = learn_encoders(features, targets, rows, settings, seed)
        preparation, table = prepare(
            features, encoders, targets, rows, settings, as_bins=self._reads_bins(), fold_seed=seed
        )
        training = TrainingData(
            table.inputs,
            table.target,
            table.weights,
            len(targets.classes),
            rows,
            validation_rows,
            seed=seed,
            n_threads=min(effective_n_jobs(self.n_jobs), count_cores()) if self.n_jobs else 1,
            wants_out_of_bag=getattr(self, "oob_score", False),
        )
        fitted = self._fit_core(training)
        self.pipeline_ = Pipeline(preparation, fitted.predictor)
        self._note(training, fitted)

    def _split(self, rows: Rows, targets: Targets, seed: int) -> tuple[Rows, Rows]:
        """The training and validation rows, where the caller gave none of the latter."""
        return rows, rows[:0]

    def _reads_bins(self) -> bool:
        return ALGORITHMS[self._algorithm].takes_bins(self)

    def _feature_settings(self) -> FeatureSettings:
        names = filter(self.__dict__.__contains__, allowed_values(FeatureSettings))
        return FeatureSettings(**{name: getattr(self, name) for name in names})

    def _fit_core(self, training: TrainingData) -> FitResult:
        return ALGORITHMS[self._algorithm].fit(training, self)

    def _note(self, training: TrainingData, fitted: FitResult) -> None:
        """Set the attributes that describe the fit."""
        if fitted.n_iter is not None:
            self.n_iter_ = fitted.n_iter
        if fitted.importances is not None:
            shares = by_column(self.pipeline_.preparation, fitted.importances, self.n_features_in_)
            self.feature_importances_ = shares / (shares.sum() or 1.0)

    def _find_categories(self, X: Any) -> dict[int, Column]:
        if self.categorical_features is None and not isinstance(X, pd.DataFrame):
            return {}
        frame = pd.DataFrame(X)
        names = frame.columns.tolist()
        if dates := [name for name, dtype in frame.dtypes.items() if dtype.kind in "mM"]:
            raise InputError(f"Make {listed(dates)} numbers first; only automl.fit reads dates.")
        found = {at for at, dtype in enumerate(frame.dtypes) if dtype.kind == "O"}
        found = {at for at in found if infer_dtype(frame.iloc[:, at]) not in _NUMBER_OBJECTS}
        for given in () if self.categorical_features is None else self.categorical_features:
            if given not in (names if isinstance(given, str) else range(len(names))):
                raise unknown_name("column in categorical_features", given, map(str, names))
            found.add(names.index(given) if isinstance(given, str) else int(given))
        levels = {at: commonest_first(count_keys(frame.iloc[:, at])) for at in sorted(found)}
        return {at: Column(str(names[at]), "category", own) for at, own in levels.items()}

    def _coded(self, X: Any) -> Any:
        if not self.categories_:
            return X
        frame = pd.DataFrame(X).copy(deep=False)
        if frame.shape[1] <= max(self.categories_):
            raise InputError(f"X has only {frame.shape[1]} features, fewer than at fit.")
        for at, column in self.categories_.items():
            frame.isetitem(at, column.category_codes(*factorise(frame.iloc[:, at])))
        return frame

    def _features(self, matrix: Floats) -> Features:
        n_levels = np.zeros(matrix.shape[1], np.int64)
        for at, column in self.categories_.items():
            n_levels[at] = len(column.levels)
        return Features(Columns(matrix, n_levels))

    def _predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        matrix = validate_data(self, self._coded(X), reset=False, **_X_FORMAT)
        n_threads = min(effective_n_jobs(self.n_jobs or 1), len(matrix) // _ROWS_WORTH_A_THREAD + 1)
        if n_threads == 1:
            return self.pipeline_.predict(self._features(matrix))
        parts = map(self._features, np.array_split(matrix, n_threads))
        # Not joblib, which looks for results every 10 ms: longer than most predictions take.
        with ThreadPoolExecutor(n_threads, thread_name_prefix="automl") as threads:
            return np.concatenate(list(threads.map(self.pipeline_.predict, parts)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "pipeline_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(PredictsClasses, Learner):
    pass


class Regressor(PredictsValues, Learner):
    pass
