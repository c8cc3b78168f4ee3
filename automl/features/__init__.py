"""From typed columns to the matrices that learners read."""

from typing import TYPE_CHECKING

from automl._core import lazy

if TYPE_CHECKING:
    from automl.estimators.preprocessing import *  # noqa: F403

__all__ = ["PCA", "DropCollinear", "MinMaxScaler", "RobustScaler", "ZScoreScaler"]  # noqa: F405
__all__ += ["SMOTE", "RandomOverSampler", "RandomUnderSampler", "RebalancedClassifier"]  # noqa: F405
__getattr__, __dir__ = lazy.attributes(
    __name__, dict.fromkeys(__all__, "automl.estimators.preprocessing")
)
