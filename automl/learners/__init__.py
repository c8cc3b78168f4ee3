"""The learners, as cores for the search and as scikit-learn estimators."""

from typing import TYPE_CHECKING

from automl import lazy

if TYPE_CHECKING:
    from automl.learners.estimators import (
        AdaBoostClassifier,
        AdaBoostRegressor,
        BaggingClassifier,
        BaggingRegressor,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        GBDTClassifier,
        GBDTLinearClassifier,
        GBDTLinearRegressor,
        GBDTRegressor,
        HistBoosterClassifier,
        HistBoosterRegressor,
        KNeighborsClassifier,
        KNeighborsRegressor,
        LinearClassifier,
        LinearRegressor,
        MLPClassifier,
        MLPRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
        SVMClassifier,
        SVMRegressor,
    )

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GBDTClassifier",
    "GBDTLinearClassifier",
    "GBDTLinearRegressor",
    "GBDTRegressor",
    "HistBoosterClassifier",
    "HistBoosterRegressor",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LinearClassifier",
    "LinearRegressor",
    "MLPClassifier",
    "MLPRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "SVMClassifier",
    "SVMRegressor",
]
__getattr__ = lazy.from_module("automl.learners.estimators", __all__)
