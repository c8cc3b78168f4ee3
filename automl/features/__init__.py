"""From typed columns to the matrices that learners read."""

from typing import TYPE_CHECKING

from automl import lazy

if TYPE_CHECKING:
    from automl.features.estimators import (
        PCA,
        SMOTE,
        DropCollinear,
        MinMaxScaler,
        RandomOverSampler,
        RandomUnderSampler,
        RebalancedClassifier,
        RobustScaler,
        ZScoreScaler,
    )

__all__ = [
    "PCA",
    "SMOTE",
    "DropCollinear",
    "MinMaxScaler",
    "RandomOverSampler",
    "RandomUnderSampler",
    "RebalancedClassifier",
    "RobustScaler",
    "ZScoreScaler",
]
__getattr__ = lazy.from_module("automl.features.estimators", __all__)
