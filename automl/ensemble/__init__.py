"""From the predictions of several models to one prediction."""

from typing import TYPE_CHECKING

from automl import lazy

if TYPE_CHECKING:
    from automl.ensemble.estimators import (
        BlendingClassifier,
        BlendingRegressor,
        StackingClassifier,
        StackingRegressor,
        VotingClassifier,
        VotingRegressor,
    )

__all__ = [
    "BlendingClassifier",
    "BlendingRegressor",
    "StackingClassifier",
    "StackingRegressor",
    "VotingClassifier",
    "VotingRegressor",
]
__getattr__ = lazy.from_module("automl.ensemble.estimators", __all__)
