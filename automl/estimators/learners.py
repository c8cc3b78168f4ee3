"""The learners as scikit-learn estimators. docs/learners.md describes each parameter."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from automl._core.arrays import Floats, Rows
from automl._core.errors import InputError
from automl._core.settings import (
    Count,
    FeatureCount,
    OptionalCount,
    Share,
    Switch,
    check_settings,
    one_of,
    parameters,
)
from automl.estimators.learner_base import Classifier, Learner, Regressor
from automl.features.binning import MAX_BINS, MISSING, edges_by_feature
from automl.features.preparation import BinCount, FeatureSettings, OptionalScaling
from automl.learners.algorithms.adaboost import AdaBoostSettings
from automl.learners.algorithms.additive import AdditiveSettings
from automl.learners.algorithms.bagging import bag
from automl.learners.algorithms.boosting import GBDTSettings, HistBoosterSettings
from automl.learners.algorithms.forest import ExtraTreesSettings, ForestSettings
from automl.learners.algorithms.gaussian_process import GaussianProcessSettings
from automl.learners.algorithms.gbdt_linear import GBDTLinearSettings
from automl.learners.algorithms.knn import KNeighborsSettings
from automl.learners.algorithms.linear import LinearSettings
from automl.learners.algorithms.mlp import MLPSettings
from automl.learners.algorithms.svm import SVMSettings
from automl.learners.algorithms.tree import TreeSettings, fit_tree
from automl.learners.bootstrap import BootstrapSettings
from automl.learners.core import FitResult, TrainingData
from automl.learners.external import ExternalSettings, fit_external
from automl.learners.trees.rules import Feature, as_rules
from automl.validation.targets import Targets


@parameters
class _Binned(Learner):
    max_bins: BinCount = MAX_BINS


@parameters
class _Scaled(Learner):
    scaling: OptionalScaling = "standard"


@parameters
class _SquaredError:
    criterion: Annotated[str, one_of("squared_error")] = "squared_error"


@parameters
class _LogLoss:
    loss: Annotated[str, one_of("log_loss")] = "log_loss"


@parameters
class _EarlyStopping(Learner):
    early_stopping: Switch = False
    validation_fraction: Share = 0.1

    def _split(self, rows: Rows, targets: Targets, seed: int) -> tuple[Rows, Rows]:
        if self.early_stopping:
            rng = np.random.default_rng(seed)
            return targets.structure.hold_out(rows, targets.values, self.validation_fraction, rng)
        return super()._split(rows, targets, seed)


@parameters
class _OutOfBag(BootstrapSettings, Learner):
    oob_score: Switch = False

    def _note(self, training: TrainingData, fitted: FitResult) -> None:
        super()._note(training, fitted)
        if fitted.out_of_bag is None:
            return
        predictions = np.full((len(training.target), training.task.n_outputs), np.nan)
        predictions[training.rows] = fitted.out_of_bag
        known = ~np.isnan(predictions[:, 0])
        if not known.any():
            raise InputError("oob_score needs rows out of bag: set bootstrap or max_samples.")
        if training.task.is_classification:
            self.oob_decision_function_ = predictions
            score, predicted = accuracy_score, predictions[known].argmax(axis=1)
        else:
            self.oob_prediction_ = predictions[:, 0]
            score, predicted = r2_score, predictions[known, 0]
        actual, weights = training.target[known], training.weights[known]
        self.oob_score_ = score(actual, predicted, sample_weight=weights)


@parameters
class _Tree(TreeSettings, _Binned):
    _algorithm = "tree"

    def _fit_core(self, training: TrainingData) -> FitResult:
        held = training.validation_rows
        return fit_tree(training, self, held if len(held) else None)

    def _note(self, training: TrainingData, fitted: FitResult) -> None:
        super()._note(training, fitted)
        self._has_gaps = training.inputs.codes.min(axis=1) == MISSING  # pickles hold this name

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        predictor: Any = self.pipeline_.predictor
        return len(predictor.trees.nodes) + 1

    def rules(self) -> str:
        """The fitted tree as nested if, elif and else lines."""
        check_is_fitted(self)
        predictor: Any = self.pipeline_.predictor
        binner: Any = self.pipeline_.preparation.steps[-1]
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)])
        levels = {at: column.levels for at, column in self.categories_.items()}
        features = [
            Feature(names[at], edges, levels.get(at, ()), self._has_gaps[at])
            for at, edges in enumerate(edges_by_feature(binner.edges, binner.n_codes))
        ]

        def describe_leaf(values: Floats) -> str:
            if is_classifier(self):
                return f"{self.classes_[values.argmax()]} ({values.max():.0%})"
            return f"{values[0]:.6g}"

        return as_rules(predictor.trees, features, describe_leaf)

    def __str__(self) -> str:
        return self.rules() if self.__sklearn_is_fitted__() else repr(self)


@parameters
class _Forest(ForestSettings, _OutOfBag, _Binned):
    _algorithm = "random_forest"
    max_features: FeatureCount = "sqrt"


@parameters
class _Bagging(_OutOfBag):
    estimator: Any = None  # any scikit-learn estimator; a decision tree by default
    n_estimators: Count = 10

    def _base(self) -> Any:
        if self.estimator is not None:
            if not hasattr(self.estimator, "fit"):
                raise InputError(f"estimator must be an estimator object, not {self.estimator!r}.")
            return self.estimator
        return DecisionTreeClassifier() if is_classifier(self) else DecisionTreeRegressor()

    def _reads_bins(self) -> bool:
        return isinstance(base := self._base(), Learner) and base._reads_bins()

    def _feature_settings(self) -> FeatureSettings:
        base = self._base()
        return base._feature_settings() if isinstance(base, Learner) else FeatureSettings()

    def _fit_core(self, training: TrainingData) -> FitResult:
        if not isinstance(base := self._base(), Learner):
            external = partial(fit_external, settings=ExternalSettings(base, base, {}))
            return bag(training, self, external)
        check_settings(base)

        def fit_member(sample: TrainingData) -> FitResult:
            """On the table that was prepared once for all."""
            if not len(sample.validation_rows):
                targets = Targets(sample.target, sample.weights, np.arange(sample.n_classes), 1, 0)
                rows, held = base._split(sample.rows, targets, sample.seed)
                sample = replace(sample, rows=rows, validation_rows=held)
            return base._fit_core(sample)

        return bag(training, self, fit_member)


@parameters
class _HistBooster(HistBoosterSettings, _EarlyStopping, _Binned):
    _algorithm = "hist_booster"
    target_statistics: Switch = False
    category_pairs: Switch = False


@parameters
class _Linear(LinearSettings, _Scaled):
    _algorithm = "linear"

    def _note(self, training: TrainingData, fitted: FitResult) -> None:
        super()._note(training, fitted)
        model: Any = fitted.predictor
        coefficients, intercepts = model.coefficients, model.intercepts
        if self.scaling:  # in the columns' own units
            scaler: Any = self.pipeline_.preparation.steps[-1]
            coefficients = coefficients / scaler.spreads
            intercepts = intercepts - coefficients @ scaler.centres
        outputs = slice(None) if is_classifier(self) else 0
        self.coef_, self.intercept_ = coefficients[outputs], intercepts[outputs]


@parameters
class _MLP(MLPSettings, _EarlyStopping, _Scaled):
    _algorithm = "mlp"
    scaling: OptionalScaling = "robust"


@parameters
class DecisionTreeClassifier(_Tree, Classifier):
    """A CART, ID3 or C4.5 tree. Printing a fitted one shows its rules."""


@parameters
class DecisionTreeRegressor(_SquaredError, _Tree, Regressor):
    """A tree that splits by squared error. Printing a fitted one shows its rules."""


@parameters
class BaggingClassifier(_Bagging, Classifier):
    """The mean probabilities, or the majority, of copies of a classifier fitted to samples."""


@parameters
class BaggingRegressor(_Bagging, Regressor):
    """The mean of copies of a regressor fitted to samples."""


@parameters
class RandomForestClassifier(_Forest, Classifier):
    """The mean class shares of trees grown on bootstrap samples and random features."""


@parameters
class RandomForestRegressor(_SquaredError, _Forest, Regressor):
    """The mean of trees grown on bootstrap samples and random features."""

    max_features: FeatureCount = 1.0


@parameters
class ExtraTreesClassifier(ExtraTreesSettings, _Forest, Classifier):
    """The mean class shares of trees that try one random threshold per feature."""


@parameters
class ExtraTreesRegressor(_SquaredError, ExtraTreesSettings, _Forest, Regressor):
    """The mean of trees that try one random threshold per feature."""

    max_features: FeatureCount = 1.0


@parameters
class AdaBoostClassifier(AdaBoostSettings, _Binned, Classifier):
    """AdaBoost by SAMME: a weighted vote of trees, each focused on the mistakes before it."""

    _algorithm = "adaboost"
    max_depth: OptionalCount = 1


@parameters
class AdaBoostRegressor(_SquaredError, AdaBoostSettings, _Binned, Regressor):
    """AdaBoost.R2: a weighted median of trees, each focused on the errors before it."""

    _algorithm = "adaboost"


@parameters
class GBDTClassifier(_LogLoss, GBDTSettings, _EarlyStopping, _Binned, Classifier):
    """First-order gradient boosting of the log loss, with one tree per class."""

    _algorithm = "gbdt"


@parameters
class GBDTRegressor(GBDTSettings, _EarlyStopping, _Binned, Regressor):
    """First-order gradient boosting of the squared error, a robust loss or a deviance."""

    _algorithm = "gbdt"


@parameters
class GBDTLinearClassifier(_LogLoss, GBDTLinearSettings, _EarlyStopping, _Binned, Classifier):
    """Logistic regression on the indicators of a booster's leaves."""

    _algorithm = "gbdt_linear"


