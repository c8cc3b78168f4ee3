"""The learners, as cores for the search and as scikit-learn estimators."""

from typing import TYPE_CHECKING

from automl._core import lazy

if TYPE_CHECKING:
    from automl.estimators.learners import *  # noqa: F403

_NAMES = ["AdaBoost", "Additive", "Bagging", "DecisionTree", "ExtraTrees", "GBDT", "GBDTLinear"]
_NAMES += ["GaussianProcess", "HistBooster", "KNeighbors", "Linear", "MLP", "RandomForest", "SVM"]
__all__ = [name + kind for name in _NAMES for kind in ("Classifier", "Regressor")]
__getattr__, __dir__ = lazy.attributes(
    __name__, dict.fromkeys(__all__, "automl.estimators.learners")
)
