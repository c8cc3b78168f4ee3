"""The learners, as scikit-learn estimators.

They are imported on first use: scikit-learn takes over a second to import, and neither the search
nor a loaded model needs it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from automl.learners.estimators import (
        AdaBoostClassifier,
        AdaBoostRegressor,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        GBDTClassifier,
        GBDTRegressor,
        HistBoosterClassifier,
        HistBoosterRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GBDTClassifier",
    "GBDTRegressor",
    "HistBoosterClassifier",
    "HistBoosterRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("automl.learners.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