@parameters
class GBDTLinearRegressor(GBDTLinearSettings, _EarlyStopping, _Binned, Regressor):
    """Least squares on the indicators of a booster's leaves."""

    _algorithm = "gbdt_linear"


@parameters
class HistBoosterClassifier(_LogLoss, _HistBooster, Classifier):
    """Second-order gradient boosting of the log loss."""


@parameters
class HistBoosterRegressor(_HistBooster, Regressor):
    """Second-order gradient boosting of the squared error, a robust loss or a deviance."""


@parameters
class AdditiveClassifier(AdditiveSettings, _Binned, Classifier):
    """A sum of one curve per column and a few pairs, in log odds."""

    _algorithm = "additive"


@parameters
class AdditiveRegressor(AdditiveSettings, _Binned, Regressor):
    """A sum of one curve per column and a few pairs."""

    _algorithm = "additive"


@parameters
class LinearClassifier(_Linear, Classifier):
    """Logistic regression with an L1 penalty, an L2 penalty or both."""


@parameters
class LinearRegressor(_Linear, Regressor):
    """Least squares, quantile regression or a GLM, with an L1 penalty, an L2 penalty or both."""


@parameters
class SVMClassifier(SVMSettings, _Scaled, Classifier):
    """A linear or RBF support vector machine with calibrated probabilities."""

    _algorithm = "svm"


@parameters
class SVMRegressor(SVMSettings, _Scaled, Regressor):
    """Linear or RBF support vector regression."""

    _algorithm = "svm"


@parameters
class KNeighborsClassifier(KNeighborsSettings, _Scaled, Classifier):
    """The class shares among the nearest training rows."""

    _algorithm = "knn"


@parameters
class KNeighborsRegressor(KNeighborsSettings, _Scaled, Regressor):
    """The mean of the nearest training rows."""

    _algorithm = "knn"


@parameters
class MLPClassifier(_MLP, Classifier):
    """A multilayer perceptron of the RealMLP kind."""


@parameters
class MLPRegressor(_MLP, Regressor):
    """A multilayer perceptron of the RealMLP kind."""


@parameters
class GaussianProcessClassifier(GaussianProcessSettings, _Scaled, Classifier):
    """A Gaussian process of the log odds, with a learned scale per feature."""

    _algorithm = "gaussian_process"


@parameters
class GaussianProcessRegressor(GaussianProcessSettings, _Scaled, Regressor):
    """A Gaussian process with a learned scale per feature."""

    _algorithm = "gaussian_process"
