"""The algorithms that the search can choose from.

A new one needs its module, a TOML file of the same name in search_spaces/, and a line here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from automl.learners.adaboost import AdaBoostSettings, fit_adaboost
from automl.learners.boosting import GBDTSettings, HistBoosterSettings, fit_gbdt, fit_hist_booster
from automl.learners.core import Fitted, Training
from automl.learners.forest import ExtraTreesSettings, ForestSettings, fit_forest
from automl.learners.tree import TreeSettings, fit_tree


@dataclass(frozen=True)
class Algorithm:
    settings_type: type
    fit: Callable[[Training, Any], Fitted]


ALGORITHMS = {
    "hist_booster": Algorithm(HistBoosterSettings, fit_hist_booster),
    "random_forest": Algorithm(ForestSettings, fit_forest),
    "extra_trees": Algorithm(ExtraTreesSettings, fit_forest),
    "gbdt": Algorithm(GBDTSettings, fit_gbdt),
    "adaboost": Algorithm(AdaBoostSettings, fit_adaboost),
    "tree": Algorithm(TreeSettings, fit_tree),
}
